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

from whenwhere.base.arrays import Flags, Ints
from whenwhere.base.errors import UserError, impersonal
from whenwhere.base.files import replacing
from whenwhere.base.randomness import keyed_uniforms
from whenwhere.settings import MINUTES_PER_DAY, AumSettings, Method
from whenwhere.usage.aum import gibbs
from whenwhere.usage.aum.gibbs import ShardTotals
from whenwhere.usage.aum.likelihood import STEPS_PER_NAT
from whenwhere.usage.aum.merging import choose_merges, merge_log_odds
from whenwhere.usage.aum.packing import PackedRecords
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.shared_factors import shared_factors
from whenwhere.usage.aum.time_models import PRIOR_SPREAD_HOURS, time_sums

# Enough that patterns born in one sweep, by different users, seldom land in one column.
SPARE_PATTERNS = 128
# Until records have sorted themselves by place, every pattern looks like its user as a whole.
_SWEEPS_BEFORE_LEARNING = 10
_MAX_PATTERNS = np.iinfo(np.int16).max
_CONCENTRATION_RANGE = (0.01, 100.0)
_IS_BEST_KEY = "backs_off"  # how a checkpoint states its method


class SweepSummary(NamedTuple):
    """Holds one row of `fit_sweeps`. It counts the patterns before the sweep's merges."""

    log_likelihood: float
    patterns: int


@dataclass(frozen=True)
class Chain:
    """Holds the state of the Gibbs sampler that all shards share between sweeps.

    Each record's column in `bin_counts`, the paper's z, stays with its shard.
    """

    priors: Priors
    seed: int
    merging_sweeps: list[int]
    bin_counts: Ints  # [slot of time, pattern]; some columns are empty
    # Where the last sweep's merges moved each column. Shards apply it at their next visit.
    destination: Ints
    history: list[SweepSummary] = field(default_factory=list)
    planned_sweeps: int = 0
    # A night's fit (see `warm_start`) redraws only this share of the old records in a sweep,
    # and never merges two of these columns.
    redrawn_share: float = 1.0
    established: list[int] = field(default_factory=list)
    # The `pattern_id` of each of `pattern_columns`, if they were matched to an earlier fit's.
    lasting_ids: list[int] | None = None

    @classmethod
    def start(
        cls,
        shards: Iterable[Ints],
        locations: int,
        apps: int,
        settings: AumSettings,
        method: Method,
        seed: int,
    ) -> Self:
        """Starts a chain from each shard's counts by slot and pattern. Refuses an empty log."""
        bin_counts = np.sum(list(shards), axis=0)
        if not bin_counts.any():
            raise UserError(
                impersonal("The usage log has no rows to fit. Check its files, `from` and `to`.")
            )
        priors = Priors.initial(int(bin_counts.sum()), locations, apps, settings, method)
        merges = method == "best" if settings.merge_patterns is None else settings.merge_patterns
        # Records settle for a few sweeps after each merge, and the last third is Algorithm 2 alone.
        merging = range(4, 2 * settings.sweeps // 3, 3) if merges else ()
        unmoved = np.arange(bin_counts.shape[1])
        return cls(
            priors, seed, list(merging), _with_spares(bin_counts), unmoved, [], settings.sweeps
        )

    @property
    def sweeps(self) -> int:
        """Returns the number of finished sweeps."""
        return len(self.history)

    def sweep(
        self, records: PackedRecords, z: Ints, is_old: Flags | None = None
    ) -> tuple[Ints, ShardTotals]:
        """Redraws a shard's records, and returns their new patterns and the shard's totals.

        Of the records that `is_old` marks, only `redrawn_share` are redrawn.
        """
        shared = shared_factors(self.bin_counts, self.priors)
        sizes = np.diff(records.user_start)
        uniforms = keyed_uniforms(records.user_key, sizes, self.seed, f"sweep {self.sweeps}")
        if is_old is not None:
            turns = keyed_uniforms(records.user_key, sizes, self.seed, f"turn {self.sweeps}")
            uniforms[is_old & (turns > self.redrawn_share)] = gibbs.HELD
        if self.sweeps in self.merging_sweeps:
            z = self.destination[z]
        merges = self.sweeps + 1 in self.merging_sweeps
        return gibbs.sweep(records, z, shared, self.priors, uniforms, merges)

    def advanced(self, shards: Iterable[ShardTotals]) -> Self:
        """Returns the chain after a sweep, from the totals of all shards.

        It merges patterns if the sweep is due to, and under the default method learns β and γ.
        """
        bin_counts, steps, overlap = functools.reduce(ShardTotals.plus, shards)
        time_model = self.priors.time_model
        held = bin_counts[:, bin_counts.any(axis=0)]
        of_times = time_model.log_evidence(time_sums(time_model, held)).sum()
        log_likelihood = float(steps[0] / STEPS_PER_NAT + of_times)
        summary = SweepSummary(log_likelihood, held.shape[1])
        destination: Ints = np.arange(bin_counts.shape[1])
        if overlap:
            log_odds = merge_log_odds(bin_counts, overlap, self.priors)
            log_odds[np.ix_(self.established, self.established)] = -np.inf
            destination = choose_merges(log_odds)
            merged = np.zeros_like(bin_counts)
            np.add.at(merged.T, destination, bin_counts.T)
            bin_counts = merged
        history = [*self.history, summary]
        priors = self.priors
        if priors.method == "best" and self.sweeps >= _SWEEPS_BEFORE_LEARNING:
            beta, gamma = np.clip(steps[1::2] / steps[2::2], *_CONCENTRATION_RANGE).tolist()
            priors = priors._replace(beta=beta, gamma=gamma)
        return replace(
            self,
            priors=priors,
            bin_counts=_with_spares(bin_counts),
            destination=destination,
            history=history,
            established=destination[self.established].tolist(),
        )

    def pattern_columns(self) -> Ints:
        """Returns the columns of `bin_counts` that hold a record, sorted by mean hour."""
        columns = np.flatnonzero(self.bin_counts.any(axis=0))
        time_model = self.priors.time_model
        timing = time_model.timing(time_sums(time_model, self.bin_counts[:, columns]))
        return columns[np.argsort(timing.mean_hour, kind="stable")]

    def ids(self) -> Ints:
        """Returns the `pattern_id` of each of `pattern_columns`. A first fit counts from 0."""
        return np.array(self.lasting_ids or range(len(self.pattern_columns())))

    def pattern_ids(self, z: Ints) -> Ints:
        """Turns the columns that the last sweep drew into the tables' `pattern_id`."""
        columns = self.pattern_columns()
        id_of_column = np.full(self.bin_counts.shape[1], -1)
        id_of_column[columns] = self.ids()
        return id_of_column[self.destination[z]]

    def sweeps_table(self) -> pl.DataFrame:
        """Returns `fit_sweeps`, with the sweeps numbered from 1."""
        return pl.DataFrame(self.history, SweepSummary._fields).with_row_index("sweep", offset=1)

    def save(self, path: Path) -> None:
        """Writes the chain as JSON, atomically, so an interrupted fit finds a checkpoint."""
        priors = self.priors._asdict()
        priors[_IS_BEST_KEY] = priors.pop("method") == "best"
        state = vars(self) | {"priors": priors}
        with replacing(path) as temporary:
            temporary.write_text(json.dumps(state, default=np.ndarray.tolist))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a checkpoint, from which a fit goes on exactly as if it had never stopped."""
        state = json.loads(path.read_text())
        state |= {name: np.array(state[name]) for name in ("bin_counts", "destination")}
        method: Method = "best" if state["priors"].pop(_IS_BEST_KEY, False) else "paper"
        state["priors"] = Priors(**state["priors"], method=method)
        state["history"] = [SweepSummary(*summary) for summary in state["history"]]
        return cls(**state)


def initial_patterns(
    records: PackedRecords, bin_minutes: int, patterns: int, method: Method, seed: int
) -> tuple[Ints, Ints]:
    """Returns a random first pattern for each record, and the counts by slot and pattern.

    From a uniform start, all patterns have the same hours, and each user's records settle into
    arbitrary ones long before that symmetry breaks.
    """
    bins_per_day = MINUTES_PER_DAY // bin_minutes
    uniforms = keyed_uniforms(records.user_key, np.diff(records.user_start), seed, "start")
    is_weekend, time_bin = np.divmod(records.slot, bins_per_day)
    hours = (time_bin + 0.5) * 24 / bins_per_day + PRIOR_SPREAD_HOURS * ndtri(uniforms)
    if method == "paper":
        z = np.clip(hours * patterns // 24, 0, patterns - 1).astype(np.int16)
        return z, gibbs.count_bins(records, z, bins_per_day, patterns)
    # A third of the patterns start at the weekend.
    at_weekend = patterns // 3
    choices = np.where(is_weekend & (at_weekend > 0), at_weekend, patterns - at_weekend)
    z = (hours * choices // 24 % choices + is_weekend * (patterns - choices)).astype(np.int16)
    return z, gibbs.count_bins(records, z, 2 * bins_per_day, patterns)


def _with_spares(bin_counts: Ints) -> Ints:
    """Pads the counts with empty columns, so that `SPARE_PATTERNS` are free for new patterns."""
    lacking = SPARE_PATTERNS - int((~bin_counts.any(axis=0)).sum())
    added = min(max(lacking, 0), _MAX_PATTERNS - bin_counts.shape[1])
    return np.pad(bin_counts, ((0, 0), (0, added))) if added else bin_counts
