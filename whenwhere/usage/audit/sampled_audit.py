"""The audit of both kinds of traces, on seeded samples of users."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.arrays import Flags
from whenwhere.database import Rows
from whenwhere.shards import Compute
from whenwhere.usage.audit.attacks import Outcome, privacy_metrics
from whenwhere.usage.audit.comparison import (
    Comparison,
    Metric,
    real_path,
    real_rows,
    synthetic_path,
    synthetic_rows,
    with_released,
)
from whenwhere.usage.audit.fidelity import fidelity_metrics
from whenwhere.usage.audit.movement import movement_metrics
from whenwhere.usage.audit.planted_users import Candidates
from whenwhere.usage.aum.model import Patterns
from whenwhere.usage.private.contributions import in_window
from whenwhere.usage.private.districts import districts_of_towers
from whenwhere.usage.private.invented_people import InventedPeople, invented_ids
from whenwhere.usage.private.mechanism import draw_release
from whenwhere.usage.private.release import Release, Terms
from whenwhere.usage.records import Side, sample_users

_COMPARED_USERS, _ATTACKED_USERS = 10_000, 4000


@dataclass(frozen=True)
class Audit:
    """It holds the real log, and compares samples of it with each kind of traces.

    `personal` traces are of real users and must not be handed out. `private` ones are of invented
    people and may be.
    """

    usage_records: Sequence[Path]
    locations: pl.DataFrame
    bin_minutes: int
    timezone: str
    seed: int
    _samples: dict[int, pl.DataFrame] = field(default_factory=dict, init=False)

    def fidelity(
        self, personal: Rows, private: Rows, release: Release
    ) -> list[tuple[Comparison, list[Metric]]]:
        """Compares the personal traces (never to hand out), then the private ones (to share)."""
        real = self._real(_COMPARED_USERS)
        path, is_released = real_path(real, self.locations), in_window(release.terms)
        # As many invented people as real ones, since contacts grow with the crowd.
        people = invented_ids(release, np.arange(min(release.people, _COMPARED_USERS)))
        results = []
        for traces, ids, where, locations in (
            (personal, real["user_id"], True, self.locations),
            (private, people, is_released, with_released(self.locations, release)),
        ):
            rows = Comparison(real.filter(where), self._synthetic(traces, ids, locations))
            paths = Comparison(path.filter(where), synthetic_path(traces, ids, locations))
            results.append((rows, fidelity_metrics(rows) + movement_metrics(paths)))
        return results

    def attack_personal(self, personal: Rows, patterns: Patterns, terms: Terms) -> list[Metric]:
        """Attacks real users' personal traces, which must not be handed out."""
        real = self._real(_ATTACKED_USERS)
        own = self._synthetic(personal, real["user_id"], self.locations)
        candidates = Candidates.of(real, patterns.vocabulary, terms)

        def trial(kept_out: pl.Series, is_planted: Flags) -> Outcome:
            """A trace comes from its owner's counts, so leaving them out only removes it."""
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
        real = self._real(_ATTACKED_USERS).filter(in_window(terms))
        candidates = Candidates.of(real, used, terms)
        # The trial is told the dates, so that its gaps in time mean something for a small log too.
        window = {"first_date": real["local_date"].min(), "last_date": real["local_date"].max()}
        terms = candidates.listed_in(terms).model_copy(update=window)
        districts = districts_of_towers(self.locations) if terms.towers_have_districts else None

        def trial(kept_out: pl.Series, is_planted: Flags) -> Outcome:
            shards: list[pl.DataFrame | Path] = [
                *self.usage_records,
                candidates.records(is_planted),
            ]
            release = draw_release(shards, terms, compute, kept_out, districts)
            people = np.arange(min(release.people, _ATTACKED_USERS // 2))
            traces = InventedPeople(release, self.seed).traces(people)
            rows = self._synthetic(
                traces, traces["user_id"], with_released(self.locations, release)
            )
            return Outcome(rows, candidates.evidence_in_release(release))

        return privacy_metrics(real, trial, self.seed, district_of_tower=districts)

    def _real(self, users: int) -> pl.DataFrame:
        if users not in self._samples:
            sample = sample_users(self.usage_records, users, self.seed)
            self._samples[users] = real_rows(sample, self.locations)
        return self._samples[users]

    def _synthetic(
        self, traces: Rows, user_ids: pl.Series, locations: pl.DataFrame
    ) -> pl.DataFrame:
        return synthetic_rows(traces, user_ids, locations, self.bin_minutes, self.timezone)
