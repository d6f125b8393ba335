"""Gives a trip the walking that its stays took in.

A stay reaches as far as a person wanders, and further where fixes are poor, so it begins before
they arrive and ends after they leave. Dense fixes show when they were still walking.
"""

import math

import numpy as np

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.base.kernels import allocation_free
from whenwhere.lifelog.events.fixes import STAY_RADIUS_M, chord_m
from whenwhere.lifelog.events.frames import (
    MINUTE_US,
    MOVING,
    SECOND_US,
    STATIONARY,
    UNKNOWN,
    Frames,
)
from whenwhere.lifelog.events.observations import FIX, Observations

_BIN_US, _LONGEST_STEP_US, _LONGEST_PAUSE_US = 30 * SECOND_US, 140 * SECOND_US, 2 * MINUTE_US
_STEPS, _STRAIGHTNESS, _SLOWEST_M_PER_S = 4, 0.75, 0.3


def trim_stays(
    seen: Observations, bounds_us: Ints, state: Ints, observed: Ints, shortest_us: int
) -> tuple[Frames, Frames]:
    """Moves the walking at a stay's edges into the trips beside it.

    Returns the states and the observed states, both as frames. A stay between two trips that is
    left shorter than `shortest_us` was a pause on the way.
    """
    from_us, until_us = _walking_spans(seen)
    if not len(from_us) or not len(state):
        return Frames(bounds_us, state), Frames(bounds_us, observed)
    padded = np.concatenate([[UNKNOWN], state, [UNKNOWN]])
    is_stay = padded == STATIONARY
    changes = np.flatnonzero(is_stay[1:] != is_stay[:-1])
    first, end = changes[::2], changes[1::2]
    start_us, end_us = bounds_us[first], bounds_us[end]
    is_reached, is_left = padded[first] == MOVING, padded[end + 1] == MOVING
    arrival_us = np.where(is_reached, _span_end_us(start_us, from_us, until_us), start_us)
    departure_us = np.where(
        is_left, -_span_end_us(-end_us, -until_us[::-1], -from_us[::-1]), end_us
    )
    is_short = departure_us - arrival_us < shortest_us
    is_pause = is_short & is_reached & is_left & ((arrival_us > start_us) | (departure_us < end_us))
    arrival_us = np.where(is_pause, end_us, np.where(is_short, start_us, arrival_us))
    departure_us = np.where(is_short, end_us, departure_us)
    edges_us = np.array([start_us, arrival_us, departure_us, end_us]).ravel("F")
    cut_us = np.union1d(bounds_us, edges_us)
    is_trimmed = edges_us.searchsorted(cut_us[:-1], "right") % 2 == 1
    frame = bounds_us.searchsorted(cut_us[:-1], "right") - 1
    return (
        Frames(cut_us, np.where(is_trimmed, MOVING, state[frame])),
        Frames(cut_us, np.where(is_trimmed, MOVING, observed[frame])),
    )


def _walking_spans(seen: Observations) -> tuple[Ints, Ints]:
    """Returns the starts and ends of spans in which fixes get somewhere, with only short pauses.

    Noise and pacing about turn back on themselves, while a walk keeps its direction for some steps.
    """
    size = len(seen.time_us)
    time_us, bins_m, is_on_the_move = (
        np.empty(size, np.int64),
        np.empty((size, 4)),
        np.zeros(size, np.bool_),
    )
    bins = _fill_bins(seen.time_us, seen.source, seen.point_m, seen.error_m, time_us, bins_m)
    _mark_walking(time_us[:bins], bins_m, is_on_the_move)
    step = np.flatnonzero(is_on_the_move)
    from_us, until_us = time_us[step], time_us[step + 1]
    is_break = np.ones(len(step) + 1, np.bool_)
    is_break[1:-1] = from_us[1:] - until_us[:-1] > _LONGEST_PAUSE_US
    return from_us[is_break[:-1]], until_us[is_break[1:]]


@allocation_free
def _fill_bins(
    time_us: Ints, source: Ints, point_m: Floats, error_m: Floats, middle_us: Ints, bins_m: Floats
) -> int:
    """Writes the time, mean point and mean error of each time bin with fixes, and counts those."""
    bins = at = 0
    while at < len(time_us):
        end_us = (time_us[at] // _BIN_US + 1) * _BIN_US
        first_us = last_us = fixes = 0
        x_m = y_m = z_m = sum_m = 0.0
        while at < len(time_us) and time_us[at] < end_us:
            if source[at] == FIX:
                first_us, last_us = first_us if fixes else time_us[at], time_us[at]
                x_m, y_m, z_m = x_m + point_m[at, 0], y_m + point_m[at, 1], z_m + point_m[at, 2]
                sum_m, fixes = sum_m + error_m[at], fixes + 1
            at += 1
        if fixes:
            middle_us[bins] = (first_us + last_us) // 2
            bins_m[bins, 0], bins_m[bins, 1] = x_m / fixes, y_m / fixes
            bins_m[bins, 2], bins_m[bins, 3] = z_m / fixes, sum_m / fixes
            bins += 1
    return bins


@allocation_free
def _mark_walking(time_us: Ints, bins_m: Floats, is_on_the_move: Flags) -> None:
    """Marks the steps from bin to bin that add to a fairly straight run of `_STEPS` steps."""
    for first in range(len(time_us) - _STEPS):
        last = first + _STEPS
        way_m = chord_m(bins_m, first, bins_m, last)
        if way_m <= _SLOWEST_M_PER_S * (time_us[last] - time_us[first]) / SECOND_US:
            continue
        path_m, longest_us = 0.0, 0
        for at in range(first, last):
            path_m += chord_m(bins_m, at, bins_m, at + 1)
            longest_us = max(longest_us, time_us[at + 1] - time_us[at])
        if (
            longest_us <= _LONGEST_STEP_US
            and way_m > _STRAIGHTNESS * path_m
            and way_m > math.hypot(bins_m[first, 3], bins_m[last, 3])
        ):
            least_m = min(way_m / (2 * _STEPS), STAY_RADIUS_M / 2)
            for at in range(first, last):
                is_on_the_move[at] |= chord_m(bins_m, at, bins_m, at + 1) > least_m


def _span_end_us(time_us: Ints, from_us: Ints, until_us: Ints) -> Ints:
    """Returns for each time the end of a span under way or about to start, or else that time."""
    span = from_us.searchsorted(time_us + _LONGEST_PAUSE_US, "right") - 1
    return np.where(span >= 0, np.maximum(until_us[span], time_us), time_us)
