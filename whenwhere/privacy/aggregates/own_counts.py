"""What each user adds to each measure, before clipping, from stays that are found afresh.

The stored `usage_stays` rest on when everybody's rows were logged, and on rows of other dates.
These rest on the user's own rows, the side tables and the release's noisily chosen hours alone.
"""

import datetime as dt
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from whenwhere.base.database import query
from whenwhere.inputs.shapes import POSITION
from whenwhere.privacy.aggregates.grains import COMMUTE, PAIR
from whenwhere.privacy.aggregates.release import AggregateTerms
from whenwhere.privacy.aggregates.zones import with_zones
from whenwhere.privacy.core.dates import in_window
from whenwhere.privacy.core.rounds import lazily
from whenwhere.usage.population.counts import without_skipped_hours
from whenwhere.usage.population.homes import find_homes
from whenwhere.usage.population.stays import FixedTables, find_stays, span_days
from whenwhere.usage.population.zones import Zoning

LOG_COLUMNS = (
    *("user_id", "time", "end_time", "local_time", "local_date"),
    *("location_id", "count", *POSITION),
)
# A batch of users has about so many hours of stays, or so many rows. Both bound the memory.
_BATCH_USER_HOURS, _BATCH_ROWS = 1_500_000, 4_000_000
# `find_stays` would place a location by the log's positions, so `with_zones` does it afterwards.
_NO_ZONES = Zoning(pl.DataFrame(schema={"location_id": pl.String, "zone_id": pl.String}), 0)
_MIDNIGHT = pl.col("local_date").cast(pl.Datetime("us"))
_HOUR_START = _MIDNIGHT + pl.duration(hours="local_hour")
_ONE = pl.lit(1, pl.Int64)


class SideTables(NamedTuple):
    """Holds the fixed tables of a release. `zones` is what `zones_of_locations` returns."""

    zones: pl.DataFrame | None
    towers: pl.DataFrame | None = None
    machines: pl.Series = pl.Series("user_id", dtype=pl.String)


def peoples_rows(
    shard: pl.DataFrame | Path, terms: AggregateTerms, side_tables: SideTables
) -> pl.LazyFrame:
    """Returns a shard's rows within the release's dates that have a location and are a person's."""
    is_machine = pl.col("user_id").is_in(side_tables.machines.implode())
    return lazily(shard).filter(in_window(terms), pl.col("location_id") != "", ~is_machine)


def hours_of(dates: Sequence[dt.date], terms: AggregateTerms) -> pl.DataFrame:
    """Returns each hour of these dates, with `is_day_off`, but for one that the clocks skip."""
    hours = pl.DataFrame({"local_date": dates}, {"local_date": pl.Date}).join(
        pl.DataFrame({"local_hour": range(24)}), how="cross", maintain_order="left_right"
    )
    is_day_off = terms.calendar.is_day_off(pl.col("local_date"))
    return without_skipped_hours(hours, terms.timezone).with_columns(is_day_off=is_day_off)


def write_own_counts(
    terms: AggregateTerms,
    side_tables: SideTables,
    hours: pl.DataFrame,
    shard_and_folder: tuple[pl.DataFrame | Path, Path],
) -> list[Path]:
    """Writes a shard's `own_counts` in batches of users, and returns each batch's folder."""
    shard, folder = shard_and_folder
    rows, user = peoples_rows(shard, terms, side_tables), pl.col("user_id")
    by_user = rows.group_by(user).len().collect(engine="streaming")
    size = max(len(by_user) * len(hours) / _BATCH_USER_HOURS, by_user["len"].sum() / _BATCH_ROWS)
    batches = [folder / str(number) for number in range(max(math.ceil(size), 1))]
    for number, batch in enumerate(batches):
        users = by_user["user_id"].gather_every(len(batches), number)
        log = rows.filter(user.is_in(users.implode())).collect(engine="streaming")
        batch.mkdir(parents=True)
        for measure, counts in own_counts(log, terms, side_tables, hours).items():
            counts.write_parquet(batch / measure, compression="lz4")
    return batches


def own_counts(
    log: pl.DataFrame, terms: AggregateTerms, side_tables: SideTables, hours: pl.DataFrame
) -> dict[str, pl.DataFrame]:
    """Returns for each measure a `count` of each user in each cell of its finest grain.

    `hours` are those of `hours_of` in which the network is taken to have been logged.
    """

    def zone_of(rows: pl.DataFrame, column: str) -> pl.Series:
        ids = rows.select(location_id=column).unique().drop_nulls()
        zoned = with_zones(ids, side_tables.zones, terms)
        return rows[column].replace_strict(*zoned, default=None, return_dtype=pl.String)

    date = pl.col("local_date")
    spans = span_days(hours.lazy().with_columns(local_time=_HOUR_START)).collect()
    spans = spans.with_columns(pl.col("last_time") + dt.timedelta(minutes=59))
    fixed = FixedTables(_NO_ZONES, side_tables.towers, calendar=terms.calendar)
    stays = find_stays(log.lazy().filter(date.is_in(spans["local_date"].implode())), spans, fixed)
    homes = find_homes(stays.lazy(), dict.fromkeys(spans["local_date"], 1))
    homes = homes.with_columns(
        home_zone_id=zone_of(homes, "home_location_id"),
        work_zone_id=zone_of(homes, "work_location_id"),
    )
    stays = stays.with_columns(
        zone_id=zone_of(stays, "location_id"), origin_zone_id=zone_of(stays, "origin_id")
    ).drop_nulls("zone_id")
    trips = stays.rename({"zone_id": PAIR[1]}).filter(pl.col(PAIR[0]) != pl.col(PAIR[1]))
    return {
        "presence": _presence(stays, hours),
        "trips": trips.group_by("user_id", *PAIR, date).agg(count=pl.len().cast(pl.Int64)),
        "residents": homes.select("user_id", zone_id=COMMUTE[0], count=_ONE).drop_nulls(),
        "commuters": homes.select("user_id", *COMMUTE, count=_ONE).drop_nulls(),
    }


def _presence(stays: pl.DataFrame, hours: pl.DataFrame) -> pl.DataFrame:
    """Returns a `count` of 1 for each user, in their zone at half past each of the `hours`."""
    columns = "user_id", "zone_id", "local_date", "local_start", "local_end"
    present = query("population/zone_presence", {"usage_stays": stays.select(*columns, weight=0)})
    return (
        present.drop("people").rename({"users": "count"}).join(hours, ["local_date", "local_hour"])
    )
