"""The zone of each location in a release. It never depends on anybody's records."""

import polars as pl

from whenwhere.inputs.shapes import POSITION
from whenwhere.privacy.aggregates.release import AggregateTerms
from whenwhere.privacy.core.release import Listing
from whenwhere.usage.population.zones import Zoning


def zones_of_locations(
    zones: pl.DataFrame | None, locations: pl.DataFrame | None, are_cells: bool, resolution: int
) -> pl.DataFrame | None:
    """Returns `location_id` and `zone_id`, from the side tables of zones and of towers alone.

    No table lists a log's H3 cells, so for those it returns any polygons, or else None.
    """
    zoning = Zoning(zones, resolution)
    if zones is not None and not zoning.has_outlines:
        return zones.select("location_id", "zone_id").sort("location_id")
    if are_cells:
        return None if zones is None else zones.select("zone_id", "outline").sort(pl.all())
    if locations is None:
        return pl.DataFrame(schema={"location_id": pl.String, "zone_id": pl.String})
    towers = locations.drop_nulls(POSITION)
    zoned = towers.select("location_id", zone_id=zoning.assign(towers))
    return zoned.drop_nulls().sort("location_id")


def public_listing(zones: pl.DataFrame | None) -> dict[str, Listing]:
    """Returns what a release's terms hold of `zones_of_locations`, if that is declared public."""
    if zones is None:
        return {}
    if "location_id" in zones:
        return {"zone": Listing.of(zones)}
    return {"outline": Listing(ids=zones["zone_id"].unique().sort().to_list())}


def with_zones(
    rows: pl.DataFrame, zones: pl.DataFrame | None, terms: AggregateTerms
) -> pl.DataFrame:
    """Adds each row's `zone_id`, which is null where its location has none."""
    # No position from the log may count. A cell's id says where it is.
    unplaced = rows.select("location_id").with_columns(**dict.fromkeys(POSITION))
    return rows.with_columns(zone_id=Zoning(zones, terms.zone_h3_resolution or 0).assign(unplaced))
