"""Counts a shard's users so that none of them can move a statistic by more than one `UNIT`.

Every statistic is a sum over users of a vector of whole numbers, which depends on that user's
records and the `Scope` alone, and which `clipped_units` has cut to length.
"""

import datetime as dt
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints
from whenwhere.privacy.aggregates.release import COUNTED, AggregateTerms
from whenwhere.privacy.aggregates.zones import with_zones
from whenwhere.privacy.core.clipping import (
    MAX_LENGTH_UNITS,
    clipped_units,
    is_within_item_limit,
)
from whenwhere.privacy.core.dates import in_window
from whenwhere.privacy.core.release import UNIT
from whenwhere.privacy.core.rounds import Counts, lazily, sum_by_cell
from whenwhere.tables.aggregates import PRIVATE_FLOWS, PRIVATE_PRESENCE
from whenwhere.tables.schema import Table

Round = Callable[["ZoneVisits"], Counts]

PAIR = ("origin_zone_id", "destination_zone_id")
BOUNDS = 2.0 ** (np.arange(37) / 4)
"""The lengths, from 1 to 512, among which the bound of a table is chosen."""
PARTS = ("kept", "clipped", "outside")
_USUAL_CELLS_PER_DATE = {PRIVATE_PRESENCE: 24, PRIVATE_FLOWS: 4}  # of an active user
_LENGTH = (pl.col("count") ** 2).sum().sqrt()


@dataclass
class Scope:
    """Holds what is counted, as the terms, side tables and earlier noisy statistics fix it."""

    terms: AggregateTerms
    zone_of_location: pl.DataFrame | None
    zones: list[str] = field(default_factory=list)
    dates: list[dt.date] = field(default_factory=list)
    pairs: pl.DataFrame = field(
        default_factory=lambda: pl.DataFrame(schema=dict.fromkeys(PAIR, pl.String))
    )
    bounds: dict[str, float] = field(default_factory=dict)  # by the name of a table

    def is_in_zones(self) -> pl.Expr:
        """Tells whether a row's zone, or both of its zones, are among those counted."""
        zones = pl.Series(self.zones, dtype=pl.String).implode()
        return pl.all_horizontal(pl.col("^.*zone_id$").is_in(zones))

    def units_per_count(self, table: Table) -> int:
        """Returns the units of one count: a whole number, so that rounding takes nothing."""
        return math.floor(MAX_LENGTH_UNITS / self.bounds[table.name])

    def units_per_total(self, table: Table) -> float:
        """Returns the units of one count in a table's totals, with room for twice the bound.

        A user's total is at most their length times the root of their number of cells.
        """
        bound = self.bounds[table.name]
        cells = min(bound**2, _USUAL_CELLS_PER_DATE[table] * max(len(self.dates), 1))
        return UNIT / (2 * bound * math.sqrt(cells))


class ZoneVisits:
    """Holds a shard's `usage_records` within the release's dates, summed by zone."""

    def __init__(self, shard: pl.DataFrame | Path, scope: Scope) -> None:
        hour = pl.col("local_time").dt.hour().cast(pl.Int64)
        record = ("user_id", "bin_start", "local_date")
        located = (
            lazily(shard)
            .filter(in_window(scope.terms), pl.col("location_id") != "")
            .select(*record, "location_id", "count", local_hour=hour)
        )
        self.scope = scope
        self.rows = (
            with_zones(located.collect(), scope.zone_of_location, scope.terms)
            .group_by(*record, "local_hour", "zone_id")
            .agg(pl.sum("count"))
        )

    @cached_property
    def presence(self) -> pl.DataFrame:
        """Returns a `count` of 1 for each user, zone, date and hour with a record."""
        seen = self.rows.select("user_id", *PRIVATE_PRESENCE.key).unique()
        return seen.with_columns(count=pl.lit(1, pl.Int64))

    @cached_property
    def trips(self) -> pl.DataFrame:
        """Returns each user's `count` of changes of their most used zone between two records."""
        mains = (
            self.rows.drop_nulls("zone_id")
            .sort("user_id", "bin_start", -pl.col("count"), "zone_id")
            .unique(["user_id", "bin_start"], keep="first", maintain_order=True)
        )
        user, zone = pl.col("user_id"), pl.col("zone_id")
        is_soon = pl.col("bin_start").diff() <= dt.timedelta(
            minutes=self.scope.terms.longest_trip_minutes
        )
        return (
            mains.with_columns(origin_zone_id=zone.shift(), destination_zone_id=zone)
            .filter(user == user.shift(), zone != zone.shift(), is_soon)
            .group_by("user_id", *PRIVATE_FLOWS.key)
            .agg(count=pl.len().cast(pl.Int64))
        )

    def exact(self, table: Table) -> pl.DataFrame:
        """Returns each user's `count` in each cell of a table, before clipping."""
        return self.presence if table is PRIVATE_PRESENCE else self.trips

    def in_zones(self, table: Table) -> pl.DataFrame:
        """Returns the rows of `exact` that lie in the zones of the scope."""
        return self.exact(table).filter(self.scope.is_in_zones())

    def in_cells(self, table: Table) -> pl.DataFrame:
        """Returns the rows of `in_zones` on the scope's dates and, for trips, between its pairs."""
        dates = pl.Series(self.scope.dates, dtype=pl.Date).implode()
        rows = self.in_zones(table).filter(pl.col("local_date").is_in(dates))
        return rows.join(self.scope.pairs, on=PAIR, how="semi") if table is PRIVATE_FLOWS else rows


def count_shard(counter: Round, scope: Scope, shard: pl.DataFrame | Path) -> Counts:
    """Runs one round of counting on a shard, which holds all records of each of its users."""
    return counter(ZoneVisits(shard, scope))


def count_extent(shard: ZoneVisits) -> Counts:
    """Counts the users, and their votes for months and zones. This is the first round."""
    months = shard.presence.select("user_id", month=pl.col("local_date").dt.month_start())
    # By the root of the hours, so that zones which people only visit are not drowned by homes.
    zones = (
        shard.presence.drop_nulls("zone_id")
        .group_by("user_id", "zone_id")
        .agg(count=pl.len().sqrt().ceil().cast(pl.Int64))
        .sort("zone_id")
    )
    return {
        "users": _votes(shard.presence.select("user_id", everyone=pl.lit(True))),
        "months": _votes(months),
        "zones": _clipped_sums(zones.filter(is_within_item_limit(*_entries(zones)))),
    }


def count_reach(shard: ZoneVisits) -> Counts:
    """Counts users by date, by pair of zones travelled, and by the length of their counts."""
    counts = {
        "dates": _votes(shard.presence.select("user_id", "local_date")),
        "pairs": _clipped_sums(
            shard.in_zones(PRIVATE_FLOWS).group_by("user_id", *PAIR).agg(pl.sum("count"))
        ),
    }
    for table in COUNTED:
        lengths = shard.in_zones(table).group_by("user_id").agg(_LENGTH)
        bucket = pl.Series(np.searchsorted(BOUNDS[:-1], lengths["count"].to_numpy()))
        counts[f"{table.name}_lengths"] = _votes(lengths.select("user_id", bucket=bucket))
    return counts


def count_tables(shard: ZoneVisits) -> Counts:
    """Counts the two tables, and how much of each is kept, clipped or outside its cells."""
    counts = {}
    for table in COUNTED:
        rows, units = shard.in_cells(table), shard.scope.units_per_count(table)
        counts[table.name] = _clipped_sums(rows, units)
        inside = rows.group_by("user_id").agg(inside=pl.sum("count"), length=_LENGTH)
        kept = (pl.col("inside") * (MAX_LENGTH_UNITS / units / pl.col("length")).clip(0, 1)).round()
        parts = (
            shard.exact(table)
            .group_by("user_id")
            .agg(pl.sum("count"))
            .join(inside.with_columns(kept=kept.cast(pl.Int64)), on="user_id", how="left")
            .fill_null(0)
            .select(
                "user_id",
                "kept",
                clipped=pl.col("inside") - pl.col("kept"),
                outside=pl.col("count") - pl.col("inside"),
            )
            .unpivot(index="user_id", variable_name="part", value_name="count")
        )
        counts[f"{table.name}_totals"] = _clipped_sums(parts, shard.scope.units_per_total(table))
    return counts


def _votes(rows: pl.DataFrame) -> pl.DataFrame:
    """Spreads each user's whole weight evenly over the cells of their rows, and sums by cell."""
    return _clipped_sums(rows.unique().with_columns(count=pl.lit(1, pl.Int64)))


def _clipped_sums(rows: pl.DataFrame, units_per_count: float = UNIT) -> pl.DataFrame:
    """Clips each user's counts to the length of a `UNIT`, and sums the units by cell.

    `rows` has a `user_id`, the keys of a cell and a `count`, once for each user and cell.
    """
    counted = rows.filter(pl.col("count") > 0)
    units = clipped_units(*_entries(counted), units_per_count)
    return sum_by_cell(counted.with_columns(units=units).drop("user_id", "count"))


def _entries(rows: pl.DataFrame) -> tuple[Ints, Floats]:
    """Returns each row's user, as the number of that user's first row, and its `count`."""
    user = rows.with_row_index().select(pl.first("index").over("user_id")).to_series()
    return user.to_numpy(), rows["count"].cast(pl.Float64).to_numpy()
