"""A release of aggregates: public terms and noisy counts, and nothing else. It is stored as JSON.

Whatever is computed from a release alone is as private as it is.
"""

import datetime as dt

import numpy as np
import polars as pl
from pydantic import BaseModel

from whenwhere.privacy.aggregates.margins import margins
from whenwhere.privacy.core.release import Cost, Terms
from whenwhere.tables.aggregates import PRIVATE_FLOWS, PRIVATE_PRESENCE
from whenwhere.tables.schema import Table

COUNTED = {PRIVATE_PRESENCE: "users", PRIVATE_FLOWS: "trips"}
"""The tables of a release, each with the column that holds its count."""


class AggregateTerms(Terms):
    """Holds what is settled before the log is read. `public` may list each location's `zone`."""

    zone_h3_resolution: int | None = None  # None where `usage.zones` names the zones

    @property
    def longest_trip_minutes(self) -> int:
        """Returns the longest time between the starts of two records that can make a trip."""
        # A long bin is an hour longer when the clocks go back.
        return max(180, self.bin_minutes + 60)

    @property
    def public_zones(self) -> list[str] | None:
        """Returns the sorted ids of the public zones, or None if zones are selected privately."""
        if polygons := self.public.get("outline"):
            return polygons.ids
        listing = self.public.get("zone")
        return sorted(set(map(str, listing.details["zone_id"]))) if listing else None


class NoisyTable(BaseModel):
    """Holds the cells of one table that cleared its threshold, and how they were counted."""

    keys: dict[str, list[int | str]]  # by column; dates are days since 1970
    counts: list[float]
    noise_sd: float
    threshold: float
    cells: int  # all those that got noise
    bound: float  # the Euclidean length to which each user's counts were cut
    # Noisy totals of what the cells were given, what clipping took, and what fell in no cell.
    kept: float
    clipped: float
    outside: float
    totals_noise_sd: float

    @property
    def unclipped(self) -> float:
        """Returns the noisy total that the cells would have had without clipping."""
        return self.kept + max(self.clipped, 0)


class AggregateRelease(BaseModel):
    """Holds all that one release of aggregates lets out. Both tables come from it alone."""

    terms: AggregateTerms
    cost: Cost
    users: int  # the noisy count
    dates: list[dt.date]
    zones: int
    is_cut_to_size: bool  # whether the limit on cells left out zones or pairs of them
    tables: dict[str, NoisyTable]

    def rows(self, table: Table) -> pl.DataFrame:
        """Returns the rows of `private_presence` or `private_flows`, with their margins."""
        noisy = self.tables[table.name]
        counts = np.array(noisy.counts, np.float64)
        # The half covers the rounding of the count.
        margin = np.ceil(margins(counts, noisy.threshold, noisy.noise_sd) + 0.5)
        columns = {**noisy.keys, COUNTED[table]: counts.round(), "margin": margin}
        return table.conform(pl.DataFrame(columns)).sort(table.key).collect()
