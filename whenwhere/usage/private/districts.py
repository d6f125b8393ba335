"""The districts and regions of H3 cells. They follow from the grid alone, so they are public."""

import polars as pl
import polars_h3

from whenwhere.usage.features import cell_centres
from whenwhere.usage.private.release import Listing, Terms

LEVELS_UP = {"regions": 4, "districts": 2, "locations": 0}
"""How many resolutions coarser than a location each level is. One cell holds 49 of the next."""


def resolution_of(level: str, terms: Terms) -> int:
    """The resolution of a level of `LEVELS_UP`, for terms that select districts."""
    return max((terms.h3_resolution or 0) - LEVELS_UP[level], 0)


def parents(cells: pl.Series, resolution: int) -> pl.Series:
    """The coarser cell that holds each cell, or null for an id that is no such cell."""
    distinct = cells.unique().to_frame("cell")
    parent = distinct.select(polars_h3.cell_to_parent("cell", resolution)).to_series()
    return cells.replace_strict(distinct["cell"], parent, default=None, return_dtype=pl.String)


def children(cells: list[str], resolution: int) -> Listing:
    """Every finer cell within these, used or not, with its centre."""
    frame = pl.DataFrame({"location_id": cells}, {"location_id": pl.String})
    within = frame.select(polars_h3.cell_to_children("location_id", resolution))
    listed = within.explode("location_id").drop_nulls().cast(pl.String)
    return Listing.of(listed.with_columns(cell_centres()))
