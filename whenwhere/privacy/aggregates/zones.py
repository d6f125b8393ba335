"""The zone of each location. It never depends on anybody's records."""

import polars as pl

from whenwhere.privacy.aggregates.release import AggregateTerms
from whenwhere.privacy.core.h3_cells import cells_of_towers, parents


def zones_of_locations(
    zones: pl.DataFrame | None, locations: pl.DataFrame | None, are_cells: bool, resolution: int
) -> pl.DataFrame | None:
    """Returns `location_id` and `zone_id` from a side table, or None for H3 cells without one."""
    if zones is not None:
        return zones.select("location_id", "zone_id").sort("location_id")
    if are_cells:
        return None
    if locations is None:
        return pl.DataFrame(schema={"location_id": pl.String, "zone_id": pl.String})
    return cells_of_towers(locations, resolution)


def with_zones(
    rows: pl.DataFrame, zones: pl.DataFrame | None, terms: AggregateTerms
) -> pl.DataFrame:
    """Adds each row's `zone_id`, which is null where its location has none."""
    if zones is None:
        cells = rows["location_id"]
        # A cell that is coarser than the zones has no parent among them, and is its own zone.
        zone = parents(cells, terms.zone_h3_resolution or 0).fill_null(cells)
        return rows.with_columns(zone_id=zone)
    return rows.join(zones, on="location_id", how="left")
