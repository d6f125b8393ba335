"""The Markov chain of a fit: the little that all shards share, and one step of it."""

import functools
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
from whenwhere.usage.merging import Overlap, choose_merges, measure_overlap, merge_log_odds
from whenwhere.usage.priors import Priors, bin_hours, time_log_likelihood
from whenwhere.usage.records import PackedRecords

# Enough that patterns born in one sweep, by different users, seldom land in one column.
SPARE_PATTERNS = 128
_MAX_PATTERNS = np.iinfo(np.int16).max
_PRIOR_SPREAD_HOURS = 2**0.5


class ShardTotals(NamedTuple):
    bin_counts: Ints
    log_likelihood_steps: int
    overlap: Overlap | None

    def plus(self, other: "ShardTotals") -> "ShardTotals":
        overlap = self.overlap and other.overlap and Overlap(*np.add(self.overlap, other.overlap))
        steps = self.log_likelihood_steps + other.log_likelihood_steps
        return ShardTotals(self.bin_counts + other.bin_counts, steps, overlap)


class SweepSummary(NamedTuple):
    log_likelihood: float
    patterns: int


@dataclass(frozen=True)
class Chain:
    priors: Priors
    seed: int
    merging_sweeps: list[int]
    bin_counts: Ints  # [bin of day, pattern]; some columns are empty
    # Where the last sweep's merges moved each column. Shards apply it at their next visit.
    destination: Ints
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
        # Records settle for a few sweeps after each merge, and the last third is Algorithm 2 alone.
        merging = range(4, 2 * settings.sweeps // 3, 3) if settings.merge_patterns else ()
        unmoved = np.arange(bin_counts.shape[1])
        return cls(priors, seed, list(merging), _with_spares(bin_counts), unmoved)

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
        z = self.destination[z].astype(np.int16)
        z, steps = gibbs.sweep(records, z, shared, self.priors, uniforms)
        bins, patterns = self.bin_counts.shape
        merges = self.sweeps + 1 in self.merging_sweeps
        overlap = measure_overlap(records, z, patterns, self.priors) if merges else None
        return z, ShardTotals(gibbs.count_bins(records, z, bins, patterns), steps, overlap)

    def advanced(self, shards: Iterable[ShardTotals]) -> Self:
        bin_counts, steps, overlap = functools.reduce(ShardTotals.plus, shards)
        log_likelihood = steps / gibbs.STEPS_PER_NAT + time_log_likelihood(bin_counts, self.priors)
        summary = SweepSummary(log_likelihood, int(bin_counts.any(axis=0).sum()))
        destination: Ints = np.arange(bin_counts.shape[1])
        if overlap:
            destination = choose_merges(merge_log_odds(bin_counts, overlap, self.priors))
        merged = np.zeros_like(bin_counts)
        np.add.at(merged.T, destination, bin_counts.T)
        history = [*self.history, summary]
        return replace(
            self, bin_counts=_with_spares(merged), destination=destination, history=history
        )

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
        return id_of_column[self.destination[z]]

    def sweeps_table(self) -> pl.DataFrame:
        return pl.DataFrame(self.history, SweepSummary._fields).with_row_index("sweep", offset=1)

    def save(self, path: Path) -> None:
        state = vars(self) | {"priors": self.priors._asdict()}
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(state, default=np.ndarray.tolist))

    @classmethod
    def load(cls, path: Path) -> Self:
        state = json.loads(path.read_text())
        return cls(
            Priors(**state["priors"]),
            state["seed"],
            state["merging_sweeps"],
            np.array(state["bin_counts"]),
            np.array(state["destination"]),
            [SweepSummary(*summary) for summary in state["history"]],
        )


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
