"""The error of each fix: what it states, or what the fixes around it show, if that is more."""

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from whenwhere.base.arrays import Flags, Floats
from whenwhere.lifelog.events.fixes import Fixes, lengths_m
from whenwhere.lifelog.events.frames import SECOND_US
from whenwhere.lifelog.events.threads import for_each_user

UNSTATED_ERROR_M = 10.0
_MIN_SCATTER_FIXES, _MAX_SCATTER_FIXES = 20, 2000
_LONGEST_SCATTER_S = 90 * 60.0
_NEARBY_POSITIONS = 31
_USUAL_ACCELERATION_M_PER_S2 = 0.5
# Jitter is quicker than a real way there and back, and a fix that jumps further is false.
_LONGEST_JITTER_S, _LARGEST_JITTER_M = 300.0, 2000.0
_FINEST_TOWER_M, _LONGEST_FLIP_S, _RETURN_SHARE, _NEARBY_MOVES = 100.0, 150 * 60.0, 0.2, 5


def with_errors(fixes: Fixes, least_unstated_m: float = UNSTATED_ERROR_M) -> Fixes:
    """Returns the fixes with an error each, of at least `least_unstated_m` where none is stated."""
    error_m = fixes.error_m.copy()

    def of_user(rows: slice) -> None:
        point_m, own_m = fixes.point_m[rows], error_m[rows]
        time_s, is_unstated = fixes.time_us[rows] / SECOND_US, np.isnan(own_m)
        if is_unstated.any():
            own_m[is_unstated] = max(least_unstated_m, _scatter_m(point_m, time_s))
        if len(point_m) >= _MIN_SCATTER_FIXES:
            step_m = np.diff(point_m, axis=0)
            length_m = lengths_m(step_m)
            flips_m = _flips_m(point_m, length_m, time_s, own_m > _FINEST_TOWER_M, is_unstated)
            np.maximum(own_m, np.maximum(flips_m, _jitter_m(step_m, length_m, time_s)), out=own_m)

    for_each_user(of_user, fixes.user)
    return fixes._replace(error_m=error_m)


def _scatter_m(point_m: Floats, time_s: Floats) -> float:
    """Returns how far one user's fixes usually lie from the middle of their close neighbours."""
    at = np.arange(1, len(point_m) - 1, len(point_m) // _MAX_SCATTER_FIXES + 1)
    at = at[time_s[at + 1] - time_s[at - 1] <= _LONGEST_SCATTER_S]
    if len(at) + 2 < _MIN_SCATTER_FIXES:
        return 0.0
    bends_m = np.sort(lengths_m(point_m[at] - (point_m[at - 1] + point_m[at + 1]) / 2))
    # A low quantile keeps out the real turns. For Gaussian noise it is 0.8 of the error, and too
    # large an error does less harm than too small a one.
    return float(bends_m[len(bends_m) * 4 // 10] / 0.7)


def _jitter_m(step_m: Floats, length_m: Floats, time_s: Floats) -> Floats:
    """Returns for each of one user's fixes how far the positions around it jump, as a median.

    People seldom double back, or change their speed at a stroke. Positions do both all the time if
    they are noisy, or are those of towers. One that is repeated counts once.
    """
    change = np.flatnonzero(length_m > 0)
    if len(change) < 2:
        return np.zeros(len(time_s))
    now, waits_s = change[1:], np.diff(time_s)
    step_m, changed_m = step_m.take(change, axis=0), length_m[change]
    along_m2 = np.einsum("ij,ij->i", step_m[1:], step_m[:-1])
    doubled_back_m = -2 * along_m2 / np.maximum(changed_m[1:], changed_m[:-1])
    wait_s, last_wait_s = waits_s[now], waits_s[now - 1]
    at_last_speed_m = length_m[now - 1] * wait_s / last_wait_s
    sudden_m = np.abs(changed_m[1:] - at_last_speed_m) * np.minimum(last_wait_s / wait_s, 1)
    sudden_m -= _USUAL_ACCELERATION_M_PER_S2 * wait_s * last_wait_s
    jump_m = np.maximum(doubled_back_m, sudden_m).clip(0)
    is_quick = time_s[now + 1] - time_s[change[:-1]] <= _LONGEST_JITTER_S
    jump_m *= (jump_m <= _LARGEST_JITTER_M) & is_quick
    # Zeros at both ends keep a few jumps in a short log from passing for its error.
    edge = _NEARBY_POSITIONS // 4
    medians_m = _nearby_medians(np.pad(jump_m, edge + 1))[edge:-edge]
    return np.repeat(medians_m, np.diff(change, prepend=-1, append=len(length_m)))


def _nearby_medians(values: Floats) -> Floats:
    """Returns the median of the window around each of more than half a window of values.

    Polars is three times as fast with a window that trails as with one that is centred.
    """
    half = _NEARBY_POSITIONS // 2
    forwards, backwards = (
        pl.Series(part).rolling_median(_NEARBY_POSITIONS, min_samples=1).to_numpy()[half:]
        for part in (values, values[:-_NEARBY_POSITIONS:-1])
    )
    return np.append(forwards, backwards.take(np.arange(half)[::-1], mode="clip"))


def _flips_m(
    point_m: Floats, length_m: Floats, time_s: Floats, is_coarse: Flags, is_unstated: Flags
) -> Floats:
    """Returns for each of one user's fixes how far the position flips back and forth, or 0.

    A resting phone goes from one tower straight to another and back, hour after hour. A person who
    did that would be seen on the way. A tower's position is coarse, or else is repeated exactly.
    """
    is_move = length_m > 3 * _FINEST_TOWER_M
    move = np.flatnonzero(is_move)
    is_return = np.zeros(len(move), np.bool_)
    for moves_ago in (1, 2):
        now, left = move[moves_ago:], move[:-moves_ago]
        is_back = lengths_m(point_m[now + 1] - point_m[left]) < _RETURN_SHARE * length_m[now]
        is_return[moves_ago:] |= is_back & (time_s[now] - time_s[left] <= _LONGEST_FLIP_S)
    if not is_return.any():
        return np.zeros(len(point_m))
    # All but one of the nearby moves must be returns. Among single false fixes, every second is.
    flip_m = np.sort(_nearby_moves(is_return * length_m[move]))[:, 1]
    # The fixes between two moves take the longest flip nearby, unless they rest for long.
    rest_m = _nearby_moves(np.append(flip_m, 0)).max(axis=1)
    rest_m *= np.diff(time_s[np.r_[0, move, -1]]) <= _LONGEST_FLIP_S
    if not rest_m.any():
        return np.zeros(len(point_m))
    rest = np.append(0, is_move.cumsum())
    is_exact = np.bincount(rest[:-1], length_m * ~is_move, len(rest_m)) == 0
    return np.asarray(rest_m[rest] * (is_coarse | is_unstated & is_exact[rest]))


def _nearby_moves(values: Floats) -> Floats:
    """Returns for each move a row with the values of the moves around it, and 0 past the ends."""
    return sliding_window_view(np.pad(values, _NEARBY_MOVES // 2), _NEARBY_MOVES)
