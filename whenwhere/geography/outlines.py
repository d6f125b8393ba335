"""Which outline holds a position. An outline is a polygon in degrees, as hexadecimal WKB."""

import numpy as np
import polars as pl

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
