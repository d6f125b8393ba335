"""The mode of each step: the likeliest sequence over its trip, given motion and labels."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays
from whenwhere.base.kernels import allocation_free
from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import MINUTE_US
from whenwhere.lifelog.events.speeds import POSITION_SLACK_M
from whenwhere.lifelog.legs.classifier import Classifier
from whenwhere.lifelog.legs.features import describe_motion
from whenwhere.lifelog.legs.labels import VEHICLE
from whenwhere.tables.legs import MODES

_LONGEST_WAIT_S, _LONGEST_RIDE_S, _SILENT_RIDE_M_PER_S = 360, 3600, 4.0
_IS_DENSE = pl.col("wait_s") <= _LONGEST_WAIT_S
_IS_RIDE = (pl.col("wait_s") <= _LONGEST_RIDE_S) & (pl.col("speed_m_per_s") >= _SILENT_RIDE_M_PER_S)
IS_SEEN = ((pl.col("usual_wait_s") <= _LONGEST_WAIT_S) & (_IS_DENSE | _IS_RIDE)).fill_null(False)
"""Whether a step's fixes can tell its mode: they come often, or were lost only during a ride."""

_WALK, _CYCLE, _ROAD, _RAIL, _AIR, _UNKNOWN = range(len(MODES))
# By mode, the highest speed of a single step.
_TOP_M_PER_S = np.array([7.0, 20.0, 60.0, 125.0, geo.TOP_SPEED_M_PER_S, np.inf])
# By mode, the highest mean speed of a whole leg, unless it is too short to tell.
_TOP_LEG_M_PER_S = np.array([20, 55, 200, 400, 3.6 * geo.TOP_SPEED_M_PER_S, np.inf]) / 3.6
# Faster than a train runs, and over a long wait, faster than one gets there.
_FLIGHT_M_PER_S, _SILENT_FLIGHT_M_PER_S, _SHORTEST_FLIGHT_M = 110.0, 75.0, 50_000.0
_TAXIING_US = 20 * MINUTE_US
# Scores are log probabilities for each minute, and costs are in the same unit.
_WORST, _SILENT = -5.0, -0.3
_FRESH_ACTIVITY, _STALE_ACTIVITY, _STATED_TRIP = 12.0, 1.0, 1e6
_CHANGE_COST = 4.0


def choose_modes(steps: pl.DataFrame, classifier: Classifier) -> pl.DataFrame:
    """Adds each step's likeliest `mode` and its `leg`, and `is_stated` if a label names that mode.

    Where a leg would be too fast for its mode, its fastest steps are barred from that mode, and the
    modes are chosen again. Only the person's own corrections are exempt, and leave `is_too_fast`.
    """
    speed = steps["speed_m_per_s"].fill_null(0).to_numpy()
    is_possible = speed[:, None] <= _TOP_M_PER_S
    # A phone's guess is ignored where it cannot be so, as when someone walks along a train.
    recognised = _modes_allowed(steps["activity"]) & is_possible
    stated = _modes_allowed(steps["corrected_mode"].fill_null(steps["trip_label"]))
    is_fresh = steps["is_fresh"].fill_null(False).to_numpy()
    scores = _motion_scores(steps, classifier, is_possible)
    scores += recognised * np.where(is_fresh, _FRESH_ACTIVITY, _STALE_ACTIVITY)[:, None]
    scores *= steps["step_s"].to_numpy()[:, None] / 60
    scores -= _STATED_TRIP * (stated.any(axis=1, keepdims=True) & ~stated)
    is_first = steps["trip"].is_first_distinct().to_numpy(writable=True)
    distance_m, step_s = arrays(steps, "distance_m", "step_s")
    is_open = steps["corrected_mode"].is_null().to_numpy()
    while True:
        mode = _viterbi(scores, is_first, _change_costs())
        leg = np.cumsum(is_first | (np.diff(mode, prepend=0) != 0)) - 1
        leg_m, leg_s = (np.bincount(leg, np.nan_to_num(of))[leg] for of in (distance_m, step_s))
        # A margin outlasts the rounding of the legs' distances.
        is_fast = is_too_fast(mode, leg_m + 1, leg_s)
        is_barred = is_fast & is_open
        is_barred &= distance_m + step_s / leg_s > _TOP_LEG_M_PER_S[mode] * step_s
        if not is_barred.any():
            break
        scores[is_barred, mode[is_barred]] = -np.inf
    named = pl.lit(pl.Series(MODES).gather(mode))
    is_stated = pl.any_horizontal(pl.col("trip_label", "activity") == named).fill_null(False)
    return steps.with_columns(mode=named, leg=leg, is_stated=is_stated, is_too_fast=is_fast)


def is_too_fast(mode: Ints, distance_m: Floats, duration_s: Floats) -> Flags:
    """Marks the legs that are faster than their mode, a position in `MODES`, can be."""
    is_fast = distance_m > _TOP_LEG_M_PER_S[mode] * duration_s
    return np.asarray(is_fast & (distance_m > POSITION_SLACK_M))


def _modes_allowed(labels: pl.Series) -> Flags:
    """Returns whether each label allows each of `MODES`. A null label allows none."""
    names = [[mode, VEHICLE] if mode in ("road", "rail") else [mode] for mode in MODES]
    return np.column_stack([labels.is_in(some).fill_null(False).to_numpy() for some in names])


def _motion_scores(steps: pl.DataFrame, classifier: Classifier, is_possible: Flags) -> Floats:
    """Returns each step's score for each of `MODES` from its fixes alone, per minute."""
    scores = np.full((len(steps), len(MODES)), _WORST)
    scores[:, :_AIR] = classifier.log_probabilities(describe_motion(steps)).clip(_WORST)
    # One fix counts for no more than a minute, however long the wait for the next.
    scores *= np.fmin(60 / steps["usual_wait_s"].to_numpy(), 1)[:, None]
    # A short silence takes the mode around it, and a long one is unknown. Of the vehicles that a
    # label leaves open, most are on the road.
    is_seen = steps.select(IS_SEEN).to_series().to_numpy()
    scores[~is_seen] = np.array([1, 1, 1, 1.01, 1, 0]) * _SILENT
    scores[~is_possible] = _WORST
    is_flying, is_near_flight = _flights(steps)
    # Taxiing and taking off look like any vehicle on the ground.
    scores[:, _AIR] = np.where(is_near_flight, scores[:, _ROAD:_AIR].max(axis=1), 2 * _WORST)
    scores[is_flying] = np.where(np.arange(len(MODES)) == _AIR, 0, 2 * _WORST)
    return scores


def _flights(steps: pl.DataFrame) -> list[Flags]:
    """Marks the steps that are too fast for a train, and the steps close to those in time."""
    speed, time_us = pl.col("speed_m_per_s"), pl.col("time_us")
    least = pl.when(_IS_DENSE).then(_FLIGHT_M_PER_S).otherwise(_SILENT_FLIGHT_M_PER_S)
    is_fast = speed.is_between(least, _TOP_M_PER_S[_AIR])
    # A few fixes that jump are no flight.
    flown_m = (speed * pl.col("step_s") * is_fast).sum().over("trip", is_fast.rle_id())
    flying = pl.when("is_flying")
    away_us = pl.min_horizontal(
        time_us - flying.then("until_us").forward_fill().over("trip"),
        flying.then(time_us).backward_fill().over("trip") - time_us,
    )
    marked = steps.with_columns(is_flying=flown_m >= _SHORTEST_FLIGHT_M)
    flags = marked.select("is_flying", is_near=away_us <= _TAXIING_US).fill_null(False)
    return arrays(flags, *flags.columns)


def _change_costs() -> Floats:
    """Returns the cost of each change of mode, doubled between vehicles for the walk between."""
    costs = np.full((len(MODES), len(MODES)), 2 * _CHANGE_COST)
    costs[[_WALK, _UNKNOWN], :] = costs[:, [_WALK, _UNKNOWN]] = _CHANGE_COST
    np.fill_diagonal(costs, 0)
    return costs


def _viterbi(scores: Floats, is_first: Flags, costs: Floats) -> Ints:
    """Returns each step's mode, so that a trip's scores less its costs of changes are highest."""
    mode = np.empty(len(scores), np.int64)
    _fill_modes(scores.copy(), is_first, costs, mode)
    return mode


@allocation_free
def _fill_modes(totals: Floats, is_first: Flags, costs: Floats, mode: Ints) -> None:
    """Runs Viterbi's algorithm, turning the scores in `totals` into sums, and writes `mode`."""
    steps, modes = totals.shape
    for at in range(steps):
        for now in range(0 if is_first[at] else modes):
            best = -np.inf
            for before in range(modes):
                best = max(best, totals[at - 1, before] - costs[before, now])
            totals[at, now] += best
    for at in range(steps - 1, -1, -1):
        best, is_last = -np.inf, at + 1 == steps or is_first[at + 1]
        for now in range(modes):
            total = totals[at, now] - (0.0 if is_last else costs[now, mode[at + 1]])
            if total > best or now == 0:
                best, mode[at] = total, now
