"""People by zone, from a frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import polars as pl

from whenwhere.api.calendars import as_calendar
from whenwhere.api.docstrings import lists_columns
from whenwhere.api.keywords import validated, warn
from whenwhere.api.readings import SmallTable
from whenwhere.api.side_tables import SideTable, read_side_table
from whenwhere.api.staging import as_table
from whenwhere.base.database import query
from whenwhere.base.dates import DateRange, on_dates
from whenwhere.base.errors import UserError
from whenwhere.base.last_date import count_days, doubt
from whenwhere.inputs.frames import Frame, to_polars, usage_log_of
from whenwhere.inputs.shapes import PERIOD, POSITION
from whenwhere.inputs.staging.towers import Towers
from whenwhere.settings import Settings
from whenwhere.tables.flows import HOME_AND_WORK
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
from whenwhere.tables.zones import ZONES
from whenwhere.usage.features import name_unlisted
from whenwhere.usage.population import counts, homes, stays
from whenwhere.usage.population.attendance import Attendance, count_attendance
from whenwhere.usage.population.logged_days import believed_dates
from whenwhere.usage.population.spans import Moment, Span
from whenwhere.usage.population.subscribers import machine_ids, name_unknown_types
from whenwhere.usage.population.zones import (
    Zoning,
    list_zones,
    name_missing_populations,
    name_unzoned,
)


@dataclass(frozen=True, repr=False, eq=False)
class Population:
    """Counts the people in each zone: who is present, travels, lives, moves and visits there.

    Make one with `Population.fit`. Each table is a Polars frame that is computed when it is first
    read, and `event` counts a crowd against the usual.
    """

    _log: pl.DataFrame
    _day_spans: pl.DataFrame
    _fixed: stays.FixedTables
    _zones: pl.DataFrame
    _timezone: str

    @classmethod
    def fit(
        cls,
        log: Frame,
        timezone: str,
        *,
        locations: SideTable | None = None,
        zones: SideTable | None = None,
        subscribers: SideTable | None = None,
        zone_h3_resolution: int | None = None,
        country: str | None = None,
        calendar: SmallTable | None = None,
    ) -> Self:
        """Takes a log and the fixed tables, from which each user's stays are found.

        Parameters
        ----------
        log : Polars or pandas frame
            What `read_usage` returns, or rows with `user_id`, `time` and `location_id`. They may
            have a `count`, a session's `end_time`, and a `latitude` and `longitude`.
        timezone : str
            The IANA zone of times of day and dates, such as "Europe/Paris". Times with no zone
            are on its clock.
        locations : frame, path or dict, default=None
            The table of towers: `location_id`, `latitude` and `longitude`, with any `valid_from`
            and `valid_to`. A dict has the keys of a project's setting, such as
            `{"path": "cells.csv", "columns": {"location_id": "ci"}}`.
        zones : frame, path or dict, default=None
            Rows of `location_id` and `zone_id`, or a file of polygons with a `zone_id`. Either may
            have a `name`, and a `population` to scale by. None means H3 cells.
        subscribers : frame, path or dict, default=None
            Rows of `user_id` and `device_type`, by which machines are left out.
        zone_h3_resolution : int, default=None
            Of the cells that are the zones without `zones`. None means 6, which is about 36 km².
        country : str, default=None
            An ISO code such as "IR", which gives the weekend and the public holidays. None means
            that Saturday and Sunday are off.
        calendar : frame or path, default=None
            Your own days: a `date`, with a `day_type` of "off" or "working".

        Returns
        -------
        Population
            A `UserWarning` names any rejected rows of the side tables, locations in no zone,
            zones that lack a population, and types of device that are not known. With
            `locations`, another counts the log's locations that are left without a position.
        """
        section: dict[str, object] = {"path": "log"} | ({} if zones is None else {"zones": "zones"})
        if zone_h3_resolution is not None:
            section["zone_h3_resolution"] = zone_h3_resolution
        checked = validated(Settings, {"timezone": timezone, "usage": section})
        days_off, rows, notices = as_calendar(country, calendar), _log(log, timezone), list[str]()
        towers = read_side_table("locations", locations, timezone, notices)
        zoned = read_side_table("zones", zones, timezone, notices)
        devices = read_side_table("subscribers", subscribers, timezone, notices)
        if towers is not None and any(towers[end].count() for end in PERIOD):
            dated = Towers.from_rows(towers, timezone)
            rows, towers = dated.resolve(rows.lazy()).collect(), dated.locations
            if zoned is not None and "location_id" in zoned:
                zoned = dated.under_present_ids(zoned)
        zoning = Zoning(zoned, checked.lookup("usage.zone_h3_resolution"))
        placed = _locations(rows, towers)
        listed = as_table(ZONES, list_zones(zoning, placed))
        is_unplaced = pl.any_horizontal(pl.col(POSITION).is_null()) & (towers is not None)
        doubts = (
            name_unlisted(placed, is_unplaced, "locations have no latitude and longitude"),
            name_unzoned(zoning, placed),
            name_missing_populations(listed),
            name_unknown_types(devices),
        )
        warn([*notices, *(f"{text}." for text in doubts if text)])
        days = (
            rows.group_by("local_date").len("rows").with_columns(doubt(count_days([rows.lazy()])))
        )
        is_believed = pl.col("local_date").is_in(believed_dates(days.lazy()))
        spans = stays.span_days(rows.lazy()).filter(is_believed).sort("local_date").collect()
        fixed = stays.FixedTables(zoning, towers, machine_ids(devices), days_off)
        return cls(rows, spans, fixed, listed, timezone)

    @property
    @lists_columns(ZONES)
    def zones(self) -> pl.DataFrame:
        """Returns the given zones, or else the H3 cells that hold the locations."""
        return self._zones

    @cached_property
    @lists_columns(USAGE_STAYS)
    def usage_stays(self) -> pl.DataFrame:
        """Returns where each user stayed, with their silences filled in from their routine."""
        found = stays.find_stays(self._log.lazy(), self._day_spans, self._fixed)
        return as_table(USAGE_STAYS, found)

    @cached_property
    @lists_columns(HOME_AND_WORK)
    def home_and_work(self) -> pl.DataFrame:
        """Returns each user's home and workplace in the log's last four weeks."""
        dates = self._day_spans["local_date"].to_list()
        return as_table(HOME_AND_WORK, homes.latest_homes(self.usage_stays.lazy(), dates))

    @cached_property
    @lists_columns(USER_HOMES)
    def user_homes(self) -> pl.DataFrame:
        """Returns where each resident spent most of each month's hours."""
        dates = self._day_spans["local_date"].to_list()
        months = (
            homes.monthly_homes(self.usage_stays.lazy(), dates, month, period)
            for month, period in homes.month_periods(dates).items()
        )
        return as_table(USER_HOMES, pl.concat(months))

    @cached_property
    @lists_columns(ZONE_RESIDENTS)
    def zone_residents(self) -> pl.DataFrame:
        """Returns the number of users who live in each zone in each month."""
        return as_table(ZONE_RESIDENTS, counts.count_residents(self.user_homes.lazy()))

    @cached_property
    @lists_columns(RELOCATIONS)
    def relocations(self) -> pl.DataFrame:
        """Returns the changes of home between zones, by the first month at the new one."""
        weighed = [self._census.weigh_homes(self.user_homes.lazy())]
        return as_table(RELOCATIONS, counts.count_relocations(weighed, _add_up))

    @cached_property
    @lists_columns(ZONE_PRESENCE)
    def zone_presence(self) -> pl.DataFrame:
        """Returns the people in each zone at half past each hour."""
        present = counts.count_presence(self._weighed_stays, _add_up, self._timezone)
        return as_table(ZONE_PRESENCE, present)

    @cached_property
    @lists_columns(ZONE_TRIPS)
    def zone_trips(self) -> pl.DataFrame:
        """Returns the moves from stay to stay between each two zones, by the hour of arrival."""
        return as_table(ZONE_TRIPS, counts.count_trips(self._weighed_stays, _add_up))

    @cached_property
    @lists_columns(ZONE_VISITORS)
    def zone_visitors(self) -> pl.DataFrame:
        """Returns the people who stayed outside their home zone on each date."""
        return as_table(ZONE_VISITORS, counts.count_visitors(self._weighed_stays, _add_up))

    def event(self, zones: str | Sequence[str], start: Moment, end: Moment) -> Attendance:
        """Counts who stayed in some zones during a span, against the same hours of like days.

        Parameters
        ----------
        zones : str or list of str
            The id or the name of each zone. Somebody who is in several counts once.
        start, end : datetime, date or str
            Local times, such as "2025-03-08 19:00". A bare date counts whole. `end` may be a bare
            time such as "01:00", which is the next such time after `start`.

        Returns
        -------
        Attendance
            Its `counts` are the rows that `whenwhere event` prints, and its `usual_dates` and
            `notes` say what they rest on.
        """

        def scan_shards(table: Table, dates: DateRange) -> list[pl.LazyFrame]:
            return [on_dates(getattr(self, table.name).lazy(), dates, table.date_column)]

        is_several = isinstance(zones, Iterable) and not isinstance(zones, str)
        wanted = [str(zone) for zone in (zones if is_several else [zones]) if zone is not None]
        span, calendar = Span.between(start, end, self._timezone), self._fixed.calendar
        return count_attendance(wanted, span, self._zones, self._day_spans, scan_shards, calendar)

    @property
    def _census(self) -> counts.Census:
        return counts.Census.of(self.zone_residents, self._fixed.zoning.populations())

    @property
    def _weighed_stays(self) -> list[pl.LazyFrame]:
        return [self._census.weigh_stays(self.usage_stays.lazy(), self.user_homes.lazy())]

    def __repr__(self) -> str:
        users = self._log["user_id"].n_unique()
        return f"<Population of users: {users:,}, zones: {self._zones.height:,}>"


def _log(log: Frame, timezone: str) -> pl.DataFrame:
    """Returns a caller's frame as the columns of `usage_log` from which stays are found."""
    given = to_polars(log, ("user_id", "time", "location_id"), ("end_time", "count", *POSITION))
    rows = usage_log_of(given.with_columns(app_id=pl.lit("")), timezone)
    if not (rows["location_id"] != "").any():
        raise UserError("No row of the log has a location.")
    for name, limit in zip(POSITION, (90, 180), strict=True):
        column = given.get_column(name, default=pl.Series(name, [None] * rows.height))
        if column.count() and not (column.dtype.is_numeric() and (column.abs() <= limit).all()):
            raise UserError(f"{name} must hold numbers from -{limit} to {limit}.")
        rows = rows.with_columns(column.cast(pl.Float64))
    return rows.with_columns(local_date=pl.col("local_time").dt.date())


def _locations(log: pl.DataFrame, towers: pl.DataFrame | None) -> pl.DataFrame:
    """Returns the `uses` and the position of each location of the log or of the towers."""
    located = log.filter(pl.col("location_id") != "").group_by("location_id")
    used = located.agg(pl.col(POSITION).median(), uses=pl.sum("count"))
    if towers is None:
        return used
    placed = used.update(towers.select("location_id", *POSITION), on="location_id", how="full")
    return placed.with_columns(pl.col("uses").fill_null(0))


def _add_up(
    name: str,
    by: Sequence[str],
    shards: Sequence[pl.LazyFrame],
    source: str,
    **parameters: Any,  # noqa: ANN401
) -> pl.DataFrame:
    """Runs a statement on the only shard, whose counts are then the totals."""
    return query(name, {source: pl.concat(shards)}, **parameters).sort(by)
