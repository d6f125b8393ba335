"""The H3 cells in which finer cells and towers lie. They depend on nobody's records."""

import polars as pl
import polars_h3


def parents(cells: pl.Series, resolution: int) -> pl.Series:
    """Returns the coarser H3 cell that holds each cell, or null for an id that has none."""
    distinct = cells.unique().to_frame("cell")
    parent = distinct.select(polars_h3.cell_to_parent("cell", resolution)).to_series()
    return cells.replace_strict(distinct["cell"], parent, default=None, return_dtype=pl.String)


def cells_of_towers(towers: pl.DataFrame, resolution: int) -> pl.DataFrame:
    """Returns the `location_id` of each tower with a position, and its H3 cell as `zone_id`."""
    cell = polars_h3.latlng_to_cell("latitude", "longitude", resolution, pl.String)
    placed = towers.drop_nulls(["latitude", "longitude"])
    return placed.select("location_id", zone_id=cell).sort("location_id")
