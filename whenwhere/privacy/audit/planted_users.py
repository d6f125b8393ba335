"""Made-up extreme users, who are added to a trial to see whether they show. None is ever stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
import polars_h3

from whenwhere.base.arrays import Flags, Floats
from whenwhere.privacy.core.release import OTHER, Listing, Terms
from whenwhere.privacy.traces.release import Release
from whenwhere.usage.aum.model import Patterns, count_user_patterns, positions_in
from whenwhere.usage.aum.personal_traces import synthesise
from whenwhere.usage.records import RECORD, SIDES, Side, bin_hour

CANDIDATES = 32
"""Half of so many made-up users are planted in a trial, and the attack must tell which."""

_MAX_BINS = 5000


@dataclass(frozen=True)
class Candidates:
    """Holds the made-up users who may be planted in a trial.

    Each is active whenever anybody is, at one location and in one app that nobody else uses.
    """

    items: dict[Side, pl.Series]  # of each candidate; no apps, if the log has only one
    used: Mapping[Side, pl.Series]
    bins: pl.DataFrame

    @classmethod
    def of(cls, real: pl.DataFrame, used: Mapping[Side, pl.Series], terms: Terms) -> Self:
        """Makes candidates with the times of a sample of the log. `used` has the log's ids."""
        sides = SIDES if len(used["app"]) > 1 else SIDES[:1]
        bins = real.select("bin_start", "local_time", "local_date").unique().sort(pl.all())
        items = {side: _unused(side, used[side], terms) for side in sides}
        return cls(items, used, bins.tail(_MAX_BINS))

    def records(self, is_planted: Flags) -> pl.DataFrame:
        """Returns the `usage_records` of the candidates who are planted."""
        users = pl.DataFrame(
            {
                "user_id": _made_up_ids(),
                "location_id": self.items["location"],
                "app_id": self.items.get("app", self.used["app"][0]),
                "count": 1,
            }
        )
        return users.filter(is_planted).join(self.bins, how="cross").sort(RECORD)

    def listed_in(self, terms: Terms) -> Terms:
        """Returns the terms, with the candidates' locations and apps added to the public lists.

        An added item has the details, such as the position, of one that is listed.
        """
        public = dict(terms.public)
        for side in [side for side in self.items if side in public]:
            listed, own = public[side].table("id"), self.items[side]
            added = own.filter(~own.is_in(listed["id"].implode())).to_frame("id")
            if listed.height and listed.width > 1:
                models = np.linspace(0, listed.height - 1, added.height).astype(np.int64)
                added = added.hstack(listed.drop("id")[models])
            public[side] = Listing.of(pl.concat([listed, added], how="diagonal"))
        return terms.model_copy(update={"public": public})

    def evidence_in_release(self, release: Release) -> Floats:
        """Sums the noisy counts of each candidate's location and app, weighted by precision.

        Any number of traces can be drawn from a release, and would come close to these counts.
        """
        evidence = np.zeros(CANDIDATES)
        for side, ids in self.items.items():
            counts = release.statistics[f"{side}s"]
            listed = positions_in(pl.Series(release.cells.listings[side].ids, dtype=pl.String), ids)
            evidence += np.append(counts.sigmas, 0)[listed] / counts.noise_scale
        return evidence

    def evidence_in_traces(self, traces: pl.DataFrame) -> Floats:
        """Counts the rows with each candidate's location, plus those with their app."""
        owners = [positions_in(ids, traces[f"{side}_id"]) for side, ids in self.items.items()]
        return np.bincount(np.concatenate(owners) + 1, minlength=CANDIDATES + 1)[1:].astype(float)

    def personal_traces(
        self, is_planted: Flags, patterns: Patterns, timezone: str, seed: int
    ) -> pl.DataFrame:
        """Draws the planted users' traces, with each record in its time's likeliest pattern."""
        records = self.records(is_planted)
        hour = self.bins.select(bin_hour(patterns.bin_minutes)).to_series().to_numpy()
        is_weekend = patterns.calendar.are_days_off(self.bins["local_date"].to_numpy())
        likeliest = (patterns.density(hour, is_weekend) * patterns.records).argmax(axis=1)
        assigned = records.join(
            self.bins.with_columns(pattern_id=patterns.ids[likeliest]), "bin_start"
        )
        known = {side: pl.concat([self.used[side], ids]) for side, ids in self.items.items()}
        patterns = replace(patterns, vocabulary={**self.used, **known})
        # They never move, so their order in time needs no positions.
        nowhere = pl.DataFrame(schema={"location_id": str, "latitude": float, "longitude": float})
        return synthesise(patterns, count_user_patterns(assigned), records, nowhere, timezone, seed)


def _unused(side: Side, used: pl.Series, terms: Terms) -> pl.Series:
    """Returns an id that nobody uses for each candidate.

    First come listed ids or, without a list, cells beside used ones, and then made-up ids.
    """
    ids = pl.Series(terms.public[side].ids if side in terms.public else [], dtype=pl.String)
    if side == "location" and terms.locations_are_cells and side not in terms.public:
        around = used.to_frame("cell").select(polars_h3.grid_disk("cell", 1)).to_series()
        ids = around.explode().drop_nulls().cast(pl.String).unique(maintain_order=True)
    ids = pl.concat([ids, _made_up_ids()])
    return ids.filter(~ids.is_in([*used, OTHER])).head(CANDIDATES)


def _made_up_ids() -> pl.Series:
    """Returns an id for each candidate, with a control character that real ids lack."""
    return pl.Series([f"\x01planted {number:02}" for number in range(CANDIDATES)])
