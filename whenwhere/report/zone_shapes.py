"""The zones' outlines, as the page shades them."""

import numpy as np
import polars as pl
import shapely

from whenwhere.geography.geo import METRES_PER_DEGREE

MAX_CORNERS = 120_000
# `ringPositions` in `scripts/map.js` has the same unit, which is about a metre.
_STEPS_PER_DEGREE = 100_000


def with_middles(zones: pl.DataFrame) -> pl.DataFrame:
    """Adds the `km2` of each `outline`, and the `latitude` and `longitude` of a point within it."""
    outlines = shapely.from_wkt(zones["outline"].to_numpy())
    middles = shapely.point_on_surface(outlines)
    latitude = shapely.get_y(middles)
    columns = {
        "latitude": latitude.round(5),
        "longitude": ((shapely.get_x(middles) + 180) % 360 - 180).round(5),
        "km2": shapely.area(outlines) * METRES_PER_DEGREE**2 / 1e6 * np.cos(np.radians(latitude)),
    }
    known = pl.DataFrame(columns, nan_to_null=True)
    return zones.hstack(known.with_columns(pl.col("km2").round_sig_figs(4)))


def packed_rings(outlines: pl.Series) -> pl.Series:
    """Returns each outline's rings, as steps east and north from one corner to the next.

    The outlines get coarser until they have `MAX_CORNERS` in all, and one that shrinks to nothing
    is null. Holes run the other way round.
    """
    shapes = shapely.orient_polygons(shapely.from_wkt(outlines.to_numpy()))
    parts, zone_of_part = shapely.get_parts(shapes, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    tolerance = 1 / _STEPS_PER_DEGREE
    while shapely.get_num_coordinates(rings).sum() > MAX_CORNERS:
        rings, tolerance = (
            shapely.simplify(rings, tolerance, preserve_topology=False),
            2 * tolerance,
        )
        has_area = shapely.get_num_coordinates(rings) > 3
        rings, part_of_ring = rings[has_area], part_of_ring[has_area]
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    east, north = np.rint(corners * _STEPS_PER_DEGREE).astype(np.int64).T
    zone = zone_of_part[part_of_ring[ring]]
    steps = (pl.col(axis).diff().fill_null(pl.col(axis)) for axis in ("east", "north"))
    by_zone = (
        pl.DataFrame({"zone": zone, "ring": ring, "east": east, "north": north})
        .select("zone", "ring", step=pl.concat_list(step.over("ring") for step in steps))
        .explode("step")
        .group_by("zone", "ring", maintain_order=True)
        .agg("step")
        .group_by("zone", maintain_order=True)
        .agg("step")
    )
    every = pl.DataFrame({"zone": range(len(outlines))}, {"zone": pl.Int64})
    return every.join(by_zone, on="zone", how="left", maintain_order="left")["step"]
