"""The outlines of zones: polygons in degrees, which come as hexadecimal WKB and leave as WKT."""

import numpy as np
import polars as pl
import polars_h3

# Projecting a border moves it by less than this, which is about a centimetre.
_BORDER_DEGREES = 1e-7


def first_holding(zones: pl.DataFrame, latitudes: pl.Series, longitudes: pl.Series) -> pl.Series:
    """Returns for each position the `zone_id` whose `outline` holds it, or null.

    A border belongs to its zone. Of several zones, the smallest stands, and then the lowest id.
    """
    import shapely  # Most projects have no outlines, and need not wait for it.

    outlines = shapely.from_wkb(zones["outline"].to_numpy())
    placed = (latitudes.is_not_null() & longitudes.is_not_null()).arg_true().to_numpy()
    points = shapely.points(longitudes.to_numpy()[placed], latitudes.to_numpy()[placed])
    # This way round, each outline is indexed once for all its points.
    outline, point = shapely.STRtree(points).query(outlines, "dwithin", _BORDER_DEGREES)
    # Equal areas must tie, though their sums were rounded differently.
    areas = zones.select("zone_id", area=pl.Series(shapely.area(outlines)))
    areas = areas.with_columns(pl.sum("area").over("zone_id").round_sig_figs(6))
    pairs = areas[outline].with_columns(row=placed[point].astype(np.int64))
    best = pairs.sort("area", "zone_id").unique("row", keep="first")
    return (
        pl.Series("zone_id", dtype=pl.String)
        .clear(len(latitudes))
        .scatter(best["row"], best["zone_id"])
    )


def joined_outlines(zones: pl.DataFrame) -> pl.DataFrame:
    """Returns each `zone_id` once, with all its polygons as one `outline` in WKT."""
    import shapely

    zones = zones.sort("zone_id", "outline")
    parts, row = shapely.get_parts(shapely.from_wkb(zones["outline"].to_numpy()), return_index=True)
    # Mending a polygon that crosses itself can leave a collection, with lines among its parts.
    parts, whole = shapely.get_parts(parts, return_index=True)
    is_polygon = shapely.get_type_id(parts) == shapely.GeometryType.POLYGON
    parts, zone_ids = parts[is_polygon], zones["zone_id"].gather(row[whole][is_polygon])
    outlines = shapely.multipolygons(parts, indices=zone_ids.rle_id().to_numpy())
    # Parts that touch become one, without the border between them.
    outlines = shapely.union_all(outlines[:, None], axis=1)
    texts = pl.Series("outline", shapely.to_wkt(outlines, rounding_precision=7), pl.String)
    return pl.DataFrame([zone_ids.unique(maintain_order=True), texts])


def cell_outlines(cells: pl.Series) -> pl.DataFrame:
    """Returns H3 cells as `zone_id`, with their `outline` in WKT. It may reach past 180°."""
    corners = polars_h3.cell_to_boundary("zone_id")
    north, east = pl.element().list.get(0), pl.element().list.get(1)
    east -= 360 * ((east - east.first()) / 360).round()
    ring = corners.list.eval(pl.format("{} {}", east.round(7), north.round(7)))
    outline = pl.format("POLYGON (({}, {}))", ring.list.join(", "), ring.list.first())
    return cells.to_frame("zone_id").with_columns(outline=outline)
