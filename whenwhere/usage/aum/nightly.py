"""A fit whose patterns last: it goes on from the last one, and takes over its ids.

Each step can be repeated after a kill. A fit that was already handed on matches itself.
"""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints
from whenwhere.base.shards import Compute
from whenwhere.geography.timezones import on_the_wall
from whenwhere.usage.aum.fitting import FitSettings, StoredFit
from whenwhere.usage.aum.matching import count_shared, match_ids
from whenwhere.usage.aum.warm_start import LastFit
from whenwhere.usage.records import RECORD

# What a record of the last fit must share with one of this fit to be taken for the same.
_Pairing = Literal["bin", "instant", "wall clock", "time of day"]


def fit_night(
    fit: StoredFit,
    last: LastFit | None,
    next_id: int,
    shards: Sequence[Path],
    settings: FitSettings,
    compute: Compute,
    is_refit: bool = False,
) -> dict[str, Any]:
    """Fits the shards of `usage_records` from the last fit, keeps its ids, and returns its facts.

    The paper's method always starts from nothing. New patterns get ids from `next_id` on.
    """
    stated = settings._asdict() | {"aum": settings.aum.model_dump(mode="json")}
    stated["calendar"] = settings.calendar.fingerprint
    # Earlier versions stored no calendar, and knew only the plain week.
    goes_on = last and {"calendar": None} | last.facts["settings"] == stated
    goes_on = goes_on and settings.method != "paper"
    fit.run(shards, settings, compute, last if goes_on and not is_refit else None)
    if last:
        shared = _shared_records(fit, last, settings, len(shards), compute)
        ids = match_ids(shared, np.array(last.facts["ids"]), next_id)
    else:
        ids = next_id + np.arange(len(fit.chain().ids()))
    fit.renumber(ids)
    priors = fit.chain().priors
    return {"settings": stated, "ids": ids.tolist(), "beta": priors.beta, "gamma": priors.gamma}


def _shared_records(
    fit: StoredFit, last: LastFit, settings: FitSettings, shards: int, compute: Compute
) -> Ints:
    """Counts the records that each [new pattern, old pattern] both hold, over all shards."""
    ids, bin_minutes = fit.chain().ids(), settings.bin_minutes

    def by(pairing: _Pairing) -> Ints:
        work = functools.partial(_shared_in_shard, fit, ids, last, bin_minutes, pairing)
        return functools.reduce(np.add, compute.map(work, range(shards)))

    before = last.facts["settings"]
    if before["timezone"] != settings.timezone:
        # A logged time keeps one or the other, depending on how it was written.
        shared = max(by("instant"), by("wall clock"), key=lambda table: table.max(axis=1).sum())
    else:
        shared = by("bin" if before["bin_minutes"] == bin_minutes else "instant")
    return shared if shared.any() else by("time of day")


def _shared_in_shard(
    fit: StoredFit, ids: Ints, last: LastFit, bin_minutes: int, pairing: _Pairing, shard_number: int
) -> Ints:
    """Counts the records of one shard that each [new pattern, old pattern] both hold."""
    new = fit.listed_records(shard_number)
    old = last.records[shard_number].select(*RECORD, old_id="pattern_id").collect()
    if pairing == "bin":
        pairs = new.join(old, on=RECORD)
    else:
        before = last.facts["settings"]
        old = old.with_columns(local_time=on_the_wall(old["bin_start"], before["timezone"]))
        pairs = _by_middle(new, bin_minutes, pairing).join_asof(
            _by_middle(old, before["bin_minutes"], pairing),
            on="middle_s",
            by="user_id",
            strategy="nearest",
            tolerance=30 * max(bin_minutes, before["bin_minutes"]),
            check_sortedness=False,
        )
    return count_shared(ids, np.array(last.facts["ids"]), pairs["pattern_id"], pairs["old_id"])


def _by_middle(records: pl.DataFrame, bin_minutes: int, pairing: _Pairing) -> pl.DataFrame:
    """Sorts records by a new column `middle_s`, their bin's middle on the pairing's clock."""
    start_s = pl.col("bin_start" if pairing == "instant" else "local_time").dt.epoch("s")
    if pairing == "time of day":
        start_s %= 24 * 3600
    return records.with_columns(middle_s=start_s + 30 * bin_minutes).sort("middle_s", "bin_start")
