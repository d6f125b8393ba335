"""The distances and names that the input gives."""

import datetime as dt

import polars as pl
import pytest

from tests.support import MONDAY, actions
from tests.whenwhere.inputs.staged import SENSORS, Staged
from tests.whenwhere.lifelog.places.test_places import labels
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.places.naming import list_places


def given(start, end, sensor, what, **stated):
    return actions([(start, sensor, what)]).with_columns(
        end_time=pl.lit(MONDAY + dt.timedelta(minutes=end)),
        **{name: pl.lit(value) for name, value in stated.items()},
    )


def events(*readings):
    return detect_events(pl.concat(readings, how="vertical_relaxed"))


@pytest.mark.parametrize(
    ("trips", "expected_m"),
    [
        ([(60, 120, 23_000)], 23_000),
        ([(60, 120, 9000)], 9000),
        ([(60, 70, 500), (71, 119, 12_000)], 12_500),
        ([(50, 120, 14_000)], 14_000),
        ([(60, 120, 12_000), (70, 100, 6000)], 12_000),
        ([(60, 100, 8000), (80, 120, 8000)], 12_000),
        ([(60, 70, 500), (70, 120, None)], 10_000),
        ([(10, 20, 700), (60, 120, None)], 10_000),
    ],
    ids=["detour", "shorter", "legs", "early", "nested", "overlap", "in part", "within a visit"],
)
def test_a_trip_is_as_long_as_stated(trips, expected_m):
    found = events(
        given(0, 60, "place", 0),
        *(given(start, end, "trip", "bus", distance_m=metres) for start, end, metres in trips),
        given(120, 180, "place", 10_000),
    )
    assert found["distance_m"].to_list() == [None, pytest.approx(expected_m, abs=1), None]


def test_names_are_labels_below_the_users_own_and_home():
    visits = [
        (0, {"value": "id0", "place_name": "1 Road", "category": "home"}),
        (3000, {"value": "id1", "place_name": "Bakery"}),
        (3010, {"value": "id2", "place_name": "Barber"}),
        (6000, {"value": "id3", "place_name": "Bakery"}),
        (9000, {"value": "id4", "place_name": "Pool"}),
        # A later export has only ids.
        (3000, {"value": "id1"}),
        (3000, {"value": "id1"}),
        (12_000, {"value": "id5"}),
    ]
    found = events(
        *(given(60 * n, 60 * n + 50, "place", at, **said) for n, (at, said) in enumerate(visits))
    )
    places = list_places(found, labels((None, "Training", 9000, None, None))).sort("latitude")
    assert places.select("label", "name", "stays").rows() == [
        ("Home", "1 Road", 1),
        ("Bakery", "Bakery", 3),
        ("Barber", "Barber", 1),
        ("Bakery", "Bakery", 1),
        ("Training", "Pool", 1),
        ("id5", "id5", 1),
    ]


def test_of_two_visits_with_the_same_times_the_typed_one_stands():
    found = events(given(0, 60, "place", 0), given(0, 60, "place", 30, category="home"))
    assert found["place_category"].to_list() == ["home"]


def test_only_a_trip_is_rejected_for_its_distance(tmp_path):
    rows = [f"2024-01-01 10:00,{sensor},x,-1\n" for sensor in ("trip", "bluetooth")]
    staged = Staged(tmp_path, SENSORS, log="time,sensor,value,distance_m\n" + "".join(rows))
    assert staged.rejected == [(2, "distance_m is not a number of metres")]
