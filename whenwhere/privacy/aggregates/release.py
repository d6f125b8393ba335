"""A release of aggregates: public terms and noisy counts, and nothing else. It is stored as JSON.

Whatever is computed from a release alone is as private as it is.
"""

import datetime as dt
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, model_validator

from whenwhere.privacy.aggregates.grains import CLIPPED, GRAINS, MEASURES, Grain
from whenwhere.privacy.aggregates.margins import margins
from whenwhere.privacy.core.release import Cost, Terms
from whenwhere.tables.aggregates import COUNTED, PRIVATE_POOLED_PRESENCE
from whenwhere.tables.schema import Table


class AggregateTerms(Terms):
    """Holds what is settled before the log is read. `public` may list each location's `zone`."""

    zone_h3_resolution: int | None = None  # None where `usage.zones` names the zones

    @property
    def public_zones(self) -> list[str] | None:
        """Returns the sorted ids of the public zones, or None if zones are selected privately."""
        if polygons := self.public.get("outline"):
            return polygons.ids
        listing = self.public.get("zone")
        return sorted(set(map(str, listing.details["zone_id"]))) if listing else None


class NoisyTable(BaseModel):
    """Holds the cells of one grain that cleared its threshold, and how they were counted."""

    keys: dict[str, list[bool | int | str]]  # by column; dates are days since 1970
    counts: list[float]
    slots: list[int | None] = []  # how many hours or dates each cell of a coarser grain pools
    noise_sd: float
    threshold: float
    cells: int  # all those that got noise
    bound: float  # the Euclidean length to which each user's counts were cut


class NoisyTotals(BaseModel):
    """Holds what a measure's cells were given, what clipping took, and what fell in no cell."""

    kept: float
    clipped: float
    outside: float
    totals_noise_sd: float

    @property
    def unclipped(self) -> float:
        """Returns the noisy total that the cells would have had without clipping."""
        return self.kept + max(self.clipped, 0)


class AggregateRelease(BaseModel):
    """Holds all that one release of aggregates lets out. Its tables come from it alone."""

    terms: AggregateTerms
    cost: Cost
    users: int  # the noisy count
    dates: list[dt.date]
    end_hours: tuple[int, ...] = ()  # the first of the first date, and the last of the last
    days_off: list[dt.date] = []
    zones: int
    is_cut_to_size: bool  # whether the limit on cells left out zones or pairs of them
    tables: dict[str, NoisyTable]  # by the name of a grain
    totals: dict[str, NoisyTotals]  # by measure
    # Earlier versions counted records, and only at the finest grain of presence and of trips.
    counts_stays: bool = False

    @model_validator(mode="before")
    @classmethod
    def _with_totals(cls, stored: Any) -> Any:  # noqa: ANN401
        """Finds the totals of an earlier version's release, which lie in its two tables."""
        tables = stored.get("tables") if isinstance(stored, dict) else None
        if not isinstance(tables, dict):
            return stored
        return {"totals": {name: tables.get(MEASURES[name][0].name) for name in CLIPPED}} | stored

    def grains(self, table: Table) -> list[Grain]:
        """Returns the grains at which a table was counted."""
        return [grain for grain in GRAINS if grain.table is table and grain.name in self.tables]

    def holds(self, table: Table) -> bool:
        """Tells whether a table is part of this release, even if it has no rows."""
        return bool(self.grains(table))

    def rows(self, table: Table) -> pl.DataFrame:
        """Returns the rows of one of the `COUNTED` tables, with their margins."""
        parts = [table.conform(self._rows_at(grain)) for grain in self.grains(table)]
        return pl.concat([table.schema.to_frame().lazy(), *parts]).sort(table.key).collect()

    def _rows_at(self, grain: Grain) -> pl.DataFrame:
        """Returns a grain's rows, with null in any column of its table that it has no use for."""
        noisy, table = self.tables[grain.name], grain.table
        counts = np.array(noisy.counts, np.float64)
        margin = margins(counts, noisy.threshold, noisy.noise_sd)
        steps = 1
        if table is PRIVATE_POOLED_PRESENCE:
            hours, steps = np.array(noisy.slots, np.float64), 10
            counts, margin = counts / hours, margin / hours
        columns: dict[str, Any] = dict.fromkeys(table.schema, [None] * len(counts)) | noisy.keys
        # The half covers the rounding of the count.
        columns["margin"] = np.ceil(margin * steps + 0.5) / steps
        columns[COUNTED[table]] = (counts * steps).round() / steps
        if noisy.slots:
            columns["hours"] = columns["days"] = noisy.slots
        return pl.DataFrame(columns).with_columns(
            grain=pl.lit(grain.label),
            first_date=pl.lit(min(self.dates, default=None)),
            last_date=pl.lit(max(self.dates, default=None)),
        )
