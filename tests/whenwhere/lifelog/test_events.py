import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, MONDAY, actions
from whenwhere.lifelog.events import detect_events


def spans(rows, **thresholds):
    events = detect_events(actions(rows), **thresholds)
    minutes = (pl.col("start_time", "end_time") - MONDAY).dt.total_minutes()
    return events.select("state", minutes).rows()


def track(sensor, metres, step=5, start=0):
    return [(start + step * at, sensor, place) for at, place in enumerate(metres)]


def test_the_papers_half_hour_with_two_access_points_is_moving():
    rows = [
        (722, "call", "1800"),
        (724, "wifi", "b1"),
        (724, "activity", "walk"),
        (746, "wifi", "bx"),
    ]
    assert spans(rows) == [("unknown", 722, 724), ("moving", 724, 746)]


def test_the_papers_three_unique_access_points_are_moving():
    assert spans(track("wifi", "xyz", step=10)) == [("moving", 0, 20)]


def test_the_papers_hour_of_repeated_access_points_is_stationary():
    assert spans(track("wifi", "xyaxby", step=12)) == [("stationary", 0, 60)]


def test_more_than_an_hour_without_wifi_is_unknown():
    rows = track("wifi", "xx") + track("wifi", "xx", start=66)
    assert spans(rows) == [("stationary", 0, 5), ("unknown", 5, 66), ("stationary", 66, 71)]


def test_a_repeat_from_an_earlier_hour_is_no_stay():
    assert spans(track("wifi", "xyzxw", step=30)) == [("moving", 0, 120)]


def test_fixes_move_when_more_than_delta_d_apart():
    rows = track("location", [0, 790, 1600, 1600])
    assert spans(rows) == [("stationary", 0, 5), ("moving", 5, 10), ("stationary", 10, 15)]
    assert spans(rows, delta_d_m=500) == [("moving", 0, 10), ("stationary", 10, 15)]


def test_dense_fixes_are_compared_over_delta_t():
    assert spans(track("location", range(0, 4001, 200), step=1)) == [("moving", 0, 20)]


def test_silence_longer_than_delta_t_is_unknown():
    rows = track("location", [0, 0, 0], step=20)
    assert spans(rows) == [("unknown", 0, 40)]
    assert spans(rows, delta_t_minutes=30) == [("stationary", 0, 40)]


def test_figure_3a_a_handoff_between_cells_is_no_move():
    assert spans(track("cell", [0, 0, 900, 0, 0])) == [("stationary", 0, 20)]
    assert ("moving", 5, 15) in spans(track("location", [0, 0, 900, 0, 0]))


def test_figure_3a_cells_add_up_over_three_points():
    assert spans(track("cell", [0, 500, 1000, 1500])) == [("stationary", 0, 5), ("moving", 5, 15)]
    assert spans(track("location", [0, 500, 1000, 1500])) == [("stationary", 0, 15)]


def test_figure_3b_has_four_events():
    gps, cells = (
        track("location", [0, 900, 1800]),
        track("cell", [3000, 3900, 4500, 4200], start=30),
    )
    assert [state for state, *_ in spans(gps + cells)] == [
        "moving",
        "unknown",
        "moving",
        "stationary",
    ]


def test_coordinates_outrank_wifi_which_fills_their_gaps():
    rows = track("location", [0, 900, 1800], start=10) + track("wifi", "x" * 9)
    assert spans(rows) == [("stationary", 0, 10), ("moving", 10, 20), ("stationary", 20, 40)]


def test_cell_ids_without_coordinates_are_read_like_access_points():
    assert spans(track("cell", "abcdefghh", step=10)) == [
        ("moving", 0, 60),
        ("stationary", 60, 80),
    ]


def test_a_stay_lies_at_the_median_of_its_gps_fixes():
    rows = track("location", [0, 10, 700]) + track("cell", [300] * 5, step=2, start=1)
    stay = detect_events(actions(rows)).row(0, named=True)
    assert (stay["latitude"] - 10) * METRES_PER_DEGREE == pytest.approx(10, abs=0.1)


def test_a_stay_on_both_sides_of_180_degrees():
    fixes = actions(track("location", [0] * 4)).with_columns(
        longitude=pl.Series([179.999, -179.999] * 2)
    )
    (stay,) = detect_events(fixes).rows(named=True)
    assert (stay["state"], abs(stay["longitude"])) == ("stationary", 180)


def test_a_night_on_which_the_clocks_change_is_one_event_of_its_real_length():
    night = 69 * 1440 + 4 * 60  # 23:00 in New York, on the eve of 10 March
    events = detect_events(
        actions(track("location", [0] * 85, start=night), timezone="America/New_York")
    )
    assert events.select(pl.col("^local_.*_time$").dt.hour(), "duration_minutes").rows() == [
        (23, 7, 420)
    ]


def test_one_reading_is_an_unknown_moment_and_none_is_no_event():
    assert spans([(7, "location", 0)]) == [("unknown", 7, 7)]
    assert spans([]) == []


@pytest.mark.parametrize("seed", range(5))
def test_events_tile_the_log_whatever_its_order_and_whoever_else_is_there(seed):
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


def test_visits_and_trips_that_the_input_gives_are_events():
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
    assert events.select("state", "duration_minutes", "place_id").rows() == [
        ("stationary", 60, 0),
        ("stationary", 30, 1),
        ("moving", 10, None),
        ("unknown", 100, None),
        ("stationary", 60, 0),
    ]
