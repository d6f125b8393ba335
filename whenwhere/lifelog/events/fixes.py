"""Position fixes, each with an error radius, and without the outliers."""

import numba
import numpy as np
import polars as pl

from whenwhere import geo
from whenwhere.arrays import Flags, Floats, Ints, arrays
from whenwhere.kernels import allocation_free
from whenwhere.lifelog.events.frames import MINUTE_US

STAY_RADIUS_M = 40.0
"""How far a person wanders within one stay."""

_LEAST_ERROR_M, _UNSTATED_ERROR_M, _CELL_ERROR_M = 3.0, 10.0, 400.0
_OUTLIER_WINDOW_US = 65 * MINUTE_US
_FEWEST_FOR_SCATTER, _MOST_FOR_SCATTER = 20, 2000


def read_fixes(readings: pl.LazyFrame, least_unstated_m: float = _UNSTATED_ERROR_M) -> pl.DataFrame:
    """`user, time_us, error_m, is_arrival` and `geo.AXES`, in order. One to an instant."""
    accuracy = pl.col("accuracy_m")
    fixes = readings.select(
        "user",
        "time_us",
        pl.when(accuracy > 0).then(accuracy.clip(_LEAST_ERROR_M)).alias("error_m"),
        *geo.to_axes(),
        is_arrival=pl.col("value").eq_missing("track_end"),
    ).collect()
    user, time_us = (fixes[name].to_numpy() for name in ("user", "time_us"))
    if not ((user[1:] > user[:-1]) | (user[1:] == user[:-1]) & (time_us[1:] > time_us[:-1])).all():
        is_first = pl.col("user").diff().ne_missing(0) | pl.col("time_us").diff().ne_missing(0)
        fixes = fixes.sort(fixes.columns, nulls_last=True).filter(is_first)
    user, time_us, error_m = arrays(fixes, "user", "time_us", "error_m")
    points_m = geo.axes_of(fixes)
    _fill_errors(user, points_m, error_m, least_unstated_m)
    is_outlier = _outliers(user, time_us, points_m, error_m)
    return fixes.with_columns(error_m=error_m).filter(~is_outlier)


def read_cell_fixes(readings: pl.LazyFrame) -> pl.DataFrame:
    """As `read_fixes`, but a cell's position that states no accuracy is taken to be coarse."""
    return read_fixes(readings, _CELL_ERROR_M)


@allocation_free
def tolerance_m(error_m: float, other_error_m: float) -> float:
    """How far apart two positions of one stay can be. An error is a radius that holds 68%."""
    return float(np.sqrt(STAY_RADIUS_M**2 + 3 * (error_m**2 + other_error_m**2)))


@allocation_free
def chord_m(points_m: Floats, at: int, others_m: Floats, other: int) -> float:
    """The straight line between a row of `points_m` and one of `others_m`, both in `geo.AXES`."""
    return float(
        np.sqrt(
            (points_m[at, 0] - others_m[other, 0]) ** 2
            + (points_m[at, 1] - others_m[other, 1]) ** 2
            + (points_m[at, 2] - others_m[other, 2]) ** 2
        )
    )


@numba.njit(cache=True, nogil=True)
def _fill_errors(user: Ints, points_m: Floats, error_m: Floats, least_m: float) -> None:
    """A fix that states no accuracy gets the scatter of its user's fixes about their neighbours."""
    start = 0
    for end in range(1, len(user) + 1):
        if end < len(user) and user[end] == user[start]:
            continue
        scatter_m = least_m
        if end - start >= _FEWEST_FOR_SCATTER:
            step = (end - start) // _MOST_FOR_SCATTER + 1
            bends = np.empty((end - start - 3) // step + 1)
            for number in range(len(bends)):
                at, bend = start + 1 + number * step, 0.0
                for axis in range(3):
                    middle = (points_m[at - 1, axis] + points_m[at + 1, axis]) / 2
                    bend += (points_m[at, axis] - middle) ** 2
                bends[number] = np.sqrt(bend)
            # A low quantile keeps out the real turns. For Gaussian noise it is 0.8 of the error,
            # and too large an error does less harm than too small a one.
            bends.sort()
            scatter_m = max(least_m, bends[len(bends) * 4 // 10] / 0.7)
        for at in range(start, end):
            if np.isnan(error_m[at]):
                error_m[at] = scatter_m
        start = end


@numba.njit(cache=True, nogil=True)
def _outliers(user: Ints, time_us: Ints, points_m: Floats, error_m: Floats) -> Flags:
    """Single fixes far from both their neighbours, where those are near each other."""
    is_outlier = np.zeros(len(user), np.bool_)
    before = 0
    for at in range(1, len(user) - 1):
        longest_us = max(time_us[at] - time_us[before], time_us[at + 1] - time_us[at])
        if user[before] == user[at + 1] and longest_us <= _OUTLIER_WINDOW_US:
            away_m = min(
                chord_m(points_m, at, points_m, before), chord_m(points_m, at, points_m, at + 1)
            )
            if away_m > tolerance_m(error_m[at], error_m[before]):
                across_m = chord_m(points_m, before, points_m, at + 1)
                is_still = across_m <= tolerance_m(error_m[before], error_m[at + 1])
                # The turning point of a trip is reached by steps of about the same length.
                has_stride = before and user[before - 1] == user[at] and not is_outlier[before - 1]
                stride_m = chord_m(points_m, before - 1, points_m, before) if has_stride else 0.0
                is_far = away_m > across_m * (2 if is_still else 10)
                is_outlier[at] = is_far and not stride_m / 1.5 < away_m < 1.5 * stride_m
        if not is_outlier[at]:
            before = at
    return is_outlier
