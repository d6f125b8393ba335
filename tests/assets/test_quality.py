"""Local times, data quality and warnings, through whole runs."""

import math

import pytest

from tests.support import METRES_PER_DEGREE, ask, build, write_project
from whenwhere.pipelines.commands.output import run_summary
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project

pytestmark = pytest.mark.usefixtures("module_without_dagster")

LIFELOG = (
    'timezone = "Europe/Paris"\nshards = 2\n[lifelog]\n[[lifelog.sources]]\npath = "log.csv"\n'
)
PARIS, NEW_YORK = "48.85,2.35", "40.71,-74.0"


def lifelog(rows):
    lines = (
        f"{user},2024-01-{time},location,,{at}\n"
        if "," in at
        else f"{user},2024-01-{time},app,{at},,\n"
        for user, time, at in rows
    )
    return "user_id,time,sensor,value,latitude,longitude\n" + "".join(lines)


def test_local_time_follows_a_traveller_but_not_a_stray_fix_or_a_bare_wall_clock(tmp_path):
    rows = [
        *(
            ("flier", f"01 09:{minute}Z", at)
            for minute, at in [(10, PARIS), (25, PARIS), (30, NEW_YORK), (35, PARIS), (50, PARIS)]
        ),
        ("flier", "02 01:00Z", NEW_YORK),
        ("flier", "02 01:20Z", NEW_YORK),
        ("flier", "02 02:00Z", "mail"),
        ("no fixes", "02 02:00Z", "mail"),
        ("wall clock", "02 02:00", NEW_YORK),
    ]
    build(write_project(tmp_path, LIFELOG, log=lifelog(rows)), "events")
    clocks = ask(
        tmp_path, "select strftime(local_time, '%d %H') from lifelog_actions order by line"
    )
    assert clocks.to_series().to_list() == [
        *["01 10"] * 5,
        "01 20",
        "01 20",
        "01 21",
        "02 03",
        "02 02",
    ]
    flight = (
        "select hour(local_start_time), hour(local_end_time), duration_minutes from events "
        "where user_id = 'flier' and state = 'unknown' order by event_id"
    )
    assert ask(tmp_path, flight).row(0) == (10, 20, 910)


def test_coverage_is_null_for_a_sensor_that_a_phone_lacks_and_zero_for_a_quiet_day(tmp_path):
    rows = [
        ("a", "01 09:10", PARIS),
        ("a", "01 09:20", PARIS),
        ("a", "01 11:00", PARIS),
        ("a", "02 09:00", "mail"),
        ("b", "01 09:00", PARIS),
    ]
    build(write_project(tmp_path, LIFELOG, log=lifelog(rows)), "lifelog_coverage")
    query = (
        "select user_id, day(local_date), sensor, readings, hours_covered "
        "from lifelog_coverage order by all"
    )
    assert ask(tmp_path, query).rows() == [
        ("a", 1, "app", 0, 0),
        ("a", 1, "location", 3, 2),
        ("a", 2, "app", 1, 1),
        ("a", 2, "location", 0, 0),
        ("b", 1, "app", None, None),
        ("b", 1, "location", 1, 1),
    ]


@pytest.fixture(scope="module")
def operator(tmp_path_factory):
    settings = (
        'timezone = "UTC"\nshards = 2\n[usage]\npath = "log.csv"\n'
        'rules = "rules.csv"\nlocations = "towers.csv"\napps = "apps.csv"'
    )
    requests = [
        "u,2024-01-01 09:00,x,a.test",
        "u,2024-01-01 09:01,x,a.test",
        "u,2024-01-01 09:05,y,a.test",
        "u,2024-01-01 10:00,y,b.test",
    ]
    others = [
        "v,2019-06-01 09:00,lost,a.test",
        "v,2024-01-01,x,ads\x1b.test",
        "v,1970-01-01,x,a.test",
    ]
    folder = write_project(
        tmp_path_factory.mktemp("operator"),
        settings,
        log="\n".join(["user_id,time,location_id,host", *requests, *others]),
        rules="app_id,host\n<script>,a.test\n=SUM(A1),b.test",
        towers=f"location_id,latitude,longitude\nx,0,1\ny,{2000 / METRES_PER_DEGREE},1",
        apps="app_id,category\n<script>,web",
    )
    project = Project(folder)
    return folder, run_summary(project, run(project))


def test_usage_quality_of_a_hand_worked_log(operator):
    u, v = ask(operator[0], "select * exclude (user_id) from usage_quality order by user_id").rows()
    app_entropy = -0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    # Two days have rows, so there are 96 bins, however many years lie between them.
    assert u[:-1] == pytest.approx(
        (4, 2, 94 / 96, 240, 1200, 2, 2, math.log(2), app_entropy, 1), abs=1e-5
    )
    assert v[:-1] == (1, 1, 95 / 96, None, None, 1, 1, 0, 0, None)
    assert "coordinates" in v[-1]


@pytest.mark.parametrize(
    "sentence",
    [
        (
            "10 rows in 3 input files: 8 kept, 1 skipped, 0 duplicate, "
            "1 rejected (10%; see rejected_rows)."
        ),
        "The rules identified 83.3% of requests, and left 1.",
        "The commonest in unmatched_hosts: ads\ufffd.test (1).",
        (
            "Warning: 1 locations are not in usage.locations. "
            "They have 20.0% of all uses, and are kept."
        ),
        "Warning: 1 apps have no category. They have 20.0% of all uses, and are kept.",
    ],
)
def test_the_summary_says_what_was_lost_or_lacking(operator, sentence):
    assert sentence in operator[1].splitlines()


def test_odd_ids_are_unchanged_to_the_last_table(operator):
    for table in ("usage_records", "predictions", "app_features"):
        assert set(
            ask(operator[0], f"select app_id from {table} where app_id is not null")["app_id"]
        ) == {"<script>", "=SUM(A1)"}
