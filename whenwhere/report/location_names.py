"""What the report calls a location or a zone, so that a reader can tell those of one town apart."""

from collections.abc import Iterable

import polars as pl
import polars_h3

from whenwhere.geography.geo import METRES_PER_DEGREE
from whenwhere.geography.towns import with_towns
from whenwhere.report.built_tables import Tables

_MAX_CHARACTERS = 60
_CENTRE_KM = 0.5
_DIRECTIONS = (
    *("north", "north-east", "east", "south-east"),
    *("south", "south-west", "west", "north-west"),
)


def location_labels(tables: Tables, location_ids: Iterable[str]) -> dict[str, str]:
    """Returns the `label` of `with_names` for each of these locations, by its id."""
    rows = pl.DataFrame({"location_id": list(location_ids)}, {"location_id": pl.String})
    named = with_names(tables.with_positions(rows), "location_id")
    return dict(named.select("location_id", "label").rows())


def with_names(rows: pl.DataFrame, id_column: str) -> pl.DataFrame:
    """Adds a `name`, an `aside` and a `label` to rows with an id, a `latitude` and a `longitude`.

    The name is the one that the rows give, or else the id. For an H3 cell, whose id tells a reader
    nothing, it is the whereabouts. The aside is the id if that is not the name, and else any
    whereabouts. The label is both, for a sentence: `T00090 (3.2 km north-east of Tempe)`.
    """
    own_id = pl.col(id_column).str.slice(0, _MAX_CHARACTERS)
    given = pl.col("name") if "name" in rows.columns else pl.lit(None, pl.String)
    whereabouts = pl.lit(_whereabouts(rows))
    of_cell = pl.when(polars_h3.is_valid_cell(id_column)).then(whereabouts)
    name = pl.coalesce(given.str.slice(0, _MAX_CHARACTERS), of_cell, own_id)
    aside = pl.when(name == own_id).then(whereabouts).otherwise(own_id)
    return rows.with_columns(name=name, aside=aside).with_columns(
        label=pl.coalesce(pl.format("{} ({})", "name", "aside"), "name")
    )


def _whereabouts(rows: pl.DataFrame) -> pl.Series:
    """Words each position by its distance and direction from its town; null if it has none."""
    positions = rows.select(pl.col("latitude", "longitude").cast(pl.Float64))
    if not positions["latitude"].count():
        return pl.Series(dtype=pl.String).clear(len(rows))
    north = pl.col("latitude") - pl.col("town_latitude")
    east = (pl.col("longitude") - pl.col("town_longitude") + 180) % 360 - 180
    east *= pl.col("latitude").radians().cos()
    km = METRES_PER_DEGREE / 1000 * (north**2 + east**2).sqrt()
    eighth = (pl.arctan2(east, north).degrees() / 45).round().cast(pl.Int8) % 8
    direction = eighth.replace_strict(range(8), _DIRECTIONS, return_dtype=pl.String)
    words = (
        pl.when(km < _CENTRE_KM)
        .then(pl.format("central {}", "town"))
        .otherwise(pl.format("{} km {} of {}", km.round(1), direction, "town"))
    )
    return with_towns(positions).select(words).to_series()
