"""The POIs and lines around some positions, from the files that `digest.py` makes of an extract."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl
import shapely
from numpy.typing import NDArray

from whenwhere.base.errors import impersonal, summarised
from whenwhere.geography.geo import METRES_PER_DEGREE
from whenwhere.inputs.shapes import POSITION
from whenwhere.tables.maps import MAP_LINES, OSM_POIS
from whenwhere.tables.schema import REAL, TEXT

Shapes = NDArray[np.object_]
BOX = ("west", "south", "east", "north")
POIS_FILE, LINES_FILE = "pois.parquet", "lines.parquet"
POIS = pl.Schema(
    {**OSM_POIS.schema, "key": TEXT, "outline": pl.Binary(), **dict.fromkeys(BOX, REAL)}
)
"""The columns of `POIS_FILE`. An area's `outline` is WKB, and `key` is that of its `kind`."""
LINES = pl.Schema({**MAP_LINES.schema, **dict.fromkeys(BOX, REAL)})
_AROUND_POSITIONS_M, _AROUND_ROUTES_M = 2_000.0, 500.0
_CELL_DEGREES = 0.005


def boxes_around(positions: pl.DataFrame, reach_m: float) -> pl.DataFrame:
    """Returns boxes that hold all that is within reach of the positions, and little more.

    Positions that are close together share a box, so there are few of them.
    """
    corners = positions.select((pl.col(POSITION) / _CELL_DEGREES).floor() * _CELL_DEGREES)
    south, west, reach = pl.col("latitude"), pl.col("longitude"), reach_m / METRES_PER_DEGREE
    poleward = (south.abs() + _CELL_DEGREES + reach).clip(upper_bound=89.9)
    sideways = reach / poleward.radians().cos()
    boxes = (
        corners.drop_nulls()
        .unique()
        .select(
            west=west - sideways,
            south=south - reach,
            east=west + _CELL_DEGREES + sideways,
            north=south + _CELL_DEGREES + reach,
        )
    )
    sides = pl.col("west", "east")
    beyond_east = boxes.filter(pl.col("east") > 180).with_columns(sides - 360)
    beyond_west = boxes.filter(pl.col("west") < -180).with_columns(sides + 360)
    return pl.concat([boxes, beyond_east, beyond_west])


def scan_within(file: Path, boxes: pl.DataFrame) -> pl.LazyFrame:
    """Returns the rows of one of the two files whose own box meets any of these."""
    rows = pl.scan_parquet(file, glob=False)
    if boxes.is_empty():
        return rows.clear()
    tree = shapely.STRtree(as_shapes(boxes))

    def meet(sides: pl.Series) -> pl.Series:
        found = np.zeros(len(sides), bool)
        found[tree.query(as_shapes(sides.struct.unnest()))[0]] = True
        return pl.Series(found)

    return rows.filter(
        pl.col("east") >= boxes["west"].min(),
        pl.col("north") >= boxes["south"].min(),
        pl.col("west") <= boxes["east"].max(),
        pl.col("south") <= boxes["north"].max(),
    ).filter(pl.struct(BOX).map_batches(meet, pl.Boolean, is_elementwise=True))


def list_pois(folder: Path, locations: pl.DataFrame, reach_m: float) -> pl.LazyFrame:
    """Returns the table `osm_pois`, which has every POI within reach of a location."""
    pois = scan_within(folder / POIS_FILE, boxes_around(locations, reach_m))
    # The paper has no category for stations.
    return pois.filter(pl.col("category") != "transport").select(OSM_POIS.schema.names())


def list_lines(folder: Path, positions: pl.DataFrame, legs: Iterable[pl.LazyFrame]) -> pl.LazyFrame:
    """Returns the table `map_lines`, around some positions and along the routes of some legs."""
    boxes = boxes_along(positions, legs)
    return scan_within(folder / LINES_FILE, boxes).select(MAP_LINES.schema.names())


def boxes_along(positions: pl.DataFrame, legs: Iterable[pl.LazyFrame]) -> pl.DataFrame:
    """Returns the boxes whose lines a map of these positions and legs has."""
    along = (boxes_around(_on_the_way(shard), _AROUND_ROUTES_M) for shard in legs)
    return pl.concat([boxes_around(positions, _AROUND_POSITIONS_M), *along]).unique()


def name_uncovered(extract: pl.DataFrame, positions: pl.DataFrame) -> str | None:
    """Says so if most positions lie outside the extract. A few may, as holidays do."""
    west, south, east, north = extract.select(BOX).row(0)
    margin = _AROUND_POSITIONS_M / METRES_PER_DEGREE
    is_inside = pl.col("latitude").is_between(south - margin, north + margin)
    is_inside &= pl.col("longitude").is_between(west - margin, east + margin)
    placed = positions.drop_nulls(POSITION)
    outside = placed.filter(~is_inside).height
    if placed.is_empty():
        return impersonal("osm has no effect: no location or place has coordinates")
    if 2 * outside <= placed.height:
        return None
    summary = f"{outside:,} of {placed.height:,} locations and places lie outside the extract osm"
    return summarised(
        f"{summary}, which has latitudes {south:.2f} to {north:.2f} and longitudes {west:.2f} to "
        f"{east:.2f}. They get no POIs, names or streets from it",
        summary,
    )


def _on_the_way(legs: pl.LazyFrame) -> pl.DataFrame:
    """Returns a position in about every cell that the routes cross on the ground."""
    routes = legs.filter(pl.col("mode") != "air").select("route").drop_nulls().with_row_index()
    points = routes.explode("route").unnest("route")
    ahead = {name: pl.col(name).diff().shift(-1).over("index").fill_null(0) for name in POSITION}
    north, east = pl.col("north"), pl.col("east")
    steps = (pl.max_horizontal(north.abs(), east.abs()) / _CELL_DEGREES).cast(pl.Int64) + 1
    share = pl.col("step") / pl.col("steps")
    return (
        points.with_columns(north=ahead["latitude"], east=(ahead["longitude"] + 180) % 360 - 180)
        .with_columns(steps=steps, step=pl.int_ranges(steps))
        .explode("step")
        .select(pl.col("latitude") + share * north, pl.col("longitude") + share * east)
        .collect()
    )


def as_shapes(boxes: pl.DataFrame) -> Shapes:
    """Returns boxes as polygons."""
    return np.asarray(shapely.box(*(boxes[side].to_numpy() for side in BOX)))
