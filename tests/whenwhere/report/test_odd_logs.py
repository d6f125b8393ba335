"""Pages of logs that lack something, or have unusual bins."""

import datetime as dt

import duckdb
import polars as pl
import pytest

from tests.support import write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.report import write_person_page
from whenwhere.report import load, load_charts
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings, person_findings
from whenwhere.report.page import render
from whenwhere.resources.project import Project
from whenwhere.settings import Settings
from whenwhere.store.queries import open_tables
from whenwhere.usage.load.scores import score_forecast
from whenwhere.usage.totals import bin_totals

pytestmark = pytest.mark.usefixtures("module_without_dagster")

MONDAY = dt.datetime(2024, 1, 1)
HOUR = pl.col("local_time").dt.hour()


def load_of(bin_minutes, count, step_minutes=None, users=None):
    """Two weeks of one tower."""
    step, end = f"{step_minutes or bin_minutes}m", MONDAY + dt.timedelta(14)
    times = pl.datetime_range(MONDAY, end, step, closed="left", eager=True)
    totals = times.to_frame("local_time").with_columns(
        time=times.dt.replace_time_zone("UTC"), location_id=pl.lit("t"), count=count, users=users
    )
    return bin_totals(totals.with_columns(bytes=None), bin_minutes, "UTC")


def tables_of(bin_minutes, **frames):
    connection = duckdb.connect()
    for name, rows in frames.items():
        connection.register(name, rows.to_arrow())
    settings = Settings(timezone="UTC", usage={"path": "log", "bin_minutes": bin_minutes})
    return Tables(connection, settings)


@pytest.mark.parametrize(
    ("bin_minutes", "count", "peak"),
    [
        (45, 10, None),
        (1440, 10 + 90 * (pl.col("local_time").dt.weekday() == 1), None),
        # Open for 112 of the 320 hours from the log's first bin to its last.
        (60, HOUR.is_between(8, 15) * 10, "at 15:00 at weekends, at 2.9"),
        (90, 10 + 160 * (HOUR == 4), "from 04:30 to 06:00 at weekends, at 8.5"),
    ],
)
def test_a_peak_is_told_only_as_far_as_the_bins_show_it(bin_minutes, count, peak):
    rows = load_of(bin_minutes, count).filter(pl.col("uses") > 0)
    first = findings(tables_of(bin_minutes, location_load=rows))["sentence"][0]
    assert first.startswith(f"Load peaks {peak} times" if peak else "The busiest location")


def test_a_long_bin_has_the_flows_of_all_its_hours():
    hours = {"local_hour": [7, 8, 9], "moves": [2, 3, 4], "users": [2, 1, 4]}
    flows = pl.DataFrame({"origin_id": "a", "destination_id": "b", "day_type": "weekday", **hours})
    shown = pl.DataFrame({"location_id": ["a", "b"], "location": [0, 1]})
    found = load._flows_between_shown(tables_of(180, hourly_flows=flows), shown)
    assert found.select("slot", "moves", "users").rows() == [(6, 5, 2), (9, 4, 4)]


def test_daily_totals_have_no_hours(tmp_path, visit):
    tables = tables_of(1440, location_load=load_of(1440, 240))
    page = render("Days", findings(tables), [load.section(tables)])
    (tmp_path / "page.html").write_bytes(page.encode())
    page = visit(tmp_path / "page.html")
    assert page.texts("@ranked button") == ["t 240"]
    assert "mean of uses in 24 h" in page.texts("@note")[0]
    assert not page("@hour").is_visible()


def test_an_outage_that_began_long_ago_and_goes_on_needs_attention():
    start, end = MONDAY + dt.timedelta(5), MONDAY + dt.timedelta(14)
    span = {"kind": "drop", "local_start_time": start, "start_time": start, "end_time": end}
    span |= {"rank": 1, "location_id": "t", "measure": "uses", "expected": 9.0, "observed": 0}
    tables = tables_of(60, location_load=load_of(60, 5), load_anomalies=pl.DataFrame([span]))
    assert "t had a drop on 2024-01-06 at 00:00, for 9 days" in findings(tables)["sentence"][-1]


def test_a_load_of_zeros_has_no_chart_of_errors():
    scores = score_forecast(load_of(60, 0).lazy(), 60, "UTC")
    assert len(scores) == 7
    assert load_charts.backtest(scores).rows.is_empty()


def test_totals_of_users_that_no_bin_can_hold_are_refused():
    with pytest.raises(UserError, match="set bin_minutes to the totals' period"):
        load_of(30, None, step_minutes=10, users=4)


def test_a_log_with_no_locations_has_no_positions():
    rows = tables_of(30).with_positions(pl.DataFrame(schema={"location_id": str}))
    assert rows.columns == ["location_id", "latitude", "longitude"]


def test_a_user_of_the_usage_log_alone_has_a_page_beside_a_lifelog(tmp_path):
    settings = (
        'timezone = "UTC"\nshards = 1\n[usage]\npath = "log.csv"\n'
        '[[lifelog.sources]]\npath = "gps.csv"\nsensor = "location"\n'
    )
    gps = "user_id,time,latitude,longitude\nann,2024-01-01 10:00,52,13\n"
    write_project(tmp_path, settings, gps=gps, log="user_id,time,app_id\nbob,2024-01-01 09:00,a\n")
    assert "The phone use of bob" in write_person_page(Project(tmp_path), "bob").read_text()
    with open_tables(Project(tmp_path)) as connection:
        told = person_findings(Tables(connection, Project(tmp_path).settings), "ann")
    assert told["sentence"].item().startswith("On 2024-01-01, there were too few readings")
