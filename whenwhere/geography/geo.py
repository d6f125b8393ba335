"""Positions as points in space, where distances and means need no care at 180° or the poles.

The straight line between two points is within 0.01% of the way along the ground up to 300 km.
"""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats

EARTH_RADIUS_M = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS_M * np.pi / 180
TOP_SPEED_M_PER_S = 350.0
"""Nobody travels faster over the ground. It is an airliner's speed in a strong tailwind."""
AXES = ("x_m", "y_m", "z_m")


def to_axes() -> list[pl.Expr]:
    """Returns expressions for the columns `AXES`, from `latitude` and `longitude`."""
    latitude, longitude = pl.col("latitude").radians(), pl.col("longitude").radians()
    unit = (latitude.cos() * longitude.cos(), latitude.cos() * longitude.sin(), latitude.sin())
    return [(part * EARTH_RADIUS_M).alias(axis) for axis, part in zip(AXES, unit, strict=True)]


def to_degrees() -> list[pl.Expr]:
    """Returns expressions for `latitude` and `longitude`, from `AXES`, to the centimetre."""
    x, y, z = (pl.col(axis) for axis in AXES)
    return [
        pl.arctan2(z, (x**2 + y**2).sqrt()).degrees().round(7).alias("latitude"),
        pl.arctan2(y, x).degrees().round(7).alias("longitude"),
    ]


def points_m(frame: pl.DataFrame) -> Floats:
    """Returns a row of `AXES` for each `latitude` and `longitude`, with NaN where they are null."""
    return np.ascontiguousarray(frame.select(to_axes()).to_numpy(), dtype=np.float64)


def axes_of(frame: pl.DataFrame) -> Floats:
    """Returns a frame's columns `AXES` as one array, with NaN for null."""
    return np.column_stack([frame[axis].to_numpy() for axis in AXES]).astype(np.float64, copy=False)


def as_columns(points_m: Floats) -> dict[str, Floats]:
    """Splits an array of points into the columns `AXES`, which is the inverse of `axes_of`."""
    return dict(zip(AXES, points_m.T, strict=True))


def distance_m(suffix: str) -> pl.Expr:
    """Returns the straight line from `AXES` to the same columns with a suffix, as after a join."""
    return pl.sum_horizontal((pl.col(axis) - pl.col(axis + suffix)) ** 2 for axis in AXES).sqrt()


def great_circle_m(points_m: Floats, others_m: Floats) -> Floats:
    """Returns the distance along the ground from each point to the same row of the others."""
    # By the angle, since a median of points lies below the ground.
    sine = np.linalg.norm(np.cross(points_m, others_m), axis=1)
    return np.asarray(EARTH_RADIUS_M * np.arctan2(sine, (points_m * others_m).sum(axis=1)))
