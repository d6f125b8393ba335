"""Section 4.1: whether one user moved, judged from each kind of reading by itself.

Readings are cut into frames. A frame runs from a reading to the last one within a time limit, where
the next frame begins. Where there is none within the limit, the time up to the next is unknown.
"""

from typing import NamedTuple

import numba
import numpy as np

from whenwhere.arrays import Flags, Floats, Ints

UNKNOWN, STATIONARY, MOVING = 0, 1, 2
STATES = ("unknown", "stationary", "moving")
BEACON_WINDOW_US = 60 * 60 * 10**6


class Frames(NamedTuple):
    """Frame i runs from `bounds_us[i]` to `bounds_us[i + 1]`."""

    bounds_us: Ints
    state: Ints

    def state_after(self, time_us: Ints) -> Ints:
        padded = np.concatenate([[UNKNOWN], self.state, [UNKNOWN]])
        return np.asarray(padded[np.searchsorted(self.bounds_us, time_us, side="right")])


def judge_fixes(
    time_us: Ints, points_m: Floats, is_cell: Flags, delta_t_us: int, delta_d_m: float
) -> Frames:
    """A frame of up to δt is moving if it ends more than δd from its start. Times are distinct."""
    points_m = _without_handoffs(time_us, points_m, is_cell, delta_t_us, delta_d_m)
    bounds = _frame_bounds(time_us, delta_t_us)
    start, end = bounds[:-1], bounds[1:]
    is_known = time_us[end] - time_us[start] <= delta_t_us
    moved = _distance_m(points_m[start], points_m[end]) > delta_d_m
    # Figure 3: a cell's position is coarse, so it is also held against the one before the last.
    moved_in_two = _distance_m(points_m[start[:-1]], points_m[end[1:]]) > delta_d_m
    moved[1:] |= moved_in_two & is_cell[end[1:]] & is_known[:-1]
    state = np.where(is_known, np.where(moved, MOVING, STATIONARY), UNKNOWN)
    return Frames(time_us[bounds], state)


def judge_beacons(time_us: Ints, beacon: Ints) -> Frames:
    """A frame of up to an hour is stationary if one access point or cell is heard twice in it."""
    scan_us, scan = np.unique(time_us, return_inverse=True)
    bounds = _frame_bounds(scan_us, BEACON_WINDOW_US)
    order = np.lexsort((scan, beacon))
    scan, beacon = scan[order], beacon[order]
    is_repeat = (beacon[1:] == beacon[:-1]) & (scan[1:] > scan[:-1])
    earlier, later = scan[:-1][is_repeat], scan[1:][is_repeat]
    frame = np.searchsorted(bounds, later) - 1
    state = np.full(max(len(bounds) - 1, 0), MOVING)
    state[frame[earlier >= bounds[frame]]] = STATIONARY
    state[np.diff(scan_us[bounds]) > BEACON_WINDOW_US] = UNKNOWN
    return Frames(scan_us[bounds], state)


def judge_intervals(start_us: Ints, end_us: Ints, state: Ints) -> Frames:
    """Visits and trips that the input gives whole. One inside another adds nothing."""
    order = np.lexsort((-end_us, start_us))
    start_us, end_us, state = start_us[order], end_us[order], state[order]
    start_us = np.maximum(start_us, np.maximum.accumulate(np.append(0, end_us))[:-1])
    is_new = start_us < end_us
    bounds = np.column_stack([start_us, end_us])[is_new].ravel()
    with_gaps = np.column_stack([state, np.full_like(state, UNKNOWN)])[is_new].ravel()
    return Frames(bounds, with_gaps[:-1])


def combine(given: Frames, by_priority: list[Frames], first_us: int, last_us: int) -> Frames:
    """Events: each moment takes the first known state, and frames of one state are joined.

    A `given` visit comes first, and is never joined to its neighbours.
    """
    by_priority = [given, *by_priority]
    if first_us == last_us:
        return Frames(np.array([first_us, last_us]), np.array([UNKNOWN]))
    bounds = np.unique(np.concatenate([[first_us, last_us], *(f.bounds_us for f in by_priority)]))
    state = np.full(len(bounds) - 1, UNKNOWN)
    for frames in by_priority:
        state = np.where(state == UNKNOWN, frames.state_after(bounds[:-1]), state)
    is_cut = np.isin(bounds[:-1], given.bounds_us) & (state == STATIONARY)
    changes = np.flatnonzero(is_cut | (np.diff(state, prepend=-1) != 0))
    return Frames(np.append(bounds[changes], last_us), state[changes])


def _distance_m(from_m: Floats, to_m: Floats) -> Floats:
    return np.asarray(np.linalg.norm(to_m - from_m, axis=-1))


@numba.njit(cache=True, nogil=True)
def _frame_bounds(time_us: Ints, limit_us: int) -> Ints:
    """The positions of the readings at which frames meet."""
    is_bound = np.ones(len(time_us), np.bool_)
    start = 0
    for reading in range(1, len(time_us) - 1):
        if time_us[reading + 1] - time_us[start] <= limit_us:
            is_bound[reading] = False
        else:
            start = reading
    return np.flatnonzero(is_bound)


@numba.njit(cache=True, nogil=True)
def _without_handoffs(
    time_us: Ints, points_m: Floats, is_cell: Flags, delta_t_us: int, delta_d_m: float
) -> Floats:
    """Figure 3a: of three consecutive points, a far cell between two near ones is no move."""
    points_m = points_m.copy()
    for at in range(1, len(time_us) - 1):
        longest_step_us = max(time_us[at] - time_us[at - 1], time_us[at + 1] - time_us[at])
        if is_cell[at] and longest_step_us <= delta_t_us:
            away = ((points_m[at] - points_m[at - 1]) ** 2).sum() > delta_d_m**2
            back = ((points_m[at + 1] - points_m[at - 1]) ** 2).sum() <= delta_d_m**2
            if away and back:
                points_m[at] = points_m[at - 1]
    return points_m
