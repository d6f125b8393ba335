"""Readings without most of the fixes and scans, for tables that need only their times."""

import polars as pl

from whenwhere.tables.lifelog import LIFELOG_ACTIONS

_SENSORS = ("location", "wifi", "cell")
# Every time zone is a whole number of these from UTC.
_QUARTER_HOUR_US = 15 * 60 * 10**6
_IS_FREQUENT = pl.col("sensor").is_in(_SENSORS) & pl.col("end_time").is_null()
_TIME = pl.col("time")
_SOURCE = tuple(map(pl.col, ("user_id", "sensor", "timezone", "is_carried")))
_QUARTER_HOUR = _TIME.dt.epoch("us") // _QUARTER_HOUR_US
HOUR = pl.col("time", "local_time").dt.epoch("us") // (4 * _QUARTER_HOUR_US)
"""The hour, of UTC and of the local clock. The measures of whole days need no finer `span`."""


def condense(actions: pl.LazyFrame) -> pl.DataFrame:
    """Keeps only the first and last fix, or scan, of each quarter hour, and all other readings.

    The new column `readings` says how many each row stands for.
    """
    ends = (
        thin(actions.filter(_IS_FREQUENT).collect())
        .lazy()
        .with_columns(group=pl.struct(*_SOURCE, _QUARTER_HOUR).hash())
        .with_columns(pl.col("readings").sum().over("group"))
        .filter((_TIME.min().over("group") == _TIME) | (_TIME.max().over("group") == _TIME))
        .sort(LIFELOG_ACTIONS.key)
        .unique(["group", "time"], keep="first", maintain_order=True)
        .with_columns(pl.col("readings") * pl.col("group").is_first_distinct())
        .drop("group")
    )
    others = actions.filter(~_IS_FREQUENT).with_columns(readings=pl.lit(1, pl.Int64))
    return pl.concat([others.collect(), ends.collect()])


def thin(actions: pl.DataFrame, span: pl.Expr = _QUARTER_HOUR) -> pl.DataFrame:
    """Drops the rows that `condense` would, as far as the rows beside them show it, with no sort.

    Both ends of each `span` are kept. The new column `readings` says how many each row stands for.
    """
    follows = pl.all_horizontal(
        _IS_FREQUENT,
        _IS_FREQUENT.shift(),
        _TIME.shift() < _TIME,
        *(part == part.shift() for part in (*_SOURCE, span)),
    )
    is_joined = actions.select(follows.fill_null(False)).to_series()
    is_kept = ~(is_joined & is_joined.shift(-1, fill_value=False))
    readings = is_kept.arg_true().cast(pl.Int64).diff().fill_null(1)
    return actions.filter(is_kept).rechunk().with_columns(readings=readings)
