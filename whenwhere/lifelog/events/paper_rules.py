"""Section 4.1 as published: whether one user moved, judged from each kind of reading by itself.

Readings are cut into frames. A frame runs from a reading to the last one within a time limit, where
the next frame begins. Where there is none within the limit, the time up to the next is unknown.
"""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.base.kernels import kernel
from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import MINUTE_US, MOVING, STATIONARY, UNKNOWN, Frames
from whenwhere.lifelog.events.readings import IS_FIX, SENSOR, ByUser

TRANSMITTER_WINDOW_US = 60 * MINUTE_US


class PaperRules:
    """Detects states for `method = "paper"`, with the paper's thresholds δt and δd."""

    def __init__(self, readings: pl.LazyFrame, delta_t_minutes: float, delta_d_m: float) -> None:
        is_cell = (SENSOR == "cell").alias("is_cell")
        is_transmitter = SENSOR.is_in(["wifi", "cell"]) & ~IS_FIX & pl.col("value").is_not_null()
        transmitter = pl.col("value").cast(pl.Categorical).to_physical()
        self._fixes = ByUser(readings.filter(IS_FIX), is_cell, *geo.to_axes())
        self._transmitters = ByUser(readings.filter(is_transmitter), is_cell, transmitter)
        self._limits = round(delta_t_minutes * MINUTE_US), delta_d_m

    def judge(self, user: int) -> list[Frames]:
        """Returns one user's frames by priority: from coordinates, then Wi-Fi, then cell ids."""
        # Of fixes taken at one instant, the sort has put a GPS fix first.
        fixes = self._fixes[user].filter(pl.col("time_us").diff().ne_missing(0))
        by_position = judge_fixes(
            fixes["time_us"].to_numpy(writable=True),
            geo.axes_of(fixes),
            fixes["is_cell"].to_numpy(),
            *self._limits,
        )
        heard = (self._transmitters[user].filter(is_cell=is_cell) for is_cell in (False, True))
        return [
            by_position,
            *(
                judge_transmitters(rows["time_us"].to_numpy(), rows["value"].to_numpy())
                for rows in heard
            ),
        ]


def judge_fixes(
    time_us: Ints, points_m: Floats, is_cell: Flags, delta_t_us: int, delta_d_m: float
) -> Frames:
    """Cuts fixes at distinct times into frames of up to δt: moving if they end over δd away."""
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


def judge_transmitters(time_us: Ints, transmitter: Ints) -> Frames:
    """Cuts scans into frames of up to an hour: stationary if a transmitter is heard twice."""
    scan_us, scan = np.unique(time_us, return_inverse=True)
    bounds = _frame_bounds(scan_us, TRANSMITTER_WINDOW_US)
    order = np.lexsort((scan, transmitter))
    scan, transmitter = scan[order], transmitter[order]
    is_repeat = (transmitter[1:] == transmitter[:-1]) & (scan[1:] > scan[:-1])
    earlier, later = scan[:-1][is_repeat], scan[1:][is_repeat]
    frame = np.searchsorted(bounds, later) - 1
    state = np.full(max(len(bounds) - 1, 0), MOVING)
    state[frame[earlier >= bounds[frame]]] = STATIONARY
    state[np.diff(scan_us[bounds]) > TRANSMITTER_WINDOW_US] = UNKNOWN
    return Frames(scan_us[bounds], state)


def _distance_m(from_m: Floats, to_m: Floats) -> Floats:
    return np.asarray(np.linalg.norm(to_m - from_m, axis=-1))


@kernel
def _frame_bounds(time_us: Ints, limit_us: int) -> Ints:
    """Returns the indices of the readings at which frames of up to `limit_us` meet."""
    is_bound = np.ones(len(time_us), np.bool_)
    start = 0
    for reading in range(1, len(time_us) - 1):
        if time_us[reading + 1] - time_us[start] <= limit_us:
            is_bound[reading] = False
        else:
            start = reading
    return np.flatnonzero(is_bound)


@kernel
def _without_handoffs(
    time_us: Ints, points_m: Floats, is_cell: Flags, delta_t_us: int, delta_d_m: float
) -> Floats:
    """Moves each far cell between two near points back to the first of those (figure 3a)."""
    points_m = points_m.copy()
    for at in range(1, len(time_us) - 1):
        longest_step_us = max(time_us[at] - time_us[at - 1], time_us[at + 1] - time_us[at])
        if is_cell[at] and longest_step_us <= delta_t_us:
            away = ((points_m[at] - points_m[at - 1]) ** 2).sum() > delta_d_m**2
            back = ((points_m[at + 1] - points_m[at - 1]) ** 2).sum() <= delta_d_m**2
            if away and back:
                points_m[at] = points_m[at - 1]
    return points_m
