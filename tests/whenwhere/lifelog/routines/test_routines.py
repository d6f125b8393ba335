import numpy as np
import polars as pl
import pytest

from tests.support import actions
from tests.whenwhere.lifelog.diaries import lived, working_weeks
from tests.whenwhere.lifelog.routines.histories import commuter, history
from whenwhere.lifelog.diary.tables import write_diary
from whenwhere.lifelog.events.detection import detect_events
from whenwhere.lifelog.places.naming import list_places
from whenwhere.lifelog.routines.summary import find_routines, label_routines


def found(rows):
    events = detect_events(actions(rows))
    places = list_places(events)
    routines = label_routines(find_routines(events), events, places, None)
    return routines, write_diary(events, places, routines)


def outings(*visits):
    """From home to (start hour, end hour, metres north), and back."""
    stays, since = [], 0
    for start, end, metres in visits:
        stays += [(since, start - 0.2, 0), (start, end, metres)]
        since = end + 0.2
    routines, diary = found(lived(*stays, (since, since + 1, 0)))
    is_out = (pl.col("state") == "stationary") & (pl.col("place_id") != diary["place_id"][0])
    return routines.filter(is_out), diary.filter(is_out)


def test_a_working_week():
    routines, _ = found(working_weeks(28))
    work = routines.filter(label="Work").row(0, named=True)
    assert (work["start_hour"], work["end_hour"]) == pytest.approx((9, 17), abs=0.05)
    assert (work["weekdays"], work["days"], work["times_per_week"]) == ([1, 2, 3, 4, 5], 20, 5)
    assert work["start_spread_minutes"] == 0
    assert routines.filter(label="Home to Work")["days"].to_list() == [20]
    assert routines.filter(label="Work to Home")["weekdays"].to_list() == [[1, 3, 4, 5]]
    gym = routines.filter(pl.col("label").is_null(), state="stationary")
    assert gym.select("weekdays", "times_per_week").rows() == [([2], 1)]


def test_two_places_at_one_hour_are_two_routines_and_a_one_off_is_in_none():
    visits = [(24 * day + 18, 24 * day + 19, 2000 + 1000 * (day % 2)) for day in range(12)]
    routines, diary = outings(
        *visits, (24 * 12 + 7, 24 * 12 + 8, 2000), (24 * 13 + 18, 24 * 13 + 19, 6000)
    )
    assert routines["events"].to_list() == [6, 6]
    assert diary["cluster_id"].is_null().to_list() == [False] * 12 + [True] * 2


def test_neither_midnight_nor_drift_splits_a_routine():
    jitter = np.random.default_rng(0).normal(0, 0.1, 40)
    starts = 22 + 24 * np.arange(40) + np.linspace(0, 4, 40) + jitter
    routines, _ = outings(*((start, start + 1, 2000) for start in starts))
    assert routines["days"].to_list() == [40]
    assert min(routines["start_hour"][0], 24 - routines["start_hour"][0]) < 0.1
    assert routines["start_spread_minutes"][0] == pytest.approx(240 / 12**0.5, rel=0.1)


def test_visits_at_all_hours_do_not_chain_into_one_routine():
    hours = np.random.default_rng(0).uniform(7, 21, 60)
    routines, _ = outings(
        *((24 * day + hour, 24 * day + hour + 1, 2000) for day, hour in enumerate(hours))
    )
    assert routines["start_spread_minutes"].max() < 60


def test_a_stay_that_a_gap_cut_short_keeps_its_routine_and_moves_no_mean():
    rows = [row for row in working_weeks(14) if not 60 * (48 + 13) < row[0] < 60 * (48 + 23)]
    work = found(rows)[0].filter(label="Work")
    assert work.select("days", pl.col("end_hour").round(1)).rows() == [(10, 17)]


def test_long_and_short_days_at_one_place_are_two_routines():
    ends = [17, 17.1, 16.9, 17, 15.5] * 3
    routines, _ = outings(*((24 * day + 9, 24 * day + end, 2000) for day, end in enumerate(ends)))
    assert routines.select("days", pl.col("end_hour").round(1)).rows() == [(12, 17), (3, 15.5)]


def test_rare_later_visits_do_not_undo_a_routine():
    days = [*range(0, 42, 7), *range(100, 400, 60)]
    assert outings(*((24 * d + 18, 24 * d + 19, 2000) for d in days))[0]["days"].to_list() == [11]


@pytest.mark.parametrize(
    ("days_off", "expected"),
    [
        ([day for day in range(70) if day % 7 > 4], 5),
        ([*range(10, 31), 38, 45], 5),
        # On for one Saturday at work, which counts as one of five.
        ([day for day in range(70) if day % 7 > 4 and day != 12], 5.2),
    ],
)
def test_times_per_week_allow_for_a_phone_that_is_off(days_off, expected):
    visits = commuter(70, {} if 12 in days_off else {12: [(9, 17, 1)]})
    routines = find_routines(history(visits, 70, days_off))
    assert (
        routines.filter(pl.col("state") == "moving")["times_per_week"].to_list() == [expected] * 2
    )


def test_a_weekly_visit_on_changing_days_is_once_a_week():
    visits = [
        (24 * (7 * week + week % 3) + 18, 24 * (7 * week + week % 3) + 19, 1) for week in range(9)
    ]
    assert find_routines(history(visits, 63)).filter(place_id=1)["times_per_week"].to_list() == [1]


def trips(**columns):
    """The routines of twelve daily trips at one hour, by day, with these columns changed."""
    events = history([(24 * day + 9, 24 * day + 17, 1) for day in range(12)], 12)
    is_chosen, day = pl.col("destination_place_id") == 1, pl.col("event_id") // 4
    changed = events.with_columns(
        pl.when(is_chosen)
        .then(
            (day % len(cycle)).replace_strict(
                dict(enumerate(cycle)), return_dtype=events.schema[name]
            )
        )
        .otherwise(name)
        .alias(name)
        for name, cycle in columns.items()
    )
    routines = find_routines(changed).filter(pl.col("start_hour").is_between(8, 8.9))
    return sorted([event // 4 for event in ids] for ids in routines["event_ids"])


def test_round_trips_of_unlike_distances_are_different_routines():
    short, long = [0, 1, 3, 4, 6, 7, 9, 10], [2, 5, 8, 11]
    assert trips(destination_place_id=[0], distance_m=[83, 300, 25_000]) == [short, long]
    assert trips(distance_m=[6000] * 11 + [25_000]) == [list(range(11))]
    assert trips(distance_m=[5000, 8000, None]) == [list(range(12))]


def test_a_routine_of_trips_shares_its_origin_and_destination():
    assert trips(origin_place_id=[0, 2]) == [list(range(0, 12, 2)), list(range(1, 12, 2))]
    assert trips(origin_place_id=[None], destination_place_id=[None]) == []
