"""Which dates are days off: a country's weekends and public holidays, and the user's own dates."""

import datetime as dt
import functools
import hashlib
import importlib.resources
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import TypeAdapter

if TYPE_CHECKING:
    from holidays import HolidayBase

# Every date of a log is among these. Any other date is like the nearest of its weekday.
FIRST_DATE, LAST_DATE = dt.date(1990, 1, 1), dt.date(2102, 12, 31)
_FIRST_DAY = (FIRST_DATE - dt.date(1970, 1, 1)).days
_DAYS = (LAST_DATE - FIRST_DATE).days + 1


@dataclass(frozen=True)
class Calendar:
    """A calendar tells days off from working days. With no arguments, Saturday and Sunday are off.

    `country` is an ISO 3166 code such as `IR`, or `DE-BY` with a region. The user's own
    `days_off` and `working_days` overrule its weekends and public holidays.
    """

    country: str | None = None
    days_off: tuple[dt.date, ...] = ()
    working_days: tuple[dt.date, ...] = ()

    def is_day_off(self, date: pl.Expr) -> pl.Expr:
        """Tells whether each date or local time is on a weekend or a holiday, and not worked."""
        if self == PLAIN_WEEK:
            return date.dt.weekday() > 5
        return pl.lit(pl.Series(_days_off(self))).gather(_position(date))

    def are_days_off(self, dates: NDArray[Any]) -> NDArray[np.bool_]:
        """Does what `is_day_off` does for an array of `datetime64`, or of days since 1970."""
        return _days_off(self)[_positions(dates)]

    def like_weekday(self, date: pl.Expr) -> pl.Expr:
        """Returns the weekday that each date or local time is like. Monday is 1.

        That is its own, but a holiday is like the weekend's last day, and a worked day of the
        weekend is like the third day after that.
        """
        if self == PLAIN_WEEK:
            return date.dt.weekday()
        return pl.lit(pl.Series(_like_weekdays(self))).gather(_position(date))

    def like_weekdays(self, dates: NDArray[Any]) -> NDArray[np.int8]:
        """Does what `like_weekday` does for an array of `datetime64`, or of days since 1970."""
        return _like_weekdays(self)[_positions(dates)]

    def is_ordinary(self, date: pl.Expr) -> pl.Expr:
        """Tells whether each date is like its own weekday, which a holiday on a workday is not."""
        return self.like_weekday(date) == date.dt.weekday()

    def swapped_days(self) -> pl.DataFrame:
        """Returns, for SQL, each `date` whose type is not the one that `PLAIN_WEEK` gives it."""
        swapped = np.flatnonzero(_days_off(self) != _days_off(PLAIN_WEEK))
        return pl.DataFrame({"date": np.datetime64(FIRST_DATE) + swapped})

    @functools.cached_property
    def fingerprint(self) -> str | None:
        """Returns a digest of the type of every date, or None if that is the plain week's."""
        if self == PLAIN_WEEK:
            return None
        own, plain = (
            _days_off(c).tobytes() + _like_weekdays(c).tobytes() for c in (self, PLAIN_WEEK)
        )
        return hashlib.sha256(own).hexdigest()[:24] if own != plain else None


PLAIN_WEEK = Calendar()
"""The calendar in which Saturday and Sunday are off, and no other day."""
CALENDAR_JSON = TypeAdapter(Calendar)
"""Stores a calendar with a model. An empty object stands for `PLAIN_WEEK`."""


def check_country(code: str) -> str:
    """Returns the code of a country or a region in capitals, or raises `ValueError`."""
    _holidays_of(code.upper(), range(0))
    return code.upper()


def country_of_zone(timezone: str) -> str | None:
    """Returns the country that a time zone lies in, if it has one whose holidays are known."""
    table = importlib.resources.files("tzdata").joinpath("zoneinfo", "zone.tab").read_text("utf-8")
    for fields in (line.split("\t") for line in table.splitlines() if not line.startswith("#")):
        if fields[2] == timezone:
            with suppress(ValueError):
                return check_country(fields[0])
    return None


def _holidays_of(code: str, years: range) -> "HolidayBase":
    # It takes a tenth of a second to import, which a project without a country is spared.
    import holidays

    country, _, region = code.partition("-")
    if not any(country == codes[1] for codes in holidays.registry.COUNTRIES.values()):
        raise ValueError(
            f"{code!r} is not the ISO code of a country whose holidays are known, such as 'IR', "
            "or 'DE-BY' with a region"
        )
    known = {name.upper(): name for name in holidays.country_holidays(country).subdivisions}
    if region and region not in known:
        raise ValueError(f"{country} has no region {region!r}. It has {', '.join(known) or 'none'}")
    with warnings.catch_warnings():
        # Some lunar holidays are known for only some of the years.
        warnings.simplefilter("ignore")
        return holidays.country_holidays(country, known.get(region), years, expand=False)


@functools.cache
def _national_days(country: str | None) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Tells of each date from `FIRST_DATE` whether it is on the weekend, and whether it is off."""
    if not country:
        is_weekend = np.arange(_DAYS) % 7 > 4
        return is_weekend, is_weekend
    national = _holidays_of(country, range(FIRST_DATE.year, LAST_DATE.year + 1))
    dates = (np.datetime64(FIRST_DATE) + np.arange(_DAYS)).tolist()
    # Asked date by date, since some countries have moved their weekend.
    is_weekend = np.array([*map(national.is_weekend, dates)])
    return is_weekend, _overruled(is_weekend, [*national], [*national.weekend_workdays])


def _overruled(
    is_off: NDArray[np.bool_], off: list[dt.date], on: list[dt.date]
) -> NDArray[np.bool_]:
    result = is_off.copy()
    for dates, value in ((off, True), (on, False)):
        result[[(d - FIRST_DATE).days for d in dates if FIRST_DATE <= d <= LAST_DATE]] = value
    return result


@functools.lru_cache(8)
def _days_off(calendar: Calendar) -> NDArray[np.bool_]:
    is_off = _national_days(calendar.country)[1]
    return _overruled(is_off, [*calendar.days_off], [*calendar.working_days])


@functools.lru_cache(8)
def _like_weekdays(calendar: Calendar) -> NDArray[np.int8]:
    is_weekend, is_off = _national_days(calendar.country)[0], _days_off(calendar)
    day = np.arange(_DAYS)
    last_days = np.flatnonzero(is_weekend & ~np.roll(is_weekend, -1))
    last_day = last_days[np.searchsorted(last_days, day).clip(max=len(last_days) - 1)]
    like = np.where(is_off == is_weekend, day, np.where(is_off, last_day, last_day + 3))
    return (like % 7 + 1).astype(np.int8)


def _position(date: pl.Expr) -> pl.Expr:
    day = date.dt.date().cast(pl.Int32) - _FIRST_DAY
    return day.clip(day % 7, day % 7 + _DAYS - 7)


def _positions(dates: NDArray[Any]) -> NDArray[np.int64]:
    day = np.asarray(dates).astype("datetime64[D]").astype(np.int64) - _FIRST_DAY
    return np.clip(day, day % 7, day % 7 + _DAYS - 7)
