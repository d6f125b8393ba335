"""Legs, on journeys whose modes are planted."""

import datetime as dt
import itertools
import json

import numpy as np
import polars as pl
import pytest

import whenwhere as ww
from tests.support import build, write_project
from whenwhere.api.readings import as_actions
from whenwhere.lifelog.diary.tables import write_diary
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.features.measures import Lifelog
from whenwhere.lifelog.features.spans import measure_days
from whenwhere.lifelog.legs.cutting import count_too_fast, cut_legs
from whenwhere.lifelog.legs.modes import _viterbi
from whenwhere.lifelog.legs.routes import simplified
from whenwhere.pipelines.commands.table_export import export_tables
from whenwhere.resources.project import Project
from whenwhere.settings import EventSettings

pytestmark = pytest.mark.usefixtures("module_without_dagster")

START = dt.datetime(2024, 1, 1, 8, tzinfo=dt.UTC)
DEGREE_M = 111_195
STAY, WALK = (20, 0), (8, 1.3)
# Minutes and metres a second. The bus halts at lights and stops.
BUS = [(1, 11), (0.5, 0), (0.7, 7), (0.4, 0), (1.4, 13), (1, 0)] * 3 + [(1, 10)]
BY_BUS = [STAY, WALK, *BUS, WALK, STAY]


def at(minutes):
    return START + dt.timedelta(minutes=minutes)


def fixes(plan, every_s=5, error_m=3, longitude=20.0, bend_radians=0.4):
    """Eastwards, in streets that bend every 400 m."""
    speed = np.concatenate([np.full(round(60 * minutes), speed) for minutes, speed in plan])
    way = (speed * np.exp(1j * bend_radians * (-1) ** (speed.cumsum() // 400))).cumsum()[::every_s]
    north, east = np.random.default_rng(0).normal(0, error_m, (2, len(way)))
    return pl.DataFrame(
        {
            "time": [at(n * every_s / 60) for n in range(len(way))],
            "latitude": (way.imag + north) / DEGREE_M,
            "longitude": (longitude + (way.real + east) / DEGREE_M + 180) % 360 - 180,
            "sensor": "location",
        }
    )


def cut(*readings, method="best"):
    actions, _ = as_actions(pl.concat(readings, how="diagonal_relaxed"), "UTC", False)
    events = detect_events(actions, EventSettings(method=method))
    return events, cut_legs(actions, events)


def labels(sensor, *rows):
    return pl.DataFrame(
        [(sensor, at(start), end and at(end), value, m) for start, end, value, m in rows],
        {"sensor": str, "time": pl.Datetime("us", "UTC"), "end_time": pl.Datetime("us", "UTC")}
        | {"value": str, "distance_m": float},
        orient="row",
    )


@pytest.mark.parametrize("every_s", [1, 60])
def test_a_bus_ride_between_two_walks(every_s):
    _, legs = cut(fixes(BY_BUS, every_s))
    assert legs["mode"].to_list() == ["walk", "road", "walk"]
    assert legs["duration_minutes"].to_list() == pytest.approx([8, 16, 8], abs=1.5)
    assert legs["distance_m"].to_list() == pytest.approx([624, 6738, 624], rel=0.2)
    assert set(legs["mode_source"]) == {"inferred"}


@pytest.mark.parametrize(
    ("ride", "mode"),
    [([(3, 4.5), (0.5, 0)] * 4 + [(3, 4.5)], "cycle"), ([(2, 40), (30, 230), (2, 40)], "air")],
)
def test_other_modes(ride, mode):
    assert cut(fixes([STAY, *ride, STAY]))[1]["mode"].to_list() == [mode]


@pytest.mark.parametrize("every_s", [3, 60])
@pytest.mark.parametrize(
    ("ride", "mode"),
    [
        pytest.param(
            [(2, 3.8), (1, 3), (0.7, 0), (2, 4.2), (0.5, 2)] * 8, "cycle", id="slow bicycle"
        ),
        pytest.param([(30, 2.9)], "walk", id="run"),
        pytest.param([*BUS[:6], *[(0.5, 4), (1, 0), (1, 2)] * 3, *BUS], "road", id="jam"),
        pytest.param([(0.3, 10), (2, 21), (0.3, 10), (0.6, 0)] * 7, "rail", id="metro"),
    ],
)
def test_rides_that_speed_alone_would_mistake(ride, mode, every_s):
    bend_radians = 0.05 if mode == "rail" else 0.4
    _, legs = cut(fixes([STAY, WALK, *ride, WALK, STAY], every_s, 7, bend_radians=bend_radians))
    assert legs["mode"].to_list() == (["walk"] if mode == "walk" else ["walk", mode, "walk"])


@pytest.mark.parametrize("method", ["best", "paper"])
def test_legs_tile_their_trips_and_share_out_their_distance(method):
    two = [fixes(BY_BUS * 2, 20).with_columns(user_id=pl.lit(name)) for name in "ab"]
    events, legs = cut(*two, method=method)
    key = ["user_id", "event_id"]
    joined = legs.group_by(key).agg(
        pl.col("start_time").first(), pl.col("end_time").last(), pl.col("distance_m").sum().round(1)
    )
    assert len(joined) >= 2
    assert joined.sort(key).equals(events.filter(state="moving").select(joined.columns))
    assert legs.filter(pl.col("start_time") != pl.col("end_time").shift().over(key)).is_empty()


@pytest.mark.parametrize(("word", "metres"), [("walking", 30_000), ("cycling", 50_000)])
def test_no_leg_is_faster_than_its_mode_whatever_the_input_says(word, metres):
    _, legs = cut(labels("trip", (0, 30, word, metres)))
    assert legs.select("mode", "mode_source", "distance_m").rows() == [
        ("unknown", "inferred", metres)
    ]
    assert count_too_fast(legs) == 0
    assert count_too_fast(legs.with_columns(mode=pl.lit("cycle"))) == 1
    assert (
        count_too_fast(legs.with_columns(mode=pl.lit("cycle"), mode_source=pl.lit("corrected")))
        == 0
    )


def test_only_the_ride_within_a_stated_walk_loses_that_mode():
    plan = [STAY, (15, 1.3), (10, 25), (15, 1.3), STAY]
    _, legs = cut(fixes(plan), labels("trip", (20, 60, "walking", None)))
    assert legs["mode_source"].to_list() == ["stated", "inferred", "stated"]
    assert legs["duration_minutes"].to_list() == pytest.approx([15, 10, 15], abs=1)


def test_a_short_correction_that_makes_a_leg_too_fast_is_its_source():
    said = pl.DataFrame({"start_time": [at(40)], "end_time": [at(46)], "mode": "walk"})
    readings = fixes([STAY, (20, 1.3), (20, 25), STAY])
    legs = ww.Diary.from_readings(readings, "UTC", corrections=said).legs
    assert legs.select("mode", "mode_source").row(0) == ("walk", "corrected")
    assert count_too_fast(legs) == 0


def test_a_vehicle_of_no_stated_kind_has_an_inferred_mode():
    _, legs = cut(fixes(BY_BUS), labels("trip", (28, 44, "in_vehicle", None)))
    assert legs.filter(mode="road")["mode_source"].to_list() == ["inferred"]


def test_a_fix_in_twenty_minutes_tells_no_mode():
    _, legs = cut(fixes([(100, 0), (60, 5), (100, 0)], 1200))
    assert legs["mode"].to_list() == ["unknown"]


def test_stated_trips_keep_their_modes_times_and_distances():
    trips = [(0, 10, "walking", 700), (10, 30, "in_tram", 5000), (30, 50, "in_ferry", 3000)]
    _, legs = cut(labels("trip", *trips))
    assert legs.select("mode", "mode_source", "end_time", "distance_m", "route").rows() == [
        ("walk", "stated", at(10), 700, None),
        ("rail", "stated", at(30), 5000, None),
        ("unknown", "stated", at(50), 3000, None),
    ]


def test_activities_outweigh_fixes_unless_they_flicker_or_cannot_be_so():
    def said(word):
        words = ["in_vehicle" if minute == 30 else word for minute in range(20, 40)]
        activities = labels("activity", *((20 + n, None, w, None) for n, w in enumerate(words)))
        _, legs = cut(fixes([STAY, (20, 9), STAY]), activities.drop("end_time"))
        return legs.select("mode", "mode_source").rows()

    assert said("on_bicycle") == [("cycle", "stated")]
    assert "walk" not in dict(said("on_foot"))


def test_the_walk_out_of_a_stay_is_a_trip_and_pacing_about_is_not():
    pacing = [(0.25, 1), (0.25, -1)] * 40
    coarse = fixes([*pacing, (20, 1.0), *pacing]).with_columns(accuracy_m=pl.lit(50.0))
    events, _ = cut(coarse)
    assert events["state"].to_list() == ["stationary", "moving", "stationary"]
    assert events["duration_minutes"].to_list() == pytest.approx([20, 20, 20], abs=1)


def test_viterbi_finds_what_brute_force_does():
    random = np.random.default_rng(0)
    scores, costs = random.normal(size=(40, 3)), random.random((3, 3)) * (1 - np.eye(3))
    found = _viterbi(scores, np.arange(40) % 5 == 0, costs).reshape(-1, 5)
    paths = np.array(list(itertools.product(range(3), repeat=5)))
    for trip, modes in zip(scores.reshape(-1, 5, 3), found, strict=True):
        totals = trip[np.arange(5), paths].sum(1) - costs[paths[:, :-1], paths[:, 1:]].sum(1)
        assert modes.tolist() == paths[totals.argmax()].tolist()


def test_a_route_keeps_its_corners_and_its_turning_point():
    corner = [(0, 0), (50, 4), (100, 0), (104, 50), (100, 100)]
    there_and_back = [(0, 0), (50, 0), (100, 0), (50, 0), (0, 0)]
    points = pl.DataFrame(corner + there_and_back, ["x_m", "y_m"], orient="row").with_row_index()
    kept = simplified(points.with_columns(z_m=0, leg=pl.col("index") // 5), 10.0)
    assert kept["index"].to_list() == [0, 2, 4, 5, 7, 9]


def test_a_leg_across_midnight_counts_on_both_days():
    late = fixes(BY_BUS).with_columns(pl.col("time") + dt.timedelta(hours=16, minutes=-34))
    days = ww.Diary.from_readings(late, "UTC", follow_timezones=False).days
    assert days["road_minutes"].to_list() == pytest.approx([6, 10], abs=1)
    assert days["walk_km"].to_list() == pytest.approx([0.62, 0.62], abs=0.1)
    assert days["rail_minutes"].to_list() == [0, 0]


@pytest.mark.parametrize(("hours", "distances_km"), [(5, [200]), (50, [None, None])])
def test_the_way_across_a_silence_counts_if_its_day_is_known(hours, distances_km):
    later = fixes([STAY], longitude=22).with_columns(pl.col("time") + dt.timedelta(hours=hours))
    actions, _ = as_actions(pl.concat([fixes([STAY]), later]), "UTC", False)
    diary = ww.Diary.from_readings(actions, "UTC", follow_timezones=False)
    events = diary.events.with_columns(distance_m=pl.when(state="unknown").then(200_000.0))
    days = measure_days(
        Lifelog(actions, write_diary(events, diary.places, diary.routines), diary.legs)
    )
    assert days["distance_km"].to_list() == distances_km


def test_trips_are_exported_as_lines_that_are_cut_at_180_degrees(tmp_path):
    settings = 'timezone = "UTC"\nshards = 1\n[lifelog]\nfollow_timezones = false\n'
    settings += '[[lifelog.sources]]\npath = "gps.csv"\n'
    write_project(tmp_path, settings, gps=fixes(BY_BUS, longitude=179.97).write_csv())

    def geometries(name):
        [path] = export_tables(
            Project(tmp_path), tmp_path / "out", [name], "geojson", personal=True
        )
        return [feature["geometry"] for feature in json.loads(path.read_text())["features"]]

    build(tmp_path, "events")
    assert [shape["type"] for shape in geometries("events")] == ["Point", "Point"]
    build(tmp_path, "legs")
    kinds = [shape["type"] for shape in geometries("legs")]
    assert kinds == ["LineString", "MultiLineString", "LineString"]
    origin, trip, destination = (shape["coordinates"] for shape in geometries("events"))
    before, after = trip
    assert [*before[0], *after[-1]] == pytest.approx([*origin, *destination], abs=1e-6)
    assert (before[-1], after[0][0]) == ([180, after[0][1]], -180)
    for line in trip:
        assert 0 < np.diff(line, axis=0)[:, 0].max() < 0.01
