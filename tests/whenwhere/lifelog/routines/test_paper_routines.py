import polars as pl
import pytest

from tests.support import at_hours
from whenwhere.lifelog.routines.summary import find_routines


def routines_of(rows, **options):
    """From (day, start hour, end hour, state), in time order."""
    events = pl.DataFrame(rows, ["day", "start", "end", "state"], orient="row", strict=False)
    events = events.with_columns(pl.col("start", "end") + 24 * pl.col("day")).select(
        "state",
        user_id=pl.lit("me"),
        event_id=pl.int_range(pl.len()),
        local_start_time=at_hours("start").dt.replace_time_zone(None),
        local_end_time=at_hours("end").dt.replace_time_zone(None),
        duration_minutes=(pl.col("end") - pl.col("start")) * 60,
        start_time=at_hours("start"),
        end_time=at_hours("end"),
        **dict.fromkeys(("place_id", "origin_place_id", "destination_place_id"), pl.lit(None, int)),
    )
    return find_routines(events, method="paper", **options)


def members(rows, **options):
    return routines_of(rows, **options)["event_ids"].to_list()


def test_the_papers_coffee_breaks_are_one_routine():
    starts = [16 + minute / 60 for minute in (34, 31, 20)]
    assert members([(day, s, s + 0.25, "stationary") for day, s in enumerate(starts)]) == [
        [0, 1, 2]
    ]


@pytest.mark.parametrize(
    "second", [(9.6, 17, "stationary"), (9, 17.6, "stationary"), (9, 17, "moving")]
)
def test_start_end_and_state_must_all_agree(second):
    assert members([(0, 9, 17, "stationary"), (1, *second)]) == []


def test_lambda_is_the_tolerance():
    rows = [(0, 9, 17, "stationary"), (1, 9.6, 17, "stationary")]
    assert members(rows, lambda_minutes=36) == [[0, 1]]


def test_figure_4_lambda_moves_with_a_routine_that_drifts_past_a_weekend():
    # Day 4 is 36 minutes from day 1, but 24 from the average of days 1 and 2.
    starts = {0: 9.0, 1: 9.4, 2: 14.0, 3: 9.6, 4: 10.0}
    assert members([(day, s, s + 2, "moving") for day, s in starts.items()]) == [[0, 1, 3, 4]]


def test_the_pass_over_orphans_finds_the_gym_twice_a_week():
    rows = [(day, 18, 19.5, "stationary") for day in (1, 3, 8, 10, 15)]
    assert members(rows, cluster_orphans=False) == []
    assert members(rows) == [[0, 1, 2, 3, 4]]


def test_orphans_join_the_routine_that_the_first_pass_made():
    rows = [(day, 18, 19, "moving") for day in (0, 1, 4, 7)]
    assert members(rows, cluster_orphans=False) == [[0, 1]]
    assert members(rows) == [[0, 1, 2, 3]]


def test_days_are_paired_by_time_and_not_by_position():
    rows = [(0, 9, 10, "moving"), (0, 18, 19, "moving"), (1, 6, 7, "moving"), (1, 18, 19, "moving")]
    assert members(rows) == [[1, 3]]


def test_sleep_that_starts_on_either_side_of_midnight_is_one_routine():
    rows = [(0, 23.9, 31, "stationary"), (2, 0.1, 7, "stationary"), (2, 24, 31, "stationary")]
    routines = routines_of(rows, cluster_orphans=False)
    assert routines.select("start_hour", "end_hour", "events").rows() == [(0, 7, 3)]


def test_a_stay_that_lasts_a_day_longer_is_not_similar():
    assert members([(0, 18, 32, "stationary"), (1, 18, 56, "stationary")]) == []


def test_two_events_of_one_day_are_no_routine():
    assert members([(0, 9, 9.1, "moving"), (0, 9.2, 9.3, "moving")]) == []
