"""The zone of each location. It depends on fixed tables alone, and never on anybody's records."""

from dataclasses import dataclass

import polars as pl
import polars_h3

from whenwhere.base.errors import counted, summarised
from whenwhere.geography.outlines import cell_outlines, first_holding, joined_outlines
from whenwhere.inputs.shapes import POSITION

_ID = pl.col("location_id")
_MAX_NAMED = 10


@dataclass(frozen=True, eq=False)
class Zoning:
    """Puts locations into zones: those of `usage.zones`, or else H3 cells of one resolution."""

    zones: pl.DataFrame | None
    h3_resolution: int

    @property
    def has_outlines(self) -> bool:
        """Tells whether the zones are polygons, each row with its `outline`."""
        return self.zones is not None and "outline" in self.zones

    def assign(self, locations: pl.DataFrame) -> pl.Series:
        """Returns the `zone_id` of each row of `location_id`, `latitude` and `longitude`.

        It is null for a location in none of the given zones. If none are given, a location
        without a position is its own zone.
        """
        if self.zones is not None and not self.has_outlines:
            listed = self.zones.select("location_id", "zone_id")
            zone = _ID.replace_strict(*listed, default=None, return_dtype=pl.String)
            return locations.select(zone_id=zone).to_series()
        rows = locations.select(_ID.cast(pl.String), pl.col(POSITION).cast(pl.Float64))
        distinct = rows.unique()
        if self.zones is None:
            zone_ids = _coarse_cells(distinct, self.h3_resolution)
        else:
            zone_ids = _zones_around(distinct, self.zones)
        zoned = distinct.with_columns(zone_id=zone_ids)
        rows = rows.join(
            zoned, on=rows.columns, how="left", nulls_equal=True, maintain_order="left"
        )
        return rows["zone_id"]

    def populations(self) -> pl.DataFrame:
        """Returns the `zone_id` and `population` of each zone that has one."""
        return self.listed().select("zone_id", "population").drop_nulls()

    def listed(self) -> pl.DataFrame:
        """Returns the `zone_id`, `name` and `population` of each given zone, in order of id."""
        if self.zones is None:
            schema = {"zone_id": pl.String, "name": pl.String, "population": pl.Float64}
            return pl.DataFrame(schema=schema)
        # Names that differ within a zone are its towers' or its parts', and not its own.
        names = pl.col("name").drop_nulls()
        name = pl.when(names.n_unique() == 1).then(names.first())
        return self.zones.group_by("zone_id").agg(name, pl.max("population")).sort("zone_id")


def _as_cell() -> pl.Expr:
    """Gives each `location_id` that is an H3 cell, and null for any other."""
    return pl.when(polars_h3.is_valid_cell("location_id")).then(_ID)


def _coarse_cells(locations: pl.DataFrame, resolution: int) -> pl.Series:
    """Returns the parent of each cell, the cell around each tower, or else the location's id."""
    # A cell that is coarser than the zones has no parent among them, and is its own zone.
    parent = pl.coalesce(polars_h3.cell_to_parent(_as_cell(), resolution), _as_cell())
    # The library takes no missing positions.
    known = locations.with_columns(pl.col(POSITION).fill_null(0))
    around = known.select(polars_h3.latlng_to_cell(*POSITION, resolution, pl.String)).to_series()
    is_placed = pl.all_horizontal(pl.col(POSITION).is_not_null())
    return locations.select(pl.coalesce(parent, pl.when(is_placed).then(around), _ID)).to_series()


def _zones_around(locations: pl.DataFrame, zones: pl.DataFrame) -> pl.Series:
    """Returns the zone whose outline holds each tower, or each cell's centre."""
    latitudes, longitudes = locations.select(
        latitude=pl.coalesce(polars_h3.cell_to_lat(_as_cell()).round(7), "latitude"),
        longitude=pl.coalesce(polars_h3.cell_to_lng(_as_cell()).round(7), "longitude"),
    )
    return first_holding(zones, latitudes, longitudes)


def list_zones(zoning: Zoning, locations: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `zones`: the given zones, or else those of the locations."""
    if zoning.zones is not None:
        return zoning.listed()
    zone_ids = zoning.assign(locations).drop_nulls().unique().sort()
    return pl.concat([zoning.listed(), zone_ids.to_frame()], how="diagonal")


def list_outlines(zones: pl.DataFrame, given: pl.DataFrame | None) -> pl.DataFrame:
    """Returns the table `zone_outlines`, from `usage.zones` or else the cells among `zones`."""
    if given is not None and "outline" in given:
        return joined_outlines(given)
    cells = zones.filter(polars_h3.is_valid_cell("zone_id"), given is None)["zone_id"]
    return cell_outlines(cells)


def name_unzoned(zoning: Zoning, locations: pl.DataFrame) -> str | None:
    """Names the busiest of the table `locations` that lie in no zone, if any with uses does."""
    unzoned = locations.filter(zoning.assign(locations).is_null(), pl.col("uses") > 0)
    if unzoned.is_empty():
        return None
    busiest = unzoned.sort("uses", "location_id", descending=[True, False])["location_id"]
    share = int(unzoned["uses"].sum()) / int(locations["uses"].sum())
    summary = f"No zone holds {counted(unzoned.height, 'location')}, with {share:.1%} of all uses"
    message = f"{summary}: {_first_few(busiest)}"
    if zoning.has_outlines and (unplaced := unzoned["latitude"].null_count()):
        message += f". usage.locations gives no position for {unplaced:,} of them"
    return summarised(message, summary)


def name_missing_populations(zones: pl.DataFrame) -> str | None:
    """Names the rows of the table `zones` that have no population, if others have one."""
    lacking = zones.filter(pl.col("population").is_null())["zone_id"].sort()
    if not 0 < len(lacking) < zones.height:
        return None
    summary = f"usage.zones has no population for {len(lacking):,} of {zones.height:,} zones"
    return summarised(f"{summary}: {_first_few(lacking)}", summary)


def _first_few(ids: pl.Series) -> str:
    more = f" and {len(ids) - _MAX_NAMED:,} more" * (len(ids) > _MAX_NAMED)
    return ", ".join(ids.head(_MAX_NAMED)) + more
