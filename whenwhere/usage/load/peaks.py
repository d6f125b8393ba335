"""The busiest bin of each location, by day and by week."""

import datetime as dt
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags
from whenwhere.tables.load import MEASURES
from whenwhere.usage.load.usual import Loads

# A week of which the feed has lost more days may have lost its peak.
_MAX_MISSING_DAYS = 2
_RETIRED_AFTER_DAYS = 5
# A silence is no accident if so many of its days would otherwise have had a use.
_MIN_MISSED_DAYS = 4


class WeeklyPeaks(NamedTuple):
    """Holds the peaks of spans of 7 days, the last of which ends with the log."""

    peaks: Loads
    """Locations × weeks, with NaN where the location or the feed was not in service."""
    is_retired: Flags


def daily_peaks(location_load: pl.LazyFrame) -> pl.LazyFrame:
    """Returns each location's largest uses, bytes and users in one bin of each date."""
    return location_load.group_by("local_date", "location_id").agg(pl.col(MEASURES).max())


def weekly_peaks(
    days: pl.LazyFrame, measure: str, location_ids: pl.Series, last_date: dt.date, weeks: int
) -> WeeklyPeaks:
    """Lays the `daily_peaks` of one measure out by weeks. A location with none has only NaN."""
    rows = days.select(
        pl.col("location_id").cast(pl.Enum(location_ids), strict=False).to_physical(),
        (pl.col("local_date") - last_date).dt.total_days() + 7 * weeks - 1,
        pl.col(measure).cast(pl.Float32),
    )
    location, day, peak = (column.to_numpy() for column in rows.drop_nulls().collect())
    by_day = np.zeros((len(location_ids), 7 * weeks), np.float32)
    by_day[location, day] = peak
    is_used = by_day > 0
    is_fed = is_used.any(axis=0)
    fed_days = is_fed.reshape(weeks, 7).sum(axis=1)
    # Some networks never have a use at the weekend, and a short log has no whole week.
    is_whole = fed_days >= max(fed_days.max() - _MAX_MISSING_DAYS, 1)
    is_whole[is_fed.argmax() // 7] &= is_fed.argmax() % 7 == 0 or is_whole.sum() == 1
    is_new, is_retired = _ends_of_service(is_used[:, is_fed])
    # The week in which a location was opened may lack its busiest day.
    first_week = np.minimum(-(-is_used.argmax(axis=1) // 7), weeks - 1) * is_new
    is_known = is_whole & (np.arange(weeks) >= first_week[:, None])
    is_known[:, -1] |= ~is_known.any(axis=1)
    is_known &= np.isin(np.arange(len(location_ids)), location)[:, None]
    peaks = by_day.reshape(len(by_day), weeks, 7).max(axis=2)
    return WeeklyPeaks(np.where(is_known, peaks, np.nan), is_retired)


def _ends_of_service(is_used: Flags) -> tuple[Flags, Flags]:
    """Tells whether each location's first silence, and its last, is too long for chance."""
    if not is_used.size:
        return np.zeros(len(is_used), bool), np.zeros(len(is_used), bool)
    before, after = is_used.argmax(axis=1), is_used[:, ::-1].argmax(axis=1)
    # Without the first use, or a single day would pass for a life of daily use.
    rate = (is_used.sum(axis=1) - 1) / (is_used.shape[1] - before - after)
    is_retired = (after >= _RETIRED_AFTER_DAYS) & (after * rate > _MIN_MISSED_DAYS)
    return (before * rate > _MIN_MISSED_DAYS) | (before == is_used.shape[1] - 1), is_retired
