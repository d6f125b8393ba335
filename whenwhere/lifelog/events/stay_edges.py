"""Gives a trip the walking that its stays took in.

A stay reaches as far as a person wanders, and further where fixes are poor, so it begins before
they arrive and ends after they leave. Dense fixes show when they were still making headway.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from whenwhere.arrays import Ints
from whenwhere.lifelog.events.fixes import STAY_RADIUS_M
from whenwhere.lifelog.events.frames import MINUTE_US, MOVING, SECOND_US, STATIONARY, Frames
from whenwhere.lifelog.events.observations import FIX, Observations

_BIN_US, _LONGEST_STEP_US, _LONGEST_PAUSE_US = 30 * SECOND_US, 140 * SECOND_US, 2 * MINUTE_US
_STEPS, _STRAIGHTNESS, _SLOWEST_M_PER_S, _ERRORS = 4, 0.75, 0.3, 1.0


def trim_stays(
    seen: Observations, states: Frames, observed: Frames, shortest_us: int
) -> tuple[Frames, Frames]:
    """Both sets of frames, with the headway that adjoins a trip taken from the stay beside it.

    A stay between two trips that is left shorter than `shortest_us` was a pause on the way.
    """
    from_us, until_us = _headway(seen)
    if not len(from_us) or not len(states.state):
        return states, observed
    firsts = np.flatnonzero(np.diff(states.state, prepend=-1))
    bounds_us = np.append(states.bounds_us[firsts], states.bounds_us[-1])
    padded = np.pad(states.state[firsts], 1)
    stay = np.flatnonzero(padded[1:-1] == STATIONARY)
    start_us, end_us = bounds_us[stay], bounds_us[stay + 1]
    is_reached, is_left = padded[stay] == MOVING, padded[stay + 2] == MOVING
    arrival_us = np.where(is_reached, _carried_on_us(start_us, from_us, until_us), start_us)
    departure_us = np.where(
        is_left, -_carried_on_us(-end_us, -until_us[::-1], -from_us[::-1]), end_us
    )
    is_short = departure_us - arrival_us < shortest_us
    is_pause = is_short & is_reached & is_left & ((arrival_us > start_us) | (departure_us < end_us))
    arrival_us = np.select([is_pause, is_short], [end_us, start_us], arrival_us)
    departure_us = np.where(is_short, end_us, departure_us)
    edges_us = np.column_stack([start_us, arrival_us, departure_us, end_us]).ravel()
    return _moving_within(states, edges_us), _moving_within(observed, edges_us)


def _headway(seen: Observations) -> tuple[Ints, Ints]:
    """The starts and ends of spans in which the fixes get somewhere, with only short pauses.

    Noise and pacing about turn back on themselves, while a walk keeps its direction for some steps.
    """
    fix = np.flatnonzero(seen.source == FIX)
    _, firsts, counts = np.unique(
        seen.time_us[fix] // _BIN_US, return_index=True, return_counts=True
    )
    if len(firsts) <= _STEPS:
        return fix[:0], fix[:0]
    time_us = (seen.time_us[fix[firsts]] + seen.time_us[fix[firsts + counts - 1]]) // 2
    point_m = np.add.reduceat(seen.point_m[fix], firsts) / counts[:, None]
    error_m = np.add.reduceat(seen.error_m[fix], firsts) / counts
    step_m = sliding_window_view(np.linalg.norm(np.diff(point_m, axis=0), axis=1), _STEPS)
    way_m = np.linalg.norm(point_m[_STEPS:] - point_m[:-_STEPS], axis=1)
    from_us, until_us = time_us[:-_STEPS], time_us[_STEPS:]
    window = np.flatnonzero(
        (sliding_window_view(np.diff(time_us), _STEPS).max(axis=1) <= _LONGEST_STEP_US)
        & (way_m > _SLOWEST_M_PER_S * (until_us - from_us) / SECOND_US)
        & (way_m > _ERRORS * np.hypot(error_m[_STEPS:], error_m[:-_STEPS]))
        & (way_m > _STRAIGHTNESS * step_m.sum(axis=1))
    )
    # Of a window, only the steps that take their part in its way are on the move.
    is_on_the_move = step_m[window] > np.minimum(
        way_m[window, None] / (2 * _STEPS), STAY_RADIUS_M / 2
    )
    step = np.unique((window[:, None] + np.arange(_STEPS))[is_on_the_move])
    from_us, until_us = time_us[step], time_us[step + 1]
    is_start = np.ones(len(step), np.bool_)
    is_start[1:] = from_us[1:] - until_us[:-1] > _LONGEST_PAUSE_US
    return from_us[is_start], until_us[np.roll(is_start, -1)]


def _carried_on_us(time_us: Ints, from_us: Ints, until_us: Ints) -> Ints:
    """For each time, the end of the span that is under way or about to start, or else that time."""
    span = np.searchsorted(from_us, time_us + _LONGEST_PAUSE_US, side="right") - 1
    return np.where(span >= 0, np.maximum(until_us[span], time_us), time_us)


def _moving_within(frames: Frames, edges_us: Ints) -> Frames:
    """`edges_us` holds the start and the end of one span after another."""
    bounds_us = np.union1d(frames.bounds_us, edges_us)
    is_within = np.searchsorted(edges_us, bounds_us[:-1], side="right") % 2 == 1
    return Frames(bounds_us, np.where(is_within, MOVING, frames.state_after(bounds_us[:-1])))
