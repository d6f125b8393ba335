"""What lies under a page's maps: towns, the outlines of zones, and streets, water and railways."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
import shapely
from jinja2.utils import htmlsafe_json_dumps
from scipy.spatial import KDTree

from whenwhere.geography import gazetteer, geo
from whenwhere.osm.surroundings import Shapes, as_shapes, boxes_along
from whenwhere.report.blocks import packed
from whenwhere.report.built_tables import Tables

# Where there is no room for all, those that come first stay.
_KINDS = pl.Enum(
    ["zone", "coastline", "water", "major_road", "railway", "waterway", "street", "path"]
)
_IS_DETAIL = pl.col("kind").is_in(["street", "path"])
_MAX_PAGE_BYTES, _MAX_BYTES = 14_700_000, 4_000_000
_POINT_BYTES, _LINE_BYTES = 8, 14
_MAX_TOWNS = 3_000
# A town is named from this far away, plus so many times its own radius.
_TOWN_REACH_M, _TOWN_REACH_RADII = 20_000.0, 20
_TOLERANCE_DEGREES = 2e-5


@dataclass(frozen=True)
class Basemap:
    """Holds the `positions` that a page's maps show, and the `lines` of `kinds` around them."""

    positions: pl.DataFrame
    lines: Shapes
    kinds: pl.Series

    @classmethod
    def of_person(cls, tables: Tables, user_id: str) -> Self | None:
        """Returns what lies under one person's places and routes, if they have any."""
        if not tables.has_diary_of(user_id):
            return None
        places = tables.ask_of_person("positions", user_id)
        legs = tables.ask_of_person("legs", user_id)
        tree, kinds = tables.map_lines
        # The table has the lines around everybody, which would show where others have been.
        boxes = boxes_along(places, [legs.lazy()] if len(kinds) else [])
        near = np.unique(tree.query(as_shapes(boxes))[1])
        on_the_way = legs.select(pl.col("route").explode().drop_nulls().struct.unnest())
        positions = pl.concat([places, on_the_way]).select(pl.all().round(3)).unique()
        return cls(positions, tree.geometries[near], kinds.gather(near))

    @classmethod
    def of_network(cls, tables: Tables) -> Self:
        """Returns what lies under the locations and the zones."""
        positions = pl.DataFrame(schema={"latitude": pl.Float64, "longitude": pl.Float64})
        if tables.has("locations"):
            positions = tables.read("locations").select(positions.columns).drop_nulls().unique()
        tree, kinds = tables.map_lines
        lines = tree.geometries
        if tables.has("zone_outlines"):
            outlines = shapely.from_wkt(tables.read("zone_outlines")["outline"].to_numpy())
            rings = shapely.get_parts(shapely.boundary(outlines))
            lines, kinds = np.append(lines, rings), kinds.extend_constant("zone", len(rings))
        return cls(positions, lines, kinds)

    def rows(self, max_bytes: int) -> dict[str, Any]:
        """Returns what `scripts/basemap.js` draws, with as much detail as has room."""
        if self.positions.is_empty():
            return {}
        tree = KDTree(geo.points_m(self.positions))
        towns = packed(_towns_near(tree))
        room = min(max_bytes, _MAX_BYTES) - len(json.dumps(towns))
        lines, points = self._cut_to(room, tree)
        has_streets = (lines["kind"] != "zone").any()
        return {
            "towns": towns,
            "lines": packed(lines.select(pl.col("kind").to_physical(), "points")),
            "kinds": _KINDS.categories.to_list(),
            "points": packed(points, *points.columns),
            "credits": [gazetteer.CREDIT, *["© OpenStreetMap contributors"] * has_streets],
            "isCut": len(lines) < len(self.lines),
        }

    def _cut_to(self, room: int, tree: KDTree) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the lines that fit, and their points in hundred-thousandths of a degree.

        The main lines get coarser to leave half the room to streets, the nearest of which stay.
        """
        starts = shapely.get_coordinates(shapely.get_point(self.lines, 0))
        starts_m = geo.points_m(pl.DataFrame(starts, ["longitude", "latitude"], orient="row"))
        listed = pl.DataFrame({"kind": self.kinds.cast(_KINDS), "away_m": tree.query(starts_m)[0]})
        is_main = listed.select(~_IS_DETAIL).to_series().to_numpy()
        size = _POINT_BYTES * pl.col("points") + _LINE_BYTES
        lines = shapely.simplify(self.lines, _TOLERANCE_DEGREES, preserve_topology=False)
        for factor in (3, 10, 30, 100):
            if _POINT_BYTES * shapely.get_num_points(lines[is_main]).sum() <= room / 2:
                break
            coarser = factor * _TOLERANCE_DEGREES
            lines[is_main] = shapely.simplify(lines[is_main], coarser, preserve_topology=False)
        kept = (
            listed.with_columns(points=shapely.get_num_points(lines).astype(np.int64))
            .with_row_index()
            .sort("kind", "away_m", "index")
            .filter(size.cum_sum() <= room)
        )
        units = np.rint(shapely.get_coordinates(lines[kept["index"].to_numpy()]) * 1e5)
        return kept, pl.DataFrame(units.astype(np.int64), ["longitude", "latitude"], orient="row")


def with_basemap(page: str, basemap: Basemap | None) -> str:
    """Adds a basemap to a page, in the room that the page's own rows have left."""
    if basemap is None:
        return page
    rows = basemap.rows(_MAX_PAGE_BYTES - len(page.encode()))
    text = htmlsafe_json_dumps(rows, separators=(",", ":"))
    script = f'<script type="application/json" id="basemap">{text}</script>'
    return page.replace("</footer>", f"</footer>\n{script}", 1)


def _towns_near(tree: KDTree) -> pl.DataFrame:
    """Returns the towns that help to place the positions, largest first."""
    towns = gazetteer.list_towns()
    reach_m = _TOWN_REACH_M + _TOWN_REACH_RADII * towns["radius_m"].to_numpy()
    away_m = tree.query(gazetteer.town_tree().data, distance_upper_bound=reach_m.max())[0]
    near = towns.with_columns(share=away_m / reach_m).filter(pl.col("share") <= 1)
    nearest = near.filter(pl.col("share").rank("ordinal") <= _MAX_TOWNS)
    return nearest.select("town", pl.col("latitude", "longitude").round(4))
