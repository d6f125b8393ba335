"""The days, weeks or months within which `privacy.period` protects a person's records."""

import datetime as dt
from collections.abc import Collection

from whenwhere.base.dates import DateRange, moved
from whenwhere.base.errors import UserError
from whenwhere.settings import Period


def period_of(date: dt.date, period: Period) -> DateRange:
    """Returns the day, the week from Monday or the calendar month that holds a date."""
    if period == "day":
        return date, date
    if period == "week":
        monday = moved(date, -date.weekday())
        return monday, moved(monday, 6)
    first = date.replace(day=1)
    return first, moved(moved(first, 31).replace(day=1), -1)


def stated_period(first: dt.date | None, last: dt.date | None, period: Period) -> DateRange | None:
    """Completes the stated dates from their period, if there are any. Raises if they are in two."""
    if not (given := first or last):
        return None
    start, end = period_of(given, period)
    if last and last > end:
        raise UserError(
            f"privacy.period is a {period}, so a release must lie within one, and {first} to "
            f"{last} does not. Draw each {period} by itself: this one ends on {end}."
        )
    return first or start, last or end


def latest_period(dates: Collection[dt.date], period: Period) -> DateRange:
    """Returns the last period that some logged dates have reached the end of, or else the last."""
    periods = sorted({period_of(date, period) for date in dates})
    return periods[-2] if len(periods) > 1 and periods[-1][1] > max(dates) else periods[-1]


def finished_periods(dates: Collection[dt.date], period: Period, after: dt.date) -> list[DateRange]:
    """Returns the periods of some logged dates that begin after a date, but for the last one.

    Rows of the last may still be on their way.
    """
    periods = sorted({period_of(date, period) for date in dates})
    return [dates for dates in periods[:-1] if dates[0] > after]
