"""Position fixes, each with an error radius, and without the outliers."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import MINUTE_US
from whenwhere.lifelog.events.threads import in_blocks

STAY_RADIUS_M = 40.0
"""How far a person wanders within one stay."""

_MIN_ERROR_M, _UNSTATED_ERROR_M = 3.0, 10.0
_OUTLIER_WINDOW_US = 65 * MINUTE_US
_MIN_SCATTER_FIXES, _MAX_SCATTER_FIXES = 20, 2000


class Fixes(NamedTuple):
    """Holds position fixes in the order of user and time, with one to an instant."""

    user: Ints
    time_us: Ints
    point_m: Floats  # a row of `geo.AXES` for each
    error_m: Floats
    is_arrival: Flags


def read_fixes(readings: pl.LazyFrame, least_unstated_m: float = _UNSTATED_ERROR_M) -> Fixes:
    """Returns readings that all have a position as sorted fixes, with errors and without outliers.

    A fix that states no accuracy gets an error of at least `least_unstated_m`.
    """
    accuracy = pl.col("accuracy_m")
    rows = readings.select(
        *("user", "time_us", "latitude", "longitude"),
        error_m=pl.when(accuracy > 0).then(accuracy.clip(_MIN_ERROR_M)),
        is_arrival=pl.col("value").eq_missing("track_end"),
    ).collect()
    user, time_us = (rows[name].to_numpy() for name in ("user", "time_us"))
    if not ((user[1:] > user[:-1]) | (user[1:] == user[:-1]) & (time_us[1:] > time_us[:-1])).all():
        is_first = pl.col("user").diff().ne_missing(0) | pl.col("time_us").diff().ne_missing(0)
        rows = rows.sort(
            "user", "time_us", "error_m", *geo.to_axes(), "is_arrival", nulls_last=True
        )
        rows = rows.filter(is_first)
    user, time_us, latitude, longitude, error_m, is_arrival = arrays(rows, *rows.columns)
    fixes = Fixes(user, time_us, np.empty((len(rows), 3)), error_m, is_arrival)
    in_blocks(lambda at: _fill_axes(latitude[at], longitude[at], fixes.point_m[at]), user)
    if rows["error_m"].has_nulls():
        _fill_errors(fixes, least_unstated_m)
    is_outlier = np.zeros(len(rows), np.bool_)
    count = _drop_outliers(fixes, is_outlier)
    return Fixes._make(column[:count] for column in fixes)


@inlined
def tolerance_m(error_m: float, other_error_m: float) -> float:
    """Returns how far apart two positions of one stay can be. An error's radius holds 68%."""
    return math.sqrt(STAY_RADIUS_M**2 + 3 * (error_m * error_m + other_error_m * other_error_m))


@inlined
def chord_m(points_m: Floats, at: int, others_m: Floats, other: int) -> float:
    """Returns the straight line from row `at` of `points_m` to row `other` of `others_m`."""
    x_m = points_m[at, 0] - others_m[other, 0]
    y_m = points_m[at, 1] - others_m[other, 1]
    z_m = points_m[at, 2] - others_m[other, 2]
    return math.sqrt(x_m * x_m + y_m * y_m + z_m * z_m)


@allocation_free
def _fill_axes(latitude: Floats, longitude: Floats, point_m: Floats) -> None:
    """Writes what `geo.to_axes` gives in half the time, as a sine and its cosine are one call."""
    for at in range(len(latitude)):
        north, east = math.radians(latitude[at]), math.radians(longitude[at])
        point_m[at, 0] = math.cos(north) * math.cos(east) * geo.EARTH_RADIUS_M
        point_m[at, 1] = math.cos(north) * math.sin(east) * geo.EARTH_RADIUS_M
        point_m[at, 2] = math.sin(north) * geo.EARTH_RADIUS_M


def _fill_errors(fixes: Fixes, least_m: float) -> None:
    """Gives each fix with no accuracy the scatter of its user's fixes about their neighbours."""
    for start, end in pairwise(np.flatnonzero(np.diff(fixes.user, prepend=-1, append=-1))):
        point_m, error_m, scatter_m = fixes.point_m[start:end], fixes.error_m[start:end], 0.0
        if len(point_m) >= _MIN_SCATTER_FIXES:
            step = len(point_m) // _MAX_SCATTER_FIXES + 1
            middle_m = (point_m[:-2:step] + point_m[2::step]) / 2
            bends_m = np.sort(np.linalg.norm(point_m[1:-1:step] - middle_m, axis=1))
            # A low quantile keeps out the real turns. For Gaussian noise it is 0.8 of the error,
            # and too large an error does less harm than too small a one.
            scatter_m = bends_m[len(bends_m) * 4 // 10] / 0.7
        error_m[np.isnan(error_m)] = max(least_m, scatter_m)


@allocation_free
def _drop_outliers(fixes: Fixes, is_outlier: Flags) -> int:
    """Drops outliers by moving the other fixes to the front, and returns how many are kept.

    An outlier is a single fix far from both its neighbours, which are near each other.
    """
    user, time_us, point_m, error_m, is_arrival = fixes
    # The last fix that was kept is now in row `before`, and was in row `came_from`.
    before = came_from = -1
    for at in range(len(user)):
        if (
            0 < at < len(user) - 1
            and chord_m(point_m, at, point_m, at + 1) > STAY_RADIUS_M
            and user[before] == user[at + 1]
            and max(time_us[at] - time_us[before], time_us[at + 1] - time_us[at])
            <= _OUTLIER_WINDOW_US
        ):
            away_m = min(
                chord_m(point_m, at, point_m, before), chord_m(point_m, at, point_m, at + 1)
            )
            if away_m > tolerance_m(error_m[at], error_m[before]):
                across_m = chord_m(point_m, before, point_m, at + 1)
                is_still = across_m <= tolerance_m(error_m[before], error_m[at + 1])
                # The turning point of a trip is reached by steps of about the same length.
                has_stride = (
                    before and user[before - 1] == user[at] and not is_outlier[came_from - 1]
                )
                stride_m = chord_m(point_m, before - 1, point_m, before) if has_stride else 0.0
                is_far = away_m > across_m * (2 if is_still else 10)
                if is_far and not stride_m / 1.5 < away_m < 1.5 * stride_m:
                    is_outlier[at] = True
                    continue
        before, came_from = before + 1, at
        user[before], time_us[before] = user[at], time_us[at]
        error_m[before], is_arrival[before] = error_m[at], is_arrival[at]
        for axis in range(3):
            point_m[before, axis] = point_m[at, axis]
    return before + 1
