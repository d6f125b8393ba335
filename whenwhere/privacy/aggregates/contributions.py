"""Counts users so that none of them can move a statistic by more than one `UNIT`.

Every statistic is a sum over users of a vector of whole numbers, which depends on that user's
rows and the `Scope` alone, and which `clipped_units` has cut to length. The first three rounds read
a shard of the log, and the others a batch of `own_counts`.
"""

import datetime as dt
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.database import scan
from whenwhere.privacy.aggregates.grains import CLIPPED, MEASURES, PAIR, Grain
from whenwhere.privacy.aggregates.own_counts import SideTables, peoples_rows
from whenwhere.privacy.aggregates.release import AggregateTerms
from whenwhere.privacy.core.clipping import (
    MAX_LENGTH_UNITS,
    clipped_units,
    is_within_item_limit,
)
from whenwhere.privacy.core.release import UNIT
from whenwhere.privacy.core.rounds import Counts, sum_by_cell

BOUNDS = 2.0 ** (np.arange(37) / 4)
"""The lengths, from 1 to 512, among which the bound of a grain is chosen."""
PARTS = ("kept", "clipped", "outside")
_USUAL_CELLS_PER_DATE = {"presence": 24, "trips": 4}  # of an active user
_LENGTH = (pl.col("count") ** 2).sum().sqrt()


@dataclass
class Scope:
    """Holds what is counted, as the terms, side tables and earlier noisy statistics fix it."""

    terms: AggregateTerms
    side_tables: SideTables
    dates: list[dt.date] = field(default_factory=list)
    zones: list[str] = field(default_factory=list)
    # These are by the name of a grain. One that is not counted has no entry.
    places: dict[str, pl.DataFrame] = field(default_factory=dict)  # its zones, or pairs of them
    bounds: dict[str, float] = field(default_factory=dict)
    published: dict[str, pl.DataFrame] = field(default_factory=dict)  # its cells, once drawn

    def is_in_zones(self) -> pl.Expr:
        """Tells whether a row's zone, or both of its zones, are among those counted."""
        zones = pl.Series(self.zones, dtype=pl.String).implode()
        return pl.all_horizontal(pl.col("^.*zone_id$").is_in(zones))

    def units_per_count(self, grain: Grain) -> float:
        """Returns the units of one count: a whole number if any, so that rounding takes nothing."""
        units = MAX_LENGTH_UNITS / self.bounds[grain.name]
        return math.floor(units) or units

    def units_per_total(self, measure: str) -> float:
        """Returns the units of one count in a measure's totals, with room for twice the bound.

        A user's total is at most their length times the root of their number of cells.
        """
        bound = self.bounds[MEASURES[measure][0].name]
        cells = min(bound**2, _USUAL_CELLS_PER_DATE[measure] * max(len(self.dates), 1))
        return UNIT / (2 * bound * math.sqrt(cells))


def count_months(scope: Scope, shard: pl.DataFrame | Path) -> Counts:
    """Counts the users, and their votes for the months in which they have rows."""
    rows = peoples_rows(shard, scope.terms, scope.side_tables)
    months = rows.select("user_id", month=pl.col("local_date").dt.month_start()).unique()
    seen = months.collect(engine="streaming")
    return {"users": _votes(seen.select("user_id", everyone=pl.lit(True))), "months": _votes(seen)}


def count_dates(scope: Scope, shard: pl.DataFrame | Path) -> Counts:
    """Counts the users' votes for the dates on which they have rows."""
    seen = peoples_rows(shard, scope.terms, scope.side_tables).select("user_id", "local_date")
    return {"dates": _votes(seen.unique().collect(engine="streaming"))}


def count_end_hours(scope: Scope, shard: pl.DataFrame | Path) -> Counts:
    """Counts the users' votes for the hours of the first and last dates in which they have rows."""
    ends = pl.Series(scope.dates[:1] + scope.dates[-1:], dtype=pl.Date).implode()
    rows = peoples_rows(shard, scope.terms, scope.side_tables)
    seen = rows.filter(pl.col("local_date").is_in(ends)).select(
        "user_id", "local_date", local_hour=pl.col("local_time").dt.hour().cast(pl.Int64)
    )
    return {"end_hours": _votes(seen.unique().collect(engine="streaming"))}


def count_zones(_: Scope, batch: Path) -> Counts:
    """Counts each user's vote for the zones in which they stay."""
    # By the root of the hours, so that zones which people only visit are not drowned by homes.
    hours = scan([batch / "presence"]).group_by("user_id", "zone_id")
    zones = hours.agg(count=pl.len().sqrt().ceil().cast(pl.Int64)).sort("zone_id").collect()
    return {"zones": _clipped_sums(zones.filter(is_within_item_limit(*_entries(zones))))}


def count_reach(scope: Scope, batch: Path) -> Counts:
    """Counts users by pair of zones travelled, and by the length of their counts."""
    own = {measure: scan([batch / measure]).filter(scope.is_in_zones()) for measure in CLIPPED}
    pairs = own["trips"].group_by("user_id", *PAIR).agg(pl.sum("count"))
    counts = {"pairs": _clipped_sums(pairs.collect())}
    for measure, rows in own.items():
        for grain in (grain for grain in MEASURES[measure] if grain.lengths_weight):
            lengths = _pooled(rows, measure, grain).group_by("user_id").agg(_LENGTH).collect()
            bucket = pl.Series(np.searchsorted(BOUNDS[:-1], lengths["count"].to_numpy()))
            counts[grain.lengths_name] = _votes(lengths.select("user_id", bucket=bucket))
    return counts


def count_next_grains(scope: Scope, batch: Path) -> Counts:
    """Counts each measure at its first grain that is not drawn yet."""
    return {
        grain.name: _clipped_sums(cells.collect(), scope.units_per_count(grain))
        for measure in MEASURES
        for grain, cells in _by_grain(scope, batch, measure)
        if grain.name not in scope.published
    }


def count_totals(scope: Scope, batch: Path) -> Counts:
    """Counts how much of each measure is kept in published cells, clipped there, or outside."""
    counts = {}
    for measure in CLIPPED:
        totals = scan([batch / measure]).group_by("user_id").agg(pl.sum("count"))
        parts = [totals.with_columns(inside=pl.lit(0, pl.Int64), kept=pl.lit(0, pl.Int64))]
        for grain, cells in _by_grain(scope, batch, measure):
            bound = MAX_LENGTH_UNITS / scope.units_per_count(grain)
            scaled = cells.with_columns(scale=(bound / _LENGTH).clip(0, 1).over("user_id"))
            shown = scaled.join(scope.published[grain.name].lazy(), on=grain.key, how="semi")
            kept = (pl.sum("count") * pl.first("scale")).round().cast(pl.Int64)
            parts.append(shown.group_by("user_id").agg(inside=pl.sum("count"), kept=kept))
        by_user = pl.concat(parts, how="diagonal").group_by("user_id").sum()
        by_part = by_user.select(
            "user_id",
            "kept",
            clipped=pl.col("inside") - pl.col("kept"),
            outside=pl.col("count") - pl.col("inside"),
        ).unpivot(index="user_id", variable_name="part", value_name="count")
        units = scope.units_per_total(measure)
        counts[f"{measure}_totals"] = _clipped_sums(by_part.collect(), units)
    return counts


def _by_grain(scope: Scope, batch: Path, measure: str) -> Iterator[tuple[Grain, pl.LazyFrame]]:
    """Yields each drawn grain and then the next, with what each user has left for its cells."""
    rest = scan([batch / measure])
    for grain in (grain for grain in MEASURES[measure] if grain.name in scope.places):
        placed = rest.join(scope.places[grain.name].lazy(), on=grain.places, how="semi")
        yield grain, _pooled(placed, measure, grain)
        if grain.name not in scope.published:
            return
        rest = rest.join(scope.published[grain.name].lazy(), on=grain.key, how="anti")


def _pooled(rows: pl.LazyFrame, measure: str, grain: Grain) -> pl.LazyFrame:
    """Returns each user's `count` in each cell of a grain, from some of their `own_counts`."""
    if grain == MEASURES[measure][0]:
        return rows.select("user_id", *grain.key, "count")
    return rows.group_by("user_id", *grain.key).agg(pl.sum("count"))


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
