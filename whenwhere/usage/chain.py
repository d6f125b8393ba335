"""The Markov chain of a fit: the little that all shards share, and one step of it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import ndtri

from whenwhere.arrays import Ints
from whenwhere.errors import UserError
from whenwhere.files import replacing
from whenwhere.randomness import keyed_uniforms
from whenwhere.settings import MINUTES_PER_DAY, AumSettings
from whenwhere.usage import gibbs
from whenwhere.usage.priors import Priors, bin_hours, time_log_likelihood
from whenwhere.usage.records import PackedRecords

# Enough that patterns born in one sweep, by different users, seldom land in one column.
SPARE_PATTERNS = 128
_MAX_PATTERNS = np.iinfo(np.int16).max
_PRIOR_SPREAD_HOURS = 2**0.5


class ShardTotals(NamedTuple):
    bin_counts: Ints
    log_likelihood_steps: int


class SweepSummary(NamedTuple):
    log_likelihood: float
    patterns: int


@dataclass(frozen=True)
class Chain:
    priors: Priors
    seed: int
    bin_counts: Ints  # [bin of day, pattern]; some columns are empty
    history: list[SweepSummary] = field(default_factory=list)

    @classmethod
    def start(
        cls, shards: Iterable[Ints], locations: int, apps: int, settings: AumSettings, seed: int
    ) -> Self:
        """From each shard's table of its initial patterns."""
        bin_counts = np.sum(list(shards), axis=0)
        if not bin_counts.any():
            raise UserError("The usage log has no rows to fit. Check its files, `from` and `to`.")
        priors = Priors.of_paper(int(bin_counts.sum()), locations, apps, settings)
        return cls(priors, seed, _with_spares(bin_counts))

    @property
    def sweeps(self) -> int:
        return len(self.history)

    def sweep(
        self, records: PackedRecords, z: Ints, shared: gibbs.Shared | None = None
    ) -> tuple[Ints, ShardTotals]:
        """One shard's part of the next sweep."""
        shared = shared or gibbs.shared_factors(self.bin_counts, self.priors)
        sizes = np.diff(records.user_start)
        uniforms = keyed_uniforms(records.user_key, sizes, self.seed, f"sweep {self.sweeps}")
        z, steps = gibbs.sweep(records, z, shared, self.priors, uniforms)
        return z, ShardTotals(gibbs.count_bins(records, z, *self.bin_counts.shape), steps)

    def advanced(self, shards: Iterable[ShardTotals]) -> Self:
        bin_counts, steps = np.zeros_like(self.bin_counts), 0
        for totals in shards:
            bin_counts += totals.bin_counts
            steps += totals.log_likelihood_steps
        log_likelihood = steps / gibbs.STEPS_PER_NAT + time_log_likelihood(bin_counts, self.priors)
        summary = SweepSummary(log_likelihood, int(bin_counts.any(axis=0).sum()))
        return replace(self, bin_counts=_with_spares(bin_counts), history=[*self.history, summary])

    def pattern_columns(self) -> Ints:
        """The columns that hold a record, by mean hour. A pattern's id is its place in this."""
        columns = np.flatnonzero(self.bin_counts.any(axis=0))
        counts = self.bin_counts[:, columns]
        mean_bin = (counts * np.arange(len(counts))[:, None]).sum(axis=0) / counts.sum(axis=0)
        return columns[np.argsort(mean_bin, kind="stable")]

    def pattern_ids(self, z: Ints) -> Ints:
        columns = self.pattern_columns()
        id_of_column = np.full(self.bin_counts.shape[1], -1)
        id_of_column[columns] = np.arange(len(columns))
        return id_of_column[z]

    def sweeps_table(self) -> pl.DataFrame:
        return pl.DataFrame(self.history, SweepSummary._fields).with_row_index("sweep", offset=1)

    def save(self, path: Path) -> None:
        state = {
            "priors": self.priors._asdict(),
            "seed": self.seed,
            "history": self.history,
            "bin_counts": self.bin_counts.tolist(),
        }
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(state))

    @classmethod
    def load(cls, path: Path) -> Self:
        state = json.loads(path.read_text())
        history = [SweepSummary(*summary) for summary in state["history"]]
        return cls(Priors(**state["priors"]), state["seed"], np.array(state["bin_counts"]), history)


def initial_patterns(
    records: PackedRecords, bin_minutes: int, patterns: int, seed: int
) -> tuple[Ints, Ints]:
    """A random pattern for each record, and their table. Each pattern starts near an hour.

    From a uniform start, all patterns have the same hours, and each user's records settle into
    arbitrary ones long before that symmetry breaks.
    """
    bins_per_day = MINUTES_PER_DAY // bin_minutes
    uniforms = keyed_uniforms(records.user_key, np.diff(records.user_start), seed, "start")
    hours = bin_hours(bins_per_day)[records.bin_of_day] + _PRIOR_SPREAD_HOURS * ndtri(uniforms)
    z = np.clip(hours * patterns // 24, 0, patterns - 1).astype(np.int16)
    return z, gibbs.count_bins(records, z, bins_per_day, patterns)


def _with_spares(bin_counts: Ints) -> Ints:
    lacking = SPARE_PATTERNS - int((~bin_counts.any(axis=0)).sum())
    added = min(max(lacking, 0), _MAX_PATTERNS - bin_counts.shape[1])
    return np.pad(bin_counts, ((0, 0), (0, added)))
