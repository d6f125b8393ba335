"""A query sees all of a run or none of it, wherever the run is killed."""

import itertools
import os
import shutil
from contextlib import suppress

import duckdb
import pytest

from tests.support import ask, build, write_project
from whenwhere.resources.project import Project
from whenwhere.store.store import Store

SETTINGS = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "*.csv"\n'
LOG = "user_id,time,location_id,app_id\nu,2024-01-01,l,a\n"
COUNTS = "select (select count(*) from usage_log), (select count(*) from usage_records)"


def is_killed_while_publishing(folder, steps):
    """Lets so many files be moved or deleted, and interrupts the next."""
    done = itertools.count()

    def dying(change):
        def counted(*arguments, **options):
            if next(done) == steps:
                raise KeyboardInterrupt
            return change(*arguments, **options)

        return counted

    with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
        for name in ("rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, dying(getattr(os, name)))
        Store(folder / ".whenwhere").publish()
        return False
    return True


@pytest.mark.usefixtures("without_dagster")
def test_a_kill_at_any_step_of_publishing_shows_no_mixture_and_loses_no_row(tmp_path, monkeypatch):
    folder, unpublished = tmp_path / "project", tmp_path / "unpublished"
    build(write_project(folder, SETTINGS, monday=LOG), "usage_records")
    write_project(folder, SETTINGS, tuesday=LOG.replace("01-01", "01-02"))
    with monkeypatch.context() as patch:
        patch.setattr(Store, "publish", lambda _: None)
        build(folder, "usage_records")
    for raw in folder.glob("*.csv"):
        raw.unlink()
    folder.rename(unpublished)
    for steps in itertools.count():
        shutil.copytree(unpublished, folder)
        if not is_killed_while_publishing(folder, steps):
            break
        expected = (2, 2) if steps else (1, 1)
        assert ask(folder, COUNTS).row(0) == expected
        with duckdb.connect(folder / "whenwhere.duckdb", read_only=True) as client:
            with suppress(duckdb.IOException):
                assert client.sql(COUNTS).fetchall() == [expected]
            with (project := Project(folder)).lock():
                project.store.publish()
            assert client.sql(COUNTS).fetchall() == [(2, 2)]
        assert project.store.pending_names() == []
        shutil.rmtree(folder)
    assert steps > 10
