"""How fast a person can travel, and the events that are mended to keep to that."""

from typing import Any, TypeVar

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays
from whenwhere.base.kernels import inlined
from whenwhere.base.ordering import require_sorted
from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import MOVING, SECOND_US, STATIONARY, UNKNOWN

POSITION_SLACK_M = 500.0
"""Positions can be off by this much, so a shorter distance proves no travel."""

WALK_M_PER_S = 1.4
"""The usual speed of a walker."""
RUN_M_PER_S, ROAD_M_PER_S = 5.0, 40.0
"""The highest speeds that are kept up over a whole trip, on foot and on the road."""

_GATHERING_SPEED_S = 225.0  # what a train or a plane loses in starting, and again in stopping
_Number = TypeVar("_Number", float, Floats)
_TO_VEHICLE_S = 100.0
_LENDABLE_SHARE = 0.45  # of a stay, to the way on each side of it
_STAY_COLUMNS = (*geo.AXES, "place", "place_name", "place_category")


def least_travel_us(distance_m: Floats, rests: Ints | int = 2) -> Ints:
    """Returns the least time for each distance, with the person at rest at 0, 1 or 2 ends."""
    seconds = np.where(distance_m > POSITION_SLACK_M, _at_top_speed_s(distance_m, rests), 0)
    return (seconds * SECOND_US).astype(np.int64)


def _at_top_speed_s(distance_m: Floats, rests: Ints | int) -> Floats:
    """Returns the time for each distance at top speed, by road or by air, whichever is quicker."""
    return np.asarray(np.minimum(distance_m / ROAD_M_PER_S, by_air_s(distance_m, rests)))


@inlined
def by_air_s(distance_m: _Number, rests: Any) -> _Number:  # noqa: ANN401
    """Returns the time of a flight, with the person at rest at 0, 1 or 2 of its ends."""
    seconds: _Number = rests * _GATHERING_SPEED_S + distance_m / geo.TOP_SPEED_M_PER_S
    return seconds


def _hurried_us(distance_m: Floats) -> Ints:
    """Returns the time from door to door in a hurry: at a run, or to a vehicle and at top speed."""
    seconds = np.minimum(distance_m / RUN_M_PER_S, _TO_VEHICLE_S + _at_top_speed_s(distance_m, 2))
    return np.asarray((seconds * SECOND_US).astype(np.int64))


def with_time_to_travel(events: pl.DataFrame) -> pl.DataFrame:
    """Mends sorted events so that each stay with a position can be reached from the one before.

    A way that is too short, or missing, takes its time from the two stays. Where they cannot spare
    that much, one of them is false, and becomes unknown time.
    """
    require_sorted(events, "user", "start_us")
    user, state, start_us, end_us, is_stated = arrays(
        events, "user", "state", "start_us", "end_us", "is_stated"
    )
    point_m, length_us = geo.axes_of(events), end_us - start_us
    lendable_us = (length_us * _LENDABLE_SHARE).astype(np.int64)
    is_false = np.zeros(len(events), np.bool_)
    while True:
        stays = np.flatnonzero((state == STATIONARY) & np.isfinite(point_m[:, 0]) & ~is_false)
        is_pair = user[stays[:-1]] == user[stays[1:]]
        left, reached = stays[:-1][is_pair], stays[1:][is_pair]
        # A metre more outlasts the rounding of positions and distances.
        apart_m = geo.great_circle_m(point_m[left], point_m[reached]) + 1
        least_us = least_travel_us(apart_m)
        way_us, spare_us = (
            start_us[reached] - end_us[left],
            lendable_us[left] + lendable_us[reached],
        )
        is_impossible = least_us > way_us + spare_us
        if not is_impossible.any():
            break
        # A stay that the input states outranks one that was detected, and then the longer one.
        is_left_weaker = np.where(
            is_stated[left] == is_stated[reached],
            length_us[left] < length_us[reached],
            is_stated[reached],
        )
        is_false[np.where(is_left_weaker, left, reached)[is_impossible]] = True
    # The times of a stated visit give way only to what is impossible.
    is_open = ~is_stated[left] & ~is_stated[reached] & (way_us > 0)
    lack_us = np.minimum(np.maximum(least_us, _hurried_us(apart_m) * is_open) - way_us, spare_us)
    is_short = lack_us > 0
    if not is_short.any() and not is_false.any():
        return events
    left, reached, lack_us = left[is_short], reached[is_short], lack_us[is_short]
    early_us = np.clip(lack_us // 2, lack_us - lendable_us[reached], lendable_us[left])
    sets_out_us, arrives_us = end_us[left] - early_us, start_us[reached] + lack_us - early_us
    ways = pl.DataFrame(
        {
            "user": np.tile(user[left], 2),
            "start_us": np.concatenate([sets_out_us, start_us[reached]]),
            "end_us": np.concatenate([end_us[left], arrives_us]),
        }
    ).with_columns(state=pl.lit(MOVING, pl.Int64), observed_us=pl.lit(0, pl.Int64))
    end_us[left], start_us[reached] = sets_out_us, arrives_us
    kept = _made_unknown(events.with_columns(start_us=start_us, end_us=end_us), is_false)
    # A way that lacks time has none to spare for anything but travel.
    row = np.arange(len(events))
    is_on_way = np.searchsorted(left, row) > np.searchsorted(reached, row, side="right")
    is_travel = pl.lit(pl.Series(is_on_way)) & (pl.col("state") == UNKNOWN)
    kept = kept.with_columns(state=pl.when(is_travel).then(MOVING).otherwise("state"))
    ways = ways.filter(pl.col("start_us") < pl.col("end_us"))
    pieces = pl.concat([kept, ways], how="diagonal").sort("user", "start_us", "end_us")
    is_change = pl.any_horizontal(pl.col("user", "state").diff().ne_missing(0))
    return join_runs(pieces, is_new=is_change | (pl.col("state") == STATIONARY))


def _made_unknown(events: pl.DataFrame, is_false: Flags) -> pl.DataFrame:
    """Turns the false stays, and the trips to and from them, into unknown time."""
    is_stay = pl.lit(pl.Series(is_false))
    events = events.with_columns(is_false=is_stay)
    is_beside = pl.any_horizontal(pl.col("is_false").shift(step).over("user") for step in (1, -1))
    is_lost = is_stay | (is_beside.fill_null(False) & (pl.col("state") == MOVING))
    return events.with_columns(
        pl.when(~is_lost).then(pl.col(_STAY_COLUMNS)),
        state=pl.when(is_lost).then(UNKNOWN).otherwise("state"),
        observed_us=pl.col("observed_us").clip(0, pl.col("end_us") - pl.col("start_us")) * ~is_lost,
    ).drop("is_false")


def join_runs(events: pl.DataFrame, is_new: pl.Expr) -> pl.DataFrame:
    """Joins each event that is not `is_new` to the one before it."""
    joined = events.with_columns(whole=is_new.cum_sum()).with_columns(
        pl.col("end_us").last().over("whole"), pl.col("observed_us").sum().over("whole")
    )
    return joined.filter(pl.col("whole").is_first_distinct()).drop("whole")
