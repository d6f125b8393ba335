"""Simulated time, which is whole seconds since local midnight on the first day."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints

MINUTE_S = 60
HOUR_S = 3_600
DAY_S = 86_400

# A zone without daylight saving: every day has 24 hours and no local time is ambiguous.
TIMEZONE = "America/Phoenix"
FIRST_MONDAY = datetime(2025, 3, 3, tzinfo=ZoneInfo(TIMEZONE))


def unix_s(time_s: Ints) -> Ints:
    """Returns simulated times as seconds since 1970."""
    return time_s + int(FIRST_MONDAY.timestamp())


def instants(time_s: Ints) -> pl.Series:
    """Returns simulated times as a column of UTC datetimes."""
    return pl.Series(unix_s(time_s) * 1_000_000).cast(pl.Datetime("us", "UTC"))


def wall_clock(time_s: Ints) -> pl.Series:
    """Returns simulated times as a column of local times with no offset."""
    midnight = np.datetime64(FIRST_MONDAY.date(), "ms")
    return pl.Series(midnight + time_s.astype("timedelta64[s]"))


def timeline_key(person: Ints, time_s: Ints) -> Ints:
    """Returns one number that sorts by person and then by time, so one search serves everyone."""
    return (person.astype(np.int64) << 40) + time_s
