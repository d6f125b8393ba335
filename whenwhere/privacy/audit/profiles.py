"""What is measured of the log, or of one kind of traces, before the two are compared."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free
from whenwhere.privacy.audit.comparison import visits
from whenwhere.privacy.core.release import OTHER
from whenwhere.usage.records import NO_APP
from whenwhere.usage.user_quality import entropy, radius_of_gyration_km

_AXES = ("hour", "location", "app")
_WEIGHT = pl.col("weight")


class Tallies(NamedTuple):
    """Holds all that a profile needs of some users' rows, in far less room than the rows."""

    visits: pl.DataFrame
    uses: pl.DataFrame  # the `weight` by hour, location and app
    app_entropy: pl.Series

    @classmethod
    def of(cls, rows: pl.DataFrame, locations: pl.DataFrame) -> Self:
        """Tallies `real_rows` or `synthetic_rows`, which must hold all rows of their users."""
        coded = rows.select(
            _WEIGHT,
            pl.col("user_id").rle_id(),
            pl.col("location_id", "app_id").cast(pl.Categorical),
            hour=pl.col("local_time").dt.hour(),
        )
        uses = coded.group_by("hour", location="location_id", app="app_id").agg(_WEIGHT.sum())
        return cls(visits(rows, locations), uses, entropy(coded, "app")["app_entropy"])


class Profile(NamedTuple):
    """Holds the distributions of one source: the log, or one kind of traces."""

    weights: dict[tuple[str, ...], pl.DataFrame]  # by each choice among hour, location and app
    per_user: dict[str, Floats]  # the sorted values of each measure

    @property
    def has_apps(self) -> bool:
        """Tells whether the rows name apps, as call records do not."""
        return not (self.weights["app",]["app"] == NO_APP).any()

    @classmethod
    def of(cls, parts: Sequence[Tallies]) -> Self:
        """Pools the tallies of different users."""
        weights: dict[tuple[str, ...], pl.DataFrame] = {}
        uses = pl.concat(part.uses for part in parts)
        for axes in (axes for size in (3, 2, 1) for axes in combinations(_AXES, size)):
            finer = (rows for more, rows in weights.items() if {*axes} <= {*more})
            weights[axes] = min(finer, key=len, default=uses).group_by(axes).agg(_WEIGHT.sum())
        rows = pl.concat(part.visits for part in parts).with_columns(
            pl.col("user_id").rle_id(), pl.col("location_id").cast(pl.Categorical)
        )
        measures = (
            rows.group_by("user_id").agg(records=_WEIGHT.sum().round(6))["records"],
            entropy(rows, "location")["location_entropy"],
            pl.concat(part.app_entropy for part in parts),
            radius_of_gyration_km(rows)["radius_of_gyration_km"],
            contact_degree(rows),
        )
        return cls(weights, {values.name: values.sort().to_numpy() for values in measures})


def contact_degree(rows: pl.DataFrame) -> pl.Series:
    """Counts, for each user in turn, the others who were ever at one location in the same bin."""
    user = rows["user_id"].rle_id().to_numpy().astype(np.int64)
    location = rows["location_id"].cast(pl.Categorical).to_physical().cast(pl.Int64)
    meeting = (location * 2**32 + rows["bin_start"].dt.epoch("s") // 60).to_numpy()
    known = np.flatnonzero((rows["location_id"] != OTHER).to_numpy())
    order, users = known[np.argsort(meeting[known])], user.max(initial=-1) + 1
    start = np.flatnonzero(np.diff(meeting[order], prepend=-1, append=-1))
    met = np.zeros((users, users // 64 + 1), np.uint64)
    _mark_contacts(start, user[order], np.zeros(met.shape[1], np.uint64), met)
    return pl.Series("contact_degree", np.maximum(np.bitwise_count(met).sum(axis=1), 1) - 1)


@allocation_free
def _mark_contacts(start: Ints, members: Ints, present: Ints, met: Ints) -> None:
    """Sets a bit in `met` for each two users of a meeting, at a cost linear in its size."""
    for meeting in range(len(start) - 1):
        group = members[start[meeting] : start[meeting + 1]]
        for user in group:
            present[user // 64] |= np.uint64(1) << np.uint64(user % 64)
        for user in group:
            for word in range(len(present)):
                met[user, word] |= present[word]
        for user in group:
            present[user // 64] = 0
