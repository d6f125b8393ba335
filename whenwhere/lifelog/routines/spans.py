"""Events as stretches of the clock, which both ways of finding routines compare."""

from typing import NamedTuple, Self

import polars as pl

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import inlined
from whenwhere.settings import MINUTES_PER_DAY

NONE = -1
"""The routine of an event that has none."""


class Spans(NamedTuple):
    """Holds the clock times of events or routines. An end on a later day lies past 24:00."""

    kind: Ints
    start_minute: Floats
    end_minute: Floats

    @classmethod
    def of(cls, timed: pl.DataFrame, kind: pl.Series) -> Self:
        """Returns the spans of events from `on_the_clock`. Spans of two kinds never match."""
        columns = kind.cast(pl.Int64), timed["start_minute"], timed["end_minute"]
        return cls(*(column.to_numpy(writable=True) for column in columns))


def on_the_clock(events: pl.DataFrame) -> pl.DataFrame:
    """Sorts events by user and id, and adds their clock times and whether their ends were seen.

    `start_minute` and `end_minute` count from midnight, and `start_days` from 1970. `starts_seen`
    and `ends_seen` are false beside unknown time, and at the ends of the log.
    """
    start, is_known = pl.col("local_start_time"), pl.col("state") != "unknown"
    midnight = start.dt.truncate("1d")
    return events.sort("user_id", "event_id").with_columns(
        starts_seen=is_known.shift(fill_value=False).over("user_id"),
        ends_seen=is_known.shift(-1, fill_value=False).over("user_id"),
        start_minute=(start - midnight).dt.total_seconds() / 60,
        end_minute=(pl.col("local_end_time") - midnight).dt.total_seconds() / 60,
        start_days=start.dt.epoch("s") / (60 * MINUTES_PER_DAY),
    )


@inlined
def whole_days(minutes: float) -> float:
    """Rounds minutes to the nearest whole number of days, and returns that in minutes."""
    return round(minutes / MINUTES_PER_DAY) * MINUTES_PER_DAY


@inlined
def shift_minutes(spans: Spans, at: int, others: Spans, other: int) -> tuple[float, float]:
    """Returns how much later the other span starts and ends, the short way round the clock."""
    start = others.start_minute[other] - spans.start_minute[at]
    end = others.end_minute[other] - spans.end_minute[at]
    return start - whole_days(start), end - whole_days(start)
