"""The built tables, as the report reads them. Its queries are in `sql/report/`."""

import datetime as dt
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import duckdb
import numpy as np
import polars as pl
import shapely

from whenwhere.base.database import register, statement
from whenwhere.base.last_date import is_up_to_last_date
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.lifelog.study.silence import Attendance, judge_attendance, today_in
from whenwhere.settings import MINUTES_PER_DAY, Settings
from whenwhere.tables.maps import MAP_LINES

DIARY_TABLES = (
    *("lifelog_actions", "places", "event_clusters", "legs", "diary"),
    *("diary_actions", "action_contrasts", "daily_features"),
)
"""The tables that the diary on a person's page needs."""
PERSON_TABLES = (*DIARY_TABLES, "journeys", "town_days", "holidays")
"""Those, and the tables that a person's page can do without."""
MAX_PATTERNS_SHOWN = 60
_ZONE_DAYS = 28


@dataclass(frozen=True)
class Tables:
    """Answers the report's queries, on a `connection` that has a view of each built table."""

    connection: duckdb.DuckDBPyConnection
    settings: Settings
    can_release: bool = False
    """Whether this kind of usage log can give private traces."""
    calendar: Calendar = PLAIN_WEEK
    _latest_answers: dict[str, tuple[object, pl.DataFrame]] = field(
        default_factory=dict, init=False
    )

    @cached_property
    def names(self) -> set[str]:
        """Returns the names of the tables that were built when this was first asked."""
        return {name for (name,) in self.connection.sql("show tables").fetchall()}

    def has(self, *names: str) -> bool:
        """Returns whether all of these tables are built."""
        return self.names >= set(names)

    @property
    def has_usage_log(self) -> bool:
        """Returns whether the project has a usage log that is not made from its lifelog."""
        return self.settings.usage is not None and not self.settings.is_usage_from_lifelog

    @property
    def has_diaries(self) -> bool:
        """Returns whether `DIARY_TABLES` are built."""
        return self.has(*DIARY_TABLES)

    def has_diary_of(self, user_id: str) -> bool:
        """Returns whether the diaries are built, and this user has an event."""
        return self.has_diaries and user_id in self.users

    @cached_property
    def users(self) -> list[str]:
        """Returns the users who can have a page: the lifelog's, or else the usage log's."""
        name = "diary" if self.has_diaries else "user_patterns"
        if not self.has(name):
            return []
        return sorted(self.connection.table(name).select("user_id").distinct().pl()["user_id"])

    @cached_property
    def sole_user(self) -> str | None:
        """Returns the one person whose history the project is; None for a study or operator."""
        is_study = self.settings.lookup("lifelog.participants")
        is_own = self.has_diaries and not (self.has_usage_log or is_study) and len(self.users) == 1
        return self.users[0] if is_own else None

    @cached_property
    def attendance(self) -> Attendance | None:
        """Returns how each person has kept up until today, or None if nobody is enrolled."""
        if (
            not self.has("compliance", "participants", "lifelog_coverage")
            or (hours := self.read("compliance")).is_empty()
        ):
            return None
        today = today_in(self.settings.timezone)
        people, coverage = self.read("participants"), self.read("lifelog_coverage")
        return judge_attendance(hours, people, coverage, today, self.settings.last_date)

    @cached_property
    def patterns(self) -> pl.DataFrame:
        """Returns the patterns by mean hour, with the `MAX_PATTERNS_SHOWN` largest first."""
        return self.ask("patterns/listed", max_shown=MAX_PATTERNS_SHOWN)

    @cached_property
    def map_lines(self) -> tuple[shapely.STRtree, pl.Series]:
        """Returns the table `map_lines` as an index of lines, and the kind of each."""
        rows = self.read("map_lines") if self.has("map_lines") else MAP_LINES.schema.to_frame()
        if rows.is_empty():
            return shapely.STRtree([]), rows["kind"]
        points = (rows[name].explode().to_numpy() for name in ("longitudes", "latitudes"))
        line = np.repeat(np.arange(len(rows)), rows["latitudes"].list.len())
        return shapely.STRtree(shapely.linestrings(*points, indices=line)), rows["kind"]

    @property
    def bin_minutes(self) -> int:
        """Returns the width of the usage log's time bins."""
        return int(self.settings.lookup("usage.bin_minutes"))

    @cached_property
    def load_span(self) -> dict[str, Any]:
        """Returns the load's `locations`, `first_date`, `last_date` and `measure`, or nothing."""
        rows = self.ask("load/span").to_dicts() if self.has("location_load") else []
        if rows and self.has("usage_days"):
            days = self.read("usage_days").filter(pl.col("rows") > 0)
            rows[0]["last_date"] = days.filter(is_up_to_last_date(days))["local_date"].max()
        return rows[0] if rows else {}

    @cached_property
    def slots(self) -> pl.DataFrame:
        """Returns the hours of a weekday and of a weekend in which any of the `bins` start."""
        return self._ask_by_day_type("load/slots", bin_minutes=self.bin_minutes)

    @cached_property
    def typical_hours(self) -> pl.DataFrame:
        """Returns each location's `total` load in each slot, and the `amount` in a mean bin."""
        totals = self._ask_by_day_type("load/typical_hours", measure=self.load_span["measure"])
        return totals.join(self.slots, on="slot").with_columns(
            amount=pl.col("total") / pl.col("bins")
        )

    @cached_property
    def capacities(self) -> pl.DataFrame:
        """Returns the locations that have a capacity, led by the first whose outlook `is_over`."""
        if self.has("load_outlook"):
            return self.ask("load/over_capacity")
        return pl.DataFrame(schema={"location_id": pl.String, "is_over": pl.Boolean})

    @cached_property
    def zone_hours(self) -> pl.DataFrame:
        """Returns the `slot` of each date and hour in the last four weeks of `zone_presence`."""
        return self._ask_by_day_type("zones/hours", days=_ZONE_DAYS)

    @cached_property
    def zone_people(self) -> pl.DataFrame:
        """Returns each zone's mean `people` in each slot, or nothing for a log with no hours."""
        has_hours = self.has("zone_presence") and self.bin_minutes < MINUTES_PER_DAY
        if not (has_hours and len(self.zone_hours)):
            return pl.DataFrame()
        return self.ask_in_zone_hours("zones/people", since=self.zone_hours["local_date"][0])

    def ask_in_zone_hours(self, name: str, **parameters: object) -> pl.DataFrame:
        """Runs a query that reads `zone_hours`."""
        register(self.connection, "zone_hours", self.zone_hours)
        return self.ask(name, **parameters)

    def with_positions(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Adds the `latitude` and `longitude` of each `location_id`, where they are known."""
        if not self.has("locations"):
            return rows.with_columns(latitude=None, longitude=None)
        positions = self.ask("positions", locations=rows["location_id"].unique().to_list())
        return rows.join(positions, on="location_id", how="left", maintain_order="left")

    def read(self, name: str) -> pl.DataFrame:
        """Reads a small table whole."""
        return pl.DataFrame(self.connection.table(name).pl())

    def ask(self, name: str, **parameters: object) -> pl.DataFrame:
        """Runs `sql/report/NAME.sql` with these parameters."""
        rows = self.connection.sql(statement(f"report/{name}"), params=parameters or None)
        return pl.DataFrame(rows.pl())

    def ask_of_person(self, name: str, user_id: str, **parameters: object) -> pl.DataFrame:
        """Runs `sql/report/person/NAME.sql`, once for all the parts of a page that need it."""
        parameters["user_id"] = user_id
        latest = self._latest_answers
        if name not in latest or latest[name][0] != parameters:
            latest[name] = parameters, self.ask(f"person/{name}", **parameters)
        return latest[name][1].clone()

    def _ask_by_day_type(self, name: str, **parameters: object) -> pl.DataFrame:
        """Runs a query that reads `swapped_days`, and stops at the log's last date, `$until`."""
        register(self.connection, "swapped_days", self.calendar.swapped_days())
        return self.ask(name, until=self.load_span.get("last_date") or dt.date.max, **parameters)
