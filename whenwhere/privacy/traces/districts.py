"""The districts of H3 cells and of towers. They follow from the grid and the side table alone."""

from collections.abc import Mapping

import polars as pl
import polars_h3

from whenwhere.privacy.core.h3_cells import cells_of_towers, parents
from whenwhere.privacy.core.release import Listing, Terms
from whenwhere.usage.features import cell_centres

LEVELS_UP = {"regions": 4, "districts": 2, "locations": 0}
"""How many resolutions coarser than a location each level is. One cell holds 49 of the next."""

_TOWER_DISTRICT_RESOLUTION = 6  # about 36 km²


def resolution_of(level: str, terms: Terms) -> int:
    """Returns the H3 resolution of a level of `LEVELS_UP`, for terms that select districts."""
    return max((terms.h3_resolution or 0) - LEVELS_UP[level], 0)


def children(cells: list[str], resolution: int) -> Listing:
    """Lists every finer H3 cell within these cells, used or not, with its centre."""
    frame = pl.DataFrame({"location_id": cells}, {"location_id": pl.String})
    within = frame.select(polars_h3.cell_to_children("location_id", resolution))
    listed = within.explode("location_id").drop_nulls().cast(pl.String)
    return Listing.of(listed.with_columns(cell_centres()))


def districts_of_towers(towers: pl.DataFrame | None) -> dict[str, str]:
    """Returns the district, an H3 cell, of each tower that has a position."""
    if towers is None:
        return {}
    return dict(cells_of_towers(towers, _TOWER_DISTRICT_RESOLUTION).rows())


def towers_and_districts(
    towers: list[str], districts: list[str], district_of_tower: Mapping[str, str]
) -> Listing:
    """Lists the selected towers and districts, each at its district's centre if it has one."""
    district = {tower: district_of_tower.get(tower) for tower in towers}
    district |= {cell: cell for cell in districts}
    cells = pl.Series("location_id", list(district.values()), pl.String).to_frame()
    centres = cells.select(cell_centres())
    return Listing.of(centres.insert_column(0, pl.Series("location_id", list(district), pl.String)))


def without_tower_positions(locations: pl.DataFrame) -> pl.DataFrame:
    """Blanks the positions of towers, which come from a private table. Districts keep theirs."""
    is_district = parents(locations["location_id"], _TOWER_DISTRICT_RESOLUTION).is_not_null()
    return locations.with_columns(pl.when(is_district).then(pl.col("latitude", "longitude")))
