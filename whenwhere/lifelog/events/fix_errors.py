"""The error of each fix: what it states, or what the fixes around it show, if that is more."""

from itertools import pairwise

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats
from whenwhere.lifelog.events.fixes import Fixes, lengths_m
from whenwhere.lifelog.events.frames import SECOND_US

_UNSTATED_ERROR_M = 10.0
_MIN_SCATTER_FIXES, _MAX_SCATTER_FIXES = 20, 2000
_NEARBY_POSITIONS = 31
_USUAL_ACCELERATION_M_PER_S2 = 0.5
# Jitter is quicker than a real way there and back, and a fix that jumps further is false. For a
# coarse fix, both limits grow with its error.
_LONGEST_JITTER_S, _LARGEST_JITTER_M = 300.0, 2000.0
_JITTER_S_PER_M, _JITTER_ERRORS = 3.0, 10.0


def with_errors(fixes: Fixes, least_unstated_m: float = _UNSTATED_ERROR_M) -> Fixes:
    """Returns the fixes with an error each, of at least `least_unstated_m` where none is stated."""
    error_m = fixes.error_m.copy()
    for start, end in pairwise(np.flatnonzero(np.diff(fixes.user, prepend=-1, append=-1))):
        point_m, own_m = fixes.point_m[start:end], error_m[start:end]
        if (is_unstated := np.isnan(own_m)).any():
            own_m[is_unstated] = max(least_unstated_m, _scatter_m(point_m))
        if len(point_m) >= _MIN_SCATTER_FIXES:
            time_s = fixes.time_us[start:end] / SECOND_US
            np.maximum(own_m, _jitter_m(point_m, time_s, own_m), out=own_m)
    return fixes._replace(error_m=error_m)


def _scatter_m(point_m: Floats) -> float:
    """Returns how far one user's fixes usually lie from the middle of their neighbours."""
    if len(point_m) < _MIN_SCATTER_FIXES:
        return 0.0
    step = len(point_m) // _MAX_SCATTER_FIXES + 1
    middle_m = (point_m[:-2:step] + point_m[2::step]) / 2
    bends_m = np.sort(lengths_m(point_m[1:-1:step] - middle_m))
    # A low quantile keeps out the real turns. For Gaussian noise it is 0.8 of the error, and too
    # large an error does less harm than too small a one.
    return float(bends_m[len(bends_m) * 4 // 10] / 0.7)


def _jitter_m(point_m: Floats, time_s: Floats, error_m: Floats) -> Floats:
    """Returns for each of one user's fixes how far the positions around it jump, as a median.

    People seldom double back, or change their speed at a stroke. Positions do both all the time if
    they are noisy, or are those of towers. One that is repeated counts once.
    """
    step_m = np.diff(point_m, axis=0)
    length_m = lengths_m(step_m)
    is_change = length_m > 0
    change = np.flatnonzero(is_change)
    if len(change) < 2:
        return np.zeros(len(point_m))
    now, before = change[1:], change[:-1]
    across_m = lengths_m(step_m.take(now, axis=0) + step_m.take(before, axis=0))
    doubled_back_m = length_m[now] + length_m[before] - across_m
    wait_s, last_wait_s = time_s[now + 1] - time_s[now], time_s[now] - time_s[now - 1]
    at_last_speed_m = length_m[now - 1] * wait_s / last_wait_s
    sudden_m = np.abs(length_m[now] - at_last_speed_m) * np.minimum(last_wait_s / wait_s, 1)
    sudden_m -= _USUAL_ACCELERATION_M_PER_S2 * wait_s * last_wait_s
    jump_m = np.maximum(doubled_back_m, sudden_m)
    jump_m *= jump_m <= np.maximum(_JITTER_ERRORS * error_m[now], _LARGEST_JITTER_M)
    longest_s = np.maximum(_JITTER_S_PER_M * error_m[now], _LONGEST_JITTER_S)
    jump_m *= time_s[now + 1] - time_s[before] <= longest_s
    # Zeros at both ends keep a few jumps in a short log from passing for its error.
    edge = _NEARBY_POSITIONS // 4
    medians_m = pl.Series(np.pad(jump_m, edge + 1)).rolling_median(
        _NEARBY_POSITIONS, center=True, min_samples=1
    )
    return np.asarray(medians_m.gather(edge + np.append(0, is_change.cumsum())))
