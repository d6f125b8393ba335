"""Spreads the rows that have an end over the bins that they cover."""

import datetime as dt
from collections.abc import Iterable

import numpy as np
import polars as pl

from whenwhere.base.dates import ALL_DATES, Block, DateRange, common_dates, moved
from whenwhere.geography.timezones import from_the_wall, on_the_wall
from whenwhere.inputs.limits import SESSION_DAYS
from whenwhere.inputs.staging.manifest import Contents
from whenwhere.tables.internal import SESSION_BINS
from whenwhere.tables.schema import WALL_CLOCK
from whenwhere.usage.records import NO_LOCATION, with_bins

_START, _END = pl.col("time"), pl.col("end_time")


def session_blocks(files: Iterable[Contents], dates: DateRange) -> list[Block]:
    """Returns a block for each of the `dates` that a session may cover, in order.

    It sees back to the first date of the files whose sessions may reach it.
    """
    firsts: dict[dt.date, dt.date] = {}
    for file in files:
        if not file.last_end:
            continue
        # The end is in UTC, and the local date may be the next.
        last = min(moved(file.last_end.date(), 1), dates[1])
        for start in file.rows_by_date:
            for days in range(min((last - start).days, SESSION_DAYS + 1) + 1):
                date = moved(start, days)
                firsts[date] = min(start, firsts.get(date, start))
    own = sorted(date for date in firsts if date >= dates[0])
    return [Block((date, date), common_dates((firsts[date], date), dates)) for date in own]


def spread_sessions(
    usage_log: pl.LazyFrame, bin_minutes: int, timezone: str, dates: DateRange = ALL_DATES
) -> pl.DataFrame:
    """Returns `session_bins` on some dates: what the records lack of sessions that leave a bin.

    A record has all the bytes of its sessions. Here they move on from it, in proportion to the
    time in each bin, so that each session's rows add up to exactly 0.
    """
    wanted = usage_log.filter(_START < _END, pl.col("location_id") != NO_LOCATION)
    if dates[0] > dt.date.min:
        wanted = wanted.filter(_midnight(moved(dates[0], -1), timezone) < _END)
    sessions = wanted.select("user_id", "location_id", "bytes", _START, _END).collect()
    if sessions.is_empty():
        return SESSION_BINS.schema.to_frame()
    bins = _bins_around(sessions, bin_minutes, timezone)
    edges_us, start_us, end_us = (
        times.dt.epoch("us").to_numpy() for times in (bins["time"], *sessions["time", "end_time"])
    )
    first, stop = (
        np.searchsorted(edges_us, start_us, "right") - 1,
        np.searchsorted(edges_us, end_us),
    )
    lowest, highest = (
        int(is_before.sum())
        for is_before in (bins["local_date"] < dates[0], bins["local_date"] <= dates[1])
    )
    covered = (
        sessions.with_columns(first=first, stop=stop)
        .filter(
            pl.col("stop") > pl.col("first") + 1, pl.col("stop") > lowest, pl.col("first") < highest
        )
        .with_columns(
            bin=pl.int_ranges(pl.col("first").clip(lowest), pl.col("stop").clip(0, highest))
        )
        .explode("bin")
        .drop_nulls("bin")
    )
    number = covered["bin"]

    def bytes_before(edges: pl.Series) -> pl.Expr:
        past_us = (pl.lit(edges) - _START).dt.total_microseconds()
        share = (past_us / (_END - _START).dt.total_microseconds()).clip(0, 1)
        return (pl.col("bytes") * share).round().cast(pl.Int64)

    recorded = pl.when(pl.col("bin") == pl.col("first")).then("bytes")
    moves = covered.with_columns(
        *bins.drop("time")[number],
        bytes=bytes_before(bins["time"][number + 1])
        - recorded.otherwise(bytes_before(bins["time"][number])),
    )
    key = [name for name in SESSION_BINS.schema if name != "bytes"]
    summed = moves.group_by(key).agg(pl.when(pl.count("bytes") > 0).then(pl.sum("bytes")))
    return SESSION_BINS.conform(summed.sort("user_id", "bin_start", "location_id")).collect()


def with_later_bins(usage_records: pl.LazyFrame, session_bins: pl.LazyFrame) -> pl.LazyFrame:
    """Returns the rows that add up to the load: the records, and the sessions with no more uses."""
    later = session_bins.with_columns(count=pl.lit(0, pl.Int64))
    return pl.concat([usage_records.select(later.collect_schema().names()), later])


def _midnight(date: dt.date, timezone: str) -> pl.Expr:
    return pl.lit(from_the_wall(pl.Series([date]).cast(WALL_CLOCK), timezone).item())


def _bins_around(sessions: pl.DataFrame, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Returns the bins that the sessions touch and one more, each with the `time` when it begins.

    They are found minute by minute, since a change of the clocks makes some longer or shorter.
    """
    last = _END.max() + pl.duration(minutes=bin_minutes + 120)
    minutes = sessions.select(time=pl.datetime_range(_START.min().dt.truncate("1m"), last, "1m"))
    clocks = minutes.with_columns(local_time=on_the_wall(minutes["time"], timezone))
    bins, start = with_bins(clocks, bin_minutes, timezone), pl.col("bin_start")
    firsts = bins.filter(start.ne_missing(start.shift()))
    return firsts.with_columns(local_date=pl.col("local_time").dt.date())
