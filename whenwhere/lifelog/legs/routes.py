"""The line of each leg, with the points that add nothing to its shape left out."""

import numpy as np
import polars as pl

from whenwhere.geography import geo
from whenwhere.lifelog.legs.steps import END_AXES

TOLERANCE_M = 10.0


def draw_routes(steps: pl.DataFrame) -> pl.DataFrame:
    """Returns each `leg` of ordered steps with its `route`, unless it has only one position."""
    ends = steps.filter(pl.col("leg").is_last_distinct()).select("leg", *END_AXES)
    points = pl.concat([steps.select(ends.columns), ends]).drop_nulls()
    kept = simplified(points.sort("leg", maintain_order=True), TOLERANCE_M)
    routes = kept.select("leg", route=pl.struct(geo.to_degrees())).group_by("leg").agg("route")
    return routes.filter(pl.col("route").list.n_unique() > 1)


def simplified(points: pl.DataFrame, tolerance_m: float) -> pl.DataFrame:
    """Returns the points of each `leg`, in order, that keep its line within the tolerance.

    This is Douglas and Peucker's method: each round splits each part at its furthest point.
    """
    is_end = points["leg"].is_first_distinct() | points["leg"].is_last_distinct()
    points_m, is_kept = geo.axes_of(points), is_end.to_numpy(writable=True)
    pending = np.flatnonzero(~is_kept)
    while len(pending):
        kept = np.flatnonzero(is_kept)
        after = np.searchsorted(kept, pending)
        start_m = points_m[kept[after - 1]]
        line_m, offset_m = points_m[kept[after]] - start_m, points_m[pending] - start_m
        along = (offset_m * line_m).sum(axis=1) / np.maximum((line_m**2).sum(axis=1), 1e-9)
        away_m = np.linalg.norm(offset_m - along.clip(0, 1)[:, None] * line_m, axis=1)
        _, firsts, stretch = np.unique(after, return_index=True, return_inverse=True)
        furthest_m = np.maximum.reduceat(away_m, firsts)[stretch]
        is_split = furthest_m > tolerance_m
        is_kept[pending[is_split & (away_m == furthest_m)]] = True
        pending = pending[is_split & (away_m < furthest_m)]
    return points.filter(is_kept)
