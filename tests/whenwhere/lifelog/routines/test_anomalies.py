import numpy as np
import polars as pl
import pytest

from tests.whenwhere.lifelog.routines.histories import commuter, history
from whenwhere.lifelog.routines.anomalies import find_anomalies
from whenwhere.lifelog.routines.summary import find_routines, with_routines


def anomalies(events, method="best"):
    events = events.with_columns(home_place_id=pl.lit(None, pl.Int64))
    members = with_routines(events, find_routines(events, method=method))
    return events.join(find_anomalies(members, method), on=["user_id", "event_id"]).sort("event_id")


@pytest.mark.parametrize(
    ("day", "visit", "reason"),
    [
        (
            16,
            (9, 17, 3),
            "Came here on only 1 of 56 days; 98% of their stays are at more familiar places.",
        ),
        (
            16,
            (9, 17, 200),
            "Stayed 200 km from their main place; nine in ten of their stays are within 1 km "
            "of it.",
        ),
        (
            16,
            (1, 9, 1),
            "Arrived at 01:00; none of 39 other stays here began between 23:30 and 02:30.",
        ),
        (16, (9, 22.5, 1), "Stayed 13.5 h, against a median of 8 h in 40 stays here."),
        (16, (9, 9.75, 1), "Stayed 45 min, against a median of 8 h in 40 stays here."),
        (20, (9, 17, 1), "Came here on only 1 of 8 Sundays, against 40 of 48 other days."),
    ],
)
def test_a_planted_stay_is_found_with_its_reason(day, visit, reason):
    found = anomalies(history(commuter(56, {day: [visit]}), 56))
    assert found.filter(start=24.0 * day + visit[0])["anomaly_reason"].to_list() == [reason]
    assert (found["start"] - 24 * day).abs().max() < 48


def test_a_detour_is_found():
    events = history(commuter(56), 56)
    detour = pl.when(pl.col("event_id") == 41).then(25_000).otherwise("distance_m")
    assert anomalies(events.with_columns(distance_m=detour))["anomaly_reason"].to_list() == [
        "Travelled 25 km, against a median of 1 km in 40 trips on this route."
    ]


def test_a_regular_person_a_short_history_and_gaps_give_none():
    assert anomalies(history(commuter(56), 56)).is_empty()
    assert anomalies(history(commuter(7, {2: [(1, 3, 200)]}), 7)).is_empty()
    assert anomalies(history(commuter(56), 56, days_off=[9, 24, 25])).is_empty()
    assert anomalies(history(commuter(56), 56).clear()).is_empty()


def test_a_long_stay_is_not_believed_of_a_phone_that_was_silent():
    events = history(commuter(56, {16: [(9, 22.5, 1)]}), 56)
    observed = pl.when(pl.col("duration_minutes") == 810).then(60).otherwise("observed_minutes")
    assert 1 not in anomalies(events.with_columns(observed_minutes=observed))["place_id"]


def test_a_new_place_or_hour_is_not_rare_for_someone_who_has_no_habits():
    rng = np.random.default_rng(0)
    starts = 24 * np.arange(100) + rng.uniform(1, 20, 100)
    visits = [(start, start + 2, 1 + day % 2 * day) for day, start in enumerate(starts)]
    assert (anomalies(history(visits, 100))["place_id"] == 0).all()


def test_at_most_one_event_in_twenty_is_an_anomaly():
    odd = [(1, 9, 1), (9, 23, 1), (9, 10, 1), (9, 17, 300), (9, 17, 4)]
    events = history(commuter(28, {3 + 4 * n: [visit] for n, visit in enumerate(odd)}), 28)
    assert anomalies(events).height == events.height // 20


def test_by_the_papers_method_an_anomaly_fits_no_routine():
    found = anomalies(history(commuter(4, {3: [(2, 3, 1)]}), 4), "paper")
    assert found.filter(place_id=1).select("start", "anomaly_reason").rows() == [
        (74, "It fits no routine.")
    ]
