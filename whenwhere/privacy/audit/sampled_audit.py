"""The audit of both kinds of traces, on seeded samples of users."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags
from whenwhere.base.database import Rows, query, scan
from whenwhere.base.shards import Compute
from whenwhere.privacy.audit.attacks import Outcome, privacy_metrics
from whenwhere.privacy.audit.commuting import commuting_metrics
from whenwhere.privacy.audit.comparison import (
    Comparison,
    Metric,
    real_path,
    real_rows,
    synthetic_path,
    synthetic_rows,
    visits,
    with_released,
)
from whenwhere.privacy.audit.fidelity import fidelity_metrics
from whenwhere.privacy.audit.movement import movement_metrics
from whenwhere.privacy.audit.planted_users import Candidates
from whenwhere.privacy.audit.profiles import Profile, Tallies
from whenwhere.privacy.core.dates import in_window
from whenwhere.privacy.core.release import Terms
from whenwhere.privacy.traces.contributions import COLUMNS
from whenwhere.privacy.traces.districts import districts_of_towers
from whenwhere.privacy.traces.invented_people import InventedPeople, invented_ids
from whenwhere.privacy.traces.mechanism import draw_release
from whenwhere.privacy.traces.release import Release
from whenwhere.usage.aum.model import Patterns
from whenwhere.usage.records import Side

_COMPARED_USERS, _ATTACKED_USERS = 10_000, 4000
_MAX_SAMPLED_ROWS, _MIN_USERS = 4_000_000, 200


@dataclass(frozen=True)
class Audit:
    """Holds the real log, and compares samples of it with each kind of traces.

    `personal` traces are of real users and must not be handed out. `private` ones are of invented
    people and may be.
    """

    usage_records: Sequence[Path]
    locations: pl.DataFrame
    bin_minutes: int
    timezone: str
    seed: int
    # The records that the personal traces were drawn from, if they are not `usage_records`.
    personal_records: Sequence[Path] | None = None
    # The users whom the release left out as machines. No sample or trial has them.
    machines: Sequence[str] = ()

    def fidelity(
        self, personal: Rows, private: Rows, release: Release, compute: Compute
    ) -> tuple[list[list[Metric]], list[Profile]]:
        """Compares the personal traces (never to hand out), then the private ones (to share).

        Returns the metrics of each, and the profiles of the log and of each.
        """
        own, terms = self._of_personal, release.terms
        users, sample = own._sample(_COMPARED_USERS), self._sample(_COMPARED_USERS)
        whole = released = own._profile(users, None, compute)
        if terms.first_date or terms.last_date or own is not self:
            released = self._profile(sample, terms, compute)
        # As many invented people as real ones, since contacts grow with the crowd.
        people = invented_ids(release, np.arange(min(release.people, self._room(_COMPARED_USERS))))
        metrics, profiles = [], [whole[0]]
        for traces, ids, (real, path), locations in (
            (personal, users, whole, self.locations),
            (private, people, released, with_released(self.locations, release)),
        ):
            profiles.append(Profile.of([Tallies.of(self._synthetic(traces, ids), locations)]))
            paths = Comparison(path, synthetic_path(traces, ids, locations))
            commuting = commuting_metrics(paths, self.timezone, terms.calendar)
            metrics.append(
                fidelity_metrics(real, profiles[-1]) + movement_metrics(paths) + commuting
            )
        return metrics, profiles

    def privacy(
        self, personal: Rows, patterns: Patterns, terms: Terms, compute: Compute
    ) -> list[list[Metric]]:
        """Attacks the personal traces and the private ones, and returns the metrics of each."""
        _ = self._attacked  # read once, before both need it
        with ThreadPoolExecutor(1) as beside:
            first = beside.submit(self._of_personal.attack_personal, personal, patterns, terms)
            second = self.attack_private(patterns.vocabulary, terms, compute)
            return [first.result(), second]

    def attack_personal(self, personal: Rows, patterns: Patterns, terms: Terms) -> list[Metric]:
        """Attacks real users' personal traces, which must not be handed out."""
        real = self._attacked
        own = visits(self._synthetic(personal, real["user_id"]), self.locations)
        candidates = Candidates.of(real, patterns.vocabulary, terms)

        def trial(kept_out: pl.Series, is_planted: Flags) -> Outcome:
            """Drops the traces of those kept out, since a trace comes from its owner's counts."""
            planted = candidates.personal_traces(is_planted, patterns, self.timezone, self.seed)
            traces = own.filter(~pl.col("user_id").is_in(kept_out.implode()))
            return Outcome(traces, candidates.evidence_in_traces(planted))

        return privacy_metrics(real, trial, self.seed, own)

    def attack_private(
        self, used: Mapping[Side, pl.Series], terms: Terms, compute: Compute
    ) -> list[Metric]:
        """Attacks a trial of the private traces, which is drawn afresh and never leaves memory.

        `used` holds the log's locations and apps. One trial serves all attacks: to each of them,
        the people whom another adds or keeps out are a fixed part of the log.
        """
        real = self._attacked.filter(in_window(terms))
        candidates = Candidates.of(real, used, terms)
        # The trial is told the dates, so that its gaps in time mean something for a small log too.
        window = {"first_date": real["local_date"].min(), "last_date": real["local_date"].max()}
        terms = candidates.listed_in(terms).model_copy(update=window | {"keep_days": None})
        districts = districts_of_towers(self.locations) if terms.towers_have_districts else None

        def trial(kept_out: pl.Series, is_planted: Flags) -> Outcome:
            """Draws a release without those kept out and with those planted, and its traces."""
            shards: list[pl.DataFrame | Path] = [
                *self.usage_records,
                candidates.records(is_planted),
            ]
            release = draw_release(shards, terms, compute, [*kept_out, *self.machines], districts)
            people = np.arange(min(release.people, _ATTACKED_USERS // 2))
            traces = InventedPeople(release, self.seed).traces(people)
            locations = with_released(self.locations, release)
            rows = visits(self._synthetic(traces, traces["user_id"]), locations)
            return Outcome(rows, candidates.evidence_in_release(release))

        return privacy_metrics(real, trial, self.seed, district_of_tower=districts)

    @functools.cached_property
    def _of_personal(self) -> "Audit":
        """Returns the audit of the records that the personal traces were drawn from."""
        if self.personal_records in (None, self.usage_records):
            return self
        return replace(self, usage_records=self.personal_records or (), personal_records=None)

    @functools.cached_property
    def _rows_per_user(self) -> float:
        sizes = (
            scan([path]).select(pl.len(), pl.n_unique("user_id")) for path in self.usage_records
        )
        rows, users = pl.concat(size.collect() for size in sizes).cast(pl.Int64).sum().row(0)
        return float(max(rows, 1) / max(users, 1))

    def _room(self, users: int) -> int:
        """Returns so many users, or fewer if their rows would be too many to hold."""
        return min(users, max(_MIN_USERS, int(_MAX_SAMPLED_ROWS / self._rows_per_user)))

    def _sample(self, users: int) -> pl.Series:
        """Returns the ids of a seeded sample of at most so many users."""
        users = self._room(users)
        machines = pl.DataFrame({"user_id": self.machines}, {"user_id": pl.String})
        tables: dict[str, Rows] = {"usage_records": self.usage_records, "machines": machines}
        sample = query("privacy/sampled_user_ids", tables, users=users, seed=str(self.seed))
        return sample["user_id"]

    @functools.cached_property
    def _attacked(self) -> pl.DataFrame:
        """Returns the `visits` of the attacked users, in an order that no sharding changes."""
        users = self._sample(_ATTACKED_USERS)
        parts = (visits(_rows_of(users, None, path), self.locations) for path in self.usage_records)
        return pl.concat(parts).sort("user_id", maintain_order=True)

    def _profile(
        self, users: pl.Series, window: Terms | None, compute: Compute
    ) -> tuple[Profile, pl.DataFrame]:
        """Returns the profile of these real users, and their `real_path`."""
        work = functools.partial(_tally, users, window, self.locations)
        tallies, paths = zip(*compute.map(work, self.usage_records), strict=True)
        return Profile.of(tallies), pl.concat(paths)

    def _synthetic(self, traces: Rows, user_ids: pl.Series) -> pl.DataFrame:
        """Returns these users' traces, binned as the log is."""
        return synthetic_rows(traces, user_ids, self.bin_minutes, self.timezone)


def _rows_of(users: pl.Series, window: Terms | None, shard: Path) -> pl.DataFrame:
    """Reads these users' `real_rows` from a shard, within a release's dates if one is given."""
    is_kept = pl.col("user_id").is_in(users.implode()), in_window(window) if window else True
    rows = scan([shard]).filter(*is_kept)
    return real_rows(rows.select(COLUMNS).collect())


def _tally(
    users: pl.Series, window: Terms | None, locations: pl.DataFrame, shard: Path
) -> tuple[Tallies, pl.DataFrame]:
    """Returns the tallies and the `real_path` of these users in one shard."""
    tallies = Tallies.of(_rows_of(users, window, shard), locations)
    return tallies, real_path(tallies.visits, locations)
