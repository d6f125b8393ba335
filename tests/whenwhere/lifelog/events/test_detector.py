"""The default detector, on the hard cases and on every kind of source."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.support import METRES_PER_DEGREE, actions
from tests.whenwhere.lifelog.diaries import spans, track, walked
from whenwhere.lifelog.events import threads
from whenwhere.lifelog.events.detection import detect_events

# Two hours at home, a walk of 40 minutes and 3.2 km, two hours away.
OUTING = [(0, 0), (120, 0), (160, 3200), (280, 3200)]
STAY_TRIP_STAY = ["stationary", "moving", "stationary"]


def assert_outing(events, within_minutes):
    assert [state for state, *_ in events] == STAY_TRIP_STAY
    assert events[1][1:] == pytest.approx((120, 160), abs=within_minutes)


def scans(fixes, seed=0):
    """An access point every 20 m, heard within 70 m four times in five."""
    rng = np.random.default_rng(seed)
    return [
        (minute, "wifi", f"ap{point}")
        for minute, _, metres in fixes
        for point in range(round(metres / 20) - 3, round(metres / 20) + 4)
        if rng.random() < 0.8
    ]


@pytest.mark.parametrize(("step", "within_minutes"), [(1 / 60, 1), (1, 1), (5, 3), (20, 10)])
@pytest.mark.parametrize("noise_m", [0, 12])
def test_any_rhythm_needs_no_tuning(step, within_minutes, noise_m):
    assert_outing(spans(walked(OUTING, step, noise_m)), within_minutes)


@pytest.mark.parametrize("accuracy_m", [None, 150.0])
def test_coarse_fixes_are_one_stay_whether_or_not_they_say_so(accuracy_m):
    fixes = actions(walked(OUTING, 2, 100))
    east = np.random.default_rng(1).normal(0, 100 / METRES_PER_DEGREE, len(fixes))
    fixes = fixes.with_columns(pl.col("longitude") + east, accuracy_m=pl.lit(accuracy_m, float))
    assert_outing(spans(fixes), 8)


def test_poor_fixes_do_not_outvote_good_ones():
    good = actions(walked([(0, 0), (120, 0)], 5)).with_columns(accuracy_m=10.0)
    poor = actions(track("location", [900] * 30, 1, 40.5)).with_columns(accuracy_m=1500.0)
    (stay,) = detect_events(pl.concat([good, poor])).rows(named=True)
    assert (stay["state"], stay["latitude"]) == ("stationary", 10)


def test_a_trip_has_its_ends_and_a_length_that_noise_does_not_swell():
    events = detect_events(actions(walked(OUTING, 1 / 60, 8)))
    home, _, away = events["place_id"]
    assert events.select("origin_place_id", "destination_place_id").row(1) == (home, away)
    assert events["distance_m"][1] == pytest.approx(3200, rel=0.03)
    round_trip = walked([(0, 0), (60, 0), (70, 800), (80, 0), (140, 0)], 1)
    # Smoothing rounds the turn by a few centimetres.
    there_and_back_m = pytest.approx(1600, abs=0.2)
    assert detect_events(actions(round_trip))["distance_m"].to_list() == [
        None,
        there_and_back_m,
        None,
    ]


@pytest.mark.parametrize(("step", "within_minutes"), [(0.5, 2), (2, 3), (20, 20)])
def test_wifi_alone(step, within_minutes):
    rows = scans(walked(OUTING, step))
    assert_outing(spans(rows), within_minutes)
    # The owner's hotspot is heard all the way.
    hotspot = [(minute, "wifi", "mine") for minute in {row[0] for row in rows}]
    assert_outing(spans(rows + hotspot), within_minutes)


def test_a_lone_router_is_a_stay_but_a_bus_with_wifi_is_none():
    assert spans(track("wifi", ["router"] * 60, 1)) == [("stationary", 0, 59)]
    passers = track("wifi", [f"shop{n}" for n in range(8)], 7, 3)
    assert spans(track("wifi", ["bus"] * 60, 1) + passers) == [("moving", 0, 59)]


def test_cell_ids_alone_with_handoffs_at_both_ends():
    cells = "aabaabbaaaba" + "cdef" + "ggghgghhgggg"
    assert_outing(spans(track("cell", cells, 10)), 10)


def test_dense_wifi_times_a_trip_that_sparse_fixes_place():
    rows = walked(OUTING, 20) + scans(walked(OUTING, 1)) + track("cell", "a" * 19, 15)
    assert_outing(spans(rows), 2)
    assert detect_events(actions(rows))["distance_m"][1] == pytest.approx(3200, abs=1)


def test_a_brief_stay_shows_in_one_sparse_fix():
    rows = track("location", [0, 0, 0, 0, 300, 650, 650, 650], 20)
    assert [state for state, *_ in spans(rows)] == [*STAY_TRIP_STAY, "moving", "stationary"]


@pytest.mark.parametrize(("step", "strays"), [(1 / 60, 30), (1, 2), (5, 1), (20, 1)])
def test_far_off_fixes_inside_a_stay(step, strays):
    half = [0] * round(60 / step)
    (stay,) = spans(track("location", half + [9000] * strays + half, step))
    assert stay[0] == "stationary"


def test_a_stay_before_a_gap_or_the_end_of_the_log_ends_at_its_last_reading():
    rows = track("location", [0] * 13) + track("location", [5000] * 13, start=660)
    assert spans(rows) == [("stationary", 0, 60), ("unknown", 60, 660), ("stationary", 660, 720)]
    assert spans([*rows[:13], (500, "app", "a")]) == [("stationary", 0, 60), ("unknown", 60, 500)]


@pytest.mark.parametrize(("sensor", "what"), [("location", 0), ("wifi", "x"), ("cell", "c")])
def test_silence_at_one_place_is_inferred_up_to_the_limit(sensor, what):
    rows = track(sensor, [what] * 13) + track(sensor, [what] * 13, start=660)
    columns = "state", "observed_minutes", "inferred_minutes"
    assert detect_events(actions(rows)).select(columns).rows() == [("stationary", 120, 600)]
    assert spans(rows, longest_silence_hours=9)[1] == ("unknown", 60, 660)


def test_a_tunnel_is_part_of_the_trip():
    rows = [
        row
        for row in walked([(0, 0), (60, 0), (100, 24000), (160, 24000)], 1)
        if not 70 < row[0] < 90
    ]
    events = detect_events(actions(rows))
    assert events["state"].to_list() == STAY_TRIP_STAY
    assert events["inferred_minutes"][1] == 20


def test_a_track_ends_in_an_arrival():
    fixes = actions(walked([(0, 0), (20, 1600)], 0.1) + walked([(900, 9000), (920, 7400)], 0.1))
    is_end = pl.int_range(pl.len()).is_in([200, 401])
    events = detect_events(fixes.with_columns(value=pl.when(is_end).then(pl.lit("track_end"))))
    assert events["state"].to_list() == ["moving", "stationary", "unknown", "moving", "stationary"]
    assert events["destination_place_id"].count() == 2


def test_a_trip_across_180_degrees_is_short():
    fixes = actions(walked(OUTING, 1))
    east = (pl.col("latitude") - 10 + 359.99) % 360 - 180
    events = detect_events(fixes.with_columns(longitude=east, latitude=0.0))
    assert events["distance_m"].to_list() == [None, pytest.approx(3200, abs=1), None]


def test_an_outing_that_only_another_source_saw():
    home = track("wifi", "x" * 13) + track("wifi", "x" * 13, start=120)
    states = [state for state, *_ in spans(home + walked([(62, 100), (90, 2500), (118, 100)]))]
    assert states == STAY_TRIP_STAY


def test_a_new_source_after_a_silence_is_not_the_same_stay():
    rows = track("wifi", "x" * 13) + track("location", [0] * 13, start=660)
    assert spans(rows) == [("stationary", 0, 60), ("unknown", 60, 660), ("stationary", 660, 720)]


def test_a_few_fixes_far_away_between_two_silences_end_the_stay():
    home = track("location", [0] * 13) + track("location", [0] * 13, start=660)
    assert len(spans(home + track("location", [30_000] * 3, 1, 300))) > 2


def test_a_given_flight_reaches_its_visit_over_the_ground():
    quarter_m = 6_371_008.8 * np.pi / 2
    rows = actions(
        [(0, "place", -quarter_m / 2), (60, "trip", "flying"), (601, "place", quarter_m / 2)]
    )
    ends = pl.Series([60, 600, 700]) * 60 * 10**6 + rows["time"].dt.epoch("us")[0]
    events = detect_events(rows.with_columns(end_time=ends.cast(rows.schema["time"])))
    assert events["distance_m"].to_list() == [None, pytest.approx(quarter_m, abs=10), None]


@pytest.mark.parametrize("cores", [2, 7])
def test_events_do_not_depend_on_how_users_are_spread_over_threads(monkeypatch, cores):
    unlocated = track("app", "xy")
    rows = [unlocated, walked(OUTING, 1), unlocated, walked(OUTING), walked(OUTING, 3), unlocated]
    readings = pl.concat(actions(own, user) for user, own in zip("abcdef", rows, strict=True))
    alone = detect_events(readings)
    assert alone["user_id"].n_unique() == 6
    monkeypatch.setattr(threads, "_MIN_BLOCK_ROWS", 10)
    monkeypatch.setattr(pl, "thread_pool_size", lambda: cores)
    assert_frame_equal(detect_events(readings), alone)


def test_the_last_stay_lasts_until_a_reading_soon_after_its_last_fix():
    at_home = walked([(0, 0), (60, 0)])
    (stay,) = detect_events(actions([*at_home, (61, "app", "maps")])).rows(named=True)
    assert (stay["duration_minutes"], stay["inferred_minutes"]) == (61, 1)
    assert spans([*at_home, (75, "app", "maps")]) == [("stationary", 0, 60), ("unknown", 60, 75)]
