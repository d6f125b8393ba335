"""The tables of zones as they may be published, a date at a time."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from whenwhere.base.dates import ALL_DATES, DateRange, moved
from whenwhere.privacy.suppression import differencing
from whenwhere.privacy.suppression.scaling import (
    Weights,
    present_by_home,
    scaled,
    travelling_by_home,
)
from whenwhere.tables.population import (
    RELOCATIONS,
    USAGE_STAYS,
    USER_HOMES,
    ZONE_PRESENCE,
    ZONE_RESIDENTS,
    ZONE_TRIPS,
    ZONE_VISITORS,
)
from whenwhere.tables.schema import Table

COUNTED = (ZONE_PRESENCE, ZONE_TRIPS, ZONE_VISITORS, ZONE_RESIDENTS, RELOCATIONS)
_USERS, _WEIGHT = pl.col("users"), pl.col("weight")


@dataclass(frozen=True, eq=False)
class Suppression:
    """Gives the rows that rest on at least `min_count` users, and from which no fewer follow.

    A row's fate does not depend on which dates are asked for, so exports of different dates agree.
    """

    zones: pl.DataFrame
    scan_shards: Callable[[Table, DateRange], list[pl.LazyFrame]]
    min_count: int

    def rows(self, table: Table, date: dt.date) -> pl.DataFrame:
        """Returns one of `COUNTED` on a date, or in the month that begins on it."""
        publish = {
            ZONE_PRESENCE: self._presence,
            ZONE_TRIPS: self._trips,
            ZONE_VISITORS: self._visitors,
            ZONE_RESIDENTS: lambda month: self._residents.filter(month=month),
            RELOCATIONS: self._relocations,
        }[table]
        return publish(date).select(table.schema.names()).cast(table.schema).sort(table.key)

    def _presence(self, date: dt.date) -> pl.DataFrame:
        exact = (self._read(table, date) for table in (ZONE_PRESENCE, ZONE_TRIPS, ZONE_VISITORS))
        presence, trips, visitors = exact
        month = date.replace(day=1)
        residents = self._read(ZONE_RESIDENTS, month)
        rows = differencing.safe_presence(presence, trips, visitors, residents, self.min_count)
        shown_residents = self._residents.filter(month=month)
        rows = differencing.safe_sums(rows, presence, shown_residents, residents, self.min_count)
        if not self.zones["population"].count():
            return rows
        by_home = present_by_home(self._stays(date))
        weighed = self._weights(date).add_to(rows, by_home, self.min_count)
        return weighed.with_columns(people=scaled("users", _WEIGHT))

    def _trips(self, date: dt.date) -> pl.DataFrame:
        by_home = travelling_by_home(self._stays(date))
        key = [name for name in ZONE_TRIPS.key if name != "local_date"]
        rows = self._large(ZONE_TRIPS, date).drop("trips")
        rows = rows.join(by_home.group_by(key).agg(pl.sum("trips")), on=key)
        # A stay lasts half an hour or more, so this counts the users who made the trip twice.
        are_repeats_few = pl.col("trips") - _USERS < self.min_count
        rows = rows.with_columns(trips=pl.when(are_repeats_few).then("users").otherwise("trips"))
        weighed = self._weights(date).add_to(rows, by_home.drop("trips"), self.min_count)
        return weighed.with_columns(trips=scaled("trips", _WEIGHT))

    def _visitors(self, date: dt.date) -> pl.DataFrame:
        overnight = pl.when(differencing.shows_overnight(self.min_count)).then("overnight_users")
        rows = self._large(ZONE_VISITORS, date).with_columns(overnight)
        weight = self._weights(date).of_home()
        return rows.with_columns(
            people=scaled("users", weight), overnight=scaled("overnight_users", weight)
        )

    def _relocations(self, month: dt.date) -> pl.DataFrame:
        weight = self._weights(moved(month, -1)).of_home("origin_zone_id")
        return self._large(RELOCATIONS, month).with_columns(people=scaled("users", weight))

    @cached_property
    def _residents(self) -> pl.DataFrame:
        residents, relocations = (
            pl.concat(self.scan_shards(table, ALL_DATES)).collect()
            for table in (ZONE_RESIDENTS, RELOCATIONS)
        )
        return differencing.safe_residents(residents, relocations, self.min_count)

    def _weights(self, date: dt.date) -> Weights:
        return Weights.of(self._residents, self.zones, date)

    def _stays(self, date: dt.date) -> list[pl.LazyFrame]:
        """Returns each shard's stays on a date, with their users' `home_zone_id`."""
        month = date.replace(day=1)
        stays = self.scan_shards(USAGE_STAYS, (date, date))
        homes = self.scan_shards(USER_HOMES, (month, month))
        return [
            own.join(theirs.select("user_id", home_zone_id="zone_id"), on="user_id", how="left")
            for own, theirs in zip(stays, homes, strict=True)
        ]

    def _large(self, table: Table, date: dt.date) -> pl.DataFrame:
        return self._read(table, date).filter(_USERS.ge(self.min_count))

    def _read(self, table: Table, date: dt.date) -> pl.DataFrame:
        return pl.concat(self.scan_shards(table, (date, date))).collect()
