"""Finds the towers between which phones flip without moving."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from whenwhere.base.shards import Compute
from whenwhere.geography import geo
from whenwhere.tables.flows import LOCATION_NEIGHBOURS
from whenwhere.usage.network.shard_totals import add_up_shards

_MIN_FLIPS = 2
_MIN_FLIP_SHARE = 0.1
_CLOSE_M = 500
_FAR_M = 3_000


def find_neighbours(
    usage_log: Sequence[Path | pl.LazyFrame],
    locations: pl.DataFrame,
    compute: Compute,
    scratch: Path,
) -> pl.DataFrame:
    """Returns `location_neighbours`: the pairs of locations between which phones flip.

    Only pairs that follow each other in the log are ever looked at.
    """
    key = LOCATION_NEIGHBOURS.key
    points = locations.select("location_id", *geo.to_axes())
    pairs = (
        add_up_shards(
            "usage/location_changes", key, usage_log, compute, scratch, source="usage_log"
        )
        .filter(pl.col("returns") >= _MIN_FLIPS)
        .join(points, on="location_id", how="left")
        .join(points, left_on="neighbour_id", right_on="location_id", how="left", suffix="_other")
    )
    are_placed = pl.col("x_m").is_not_null() & pl.col("x_m_other").is_not_null()
    pairs = pairs.with_columns(distance_m=pl.when(are_placed).then(geo.distance_m("_other")))
    flips = (
        # Towers this close need less evidence, which helps a log with few rows a day.
        pl.when(pl.col("distance_m") <= _CLOSE_M)
        .then("returns")
        # A driver may shuttle between far towers, but not three times in ten minutes.
        .when(pl.col("distance_m") > _FAR_M)
        .then("quick_flips")
        .otherwise("flips")
    )
    pairs = pairs.filter(flips >= _MIN_FLIPS, flips >= _MIN_FLIP_SHARE * pl.col("changes"))
    mirrored = pairs.with_columns(location_id="neighbour_id", neighbour_id="location_id")
    both = pl.concat([pairs, mirrored]).with_columns(pl.col("distance_m").round(1))
    return LOCATION_NEIGHBOURS.conform(both).sort(key).collect()
