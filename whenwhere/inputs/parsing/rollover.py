"""GPS counts weeks in ten bits, so an old receiver can give a date 1,024 weeks too early."""

import datetime as dt
from collections.abc import Sequence

import polars as pl

ROLLOVER = dt.timedelta(weeks=1024)
SHORTEST_SILENCE = dt.timedelta(days=15 * 365)
"""Only a gap this long shows a rollover. With a shorter one, a history may span twenty years."""
_NEAR, _AHEAD = dt.timedelta(days=31), dt.timedelta(days=2)


def spans_a_rollover(times: pl.LazyFrame) -> bool:
    """Returns whether the one column's times are far enough apart for any to have slipped."""
    span = times.select(pl.first().max() - pl.first().min()).collect().item()
    return span is not None and span > SHORTEST_SILENCE


def has_slipped(time: pl.Expr, is_fix: pl.Expr, writers: Sequence[str]) -> pl.Expr:
    """Returns whether a time, without a zone, belongs 1,024 weeks later, among its writer's others.

    That is so if there are fixes among the early readings, and no readings for most of the way.
    """
    now, mended = dt.datetime.now(dt.UTC).replace(tzinfo=None) + _AHEAD, time + ROLLOVER
    last = time.filter(time <= now).max()
    first = time.filter(time > last - ROLLOVER / 2).min()
    fits = mended.is_between(first - _NEAR, last + _NEAR) & (mended <= now)
    is_apart = first - time.filter(time < first).max() > SHORTEST_SILENCE
    return (fits & is_apart & (fits & is_fix).any()).over(writers).fill_null(False)
