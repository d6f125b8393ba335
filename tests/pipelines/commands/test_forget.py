"""`forget` needs no raw file, and whatever command follows a kill finishes it."""

import shutil

import polars as pl
import pytest

from tests.support import ask, build, command, write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands import forget as forgetting
from whenwhere.resources import forgotten
from whenwhere.resources.project import Project

SETTINGS = """timezone = "UTC"
shards = 2
[usage]
path = "log*.csv"
apps = "apps.csv"
[usage.aum]
sweeps = 2
[[lifelog.sources]]
path = "gps_{user_id}.csv"
sensor = "location"
"""
HEADER = "user_id,time,location_id,app_id\n"
FIXES = "time,latitude,longitude\n2024-01-01 09:00,1,1\n2024-01-01 09:09,1,1\n"
FILES = {
    "log": HEADER
    + "".join(f"{user},2024-01-01 09:00,x,a\n" for user in ("ann", "bob", "cyd", "dee"))
    + "zebedee,2024-01-01 23:00,hideout,a\nzebedee,?,x,a\n",
    "apps": "app_id,category\na,chat\n",
    "gps_ann": FIXES,
    "gps_zebedee": FIXES,
}
BUILT = ("busy_hours", "user_patterns", "app_features", "events", "rejected_rows")
USERS = "select list(distinct user_id order by user_id) from {}"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("built"), SETTINGS, **FILES)
    build(folder, *BUILT)
    (folder / ".whenwhere/pages").mkdir()
    for page in ("report.html", ".whenwhere/pages/person.html"):
        (folder / page).write_text("zebedee")
    return folder


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "moved")


def assert_only_they_are_gone(folder):
    for path in {path for path in folder.rglob("*") if path.is_file()} - {*folder.glob("*.csv")}:
        is_table = path.suffix == ".parquet"
        content = pl.read_parquet(path).write_json().encode() if is_table else path.read_bytes()
        assert b"zebedee" not in content, path
        assert b"hideout" not in content, path
    assert ask(folder, USERS.format("user_patterns")).item().to_list() == [
        "ann",
        "bob",
        "cyd",
        "dee",
    ]
    assert ask(folder, USERS.format("events")).item().to_list() == ["ann"]
    assert ask(folder, "select category from app_features").item() == "chat"
    assert ask(folder, "from rejected_rows").is_empty()
    assert not (folder / "whenwhere.releases").exists()


def clear_away_raw_files(folder):
    for path in folder.glob("*.csv"):
        path.unlink()


def test_a_forgotten_user_is_nowhere_and_stays_out(folder):
    assert "hold them: gps_zebedee.csv log.csv" in command("forget", folder, "zebedee")
    assert_only_they_are_gone(folder)
    shutil.rmtree(folder / ".whenwhere")
    build(write_project(folder, SETTINGS, log2=HEADER + "zebedee,2024-01-05,x,a\n"), "usage_log")
    assert ask(folder, "select count(*) from usage_log").item() == 4


@pytest.mark.usefixtures("without_dagster")
def test_forgetting_needs_no_raw_file(folder):
    clear_away_raw_files(folder)
    command("forget", folder, "zebedee")
    assert_only_they_are_gone(folder)
    account = "select rows_kept, rows_skipped, is_gone from usage_files where role = 'usage'"
    assert ask(folder, account).rows() == [(4, 2, True)]


@pytest.mark.parametrize(
    ("module", "step", "next_command"),
    [
        (forgetting, "erase", ["sql", "select count(*) from usage_log"]),
        (forgotten, "erase_users", ["status"]),
        (forgetting, "run", ["forget", "zebedee"]),
    ],
)
@pytest.mark.usefixtures("without_dagster")
def test_the_next_command_finishes_a_forget(folder, monkeypatch, module, step, next_command):
    def die(*_, **__):
        raise KeyboardInterrupt

    clear_away_raw_files(folder)
    with monkeypatch.context() as patch:
        patch.setattr(module, step, die)
        with pytest.raises(KeyboardInterrupt):
            forgetting.forget(folder, ["zebedee"])
    if step != "run":
        with pytest.raises(UserError, match="unfinished"):
            Project(folder).last_warehouse()
    command(next_command[0], folder, *next_command[1:])
    assert_only_they_are_gone(folder)


@pytest.mark.usefixtures("without_dagster")
def test_forgetting_everyone_or_no_one(tmp_path):
    settings = 'timezone = "UTC"\n' + SETTINGS[SETTINGS.index("[[") :]
    build(write_project(tmp_path, settings, gps_ann=FIXES), "lifelog_actions")
    with pytest.raises(UserError, match="cannot be empty"):
        command("forget", tmp_path, "")
    assert "gps_ann.csv" in command("forget", tmp_path, "ann")
    with pytest.raises(UserError, match="nothing is left"):
        build(tmp_path)
