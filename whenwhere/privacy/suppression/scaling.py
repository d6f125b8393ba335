"""Scaled figures that give no small group away.

A resident's weight is a mark of their home zone. In the exact tables, a scaled figure can so be
taken apart into its users' home zones, and one user of a thinly covered zone can be followed from
hour to hour. Here a weight counts only where enough of the row's users share it.
"""

import datetime as dt
from collections.abc import Sequence
from typing import NamedTuple, Self

import polars as pl

from whenwhere.base.database import query
from whenwhere.usage.population.counts import UNITS

_USERS = pl.col("users")


class Weights(NamedTuple):
    """Holds what a user stands for in one month, in `UNITS`, from published figures alone."""

    by_zone: pl.DataFrame  # `home_zone_id` and `weight`
    mean: float

    @classmethod
    def of(cls, published_residents: pl.DataFrame, zones: pl.DataFrame, month: dt.date) -> Self:
        """Divides each zone's population by its latest published residents up to the month."""
        known = published_residents.filter(pl.col("month") <= month).sort("month")
        latest = known.unique("zone_id", keep="last").join(zones, on="zone_id", how="left")
        weight = (pl.col("population") * UNITS / pl.col("residents")).fill_null(UNITS)
        weighed = latest.with_columns(weight=weight.round().cast(pl.Int64))
        total = weighed.select((pl.col("weight") * pl.col("residents")).sum()).item()
        mean = total / int(weighed["residents"].sum()) if weighed.height else UNITS
        return cls(weighed.select("weight", home_zone_id="zone_id"), mean)

    def of_home(self, zone_id: str = "home_zone_id") -> pl.Expr:
        """Gives the weight of those who live in a column's zone. With no home, it is one person."""
        zone = pl.col(zone_id)
        weight = zone.replace_strict(
            *self.by_zone.select("home_zone_id", "weight"),
            default=round(self.mean),
            return_dtype=pl.Int64,
        )
        return pl.when(zone.is_null()).then(UNITS).otherwise(weight)

    def add_to(self, rows: pl.DataFrame, by_home: pl.DataFrame, min_count: int) -> pl.DataFrame:
        """Adds each row's `weight`: the mean of its users who share a home zone with enough others.

        `by_home` has the `users` by `home_zone_id` and by the rows' key.
        """
        key = [name for name in by_home.columns if name not in ("home_zone_id", "users")]
        mean = (self.of_home() * _USERS).sum() / _USERS.sum()
        means = by_home.filter(_USERS.ge(min_count)).group_by(key).agg(weight=mean)
        weighed = rows.join(means, on=key, how="left", maintain_order="left")
        return weighed.with_columns(pl.col("weight").fill_null(round(self.mean)))


def scaled(count: str, weight: pl.Expr) -> pl.Expr:
    """Gives a count in whole people, since decimals would tell the weights in it apart."""
    return (pl.col(count) * weight / UNITS).round()


def present_by_home(stays: Sequence[pl.LazyFrame]) -> pl.DataFrame:
    """Counts one date's `users` at half past each hour, by zone and home zone."""
    columns = "zone_id", "home_zone_id", "local_date", "local_start", "local_end"
    counts = pl.concat(
        query("population/zone_presence", {"usage_stays": shard.select(*columns, weight=0)})
        for shard in stays
    )
    return counts.group_by("zone_id", "home_zone_id", "local_hour").agg(_USERS.sum())


def travelling_by_home(stays: Sequence[pl.LazyFrame]) -> pl.DataFrame:
    """Counts one date's `users` and unscaled `trips` by the key of `zone_trips` and home zone."""
    key = {
        "origin_zone_id": pl.col("origin_zone_id"),
        "destination_zone_id": pl.col("zone_id"),
        "local_hour": pl.col("local_start").dt.hour().cast(pl.Int64),
        "home_zone_id": pl.col("home_zone_id"),
    }
    counts = pl.concat(
        shard.drop_nulls(["origin_zone_id", "zone_id"])
        .group_by(column.alias(name) for name, column in key.items())
        .agg(users=pl.n_unique("user_id"), trips=pl.len())
        .collect()
        for shard in stays
    )
    return counts.group_by(*key).agg(pl.col("users", "trips").cast(pl.Int64).sum())
