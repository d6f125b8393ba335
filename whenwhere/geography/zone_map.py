"""The time zone of a position, from the map that tzfpy ships."""

import polars as pl
import tzfpy

from whenwhere.geography.timezones import known_zones


def zones_at(positions: pl.DataFrame, decimals: int = 2) -> pl.Series:
    """Returns the IANA zone of each position, rounded to `decimals` degrees, or null at sea."""
    rounded = positions.select(pl.col("longitude", "latitude").round(decimals))
    # Successive fixes mostly share a cell.
    is_new = rounded.select(
        pl.any_horizontal(pl.all() != pl.all().shift()).fill_null(True)
    ).to_series()
    rounded = rounded.filter(is_new)
    cells = rounded.unique()
    names = pl.Series("timezone", [tzfpy.get_tz(*cell) for cell in cells.iter_rows()], pl.String)
    # The map may be newer than DuckDB, and name a zone whose rules are not known.
    on_land = cells.with_columns(names.cast(pl.Categorical)).filter(
        ~names.str.starts_with("Etc/") & names.is_in(known_zones())
    )
    zones = rounded.join(on_land, on=cells.columns, how="left", maintain_order="left")["timezone"]
    return zones.gather(is_new.cum_sum() - 1)
