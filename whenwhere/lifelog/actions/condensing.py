"""Readings without most of the fixes and scans, for tables that need only their times."""

import polars as pl

from whenwhere.tables.lifelog import LIFELOG_ACTIONS

_SENSORS = ("location", "wifi", "cell")
# Every time zone is a whole number of these from UTC.
_QUARTER_HOUR_US = 15 * 60 * 10**6


def condense(actions: pl.LazyFrame) -> pl.DataFrame:
    """Keeps only the first and last fix, or scan, of each quarter hour, and all other readings.

    The new column `readings` says how many each row stands for.
    """
    is_frequent = pl.col("sensor").is_in(_SENSORS) & pl.col("end_time").is_null()
    time, quarter = pl.col("time"), pl.col("time").dt.epoch("us") // _QUARTER_HOUR_US
    group = pl.struct("user_id", "sensor", "timezone", "is_carried", quarter).hash()
    ends = (
        actions.filter(is_frequent)
        .with_columns(group=group)
        .with_columns(readings=pl.len().over("group").cast(pl.Int64))
        .filter((time == time.min().over("group")) | (time == time.max().over("group")))
        .sort(LIFELOG_ACTIONS.key)
        .unique(["group", "time"], keep="first", maintain_order=True)
        .with_columns(pl.col("readings") * pl.col("group").is_first_distinct())
        .drop("group")
    )
    others = actions.filter(~is_frequent).with_columns(readings=pl.lit(1, pl.Int64))
    return pl.concat([others.collect(), ends.collect()])
