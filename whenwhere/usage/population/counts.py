"""Counts of people by zone, in which each resident stands for a share of their home zone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from whenwhere.geography import geo
from whenwhere.geography.timezones import from_the_wall, on_the_wall
from whenwhere.tables.population import RELOCATIONS, ZONE_PRESENCE, ZONE_TRIPS, ZONE_VISITORS
from whenwhere.tables.schema import Table

# Shares of people are added up as whole numbers, so that the shards cannot change a sum.
UNITS = 10**6
MAX_MONTHS_BETWEEN_HOMES = 3
# Towers that are closer than this take turns at serving one home.
_MIN_RELOCATION_M = 1_000
# Where fewer have a home, the ids do not last, and visitors cannot be told from residents.
_MIN_SHARE_WITH_HOME = 0.02
AddUp = Callable[..., pl.DataFrame]
"""Takes what `add_up_shards` does but `compute` and `scratch`, and returns the sums."""


@dataclass(frozen=True, eq=False)
class Census:
    """Holds the `weight` of a resident of each zone in each month, in `UNITS` of a person."""

    weights: pl.DataFrame

    @classmethod
    def of(cls, zone_residents: pl.DataFrame, populations: pl.DataFrame) -> "Census":
        """Shares each zone's population among its residents."""
        weight = (pl.col("population") * UNITS / pl.col("residents")).round().cast(pl.Int64)
        joined = zone_residents.join(populations, on="zone_id")
        return cls(joined.select("zone_id", "month", weight=weight))

    def weigh_homes(self, user_homes: pl.LazyFrame) -> pl.LazyFrame:
        """Adds each resident's `weight`, which is one person where the zone has no population."""
        joined = user_homes.join(self.weights.lazy(), on=["zone_id", "month"], how="left")
        return joined.with_columns(pl.col("weight").fill_null(UNITS))

    def weigh_stays(self, usage_stays: pl.LazyFrame, user_homes: pl.LazyFrame) -> pl.LazyFrame:
        """Adds the `home_zone_id`, `has_home` and `weight` of each stay's user in its month."""
        homes = self.weigh_homes(user_homes).select(
            "user_id", "month", "weight", home_zone_id="zone_id"
        )
        stays = usage_stays.with_columns(month=pl.col("local_date").dt.month_start())
        return stays.join(homes, on=["user_id", "month"], how="left").with_columns(
            pl.col("weight").fill_null(UNITS), has_home=pl.col("weight").is_not_null()
        )


def count_residents(user_homes: pl.LazyFrame) -> pl.DataFrame:
    """Returns the table `zone_residents`."""
    homes = user_homes.drop_nulls("zone_id").group_by("zone_id", "month").len("residents")
    return homes.sort("month", "zone_id").collect(engine="streaming")


def count_presence(stays: Sequence[pl.LazyFrame], add_up: AddUp, timezone: str) -> pl.DataFrame:
    """Returns `zone_presence` from weighed stays, without an hour that the clocks skip."""
    columns = "zone_id", "local_date", "local_start", "local_end", "weight"
    counts = _added_up(ZONE_PRESENCE, [shard.select(columns) for shard in stays], add_up)
    return without_skipped_hours(counts, timezone)


def without_skipped_hours(rows: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Drops the rows of any `local_date` and `local_hour` whose half past the clocks skip."""
    minutes = pl.duration(minutes=pl.col("local_hour") * 60 + 30)
    clocks = rows.select(pl.col("local_date").cast(pl.Datetime("us")) + minutes).to_series()
    return rows.filter(on_the_wall(from_the_wall(clocks, timezone), timezone) == clocks)


def count_trips(stays: Sequence[pl.LazyFrame], add_up: AddUp) -> pl.DataFrame:
    """Returns `zone_trips` from weighed stays."""
    return _added_up(ZONE_TRIPS, [shard.drop_nulls("origin_zone_id") for shard in stays], add_up)


def count_visitors(stays: Sequence[pl.LazyFrame], add_up: AddUp) -> pl.DataFrame:
    """Returns `zone_visitors` from weighed stays."""
    share = (pl.sum("with_home") / pl.sum("users")).over("local_date")
    is_visit = pl.col("zone_id").ne_missing(pl.col("home_zone_id"))
    visits = _added_up(ZONE_VISITORS, stays, add_up, macros=["macros/is_overnight"])
    return visits.filter(share >= _MIN_SHARE_WITH_HOME, is_visit)


def count_relocations(user_homes: Sequence[pl.LazyFrame], add_up: AddUp) -> pl.DataFrame:
    """Returns `relocations` from weighed homes."""
    homes = [shard.with_columns(geo.to_axes()) for shard in user_homes]
    limits = {"max_months": MAX_MONTHS_BETWEEN_HOMES, "min_distance_m": _MIN_RELOCATION_M}
    return _added_up(RELOCATIONS, homes, add_up, "user_homes", **limits)


def _added_up(
    table: Table,
    shards: Sequence[pl.LazyFrame],
    add_up: AddUp,
    source: str = "usage_stays",
    **parameters: object,
) -> pl.DataFrame:
    """Adds up a table's statement over the shards, and turns its weights into people."""
    sums = add_up(f"population/{table.name}", table.key, shards, source=source, **parameters)
    return sums.with_columns(pl.col(c.name) / UNITS for c in table.columns if c.dtype.is_float())
