"""New files, some shards, status, the sensor and the schedule."""

import shutil

import dagster as dg
import duckdb
import pytest

from tests.support import ask, assert_same_tables, build, command, snapshot, write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.graph.assembly import build_defs
from whenwhere.resources.project import Project

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = """timezone = "UTC"
shards = 4
[usage]
path = "log*.csv"
[[lifelog.sources]]
path = "gps_{user_id}.csv"
sensor = "location"
"""
HEADER = "user_id,time,location_id,app_id,bytes\n"
LOG = HEADER + "".join(
    f"{user},2024-01-01 {clock},{tower},a,{size}\n"
    for user, clock, tower, size in [
        ("ann", "09:00", "x", 1), ("ann", "09:10", "x", 2), ("ann", "09:20", "y", 4),
        ("ann", "10:00", "y", 8), ("ann", "20:00", "x", 16), ("bob", "09:05", "x", 32),
        ("bob", "11:00", "y", 64), ("zebedee", "23:00", "hideout", 128), ("zebedee", "?", "x", 1),
    ]
)  # fmt: skip
FIXES = "time,latitude,longitude\n2024-01-01 09:00,1,1\n2024-01-01 09:09,1,1\n"
BUILT = ("busy_hours", "location_flows", "user_patterns", "events", "rejected_rows")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    build(write_project(folder, SETTINGS, log=LOG, gps_ann=FIXES, gps_zebedee=FIXES), *BUILT)
    return folder


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "moved")


def test_the_operators_tables_by_hand(built):
    load = "select users, uses, bytes from location_load where location_id = 'x' order by bin_start"
    assert ask(built, load).rows() == [(2, 3, 35), (1, 1, 16)]
    busy = (
        "select local_hour, share, peak_users from busy_hours where location_id = 'x' and rank = 1"
    )
    assert ask(built, busy).rows() == [(9, 0.75, 2)]
    # Ann's way back counts, though she was silent for ten hours.
    assert ask(built, "from location_flows").rows() == [("x", "y", 2, 2), ("y", "x", 1, 1)]


def test_a_new_row_rebuilds_its_own_shard_and_only_the_fit_differs_from_a_fresh_build(
    folder, tmp_path
):
    tables = folder / ".whenwhere/data"
    before = snapshot(tables)
    files = {"log": LOG + "bob,2024-01-02,x,a,1\n", "gps_ann": FIXES, "gps_zebedee": FIXES}
    write_project(folder, SETTINGS, **files)
    status = command("status", folder)
    assert "stale: the files of usage have changed" in status
    assert "events 2 rows current" in status
    assert "places 0 rows not built" in status
    build(folder, *BUILT)
    written = [path.parent.name for path in {*tables.glob("*/*.parquet")} - before.keys()]
    assert [written.count(name) for name in ("usage_log", "usage_records", "events")] == [0, 1, 0]
    build(write_project(tmp_path / "fresh", SETTINGS, **files), *BUILT)
    assert_same_tables(folder, tmp_path / "fresh", set(BUILT) - {"user_patterns"})
    records = "select user_id, sum(records)::int from user_patterns group by all order by all"
    assert ask(folder, records).equals(ask(tmp_path / "fresh", records))


def test_some_shards_can_be_backfilled_but_make_no_whole_table(folder):
    write_project(folder, SETTINGS.replace("shards = 4", "shards = 5"))
    assert "stale: the number of shards has changed" in command("status", folder)
    run(Project(folder), shards=["0", "02of05"])
    stored = sorted(
        path.name[:6] for path in folder.glob(".whenwhere/data/usage_records/*.parquet")
    )
    assert stored == ["00of05", "02of05"]
    with pytest.raises(UserError, match="out of date in shards 01of05, 03of05, 04of05"):
        run(Project(folder), ["patterns"], ["0"])
    with duckdb.connect(folder / "whenwhere.duckdb", read_only=True) as client:
        assert client.sql("select count(distinct user_id) from user_patterns").fetchall() == [(3,)]
        with pytest.raises(duckdb.Error, match="usage_records lacks some shards"):
            client.sql("select count(*) from usage_records").fetchall()


def test_the_sensor_waits_for_files_to_lie_still(folder):
    build(folder, *BUILT)
    defs, cursor, requests = build_defs(Project(folder)), None, []
    for content in (None, HEADER, LOG, None):
        if content:
            write_project(folder, SETTINGS, log2=content)
        context = dg.build_sensor_context(cursor=cursor, definitions=defs)
        tick = defs.resolve_sensor_def("changed_inputs").evaluate_tick(context)
        cursor = tick.cursor
        requests.append(len(tick.run_requests))
    assert requests == [0, 0, 0, 1]


def test_lost_staged_files_are_read_again(folder):
    shutil.rmtree(folder / ".whenwhere/data/staged.usage")
    build(folder, "usage_log")
    assert ask(folder, "select count(*) from usage_log").item() == 8


def test_the_sensor_draws_no_release(folder):
    write_project(folder, SETTINGS, log2=HEADER + "ann,2024-01-02 09:00,x,a,1\n")
    defs = build_defs(Project(folder))
    context = dg.build_sensor_context(cursor=Project(folder).inputs_stamp(), definitions=defs)
    (request,) = defs.resolve_sensor_def("changed_inputs").evaluate_tick(context).run_requests
    assert dg.AssetKey("releases") not in request.asset_selection
    with pytest.raises(dg.Failure, match="releases waits"):
        defs.resolve_job_def("build_all").execute_in_process(
            asset_selection=[dg.AssetKey("releases")], tags=request.tags
        )
    assert not (folder / "whenwhere.releases").exists()
