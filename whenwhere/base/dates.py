"""Ranges of local dates, and how a long log is cut into blocks of them."""

import datetime as dt
import itertools
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import polars as pl

DateRange = tuple[dt.date, dt.date]
"""A first and a last date, both included."""
ALL_DATES: DateRange = (dt.date.min, dt.date.max)
SMALL_LOG_ROWS = 1_000_000
"""A log of up to so many rows costs seconds, so it has no window and is cut into no blocks."""
BLOCK_ROWS = 200_000
"""A block of a larger log has at most so many rows, unless it is as short as it may be."""
_CALENDAR_DAYS = 1 << 22


class Block(NamedTuple):
    """A block is the dates `own` of a table, which are made from the dates `seen` of its inputs."""

    own: DateRange
    seen: DateRange
    # Whatever else they are made from, as a digest.
    key: str = ""
    # Whether its rows would differ if it were built in one go with its neighbours.
    is_built_alone: bool = False


def overlap(one: DateRange, other: DateRange) -> bool:
    """Returns whether two ranges have a date in common."""
    return one[0] <= other[1] and other[0] <= one[1]


def common_dates(one: DateRange, other: DateRange) -> DateRange:
    """Returns the dates that are in both ranges. If there are none, it ends before it starts."""
    return max(one[0], other[0]), min(one[1], other[1])


def spanning(ranges: Iterable[DateRange]) -> DateRange:
    """Returns the shortest range that holds all these, of which there must be one."""
    firsts, lasts = zip(*ranges, strict=True)
    return min(firsts), max(lasts)


def moved(date: dt.date, days: int) -> dt.date:
    """Returns the date so many days later, or else the first or the last of the calendar."""
    return dt.date.fromordinal(min(max(date.toordinal() + days, 1), dt.date.max.toordinal()))


def widened(dates: DateRange, days: int) -> DateRange:
    """Returns the range with so many more days on each side."""
    return moved(dates[0], -days), moved(dates[1], days)


def on_dates(rows: pl.LazyFrame, dates: DateRange, column: str = "local_date") -> pl.LazyFrame:
    """Returns the rows whose date is in the range."""
    return rows if dates == ALL_DATES else rows.filter(pl.col(column).is_between(*dates))


def runs_of(dates: Iterable[dt.date]) -> list[DateRange]:
    """Returns the unbroken runs of these dates, in order."""
    numbered = enumerate(sorted(set(dates)))
    runs = itertools.groupby(numbered, lambda pair: pair[1].toordinal() - pair[0])
    return [spanning((date, date) for _, date in run) for _, run in runs]


def name_dates(dates: Iterable[dt.date], max_named: int = 3) -> str:
    """Words some dates by their runs, as in `2025-03-03, 2025-03-07 to 2025-03-09`."""
    ends = runs_of(dates)
    named = [str(first) if first == last else f"{first} to {last}" for first, last in ends]
    more = f" and more up to {ends[-1][1]}" if len(named) > max_named else ""
    return ", ".join(named[:max_named]) + more


def each_date(dates: Iterable[dt.date]) -> list[Block]:
    """Returns a block for each date, in order, which is made from that date alone."""
    return [Block((date, date), (date, date)) for date in sorted(dates)]


def cut_log(rows_by_date: Mapping[dt.date, int], min_days: int, margin_days: int) -> list[Block]:
    """Cuts the calendar into blocks of few rows, each of which sees a margin on both sides.

    The calendar is halved again and again, so the cuts depend only on the log as it now is, and a
    new date moves none but the last. `min_days`, a power of two, is the shortest block.
    """

    def firsts(days: list[tuple[int, int]], start: int, length: int) -> list[int]:
        if length <= min_days or sum(rows for _, rows in days) <= BLOCK_ROWS:
            return [start] if days else []
        middle = start + length // 2
        early, late = [d for d in days if d[0] < middle], [d for d in days if d[0] >= middle]
        return firsts(early, start, length // 2) + firsts(late, middle, length // 2)

    cuts = []
    if sum(rows_by_date.values()) > SMALL_LOG_ROWS:
        days = [(date.toordinal(), rows) for date, rows in rows_by_date.items()]
        cuts = [*map(dt.date.fromordinal, firsts(days, 0, _CALENDAR_DAYS)[1:])]
    owns = zip([dt.date.min, *cuts], [*(moved(cut, -1) for cut in cuts), dt.date.max], strict=True)
    return [Block(own, widened(own, margin_days), is_built_alone=True) for own in owns]


def latest_window(rows_by_date: Mapping[dt.date, int], last_date: dt.date, days: int) -> DateRange:
    """Returns the `days` up to `last_date`, or as many more as hold `SMALL_LOG_ROWS`.

    Any later dates, whose clocks are in doubt, are in the window too.
    """
    first_wanted, rows = moved(last_date, 1 - days), 0
    for date in sorted((date for date in rows_by_date if date <= last_date), reverse=True):
        if date < first_wanted and rows >= SMALL_LOG_ROWS:
            return moved(date, 1), dt.date.max
        rows += rows_by_date[date]
    return ALL_DATES
