"""Moves each believed fix to where the person most likely was, given the errors."""

import math

import numpy as np

from whenwhere.base.arrays import Floats
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.lifelog.events.fixes import Fixes, moved_m, wait_s
from whenwhere.lifelog.events.threads import for_each_user

_DRIFT_M_PER_S = 12.0  # smoothing spans the time in which a car in town crosses a fix's error


def smoothed(fixes: Fixes) -> Fixes:
    """Returns the fixes with smoothed positions. Errors stay, as neighbours are often off alike."""
    result = fixes._replace(point_m=np.empty_like(fixes.point_m))

    def of_user(rows: slice) -> None:
        result.point_m[rows] = fixes.point_m[rows]
        _smooth(result.part(rows), np.empty(rows.stop - rows.start))

    for_each_user(of_user, fixes.user)
    return result


@allocation_free
def _smooth(fixes: Fixes, gain: Floats) -> None:
    """Smooths one user's positions in place, by a Kalman filter for a random walk, and back.

    A step that the errors cannot explain counts as real, so that stays and turns keep their place.
    """
    _, _, point_m, error_m, _ = fixes
    variance_m2 = step_m = 0.0
    for at in range(len(gain)):
        noise_m2, next_step_m = error_m[at] * error_m[at], 0.0
        if at + 1 < len(gain):
            next_step_m = max(moved_m(fixes, at, at + 1), 0.0)
        share = 1.0
        if at:
            drift_m = _DRIFT_M_PER_S * wait_s(fixes, at - 1, at)
            predicted_m2 = variance_m2 + drift_m * drift_m + step_m * step_m
            gain[at], share = variance_m2 / predicted_m2, predicted_m2 / (predicted_m2 + noise_m2)
            for axis in range(3):
                point_m[at, axis] += (1 - share) * (point_m[at - 1, axis] - point_m[at, axis])
        variance_m2, step_m = share * noise_m2, next_step_m
    for at in range(len(gain) - 1, 0, -1):
        for axis in range(3):
            point_m[at - 1, axis] += gain[at] * (point_m[at, axis] - point_m[at - 1, axis])


@inlined
def smoothed_error_m(fixes: Fixes, at: int) -> float:
    """Returns about what is left of a fix's error once smoothed: less, the denser the fixes are."""
    error_m = float(fixes.error_m[at])
    if at == 0 or fixes.user[at - 1] != fixes.user[at]:
        return error_m
    return min(error_m, math.sqrt(error_m * _DRIFT_M_PER_S * wait_s(fixes, at - 1, at) / 2))
