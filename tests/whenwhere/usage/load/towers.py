"""A network whose true load is known."""

import datetime as dt

import numpy as np
import polars as pl

from whenwhere.geography.timezones import from_the_wall, on_the_wall

MONDAY = dt.datetime(2024, 3, 4)


def at(day, hour=0):
    return MONDAY + dt.timedelta(days=day, hours=hour)


def during(start, end):
    return pl.col("local_time").is_between(start, end, closed="left")


def network(days, towers=20, mean=100, bin_minutes=60, zone="UTC", holidays=(), start=MONDAY):
    """Every bin, with its `truth` and Poisson `uses`. Even towers serve offices, odd ones homes."""
    first, end = from_the_wall(pl.Series([start, start + dt.timedelta(days=days)]), zone)
    instants = pl.datetime_range(first, end, f"{bin_minutes}m", closed="left", eager=True)
    bins = pl.DataFrame({"bin_start": instants, "local_time": on_the_wall(instants, zone)})
    rows = pl.DataFrame({"tower": range(towers)}).join(bins, how="cross").sort("tower", "bin_start")
    clock = pl.col("local_time").dt
    hour = clock.hour() + clock.minute() / 60
    is_rest = (clock.weekday() > 5) | clock.date().is_in([at(day).date() for day in holidays])
    office = pl.when(is_rest).then(0.2).otherwise(2.5) * (-(((hour - 13) / 4) ** 2)).exp()
    home = 1.5 * (-(((hour - pl.when(is_rest).then(15).otherwise(20)) / 4) ** 2)).exp()
    rows = rows.with_columns(
        location_id=pl.format("t{}", "tower"),
        truth=mean * (0.5 + pl.when(pl.col("tower") % 2 == 0).then(office).otherwise(home)),
    )
    return rows.with_columns(uses=np.random.default_rng(0).poisson(rows["truth"].to_numpy()))


def scaled(rows, where, factor):
    uses = pl.col("uses")
    return rows.with_columns(uses=pl.when(where).then(uses * factor).otherwise(uses).cast(pl.Int64))


def as_load(rows):
    absent = {name: pl.lit(None, pl.Int64) for name in ("bytes", "users") if name not in rows}
    return rows.filter(pl.col("uses") > 0).with_columns(**absent).lazy()
