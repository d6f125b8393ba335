"""The fit as a build needs it: what it takes from the last one, and the patterns of old records."""

import functools
from pathlib import Path

import polars as pl

from whenwhere.base.dates import Block, each_date
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import all_shards
from whenwhere.resources.engine.step import NEXT_ID, Step
from whenwhere.tables.internal import FITTED_RECORDS, SEGMENT_MEMBERS
from whenwhere.tables.schema import Table
from whenwhere.tables.usage import PATTERNS, USAGE_RECORDS
from whenwhere.usage.aum.fitting import FitSettings, StoredFit
from whenwhere.usage.aum.habits import Habits
from whenwhere.usage.aum.id_changes import note_earlier_ids
from whenwhere.usage.aum.later_records import with_older_records
from whenwhere.usage.aum.nightly import fit_night
from whenwhere.usage.aum.warm_start import LastFit

_COLD_FIT = "last fit from nothing"


def stored_fit(step: Step) -> StoredFit:
    """Opens the finished fit behind `patterns`. All shards share it, and so its chain."""
    return _opened(step.work_folder(PATTERNS))


def fit_and_carry(step: Step, settings: FitSettings) -> StoredFit:
    """Fits the window from the last fit, and hands its records' patterns to the next."""
    fit, facts = StoredFit(step.work_folder(PATTERNS)), step.carried_facts(FITTED_RECORDS)
    next_id = _note_ids(step, FITTED_RECORDS, "pattern_id")
    last = LastFit(step.shard_scans(FITTED_RECORDS), facts) if "ids" in facts else None
    shards = step.paths(USAGE_RECORDS)
    new = fit_night(fit, last, next_id, shards, settings, step.compute, step.is_refit)
    new[NEXT_ID] = max(next_id, max(new["ids"]) + 1)
    if fit.chain().redrawn_share == 1:
        new[_COLD_FIT] = step.plan.fingerprint(PATTERNS)
    for shard in all_shards(len(shards)):
        step.carry(FITTED_RECORDS, fit.listed_records(shard.number), shard=shard, **new)
    return fit


def segment_and_carry(step: Step, habits: Habits) -> pl.DataFrame:
    """Returns `user_segments`, starting from the last night's, and hands them to the next."""
    # It imports scikit-learn, which takes a second that most tables are spared.
    from whenwhere.usage.aum.segments import segment_users

    next_id, last = (
        _note_ids(step, SEGMENT_MEMBERS, "segment_id"),
        step.carried_rows(SEGMENT_MEMBERS),
    )
    segments = segment_users(habits, last, next_id)
    next_id = max([next_id, *(segments["segment_id"].unique() + 1)])
    step.carry(SEGMENT_MEMBERS, segments, next_id=next_id)
    return segments


def window_and_older_dates(step: Step) -> list[Block]:
    """Returns a block for the fit's window, and one for each date before it.

    An older date is looked at again only if its records change, or a fit starts from nothing.
    """
    window, cold_fit = stored_fit(step).dates(), step.carried_facts(FITTED_RECORDS).get(_COLD_FIT)
    older = each_date(date for date in step.rows_by_date(USAGE_RECORDS) if date < window[0])
    latest = Block(window, window, step.plan.fingerprint(PATTERNS), is_built_alone=True)
    return [*(block._replace(key=digest(cold_fit)[:8]) for block in older), latest]


def patterns_of_records(step: Step) -> pl.DataFrame:
    """Returns `record_patterns` on the step's dates, which are the window or else before it."""
    fit = stored_fit(step)
    fitted = step.on(fit.dates()).read(USAGE_RECORDS)
    if step.dates == fit.dates():
        return fit.record_patterns(step.shard_number, fitted)
    assigned, older = fit.assigned(step.shard_number, fitted), step.read(USAGE_RECORDS)
    patterns, earlier = fit.patterns(), step.earlier_rows()
    if earlier is not None and fit.chain().redrawn_share == 1:
        # A fit from nothing may have ended many patterns.
        earlier = earlier.filter(pl.col("pattern_id").is_in(patterns.ids))
    return with_older_records(patterns, assigned, older, earlier)


def _note_ids(step: Step, carried: Table, column: str) -> int:
    """Saves the ids that the step's table has had until now, and returns the next free one."""
    next_id: int = step.carried_facts(carried).get(NEXT_ID, 0)
    note_earlier_ids(step.work_folder(step.recipe.table), next_id, step.earlier_rows(), column)
    return next_id


@functools.lru_cache(maxsize=1)
def _opened(folder: Path) -> StoredFit:
    return StoredFit(folder)
