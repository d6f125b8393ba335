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
        """Returns the spans of events from `on_the_clock`. Only one `kind` can be alike."""
        columns = kind.cast(pl.Int64), timed["start_minute"], timed["end_minute"]
        return cls(*(column.to_numpy(writable=True) for column in columns))


def on_the_clock(events: pl.DataFrame) -> pl.DataFrame:
    """Adds `start_minute` and `end_minute` since midnight, and `start_days` since 1970."""
    start = pl.col("local_start_time")
    midnight = start.dt.truncate("1d")
    return events.with_columns(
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
