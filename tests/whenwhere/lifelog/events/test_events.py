"""What holds for both detectors."""

import datetime as dt
import functools

import numpy as np
import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, MONDAY, actions
from tests.whenwhere.lifelog.diaries import spans, track
from whenwhere.lifelog.events import detection as library
from whenwhere.settings import EventSettings


@pytest.fixture(params=["best", "paper"])
def detect_events(request):
    return functools.partial(library.detect_events, settings=EventSettings(method=request.param))


def test_a_stay_lies_at_the_median_of_its_gps_fixes(
    detect_events,
):
    rows = track("location", [0, 10, 25]) + track("cell", [300] * 5, step=2, start=1)
    stay = detect_events(actions(rows)).row(0, named=True)
    assert (stay["latitude"] - 10) * METRES_PER_DEGREE == pytest.approx(10, abs=0.1)


def test_a_stay_on_both_sides_of_180_degrees(
    detect_events,
):
    fixes = actions(track("location", [0] * 4)).with_columns(
        longitude=pl.Series([179.9999, -179.9999] * 2)
    )
    (stay,) = detect_events(fixes).rows(named=True)
    assert (stay["state"], abs(stay["longitude"])) == ("stationary", 180)


def test_a_night_on_which_the_clocks_change_is_one_event_of_its_real_length(
    detect_events,
):
    night = 69 * 1440 + 4 * 60  # 23:00 in New York, on the eve of 10 March
    events = detect_events(
        actions(track("location", [0] * 85, start=night), timezone="America/New_York")
    )
    assert events.select(pl.col("^local_.*_time$").dt.hour(), "duration_minutes").rows() == [
        (23, 7, 420)
    ]


def test_a_stay_after_a_flight_is_on_the_clock_of_its_own_readings():
    before = actions(track("location", [0] * 30 + [*range(70_000, 4_000_000, 70_000)]))
    after = actions(track("location", [4_020_000] * 30, start=435), timezone="Asia/Tokyo")
    _, flight, stay = library.detect_events(pl.concat([before, after])).rows(named=True)
    assert stay["start_time"] < after["time"].min()
    assert (flight["timezone"], stay["timezone"]) == ("UTC", "Asia/Tokyo")
    in_tokyo = stay["start_time"].replace(tzinfo=None) + dt.timedelta(hours=9)
    assert flight["local_end_time"] == stay["local_start_time"] == in_tokyo


def test_one_reading_is_an_unknown_moment_and_none_is_no_event():
    assert spans([(7, "location", 0)]) == [("unknown", 7, 7)]
    assert spans([]) == []


@pytest.mark.parametrize("seed", range(5))
def test_events_tile_the_log_whatever_its_order_and_whoever_else_is_there(detect_events, seed):
    rng = np.random.default_rng(seed)
    minutes = np.cumsum(rng.choice([0, 1, 4, 9, 90], 200, p=[0.1, 0.4, 0.3, 0.15, 0.05]))
    choices = [("location", 0), ("location", 2000), ("cell", 900), ("wifi", "x"), ("app", "a")]
    own = actions([(int(minute), *choices[rng.integers(5)]) for minute in minutes])
    events = detect_events(own)
    assert [own["time"].min(), *events["end_time"]] == [*events["start_time"], own["time"].max()]
    assert (events["state"] != events["state"].shift()).all()
    crowd = pl.concat([own, actions(track("location", [0] * 99), "another")])
    shuffled = detect_events(crowd.sample(fraction=1, shuffle=True, seed=seed))
    assert shuffled.filter(user_id="me").equals(events)


def test_visits_and_trips_that_the_input_gives_are_events(
    detect_events,
):
    # A shop inside the first visit, a second visit straight after it, a trip, then silence.
    given = [
        (0, 60, "place", 0),
        (10, 20, "place", 90),
        (60, 90, "place", 400),
        (90, 100, "trip", "bus"),
        (200, 260, "place", 0),
    ]
    rows = actions([(start, sensor, what) for start, _, sensor, what in given]).with_columns(
        end_time=pl.Series([MONDAY + dt.timedelta(minutes=end) for _, end, *_ in given])
    )
    events = detect_events(pl.concat([rows, actions(track("location", [0, 5000, 0], start=30))]))
    assert events.select(
        "state", "duration_minutes", pl.col("place_id").rank("dense") - 1
    ).rows() == [
        ("stationary", 60, 0),
        ("stationary", 30, 1),
        ("moving", 10, None),
        ("unknown", 100, None),
        ("stationary", 60, 0),
    ]
