"""The default method tells a story that a person could have lived."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, MONDAY, actions
from tests.whenwhere.lifelog.diaries import lived, spans, track, walked
from tests.whenwhere.lifelog.events.test_stated_facts import events, given
from whenwhere.lifelog.events.consistency import count_contradictions
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.settings import EventSettings


def north_m(found):
    return ((found["latitude"].drop_nulls() - 10) * METRES_PER_DEGREE).round().to_list()


def states(rows, **settings):
    return [state for state, *_ in spans(rows, **settings)]


def messy_log(seed):
    """Bursts of every source at spots from a street to an ocean apart, which overlap at will."""
    rng, rows, stated, minute = np.random.default_rng(seed), [], [], 0.0
    for _ in range(60):
        here, there = rng.choice([0, 30, 250, 520, 700, 6000, 25_000, 4e5, 6e6], 2).tolist()
        length, step = rng.choice([1, 6, 12, 40, 200]), rng.choice([0.5, 2, 5, 20])
        times, kind = np.arange(minute, minute + length, step).tolist(), rng.integers(7)
        if kind < 3:
            metres = np.linspace(here, there if kind == 0 else here, len(times)).tolist()
            sensor = "cell" if rng.random() < 0.2 else "location"
            rows += [(time, sensor, at) for time, at in zip(times, metres, strict=True)]
        elif kind < 5:
            rows += [(time, ("place", "wifi")[kind - 3], f"at {here}") for time in times]
        else:
            stated.append((len(rows), minute + length, there if kind == 6 else None))
            rows.append((minute, "place", here) if kind == 5 else (minute, "trip", "bus"))
        minute += length * rng.choice([0.3, 1, 1]) + rng.choice([0, 0, 1, 15, 300])
    end_time, distance_m = [None] * len(rows), [None] * len(rows)
    for row, end, metres in stated:
        end_time[row], distance_m[row] = MONDAY + dt.timedelta(minutes=float(end)), metres
    log = actions(rows, f"user {seed}")
    return log.with_columns(
        end_time=pl.Series(end_time, dtype=log.schema["time"]),
        distance_m=pl.Series(distance_m, dtype=float),
        accuracy_m=rng.choice([5.0, 30.0, 200.0, 2500.0], len(rows), p=[0.4, 0.4, 0.1, 0.1]),
    )


def assert_could_be_lived(found):
    assert count_contradictions(found) == {}
    start, end = pl.col("start_time"), pl.col("end_time")
    assert found.filter((start != end.shift().over("user_id")) | (end <= start)).is_empty()
    assert (found["inferred_minutes"] >= 0).all()
    assert (found["distance_m"] - 500 <= 350 * 60 * found["duration_minutes"]).all()


def test_no_log_however_messy_gives_a_contradiction():
    log = pl.concat(messy_log(seed) for seed in range(60, 85))
    assert_could_be_lived(detect_events(log))
    # The same logs do contradict themselves in every way, where nothing mends them.
    assert len(count_contradictions(detect_events(log, EventSettings(method="paper")))) == 4


@pytest.mark.parametrize("late_m", [0, 250, 700])
def test_a_logger_that_records_only_movement(late_m):
    rows = []
    for day in range(3):
        rows += walked([(1440 * day + 480, late_m), (1440 * day + 495, 6000)], 1)
        rows += walked([(1440 * day + 1190, 6000 - late_m), (1440 * day + 1205, 0)], 1)
    found = detect_events(actions(rows))
    assert found["state"].to_list() == ["moving", "stationary"] * 5 + ["moving"]
    assert north_m(found) == pytest.approx([6000, 0, 6000, 0, 6000], abs=1)
    assert found["place_id"].drop_nulls().n_unique() == 2
    assert found["distance_m"][2] == pytest.approx(6000, abs=1)


def test_a_stay_reaches_across_a_silence_to_a_trip_that_starts_or_ends_nearby():
    home = track("location", [0] * 13)
    rows = home + walked([(400, 250), (420, 1850), (440, 250)], 1)
    rows += track("location", [0] * 13, start=800)
    first, trip, last = spans(rows)
    assert (first[0], last[0]) == ("stationary", "stationary")
    assert trip == ("moving", pytest.approx(397, abs=1), pytest.approx(443, abs=1))


def test_a_silence_between_trips_is_unknown_if_too_long_or_too_wide():
    # The hours at home show a logger that also records rest.
    there = walked([(0, 0), (180, 0), (200, 1600)], 1)
    back, elsewhere = (walked([(680, metres), (700, 0)], 1) for metres in (1500, 2200))
    assert states(there + back)[1:] == ["moving", "stationary", "moving"]
    assert states(there + back, longest_silence_hours=7)[1:] == ["moving", "unknown", "moving"]
    found = detect_events(actions(there + elsewhere))
    assert found.select("state", "distance_m").row(2) == ("unknown", pytest.approx(600, abs=1))


@pytest.mark.parametrize(("late_m", "lingers_minutes"), [(0, 0), (600, 0), (0, 8), (400, 8)])
def test_a_logger_of_movement_has_stays_of_any_length(late_m, lingers_minutes):
    rows = []
    for day in (0, 1, 2, 9):
        for minute, start_m, end_m in ((480, late_m, 2400), (1000, 2400 - late_m, 0)):
            at = 1440 * day + minute
            rows += walked([(at, start_m), (at + 30, end_m), (at + 30 + lingers_minutes, end_m)], 1)
    found = detect_events(actions(rows))
    assert found["state"].to_list()[:15] == ["moving", "stationary"] * 7 + ["moving"]
    assert north_m(found)[:7] == pytest.approx([2400, 0] * 3 + [2400], abs=5)
    assert found["duration_minutes"].max() > 6 * 1440
    assert_could_be_lived(found)


def test_the_days_between_a_watchs_runs_are_unknown():
    runs = [walked([(at, 0), (at + 15, 2500), (at + 30, 0)], 1) for at in (0, 1440, 2900)]
    assert states([row for run in runs for row in run])[1::2] == ["unknown"] * 2


def test_a_moment_far_away_is_no_trip_but_shows_that_a_silence_was_no_stay():
    rows = walked([(0, 0), (20, 1600)], 1) + track("location", [9000] * 2, step=0.1, start=300)
    assert states(rows + walked([(600, 1600), (620, 0)], 1)) == ["moving", "unknown", "moving"]


def test_a_silence_between_far_places_has_their_distance_and_ids():
    found = detect_events(actions(lived((0, 2, 0)) + lived((14, 16, 3e6))))
    home, _, away = found["place_id"]
    way = found.select("state", "origin_place_id", "destination_place_id", "distance_m").row(1)
    assert way == ("unknown", home, away, pytest.approx(3e6, abs=10))


def test_visits_far_apart_get_the_time_to_travel_between_them():
    found = events(given(0, 60, "place", 0), given(60, 120, "place", 12_000))
    assert found["state"].to_list() == ["stationary", "moving", "stationary"]
    # 12 km at 40 m/s, half from each visit.
    assert found["duration_minutes"].to_list() == pytest.approx([57.5, 5, 57.5], abs=0.01)


def test_a_stay_that_nobody_could_reach_is_unknown():
    found = events(
        given(0, 60, "place", 0), given(60, 70, "place", 5e6), given(70, 130, "place", 0)
    )
    assert found.select("state", "duration_minutes", "distance_m").rows() == [
        ("stationary", 60, None),
        ("unknown", 10, 0),
        ("stationary", 60, None),
    ]


def test_a_flight_keeps_its_times_and_a_stated_distance_that_it_could_cover():
    for stated_m, expected_m in ((6.1e6, 6.1e6), (6e7, 6e6)):
        flight = given(60, 420, "trip", "flying", distance_m=stated_m)
        found = events(given(0, 60, "place", 0), flight, given(420, 480, "place", 6e6))
        assert found["duration_minutes"].to_list() == [60, 360, 60]
        assert found["distance_m"][1] == pytest.approx(expected_m, abs=10)


def test_the_last_building_heard_in_town_is_no_part_of_the_stay_out_of_town():
    rows = lived((0, 2, 0)) + track("place", ["Office"] * 25)
    rows += track("place", ["Gate"] * 4, 0.25, 121) + track("location", [6000] * 19, 20, 135)
    rows += track("place", ["Gate"] * 4, 0.25, 510) + track("place", ["Office"] * 25, start=512)
    found = detect_events(actions(rows))
    assert found["place_name"].to_list() == ["Office", None, None, None, "Office"]
    assert north_m(found) == [0, 6000, 0]
    assert (found.filter(state="moving")["duration_minutes"] > 10).all()


def test_a_stay_is_named_by_time_and_not_by_readings():
    names = track("place", ["Porch"] * 12, 0.02) + track("place", ["Library"] * 7, 10, 0.3)
    found = detect_events(actions(lived((0, 1, 0)) + names))
    assert found["place_name"].to_list() == ["Library"]


def test_a_known_building_outranks_a_coarse_fix():
    known = actions(lived((0, 2, 0)) + track("place", ["Library"] * 25))
    again = actions(
        track("location", [900] * 7, 20, 1440) + track("place", ["Library"] * 25, start=1440)
    )
    log = pl.concat([known.with_columns(accuracy_m=10.0), again.with_columns(accuracy_m=800.0)])
    assert north_m(detect_events(log)) == [0, 0]


def test_a_way_counts_once_however_trips_and_silences_share_it():
    flight = given(60, 180, "trip", "flying", distance_m=9e5)
    found = events(given(0, 60, "place", 0), flight, given(900, 960, "place", 1e6))
    assert found["distance_m"].to_list() == [None, 9e5, pytest.approx(1e5, abs=10), None]
    unplaced = track("wifi", "x" * 13, start=300)
    found = detect_events(actions(lived((0, 2, 0)) + unplaced + lived((20, 22, 2e5))))
    assert found["distance_m"].to_list() == [None, None, None, pytest.approx(2e5, abs=10), None]


@pytest.mark.parametrize(
    ("column", "row", "value", "kind"),
    [
        ("distance_m", 1, 1e6, "ways at an impossible speed"),
        ("origin_place_id", 1, 7, "ways that do not join their stays"),
        ("distance_m", 3, 0.0, "silences shorter than the way across"),
        ("latitude", 0, 50.0, "stays out of reach of the last"),
    ],
)
def test_each_contradiction_is_counted(column, row, value, kind):
    found = detect_events(actions(lived((0, 1, 0), (1.5, 2.5, 3000)) + lived((9, 10, 9000))))
    found[row, column] = value
    assert count_contradictions(found) == {kind: 1}
