"""Pages of logs that lack something, or have unusual bins."""

import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pytest
import shapely

from tests.support import write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.commands.report import write_person_page
from whenwhere.report import load, load_charts, prediction, zone_shapes, zones
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings, person_findings
from whenwhere.report.location_names import with_names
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


def test_a_wrong_clocks_dates_do_not_thin_the_typical_day():
    fortnight = load_of(60, 10)
    years_on = pl.col("local_date", "local_time", "bin_start").dt.offset_by("3y")
    rows = pl.concat([fortnight, fortnight.gather_every(100).with_columns(years_on)])
    doubt = pl.when(pl.col("local_date").dt.year() > 2024).then(pl.lit("apart"))
    days = rows.group_by("local_date").len("rows").with_columns(doubt=doubt)
    hours = tables_of(60, location_load=rows, usage_days=days).typical_hours
    assert hours["amount"].to_list() == [10] * 48


@pytest.mark.parametrize(
    ("targets", "words"),
    [(["location", "app"], "location, given the app, is right"), (["location"], "location is")],
)
def test_a_score_says_when_the_guess_was_given_the_app(targets, words):
    models = pl.DataFrame({"model": ["best", "paper", "habits"], "top1": [0.7, 0.5, 0.4]})
    scores = models.join(pl.DataFrame({"target": targets}), how="cross").with_columns(
        split=pl.lit("forward"), top1_low=pl.col("top1") - 0.1, top1_high=pl.col("top1") + 0.1
    )
    assert words in prediction.advice(tables_of(60, prediction_scores=scores))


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


def page_of(tables, tmp_path, visit):
    page = render("Page", findings(tables), [load.section(tables), zones.section(tables)])
    (tmp_path / "page.html").write_bytes(page.encode())
    return visit(tmp_path / "page.html")


def test_the_table_holds_all_the_last_weeks_anomalies_however_small(tmp_path, visit):
    # The 25 largest are in the first week, and the location of the smallest has no load.
    hours = [*range(25), *range(200, 230)]
    start = pl.Series([MONDAY + dt.timedelta(hours=hour) for hour in hours])
    spans = pl.DataFrame({"location_id": ["t"] * 54 + ["gone"], "rank": range(55)}).with_columns(
        kind=pl.lit("surge"),
        measure=pl.lit("uses"),
        local_start_time=start,
        start_time=start,
        end_time=start + dt.timedelta(hours=1),
        expected=5.0,
        observed=900 - pl.col("rank"),
    )
    page = page_of(
        tables_of(60, location_load=load_of(60, 5), load_anomalies=spans), tmp_path, visit
    )
    page("@recentAnomalies button").click()
    rows = page.texts("@recentAnomalies tbody tr")
    assert [int(row.split()[-2]) for row in rows] == [*range(875, 845, -1)]
    assert rows[-1].startswith("gone surge")
    assert page.texts("@earlierAnomalies tbody tr")[0] == "t surge Mon 1 Jan 2024 00:00 1 h 900 5"


def test_locations_are_listed_from_the_week_in_which_they_may_pass_a_capacity(tmp_path, visit):
    columns = ["location_id", "week", "peak_high", "capacity", "peak_bytes_high", "capacity_bytes"]
    weeks = [
        *[("t", week, 99.0 + 0.6 * week, 100.0, 1e6, 9e6) for week in range(4)],
        *[("heavy", week, 1.0, None, 2e6 * (week + 1), 3e6) for week in range(4)],
        ("idle", 0, 100.0, 100.0, 1e6, None),
        ("unknown", 0, 500.0, None, 1e6, None),
    ]
    outlook = pl.DataFrame(weeks, columns, orient="row").with_columns(
        week_start=pl.date(2024, 1, 15) + pl.duration(weeks="week"),
        peak=pl.col("peak_high") - 0.2,
        peak_bytes=pl.col("peak_bytes_high") / 2,
    )
    tables = tables_of(60, location_load=load_of(60, 5), load_outlook=outlook)
    page = page_of(tables, tmp_path, visit)
    assert page.texts("@overCapacity tbody tr") == [
        "heavy Mon 22 Jan 2024 2 4 3 megabytes in 1 h",
        "t Mon 29 Jan 2024 100 100.2 100 uses in 1 h",
    ]
    assert page.texts("@capacity")[0].startswith("It may pass its capacity of 100 uses in 1 h in")
    assert findings(tables).filter(topic="Capacity")["sentence"].item() == (
        "Of 3 locations with a capacity, 2 may pass it in the next 13 weeks. "
        "The first is heavy, in the week of 2024-01-22."
    )


def test_zones_do_without_outlines_and_a_missing_date_counts_for_nothing(tmp_path, visit):
    rows = [
        (zone, dt.date(2024, 1, day), hour, people)
        for day in (1, 3)
        for hour in range(24)
        for zone, people in [("a", 100.0), *[("b", 40.0 * day)] * (9 <= hour < 17)]
    ]
    presence = pl.DataFrame(rows, ["zone_id", "local_date", "local_hour", "people"], orient="row")
    named = pl.DataFrame({"zone_id": ["b"], "name": ["<b>Docks"], "population": [7.0]})
    tables = tables_of(60, zone_presence=presence, zones=named)
    page = page_of(tables, tmp_path, visit)
    assert page.texts("#findings li") == [
        "The zone that gains the most people by day is <b>Docks (b): from 0 at 03:30 to 80 at "
        "14:30 on weekdays."
    ]
    assert page.texts("@ranked button") == ["a 100", "<b>Docks b 80"]
    assert not page("@map").is_visible()
    stays = presence.with_columns(latitude=pl.lit(45) + pl.col("people") / 1e4, longitude=9.0)
    placed = page_of(tables_of(60, zone_presence=presence, usage_stays=stays), tmp_path, visit)
    assert placed("@map :is(.point, .named) path").count() == 2
    even = tables_of(60, zone_presence=presence.filter(zone_id="a"))
    assert [*zones.sentences(even)] == ["The zone with the most people is a, with 100 on average."]
    assert not zones.section(tables_of(60, zone_presence=presence.clear())).blocks


def test_outlines_get_coarser_to_fit_and_keep_their_holes(monkeypatch):
    monkeypatch.setattr(zone_shapes, "MAX_CORNERS", 100)
    ring = shapely.Point(9, 45).buffer(0.1, 200) - shapely.Point(9, 45).buffer(0.05, 200)
    nothing, rings = zone_shapes.packed_rings(pl.Series([None, ring.wkt])).to_list()
    outer, hole = (shapely.LinearRing(np.reshape(r, (-1, 2)).cumsum(0) / 1e5) for r in rings)
    assert nothing is None
    assert len(outer.coords) + len(hole.coords) <= 100
    assert outer.is_ccw != hole.is_ccw
    assert (shapely.Polygon(outer, [hole]) ^ ring).area < 0.03 * ring.area


def test_a_name_tells_the_locations_of_one_town_apart():
    # Coober Pedy is at 29.0142° S, 134.755° E, where 0.01° is 1.11 km north or 0.97 km east.
    north, east = np.array([[0, 0.02, -0.02, 0, -15], [0, 0.02, 0, -0.03, 0]])
    rows = pl.DataFrame(
        {
            "id": ["T1", "T2", "88b81a64c1fffff", "Z4", "88b81a64c3fffff"],
            "name": [None, None, None, "Mines", None],
            "latitude": north - 29.0142,
            "longitude": east + 134.755,
        }
    )
    assert with_names(rows, "id")["label"].to_list() == [
        "T1 (central Coober Pedy)",
        "T2 (3.0 km north-east of Coober Pedy)",
        "2.2 km south of Coober Pedy (88b81a64c1fffff)",
        "Mines (Z4)",
        "88b81a64c3fffff",
    ]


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
