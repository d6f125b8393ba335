"""Ids for places and routines that a label can hold on to.

An id is a minute, counted from 2000, in which the person was at the place or in the routine. New
data can reshape both, but whatever holds that minute is still what the label meant.
"""

import datetime as dt

import polars as pl

from whenwhere.lifelog.events.frames import MINUTE_US

_EPOCH_US = int(dt.datetime(2000, 1, 1, tzinfo=dt.UTC).timestamp()) * 10**6
_DEEPEST_US = 30 * MINUTE_US


def inner_minute(start_us: pl.Expr, end_us: pl.Expr) -> pl.Expr:
    """Returns a minute well inside an event, which stays the same if a long event grows."""
    return (start_us + ((end_us - start_us) // 2).clip(None, _DEEPEST_US) - _EPOCH_US) // MINUTE_US


def made_distinct(minute: pl.Expr) -> pl.Expr:
    """Makes sorted minutes distinct: where two events share one, the later takes the next."""
    row = pl.int_range(pl.len())
    return (minute - row).cum_max() + row


def instant_us(identifier: pl.Expr) -> pl.Expr:
    """Returns the middle of the minute that an id stands for, in Unix microseconds."""
    return identifier * MINUTE_US + _EPOCH_US + MINUTE_US // 2
