"""What a command knows of a project once it has the lock."""

import pytest

from tests.support import write_project
from whenwhere.base.errors import UserError
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.resources.compute import Threads
from whenwhere.resources.forgotten import keep_out
from whenwhere.resources.project import Project

SETTINGS = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "*.csv"\n'
LOG = "user_id,time,location_id,app_id\nann,2024-01-01,l,a\nbob,2024-01-01,l,a\n"


def staged_users(project):
    with project.lock():
        project.stage("usage", Threads())
    return sorted(kept_rows(Project(project.folder).staged_files("usage")).collect()["user_id"])


@pytest.fixture
def early(tmp_path):
    """It has looked at the files, and is about to take the lock."""
    project = Project(write_project(tmp_path, SETTINGS, monday=LOG))
    assert not project.staging_area("usage").is_current
    return project


def test_rows_that_another_run_has_just_kept_are_not_lost(early, tmp_path):
    write_project(tmp_path, SETTINGS, tuesday=LOG.replace("01-01", "01-02"))
    staged_users(Project(tmp_path))
    (tmp_path / "tuesday.csv").unlink()
    assert staged_users(early) == ["ann", "ann", "bob", "bob"]


def test_someone_who_has_just_been_forgotten_stays_out(early, tmp_path):
    with (other := Project(tmp_path)).lock():
        keep_out(other, ["bob"])
    assert staged_users(early) == ["ann"]


def test_the_list_of_forgotten_people_is_read_whole_or_refused(tmp_path):
    listed = write_project(tmp_path, SETTINGS) / "whenwhere.forgotten"
    listed.write_text("7\r\n8\r\n", "utf-8-sig")
    assert Project(tmp_path).forgotten == (7, 8)
    listed.write_text("7\n8\n", "utf-16")
    with pytest.raises(UserError, match="is damaged"):
        Project(tmp_path)
