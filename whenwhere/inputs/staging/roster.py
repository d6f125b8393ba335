"""Who had which device, and when.

Staged readings keep the id that their files gave them. They are given to people only as they are
read, so no edit of the table of participants changes or loses what is stored.
"""

import datetime as dt
import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.base.shards import user_keys
from whenwhere.geography.timezones import from_the_wall, on_the_wall
from whenwhere.inputs.parsing.times import moved_to_zone
from whenwhere.tables.schema import INSTANT, WALL_CLOCK

EARLIEST, LATEST = dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1)
"""These times stand for the ends of a period that is open."""
BOUNDS = ("start", "end", "local_start", "local_end")
"""These columns give a period in UTC, and on its person's clock. Its end is left out."""


def is_within(start: pl.Expr, end: pl.Expr, local_start: pl.Expr, local_end: pl.Expr) -> pl.Expr:
    """Returns whether a staged reading is in a period, by its wall clock if it has no offset."""
    by_clock = pl.col("local_time").is_between(local_start, local_end, "left")
    by_instant = pl.col("time").dt.replace_time_zone(None).is_between(start, end, "left")
    return pl.when("is_wall_clock").then(by_clock).otherwise(by_instant)


@dataclass(frozen=True, eq=False)
class Roster:
    """Holds the table of participants, with a row of `periods` for each time one had a device."""

    # With `user_id`, `device_id`, `home_zone`, the `BOUNDS`, `attributes`, `file` and `line`.
    periods: pl.DataFrame
    # The project's, which is that of the staged rows.
    timezone: str

    @classmethod
    def from_rows(cls, rows: pl.DataFrame, timezone: str) -> Self:
        """Builds the roster from its table's rows. Raises `UserError` if two contradict."""
        _refuse_two_zones(rows)
        ids = pl.col("device_id").str.split(";").list.eval(pl.element().str.strip_chars())
        ids = ids.list.filter(pl.element() != "")
        zone = pl.col("timezone").drop_nulls().first().over("user_id").fill_null(timezone)
        rows = rows.with_row_index("order").with_columns(
            device_id=pl.when(ids.list.len() > 0).then(ids).otherwise(pl.concat_list("user_id")),
            home_zone=zone,
        )
        parts = [_bounded(part, part["home_zone"][0]) for part in rows.partition_by("home_zone")]
        periods = pl.concat(parts or [_bounded(rows, timezone)]).sort("order").explode("device_id")
        names = ("user_id", "device_id", "home_zone", *BOUNDS, "attributes", "file", "line")
        periods = periods.select(names)
        _refuse_two_holders(periods)
        return cls(periods, timezone)

    def in_shard(self, number: int, total: int) -> "Roster":
        """Returns the roster of the people of one shard."""
        return Roster(self.periods.filter(self._keys["user_id"] % total == number), self.timezone)

    def device_shards(self, total: int) -> list[int]:
        """Returns the numbers of the staged shards that hold these people's readings."""
        return sorted(set(self._keys["device_id"] % total))

    def held(self, readings: pl.LazyFrame) -> pl.LazyFrame:
        """Returns the staged readings that are somebody's, with `person` and `home_zone`."""
        has_several = pl.col("device_id").n_unique().over("user_id") > 1
        periods = self.periods.select(
            "home_zone", *BOUNDS, person="user_id", user_id="device_id", has_several=has_several
        )
        rows = readings.filter(pl.col("user_id").is_in(periods["user_id"].implode()))
        rows = rows.with_row_index("reading").join(
            periods.lazy(), on="user_id", maintain_order="left"
        )
        rows = rows.filter(is_within(*map(pl.col, BOUNDS)))
        # One person's periods with a device may overlap.
        return rows.filter(pl.col("reading").is_first_distinct()).drop("reading", *BOUNDS)

    def as_peoples(self, readings: pl.LazyFrame) -> pl.LazyFrame:
        """Returns the `held` readings under their person's id and on that person's clock."""
        rows = self.held(readings).with_columns(
            user_id="person",
            device=pl.coalesce("device", pl.when("has_several").then("user_id")),
        )
        rows = rows.drop("person", "has_several")
        if (self.periods["home_zone"] == self.timezone).all():
            return rows
        gathered = rows.collect()
        parts = (_at_home(part, self.timezone) for part in gathered.partition_by("home_zone"))
        return pl.concat([gathered.clear(), *parts]).lazy()

    @cached_property
    def _keys(self) -> dict[str, pl.Series]:
        return {name: user_keys(self.periods[name]) for name in ("user_id", "device_id")}


def _bounded(rows: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Adds the `BOUNDS` of each period, from its `from` and `to` in this time zone."""
    for given, name, otherwise in (("from", "start", EARLIEST), ("to", "end", LATEST)):
        written = rows[given].cast(WALL_CLOCK)
        written = pl.select(pl.when(written < LATEST).then(written)).to_series()
        is_utc = pl.when(f"{given}_is_utc")
        instant = is_utc.then(written).otherwise(from_the_wall(written, zone).cast(WALL_CLOCK))
        clock = is_utc.then(on_the_wall(written.cast(INSTANT), zone)).otherwise(written)
        rows = rows.with_columns(
            instant.fill_null(otherwise).alias(name),
            clock.fill_null(otherwise).alias(f"local_{name}"),
        )
    return rows


def _at_home(readings: pl.DataFrame, staged_zone: str) -> pl.DataFrame:
    """Moves readings that share a `home_zone` from the staged time zone to that one."""
    zone, writers = readings["home_zone"][0], ("user_id", "sensor", "device")
    return readings if zone == staged_zone else moved_to_zone(readings, zone, writers)


def _refuse_two_zones(rows: pl.DataFrame) -> None:
    first: dict[str, dict[str, str]] = {}
    for row in rows.drop_nulls("timezone").iter_rows(named=True):
        earlier = first.setdefault(row["user_id"], row)
        if earlier["timezone"] != row["timezone"]:
            raise UserError(
                f"{_lines(earlier, row)} give {row['user_id']} two home zones, "
                f"{earlier['timezone']} and {row['timezone']}. Keep one."
            )


def _refuse_two_holders(periods: pl.DataFrame) -> None:
    shared = periods.filter(pl.col("user_id").n_unique().over("device_id") > 1)
    for own in shared.partition_by("device_id"):
        for one, other in itertools.combinations(own.iter_rows(named=True), 2):
            if one["user_id"] != other["user_id"] and any(
                max(one[start], other[start]) < min(one[end], other[end])
                for start, end in (BOUNDS[:2], BOUNDS[2:])
            ):
                raise UserError(
                    f"{_lines(one, other)} give the device {one['device_id']} to both "
                    f"{one['user_id']} and {other['user_id']} at once. Part them with `from` and "
                    "`to`. A date is a whole day, so a handover within one needs its time too."
                )


def _lines(one: dict[str, str], other: dict[str, str]) -> str:
    """Returns words that point to two rows of the table, by file and line."""
    other_file = "" if one["file"] == other["file"] else f"{other['file']} "
    return f"{one['file']} line {one['line']} and {other_file}line {other['line']}"
