"""The forecast of a network's load, its coming peaks and its anomalies, from a frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import polars as pl

from whenwhere.api.calendars import as_calendar
from whenwhere.api.docstrings import lists_columns
from whenwhere.api.keywords import validated
from whenwhere.api.readings import SmallTable
from whenwhere.base.database import query
from whenwhere.base.errors import UserError
from whenwhere.base.last_date import count_days, doubt, is_up_to_last_date
from whenwhere.geography.calendars import Calendar
from whenwhere.inputs.frames import (
    Frame,
    column_names,
    ids_as_text,
    require_values,
    to_polars,
    usage_log_of,
)
from whenwhere.inputs.shapes import CAPACITIES
from whenwhere.settings import Settings
from whenwhere.tables.load import LOAD_ANOMALIES, LOAD_FORECAST, LOAD_FORECAST_SCORES, LOAD_OUTLOOK
from whenwhere.usage.load.anomalies import find_anomalies
from whenwhere.usage.load.forecast import forecast_load
from whenwhere.usage.load.outlook import outlook_of_peaks
from whenwhere.usage.load.peaks import daily_peaks
from whenwhere.usage.load.scores import score_forecast
from whenwhere.usage.records import bin_records
from whenwhere.usage.sessions import spread_sessions, with_later_bins
from whenwhere.usage.totals import require_whole_periods


@dataclass(frozen=True, repr=False, eq=False)
class LoadForecast:
    """Forecasts each location's load for a week and its peaks for 13, and finds drops and surges.

    Make one with `LoadForecast.fit`, and read `forecast`, `scores`, `outlook` and `anomalies`.
    Each is a Polars frame that is computed when it is first read.
    """

    _load: pl.DataFrame
    _days: pl.DataFrame
    _bin_minutes: int
    _timezone: str
    _calendar: Calendar
    _locations: pl.DataFrame | None

    @classmethod
    def fit(
        cls,
        log: Frame,
        timezone: str,
        *,
        bin_minutes: int = 30,
        country: str | None = None,
        calendar: SmallTable | None = None,
        locations: Frame | None = None,
    ) -> Self:
        """Counts a log's load by location and time bin, to forecast from.

        Parameters
        ----------
        log : Polars or pandas frame
            What `read_usage` returns, or rows with `time` and `location_id`. A row is one use, or
            `count` of them. With `bytes` or `user_id`, bytes or users are forecast too. With an
            `end_time`, a row is a session, whose user and bytes are in every bin that it covers.
        timezone : str
            The IANA zone of times of day and dates, such as "Europe/Paris". Times with no zone
            are on its clock.
        bin_minutes : int, default=30
            The length of a time bin, in minutes. It must divide a day. For totals, it must be
            their period or a multiple of it.
        country : str, default=None
            An ISO code such as "IR", which gives the weekend and the public holidays. None means
            that Saturday and Sunday are off.
        calendar : frame or path, default=None
            Your own days: a `date`, with a `day_type` of "off" or "working".
        locations : Polars or pandas frame, default=None
            One row for each `location_id`, with the `capacity` in uses or the `capacity_bytes` of
            one bin, for `outlook`.

        Returns
        -------
        LoadForecast
        """
        section = {"path": "log", "bin_minutes": bin_minutes}
        checked = validated(Settings, {"timezone": timezone, "usage": section})
        days_off = as_calendar(country, calendar)
        capacities = None if locations is None else _capacities(locations)
        bin_minutes = checked.lookup("usage.bin_minutes")
        if "uses" in column_names(log) and "count" not in column_names(log):
            raise UserError("Each row would count as one use. Rename the column 'uses' to 'count'.")
        rows = to_polars(log, ("time", "location_id"), ("user_id", "end_time", "count", "bytes"))
        if "count" in rows and rows["count"].dtype.is_numeric():
            rows = rows.filter(pl.col("count").ne_missing(0))
        if rows.is_empty():
            raise UserError("The log has no uses to fit.")
        has_users = "user_id" in rows and rows["user_id"].count() > 0
        # Rows of one location are in order through a repeated hour, as those of one user are.
        rows = rows if has_users else rows.with_columns(user_id="location_id")
        uses = usage_log_of(rows.with_columns(app_id=pl.lit("")), timezone)
        if "count" in rows and not has_users:
            require_whole_periods(uses.lazy(), bin_minutes)
        records = bin_records(uses, bin_minutes, timezone)
        later = spread_sessions(uses.lazy(), bin_minutes, timezone).lazy()
        binned = {"usage_records": with_later_bins(records.lazy(), later)}
        if (load := query("usage/location_load", binned)).is_empty():
            raise UserError("No row of the log has a location.")
        load = load.with_columns(pl.when(has_users).then("users"))
        dates = records.select(pl.col("local_date").unique())
        days = dates.with_columns(doubt(count_days([records.lazy()])))
        return cls(
            load.sort("location_id", "bin_start"), days, bin_minutes, timezone, days_off, capacities
        )

    @cached_property
    @lists_columns(LOAD_FORECAST)
    def forecast(self) -> pl.DataFrame:
        """Returns each location's load, with an 80% interval, in each bin of the coming week."""
        return forecast_load(
            self._load_to_last_date(), self._bin_minutes, self._timezone, self._calendar
        ).collect()

    @cached_property
    @lists_columns(LOAD_FORECAST_SCORES)
    def scores(self) -> pl.DataFrame:
        """Returns the errors of a forecast of the log's last days from the days before them."""
        return score_forecast(
            self._load_to_last_date(), self._bin_minutes, self._timezone, self._calendar
        )

    @cached_property
    @lists_columns(LOAD_OUTLOOK)
    def outlook(self) -> pl.DataFrame:
        """Returns each location's busiest bin in each of the next 13 weeks, and its capacity."""
        return outlook_of_peaks(
            daily_peaks(self._load_to_last_date()).collect().lazy(), self._locations
        )

    @cached_property
    @lists_columns(LOAD_ANOMALIES)
    def anomalies(self) -> pl.DataFrame:
        """Returns the log's drops, surges and faults of the feed, the largest first."""
        return find_anomalies(
            self._load_to_last_date(with_thin=True),
            self._bin_minutes,
            self._timezone,
            self._calendar,
        )

    def _load_to_last_date(self, *, with_thin: bool = False) -> pl.LazyFrame:
        """Returns the load up to the log's last date, and later thin dates if asked."""
        return self._load.lazy().filter(is_up_to_last_date(self._days, with_thin=with_thin))

    def __repr__(self) -> str:
        return f"<LoadForecast of locations: {self._load['location_id'].n_unique():,}>"


def _capacities(locations: Frame) -> pl.DataFrame:
    """Returns the ids and capacities in a frame of locations, or raises if they cannot be used."""
    rows = ids_as_text(to_polars(locations, ("location_id",), CAPACITIES), "location_id")
    require_values(rows, "location_id")
    if rows.width == 1:
        raise UserError("locations has neither a column 'capacity' nor 'capacity_bytes'.")
    if rows["location_id"].is_duplicated().any():
        raise UserError("locations has several rows for one location_id. Keep the current one.")
    for column in rows.drop("location_id"):
        if column.count() and (not column.dtype.is_numeric() or (column < 0).any()):
            raise UserError(f"The column {column.name!r} must hold numbers that are not negative.")
    return rows
