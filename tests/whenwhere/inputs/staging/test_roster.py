"""A study's readings go to people as they are read, by a table that may change."""

import polars as pl
import pytest

from tests.support import write_project
from whenwhere.base.errors import UserError
from whenwhere.base.shards import user_keys
from whenwhere.inputs.staging import accounting
from whenwhere.inputs.staging.forgotten_periods import kept_out
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.lifelog.actions.listing import list_actions
from whenwhere.lifelog.study.participants import list_participants
from whenwhere.resources.compute import Threads
from whenwhere.resources.forgotten import erase, files_that_hold, keep_out
from whenwhere.resources.project import LIFELOG_ROLES, Project

SETTINGS = """timezone = "UTC"
shards = 3
[lifelog]
participants = "people.csv"
[[lifelog.sources]]
path = "log*.csv"
"""
HEADER = "user_id,device_id,from,to\n"
# Ann changes phones, and her first goes to Bob. Cyd's has the id of another person.
PEOPLE = (
    HEADER + "ann,p1,2024-03-02,2024-03-03\nann,p2,2024-03-04,\nbob,p1,2024-03-05,\ncyd,ann,,\n"
)


def log(devices=("p1", "p2", "ann", "spare"), days=range(1, 7)):
    rows = (f"{d},2024-03-{day:02} 23:30,app,{d}:{day}\n" for d in devices for day in days)
    return "user_id,time,sensor,value\n" + "".join(rows)


def staged(folder, **files):
    project = Project(write_project(folder, SETTINGS, **files))
    with project.lock():
        project.update_state(shards=3)
        for role in LIFELOG_ROLES:
            project.stage(role, Threads())
        project.store.publish()
    return project


def values(project):
    files, found = project.staged_files("lifelog.sources"), {}
    for number in files.shard_numbers:
        rows = kept_rows(files, number).collect()
        assert set(user_keys(rows["user_id"]) % 3) <= {number}
        found |= dict(rows.group_by("user_id").agg(pl.col("value").sort().str.join(" ")).rows())
    return found


def stored(folder):
    parts = folder.glob(".whenwhere/*/staged.lifelog.sources/[0-9]*.parquet")
    return {value for path in parts for value in pl.read_parquet(path)["value"]}


def test_readings_follow_the_table_after_their_files_are_gone(tmp_path):
    project = staged(tmp_path, people=PEOPLE, log=log())
    assert values(project) == {
        "ann": "p1:2 p1:3 p2:4 p2:5 p2:6",
        "bob": "p1:5 p1:6",
        "cyd": "ann:1 ann:2 ann:3 ann:4 ann:5 ann:6",
    }
    files = project.staged_files("lifelog.sources")
    statuses = accounting.list_statuses(files).lazy()
    account = accounting.account_for(files, statuses)
    assert account["rows_read", "rows_kept", "rows_skipped"].rows() == [(24, 13, 11)]
    assert accounting.unlisted_devices(statuses) == {"spare": 6}
    (tmp_path / "log.csv").unlink()
    edited = "ann,p1,,2024-03-02 12:00\nann,p1,,2024-03-01\nbob,p1; spare,2024-03-06,\n"
    assert values(staged(tmp_path, people=HEADER + edited)) == {
        "ann": "p1:1",
        "bob": "p1:6 spare:6",
    }


def test_forget_takes_all_of_a_persons_devices_and_nothing_of_others(tmp_path):
    project = staged(tmp_path, people=PEOPLE, log=log())
    before = values(project)
    with pytest.raises(UserError, match="p2 is a device of ann"):
        keep_out(project, ["p2"])
    # The coordinator has deleted her rows first.
    rest = HEADER + "bob,p1,2024-03-05,\ncyd,ann,,\n"
    project = Project(write_project(tmp_path, SETTINGS, people=rest))
    keep_out(project, ["ann"])
    erase(project, {})
    others = {f"{device}:{day}" for device in ("ann", "spare") for day in range(1, 7)}
    assert stored(tmp_path) == others | {"p1:5", "p1:6"}
    assert values(project) == {"bob": before["bob"], "cyd": before["cyd"]}
    assert files_that_hold(project, ["ann"]) == ["log.csv"]
    project = staged(tmp_path, log_later=log(("p1", "p2"), (3, 7)), people=rest + "dee,p2,,\n")
    assert stored(tmp_path) == others | {"p1:5", "p1:6", "p1:7"}
    assert kept_out(project.roster(), *project.forgotten_in("lifelog.sources")) == ["dee"]


def test_the_home_zone_holds_for_bare_clocks_dates_and_local_times(tmp_path):
    people = "user_id,to,timezone,arm\nann,2024-03-01,Asia/Tokyo,a\nann,2024-03-01,,b\n"
    people += "bob,9999-12-31,,\n"
    times = ("2024-03-01 23:00", "2024-03-01T14:30Z", "2024-03-01T15:30Z")
    rows = "user_id,time,sensor,value\n" + "".join(f"ann,{time},app,x\n" for time in times)
    project = staged(tmp_path, people=people, log=rows)
    files = project.staged_files("lifelog.sources")
    readings = pl.concat(kept_rows(files, number) for number in files.shard_numbers)
    for follows in (True, False):
        actions = list_actions(readings, None, "UTC", follows).collect()
        shown = actions.select(pl.col("time", "local_time").dt.strftime("%R"), "timezone")
        assert shown.rows() == [("14:00", "23:00", "Asia/Tokyo"), ("14:30", "23:30", "Asia/Tokyo")]
    listed = list_participants(project.roster()).with_columns(pl.col("last_date").cast(str))
    assert listed.rows() == [
        ("ann", None, "2024-03-01", "Asia/Tokyo", ["ann"], [{"name": "arm", "value": "a; b"}]),
        ("bob", None, None, "UTC", ["bob"], [{"name": "arm", "value": None}]),
    ]


@pytest.mark.parametrize(
    ("people", "message"),
    [
        (HEADER + "a,p,,2024-03-02\nb,p,2024-03-02,\n", "line 2 and line 3 give the device p"),
        (HEADER + "a,p,soon,\n", "line 2: `from` is not a date"),
        (HEADER + "a,p,2024-03-02,2024-03-01\n", "line 2: `to` is before `from`"),
        ("user_id,timezone\na,Paris\n", "line 2: timezone is not an IANA name"),
        ("user_id,timezone\na,UTC\na,Asia/Tokyo\n", "line 2 and line 3 give a two home zones"),
    ],
)
def test_a_wrong_table_is_refused_by_line(tmp_path, people, message):
    project = Project(write_project(tmp_path, SETTINGS, people=people, log=log()))
    with pytest.raises(UserError, match=f"people.csv {message}"):
        project.stage("lifelog.participants", Threads())
