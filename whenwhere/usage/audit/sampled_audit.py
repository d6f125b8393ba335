"""The audit of both kinds of traces, on seeded samples of users."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.database import Rows
from whenwhere.shards import Compute
from whenwhere.usage.audit.attacks import privacy_metrics
from whenwhere.usage.audit.comparison import Comparison, Metric, real_rows, synthetic_rows
from whenwhere.usage.private.contributions import in_window
from whenwhere.usage.private.invented_people import InventedPeople, invented_ids
from whenwhere.usage.private.mechanism import draw_release
from whenwhere.usage.private.release import Release
from whenwhere.usage.records import sample_users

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

    def comparisons(self, personal: Rows, private: Rows, release: Release) -> list[Comparison]:
        """Compares the personal traces (never to hand out), then the private ones (to share)."""
        real = self._real(_COMPARED_USERS)
        # As many invented people as real ones, since contacts grow with the crowd.
        people = invented_ids(release, np.arange(min(release.people, _COMPARED_USERS)))
        return [
            Comparison(real, self._synthetic(personal, real["user_id"])),
            Comparison(real.filter(in_window(release.terms)), self._synthetic(private, people)),
        ]

    def privacy(self, personal: Rows, release: Release, compute: Compute) -> list[list[Metric]]:
        """Attacks real users' personal traces, then the private ones that may be handed out.

        The private trial is drawn afresh on the release's terms, and never leaves memory.
        """
        real = self._real(_ATTACKED_USERS)
        own = self._synthetic(personal, real["user_id"])
        released = real.filter(in_window(release.terms))
        # The trial is told the dates, so that its gaps in time mean something for a small log too.
        window = {
            "first_date": released["local_date"].min(),
            "last_date": released["local_date"].max(),
        }
        terms = release.terms.model_copy(update=window)

        def personal_trial(kept_out: pl.Series) -> pl.DataFrame:
            """A trace comes from its owner's counts, so leaving them out only removes it."""
            return own.filter(~pl.col("user_id").is_in(kept_out.implode()))

        def private_trial(kept_out: pl.Series) -> pl.DataFrame:
            trial = draw_release(self.usage_records, terms, compute, kept_out)
            people = np.arange(min(trial.people, _ATTACKED_USERS // 2))
            traces = InventedPeople(trial, self.seed).traces(people)
            return self._synthetic(traces, traces["user_id"])

        return [
            privacy_metrics(real, personal_trial, self.seed, own),
            privacy_metrics(released, private_trial, self.seed),
        ]

    def _real(self, users: int) -> pl.DataFrame:
        return real_rows(sample_users(self.usage_records, users, self.seed), self.locations)

    def _synthetic(self, traces: Rows, user_ids: pl.Series) -> pl.DataFrame:
        return synthetic_rows(traces, user_ids, self.locations, self.bin_minutes, self.timezone)
