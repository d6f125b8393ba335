"""The town and the country of a position, with no request to anywhere."""

import functools

import numpy as np
import polars as pl

from whenwhere.geography import geo
from whenwhere.geography.gazetteer import country_names, list_towns, town_tree
from whenwhere.geography.zone_map import zones_at
from whenwhere.inputs.shapes import POSITION

_ADDED = pl.Schema(
    {
        "town": pl.String(),
        "country": pl.String(),
        "town_latitude": pl.Float64(),
        "town_longitude": pl.Float64(),
    }
)
# A town of ten times the people is as likely at 2.5 times the distance.
_SIZE_EXPONENT = 0.4
_REACH_M = 25_000.0
_CANDIDATES = 32
_POSITIONS_AT_ONCE = 20_000


def with_towns(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds `town`, `country`, `town_latitude` and `town_longitude` to rows with a position.

    The town is null over 25 km from any, and the country is null on the open sea.
    """
    positions = rows.select(POSITION).drop_nulls().unique()
    if positions.is_empty():
        return rows.with_columns(pl.lit(None, kind).alias(name) for name, kind in _ADDED.items())
    named = pl.concat(map(_name, positions.iter_slices(_POSITIONS_AT_ONCE)))
    return rows.join(named, on=POSITION, how="left", maintain_order="left")


def country_name(code: str) -> str:
    """Returns the English name of the country with this ISO code, or else the code."""
    return country_names().get(code, code)


def _name(positions: pl.DataFrame) -> pl.DataFrame:
    """Chooses the town that is nearest for its size, on the same side of any border."""
    towns, tree = list_towns(), town_tree()
    distances_m, near = map(np.asarray, tree.query(geo.points_m(positions), _CANDIDATES))
    zones = zones_at(positions, decimals=4).cast(pl.String)
    candidates = towns[near.ravel()].with_columns(
        row=np.repeat(np.arange(positions.height), _CANDIDATES), distance_m=distances_m.ravel()
    )
    # The map of time zones has nearly every border, which a list of towns has not.
    is_in_zone = pl.col("timezone").eq_missing(zones.gather(candidates["row"]))
    distance_m = pl.col("distance_m")
    candidates = candidates.with_columns(is_in_zone=is_in_zone)
    is_in_country = pl.col("is_in_zone").any().over("row", "country")
    best = (
        candidates.filter(is_in_country | ~pl.col("is_in_zone").any().over("row"))
        .filter(distance_m <= pl.col("radius_m") + _REACH_M)
        .sort(distance_m / pl.col("population") ** _SIZE_EXPONENT, maintain_order=True)
        .unique("row", keep="first")
        .select("row", "town", "country", town_latitude="latitude", town_longitude="longitude")
    )
    countries = zones.replace_strict(_zone_countries(), default=None, return_dtype=pl.String)
    # A few zones are shared, as that of Bangkok is with the north of Vietnam.
    of_nearest = pl.col("country").filter(pl.col("is_in_zone")).first()
    nearest = candidates.group_by("row", maintain_order=True).agg(of_nearest)["country"]
    return (
        positions.with_columns(row=pl.int_range(pl.len()))
        .join(best, on="row", how="left", maintain_order="left")
        .with_columns(pl.col("country").fill_null(nearest).fill_null(countries))
        .drop("row")
    )


@functools.cache
def _zone_countries() -> dict[str, str]:
    """Returns the country of most of each time zone's towns."""
    return dict(list_towns().group_by("timezone").agg(pl.col("country").mode().min()).iter_rows())
