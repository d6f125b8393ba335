"""Rides with access points on board, and the stays that resemble them."""

import numpy as np
import polars as pl
import pytest

from tests.support import actions
from tests.whenwhere.lifelog.diaries import spans, track

STAY_TRIP_STAY = ["stationary", "moving", "stationary"]


def heard(names, start, end, step=1):
    return [(float(at), "wifi", name) for at in np.arange(start, end, step) for name in names]


def passing(start, end, every):
    return [(float(at), "wifi", f"shop{at}") for at in np.arange(start, end, every)]


def states(rows):
    return [state for state, *_ in spans(rows)]


@pytest.mark.parametrize("step", [1 / 60, 1, 5, 10])
def test_a_ride_between_two_stays_at_any_rate_of_scanning(step):
    ride = heard(["bus", "passenger"], 60, 110, step) + heard(["shop"], 80, 81, step)
    arrived = heard("vwxyz", 110, 169, step) + heard("vwxyz", 170, 171)
    events = spans(heard("abcde", 0, 60, step) + ride + arrived)
    assert [state for state, *_ in events] == STAY_TRIP_STAY
    assert events[1][1:] == pytest.approx((60, 110), abs=step + 1)


def test_an_access_point_that_missed_the_transients_moves_with_one_that_met_them():
    weak = [row for row in heard(["carriage"], 0, 40) if row[0] % 10]
    assert states(heard(["train"], 0, 40) + weak + passing(10, 40, 10)) == ["moving"]


def test_transients_do_not_move_a_place_with_many_access_points():
    assert states(heard("abcdefgh", 0, 40) + passing(0, 40, 2)) == ["stationary"]


def test_a_lone_router_beside_a_road_is_known_by_its_long_contacts():
    brief = heard(["router"], 1500, 1540) + passing(1505, 1540, 10)
    assert states(brief) == ["moving"]
    night = heard(["router"], 0, 600) + passing(5, 600, 10)
    assert "moving" not in states(night + brief)


def test_walking_to_and_from_a_lone_router_does_not_move_it():
    doors = [(minute, "wifi", f"next door {minute}") for minute in (1, 29, 50, 78)]
    rows = heard(["router"], 0, 30) + passing(30, 50, 1) + heard(["router"], 50, 80)
    assert states(rows + doors) == STAY_TRIP_STAY


def test_a_hotspot_that_is_on_for_days_hides_no_trip():
    rows = []
    for start in range(0, 2400, 600):
        rows += heard("abc" if start % 1200 else "xyz", start, start + 570, 5)
        rows += track("wifi", [f"left {start} {n}" for n in range(6)], 5, start + 570)
        rows += track("wifi", [f"right {start} {n}" for n in range(6)], 5, start + 570)
    assert states(rows + heard(["mine"], 0, 2400, 5)) == ["stationary", "moving"] * 4


def test_scans_that_name_nothing():
    rows = actions(track("wifi", "xxx") + track("location", [0] * 9))
    assert states(rows.with_columns(value=pl.lit(None, str))) == ["stationary"]
