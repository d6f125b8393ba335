"""Position fixes as arrays, and the distances between them."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import SECOND_US
from whenwhere.lifelog.events.threads import in_blocks

STAY_RADIUS_M = 40.0
"""How far a person wanders within one stay."""

_MIN_ERROR_M = 3.0


class Fixes(NamedTuple):
    """Holds position fixes in the order of user and time, with one to an instant."""

    user: Ints
    time_us: Ints
    point_m: Floats  # a row of `geo.AXES` for each
    error_m: Floats
    is_arrival: Flags

    def part(self, rows: slice) -> "Fixes":
        """Returns a view of these rows."""
        return Fixes._make(column[rows] for column in self)

    def filter(self, is_kept: Flags) -> "Fixes":
        """Returns the marked rows, which are a copy unless all are marked."""
        if is_kept.all():
            return self
        rows = np.flatnonzero(is_kept)
        return Fixes._make(column.take(rows, axis=0) for column in self)


def read_fixes(readings: pl.LazyFrame) -> Fixes:
    """Returns readings that all have a position as sorted fixes. An unstated error is NaN."""
    accuracy = pl.col("accuracy_m")
    rows = readings.select(
        *("user", "time_us", "latitude", "longitude"),
        error_m=pl.when(accuracy > 0).then(accuracy.clip(_MIN_ERROR_M)),
        is_arrival=pl.col("value").eq_missing("track_end"),
    ).collect()
    rows = _one_to_an_instant(rows)
    user, time_us, latitude, longitude, error_m, is_arrival = arrays(rows, *rows.columns)
    fixes = Fixes(user, time_us, np.empty((len(rows), 3)), error_m, is_arrival)
    in_blocks(lambda at: _fill_axes(latitude[at], longitude[at], fixes.point_m[at]), user)
    return fixes


def _one_to_an_instant(rows: pl.DataFrame) -> pl.DataFrame:
    """Sorts fixes by user and time, and keeps the most accurate of those at one instant."""
    user, time_us = arrays(rows, "user", "time_us")
    is_same_user = user[1:] == user[:-1]
    if ((user[1:] < user[:-1]) | is_same_user & (time_us[1:] < time_us[:-1])).any():
        return _one_to_an_instant(rows.sort("user", "time_us"))
    if not (repeats := is_same_user & (time_us[1:] == time_us[:-1])).any():
        return rows
    tied = rows.with_row_index().filter(np.append(repeats, False) | np.append(False, repeats))
    tied = tied.sort("user", "time_us", "error_m", *geo.to_axes(), "is_arrival", nulls_last=True)
    is_repeat = (pl.col("user").diff() == 0) & (pl.col("time_us").diff() == 0)
    is_kept = np.ones(len(rows), np.bool_)
    is_kept[tied.filter(is_repeat)["index"].to_numpy()] = False
    return rows.filter(is_kept)


def lengths_m(vectors_m: Floats) -> Floats:
    """Returns the length of each row, in a third of the time of `np.linalg.norm`."""
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors_m, vectors_m)))


@inlined
def tolerance_m(error_m: float, other_error_m: float) -> float:
    """Returns how far apart two positions of one stay can be. An error's radius holds 68%."""
    errors_m2 = error_m * error_m + other_error_m * other_error_m
    return math.sqrt(STAY_RADIUS_M * STAY_RADIUS_M + 3 * errors_m2)


@inlined
def chord_m(points_m: Floats, at: int, others_m: Floats, other: int) -> float:
    """Returns the straight line from row `at` of `points_m` to row `other` of `others_m`."""
    x_m = points_m[at, 0] - others_m[other, 0]
    y_m = points_m[at, 1] - others_m[other, 1]
    z_m = points_m[at, 2] - others_m[other, 2]
    return math.sqrt(x_m * x_m + y_m * y_m + z_m * z_m)


@inlined
def moved_m(fixes: Fixes, one: int, other: int) -> float:
    """Returns by how much two fixes are further apart than those of one stay can be."""
    apart_m = chord_m(fixes.point_m, one, fixes.point_m, other)
    return apart_m - tolerance_m(fixes.error_m[one], fixes.error_m[other])


@inlined
def wait_s(fixes: Fixes, earlier: int, later: int) -> float:
    """Returns the time from one fix to a later one."""
    return float((fixes.time_us[later] - fixes.time_us[earlier]) / SECOND_US)


@allocation_free
def _fill_axes(latitude: Floats, longitude: Floats, point_m: Floats) -> None:
    """Writes what `geo.to_axes` gives in half the time, as a sine and its cosine are one call."""
    for at in range(len(latitude)):
        north, east = math.radians(latitude[at]), math.radians(longitude[at])
        point_m[at, 0] = math.cos(north) * math.cos(east) * geo.EARTH_RADIUS_M
        point_m[at, 1] = math.cos(north) * math.sin(east) * geo.EARTH_RADIUS_M
        point_m[at, 2] = math.sin(north) * geo.EARTH_RADIUS_M
