"""Turns an extract into two Parquet files, of its POIs and its lines, in bounded memory.

They depend on nobody's data. So they say nothing of where anyone has been, and the extract is not
read again when the data reach a new town. `surroundings.py` takes an area's rows out of them.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import shapely

from whenwhere.base.files import make_folder
from whenwhere.osm.objects import Objects, open_objects, refusal
from whenwhere.osm.surroundings import BOX, LINES, LINES_FILE, POIS, POIS_FILE, Shapes

_Write = Callable[[pl.DataFrame], None]
_POINTS = ["latitudes", "longitudes"]
_MEMBERS = pl.Schema({"id": pl.Int64()} | {name: LINES[name] for name in _POINTS})
_MULTIPOLYGONS_AT_ONCE = 5_000
_IS_POI, _IS_WATER = pl.col("category").is_not_null(), pl.col("line") == "water"


def digest_extract(path: Path, folder: Path) -> pl.DataFrame:
    """Writes the two files into a folder, and returns the table `osm_extract`."""
    make_folder(folder)
    with ExitStack() as stack:
        objects = stack.enter_context(open_objects(path, folder))
        write_pois = stack.enter_context(_writing(folder / POIS_FILE, POIS))
        write_lines = stack.enter_context(_writing(folder / LINES_FILE, LINES))
        for nodes in objects.nodes():
            write_pois(_as_point_pois(nodes))
        members = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder))) / "members"
        for areas, outlines in _areas(objects, members, write_lines):
            is_poi, is_water = (_flags(areas, flag) for flag in (_IS_POI, _IS_WATER))
            write_pois(_as_area_pois(areas.filter(is_poi), outlines[is_poi]))
            write_lines(_as_shores(areas.filter(is_water), outlines[is_water]))
    pois, lines = (pl.scan_parquet(folder / name, glob=False) for name in (POIS_FILE, LINES_FILE))
    boxes = pl.concat([pois.select(*BOX, is_poi=True), lines.select(*BOX, is_poi=False)])
    summary = boxes.select(
        pl.min("west", "south"),
        pl.max("east", "north"),
        pois=pl.sum("is_poi"),
        lines=(~pl.col("is_poi")).sum(),
    ).collect(engine="streaming")
    if summary["west"].has_nulls():
        raise refusal(path, "has no street, water, railway or point of interest")
    return summary


def _areas(
    objects: Objects, members: Path, write_lines: _Write
) -> Iterator[tuple[pl.DataFrame, Shapes]]:
    """Yields closed ways and then multipolygons, with their outlines. It writes the other ways."""
    relations = [rows.filter(_IS_POI | _IS_WATER) for rows in objects.multipolygons()]
    ids = [rows["ways"].explode().drop_nulls() for rows in relations]
    member_ids = pl.concat([pl.Series(dtype=pl.Int64), *ids]).unique()
    member_ids = member_ids.filter(member_ids > 0)
    latitudes, longitudes = (pl.col(name).list for name in _POINTS)
    is_whole = (latitudes.len() > 1) & (latitudes.drop_nulls().list.len() == latitudes.len())
    is_closed = (latitudes.first() == latitudes.last()) & (longitudes.first() == longitudes.last())
    is_area = is_whole & is_closed & (latitudes.len() > 3) & (_IS_POI | _IS_WATER)
    with _writing(members, _MEMBERS) as write_members:
        for ways in objects.ways(member_ids):
            write_members(ways.filter(is_whole, pl.col("id").is_in(member_ids.implode())))
            write_lines(_as_lines(ways.filter(~_IS_WATER)))
            closed = ways.filter(is_area).with_columns(osm_id=pl.format("way/{}", "id"))
            yield closed, np.asarray(shapely.polygons(_shapes(closed, shapely.linearrings)))
    for rows in relations:
        for batch in rows.iter_slices(_MULTIPOLYGONS_AT_ONCE):
            yield _assembled(batch, pl.scan_parquet(members, glob=False))


def _assembled(relations: pl.DataFrame, members: pl.LazyFrame) -> tuple[pl.DataFrame, Shapes]:
    """Returns the multipolygons whose ways are all in the extract and close, with outlines."""
    parts = relations.select("ways").with_row_index().explode("ways").drop_nulls()
    ways = members.filter(pl.col("id").is_in(parts["ways"].implode())).collect().unique("id")
    parts = parts.join(ways, left_on="ways", right_on="id", how="left", maintain_order="left")
    parts = parts.filter(pl.col("latitudes").is_not_null().all().over("index"))
    whole, owners = np.unique(parts["index"].to_numpy(), return_inverse=True)
    if parts.is_empty():
        return relations.clear().with_columns(osm_id=pl.lit("")), np.empty(0, object)
    edges = shapely.multilinestrings(_shapes(parts, shapely.linestrings), indices=owners)
    # Roles are often wrong, so which ring lies in which decides what is a hole.
    outlines = shapely.build_area(edges)
    closes = ~shapely.is_empty(outlines)
    areas = relations[whole[closes]].with_columns(osm_id=pl.format("relation/{}", "id"))
    return areas, outlines[closes]


def _as_point_pois(nodes: pl.DataFrame) -> pl.DataFrame:
    sides = dict(zip(BOX, ["longitude", "latitude"] * 2, strict=True))
    return (
        nodes.filter(_IS_POI, pl.col("latitude").abs() <= 90, pl.col("longitude").abs() <= 180)
        .with_columns(osm_id=pl.format("node/{}", "id"), outline=None)
        .with_columns(**sides)
    )


def _as_area_pois(areas: pl.DataFrame, outlines: Shapes) -> pl.DataFrame:
    """Returns POIs that lie at a point inside their outlines, which a centroid may not be."""
    inside = shapely.point_on_surface(outlines)
    return areas.with_columns(
        latitude=shapely.get_y(inside).round(7),
        longitude=shapely.get_x(inside).round(7),
        outline=pl.Series(shapely.to_wkb(outlines).tolist(), dtype=pl.Binary),
        **dict(zip(BOX, shapely.bounds(outlines).T, strict=True)),
    ).drop_nans("latitude")


def _as_lines(ways: pl.DataFrame) -> pl.DataFrame:
    """Returns the ways as lines. One that leaves the extract and returns is cut at the gap."""
    ways = ways.select("name", *_POINTS, kind="line")
    has_gaps = pl.col("latitudes").list.drop_nulls().list.len() < pl.col("latitudes").list.len()
    pieces = (
        ways.filter(has_gaps)
        .with_row_index()
        .explode(_POINTS)
        .with_columns(piece=pl.col("latitudes").is_null().cum_sum())
        .drop_nulls("latitudes")
        .group_by("index", "piece", maintain_order=True)
        .agg(pl.first("name", "kind"), *_POINTS)
    )
    lines = pl.concat([ways.filter(~has_gaps), pieces.select(ways.columns)])
    return _with_boxes(lines.filter(pl.col("latitudes").list.len() > 1))


def _as_shores(waters: pl.DataFrame, outlines: Shapes) -> pl.DataFrame:
    """Returns each outer ring as `water`, and the ring of each island in it as `coastline`."""
    polygons, owners = shapely.get_parts(outlines, return_index=True)
    rings, of_polygon = shapely.get_rings(polygons, return_index=True)
    points, of_ring = shapely.get_coordinates(rings, return_index=True)
    lines = pl.DataFrame({"ring": of_ring, "longitudes": points[:, 0], "latitudes": points[:, 1]})
    lines = lines.group_by("ring", maintain_order=True).agg(_POINTS)
    is_outer = pl.when(pl.Series(of_polygon).is_first_distinct())
    return _with_boxes(
        lines.with_columns(
            kind=is_outer.then(pl.lit("water")).otherwise(pl.lit("coastline")),
            name=is_outer.then(waters["name"].gather(owners[of_polygon])),
        )
    )


def _with_boxes(lines: pl.DataFrame) -> pl.DataFrame:
    latitudes, longitudes = (pl.col(name).list for name in _POINTS)
    return lines.with_columns(
        west=longitudes.min(), south=latitudes.min(), east=longitudes.max(), north=latitudes.max()
    )


def _shapes(ways: pl.DataFrame, make: Callable[..., object]) -> Shapes:
    """Returns the ring or the line that `make` gives for each way."""
    if ways.is_empty():
        return np.empty(0, object)
    points = ways.select(_POINTS).with_row_index().explode(_POINTS)
    coordinates = points.select("longitudes", "latitudes").to_numpy()
    return np.asarray(make(coordinates, indices=points["index"].to_numpy()))


def _flags(rows: pl.DataFrame, condition: pl.Expr) -> np.typing.NDArray[np.bool_]:
    return rows.select(condition.fill_null(False)).to_series().to_numpy()


@contextmanager
def _writing(path: Path, schema: pl.Schema) -> Iterator[_Write]:
    """Gives a function that adds the schema's columns of a frame to a Parquet file."""
    with pq.ParquetWriter(path, schema.to_frame().to_arrow().schema, compression="zstd") as writer:

        def write(rows: pl.DataFrame) -> None:
            if rows.height:
                writer.write_table(rows.select(schema.names()).cast(schema).to_arrow())

        yield write
