"""Chooses which of a person's fixes to believe.

Fixes go wrong in runs, so the log is cut into runs wherever it breaks its own pace, and each run is
believed or not as a whole. A run weighs about as much as it lasts. Going from one believed run to
the next costs a little if it is a move, and much if there is no time for it. Dynamic programming
finds the runs whose weight, less those costs, is greatest. Weights and costs are in seconds.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.geography import geo
from whenwhere.lifelog.events.fixes import Fixes, chord_m, lengths_m, moved_m, wait_s
from whenwhere.lifelog.events.frames import MINUTE_US
from whenwhere.lifelog.events.speeds import POSITION_SLACK_M, ROAD_M_PER_S, by_air_s
from whenwhere.lifelog.events.threads import for_each_user

# A fix is fine if its error is within this ratio of those of the user's better fixes.
_FINE_RATIO, _MAX_SAMPLED_FIXES = 5.0, 20_000
# A stretch of coarse fixes is an outing if it gets this many errors away. A long one needs half.
_OUTING_ERRORS, _LONG_OUTING_US, _TOWER_RANGE_M = 10.0, 3 * 60 * MINUTE_US, 35_000.0
_ON_THE_WAY, _LONGEST_COARSE_US = 1.5, 12 * 60 * MINUTE_US
_BREAK_RATIO, _SHORTEST_BREAK_S = 3.0, 60.0
# A lone fix outweighs one move, but not the two of a way there and back. It does once the waits
# around it add up to 130 minutes, which leaves time for a real errand.
_MOVE_S, _RUN_S, _WAIT_SHARE = 20.0, 30.0, 1 / 780
_COST_PER_LACKING_S, _HIGHEST_COST_S = 10.0, 3 * 3600.0
_ACCELERATION_M_PER_S2 = 2.0
_MAX_SKIPPED_RUNS = 2000


class _Runs(NamedTuple):
    """Holds the runs of fixes, and the working space for choosing among them."""

    start: Ints  # run r has the fixes `start[r] : start[r + 1]`
    total_s: Floats  # of the best path that ends with this run
    best_s: Floats  # the highest total up to this run
    before: Ints  # the run before it on that path, or -1


def plausible_path(fixes: Fixes) -> Fixes:
    """Returns the fixes that are believed. Each must have an error."""
    is_kept = np.zeros(len(fixes.user), np.bool_)

    def of_user(all_rows: slice) -> None:
        own = fixes.part(all_rows)
        sample_m = own.error_m[:: len(own.error_m) // _MAX_SAMPLED_FIXES + 1]
        fine_m = _FINE_RATIO * (pl.Series(sample_m).quantile(0.25, "linear") or 0.0)
        is_candidate = ~_is_outdone(own, max(fine_m, POSITION_SLACK_M))
        own = own.filter(is_candidate)
        size = len(own.user)
        starts = np.empty(size + 1, np.int64)
        pace_m_per_s, is_believed = np.zeros(size), np.zeros(size, np.bool_)
        count = _cut_runs(own, starts, pace_m_per_s)
        runs = _Runs(
            starts[: count + 1], np.empty(count), np.empty(count), np.empty(count, np.int64)
        )
        _mark_best_path(own, runs, pace_m_per_s, fine_m, is_believed)
        is_kept[all_rows][is_candidate] = is_believed

    for_each_user(of_user, fixes.user)
    return fixes.filter(is_kept)


def _is_outdone(fixes: Fixes, fine_m: float) -> Flags:
    """Marks one user's coarse fixes that add nothing to the much finer ones before and after.

    A tower's position can be off by many times what it states. So such a fix counts only if it is
    on the way from the one to the other, or if the stretch between them gets far even so.
    """
    is_coarse = fixes.error_m >= fine_m
    if not is_coarse.any():
        return is_coarse
    coarse, fine = np.flatnonzero(is_coarse), np.flatnonzero(~is_coarse)
    following = fine.searchsorted(coarse)
    before, after = (fine.take(following - step, mode="clip") for step in (1, 0))
    apart_m = lengths_m(fixes.point_m[before] - fixes.point_m[after])
    way_m = sum(lengths_m(fixes.point_m[coarse] - fixes.point_m[at]) for at in (before, after))
    _, first, stretch = np.unique(following, return_index=True, return_inverse=True)
    time_us, error_m, detour_m = (
        np.maximum.reduceat(of, first)
        for of in (fixes.time_us[coarse], fixes.error_m[coarse], way_m - apart_m)
    )
    lasts_us = time_us - fixes.time_us[coarse[first]]
    reach_m = _OUTING_ERRORS * error_m / np.where(lasts_us >= _LONG_OUTING_US, 2, 1)
    is_outing = (detour_m / 2 > reach_m.clip(0, _TOWER_RANGE_M)) | (lasts_us > _LONGEST_COARSE_US)
    is_coarse[coarse] = (way_m > _ON_THE_WAY * apart_m) & ~is_outing[stretch]
    return is_coarse


@allocation_free
def _cut_runs(fixes: Fixes, start: Ints, pace_m_per_s: Floats) -> int:
    """Writes where one user's runs start, and each fix's speed apart from jumps. Counts the runs.

    A run starts after a jump, after a long wait, and where the position freezes.
    """
    size, count, start[0] = len(fixes.time_us), 1, 0
    speed, next_speed = np.inf, _speed_m_per_s(fixes, 0)
    for at in range(size - 1):
        last_speed, speed, next_speed = speed, next_speed, _speed_m_per_s(fixes, at + 1)
        highest = min(_BREAK_RATIO * min(last_speed, next_speed), geo.TOP_SPEED_M_PER_S)
        is_jump = speed > highest and moved_m(fixes, at, at + 1) > 0
        if not is_jump:
            pace_m_per_s[at], pace_m_per_s[at + 1] = max(pace_m_per_s[at], speed), speed
        freezes = speed == 0 < last_speed and start[count - 1] < at
        if is_jump or freezes or _is_long_wait(fixes, at):
            start[count], count = at + 1, count + 1
    start[count] = size
    return count


@allocation_free
def _mark_best_path(
    fixes: Fixes, runs: _Runs, pace_m_per_s: Floats, fine_m: float, is_believed: Flags
) -> None:
    """Marks the fixes of the runs whose weights, less the costs between them, add up to most."""
    best = 0
    for run in range(len(runs.before)):
        first, last = runs.start[run], runs.start[run + 1] - 1
        total_s, runs.before[run] = 0.0, -1
        for other in range(run - 1, max(run - _MAX_SKIPPED_RUNS, -1), -1):
            if runs.best_s[other] <= total_s:
                break
            left = runs.start[other + 1] - 1
            pace = max(pace_m_per_s[left], pace_m_per_s[first])
            reached_s = runs.total_s[other] - _cost_s(fixes, left, first, pace)
            if reached_s > total_s:
                total_s, runs.before[run] = reached_s, other
        runs.total_s[run] = total_s = total_s + _weight_s(fixes, first, last, fine_m)
        best = run if total_s > runs.total_s[best] else best
        runs.best_s[run] = runs.total_s[best]
    while best >= 0:
        for at in range(runs.start[best], runs.start[best + 1]):
            is_believed[at] = True
        best = runs.before[best]


@inlined
def _weight_s(fixes: Fixes, first: int, last: int, fine_m: float) -> float:
    """Returns the weight of a run: its time, which counts for less where it is coarse.

    A new position adds a little. A repeated one adds the wait before it, but after a long wait it
    is probably stale, and must hold for a minute to count at all.
    """
    before, after = max(first - 1, 0), min(last + 1, len(fixes.time_us) - 1)
    weight_s = min(_WAIT_SHARE * wait_s(fixes, before, after), _MOVE_S)
    if first == 0 or chord_m(fixes.point_m, before, fixes.point_m, first) > 0:
        weight_s += _RUN_S
    elif _is_long_wait(fixes, before):
        weight_s -= max(_SHORTEST_BREAK_S - wait_s(fixes, last, after), 0.0)
    else:
        first = before
    for at in range(first, last):
        weight_s += wait_s(fixes, at, at + 1) * min(fine_m / fixes.error_m[at + 1], 1.0)
    return weight_s


@inlined
def _cost_s(fixes: Fixes, left: int, reached: int, pace_m_per_s: float) -> float:
    """Returns the cost of going straight from one fix to a later one, at a known pace or not."""
    way_m = moved_m(fixes, left, reached)
    if way_m <= 0:
        return 0.0
    starting_s = min(
        math.sqrt(way_m / _ACCELERATION_M_PER_S2), ROAD_M_PER_S / _ACCELERATION_M_PER_S2
    )
    least_s = min(
        starting_s + way_m / ROAD_M_PER_S,
        by_air_s(way_m, 1 + (pace_m_per_s <= ROAD_M_PER_S)),
        way_m / min(2 * pace_m_per_s, geo.TOP_SPEED_M_PER_S),
    )
    lacking_s = max(least_s - wait_s(fixes, left, reached), 0.0)
    return _MOVE_S + min(_COST_PER_LACKING_S * lacking_s, _HIGHEST_COST_S)


@inlined
def _is_long_wait(fixes: Fixes, at: int) -> bool:
    """Returns whether the wait after a fix is much longer than the next, as when a phone wakes."""
    if at + 2 >= len(fixes.time_us):
        return False
    next_wait_s = wait_s(fixes, at + 1, at + 2)
    return wait_s(fixes, at, at + 1) > max(_SHORTEST_BREAK_S, _BREAK_RATIO * next_wait_s)


@inlined
def _speed_m_per_s(fixes: Fixes, at: int) -> float:
    """Returns the speed from a fix to the next, which is infinite after the last."""
    if at + 1 >= len(fixes.time_us):
        return np.inf
    return chord_m(fixes.point_m, at, fixes.point_m, at + 1) / wait_s(fixes, at, at + 1)
