"""A night's fit: old records start where the last fit left them, and most of them stay there.

Redrawing them all would cost a whole fit, and the sampler's noise alone would change many users'
main pattern. So a sweep redraws the new records, and about as many old ones, taken at random.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints
from whenwhere.usage.aum import gibbs
from whenwhere.usage.aum.chain import Chain, initial_patterns
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.aum.packing import PackedRecords
from whenwhere.usage.records import RECORD

MAX_NEW_SHARE = 0.5
"""With more of the records new than this, the fit starts from nothing."""
_MIN_SWEEPS = 10
# Algorithm 2 alone hardly ever starts a pattern in a large log. So the new records start in
# trial patterns, which stay only if the old ones cannot explain them.
_TRIAL_PATTERNS = 12
# Patterns with this share of the records are never merged with each other, so their ids stay.
_MIN_ESTABLISHED_SHARE = 0.005


@dataclass(frozen=True)
class LastFit:
    """Holds the fit that a night's fit starts from. Its patterns take the first columns."""

    # By shard, its records with their `checksum` and `pattern_id`.
    records: Sequence[pl.LazyFrame]
    # Its `settings`, the `ids` of its patterns, and its `beta` and `gamma`.
    facts: Mapping[str, Any]

    def columns_of(self, records: pl.DataFrame, shard_number: int) -> Ints:
        """Returns each record's column in the last fit, or -1 if it is new or has changed."""
        last = self.records[shard_number].collect()
        joined = records.join(last, on=[*RECORD, "checksum"], how="left", maintain_order="left")
        ids = pl.Series(self.facts["ids"], dtype=pl.Int64)
        return positions_in(ids, joined["pattern_id"]).astype(np.int16)

    def initial_patterns(
        self, records: PackedRecords, columns: Ints, bin_minutes: int, seed: int
    ) -> tuple[Ints, Ints]:
        """Returns each record's first column, and the counts by slot and column.

        An old record keeps its column, and a new one is drawn into a trial pattern.
        """
        old = len(self.facts["ids"])
        trial, table = initial_patterns(records, bin_minutes, _TRIAL_PATTERNS, "best", seed)
        z = np.where(columns < 0, old + trial, columns).astype(np.int16)
        return z, gibbs.count_bins(records, z, len(table), old + _TRIAL_PATTERNS)

    def continued(self, chain: Chain, new_share: float) -> Chain:
        """Returns the chain with the last fit's priors, and only the sweeps that new records need.

        With nothing new, its one sweep moves no record, and only measures the likelihood.
        """
        facts, whole = self.facts, chain.planned_sweeps
        sweeps = min(max(math.ceil(whole * new_share), _MIN_SWEEPS), whole) if new_share else 1
        sizes = chain.bin_counts.sum(axis=0)
        is_large = sizes[: len(facts["ids"])] >= _MIN_ESTABLISHED_SHARE * sizes.sum()
        merges = new_share and chain.merging_sweeps
        return replace(
            chain,
            priors=chain.priors._replace(beta=facts["beta"], gamma=facts["gamma"]),
            planned_sweeps=sweeps,
            merging_sweeps=list(range(sweeps - 1, 3, -2))[:3] if merges else [],
            redrawn_share=new_share,
            established=np.flatnonzero(is_large).tolist(),
        )
