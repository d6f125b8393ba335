"""The span of an event on the wall clock, and the same hours of comparable days."""

import datetime as dt
import re
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from whenwhere.base.dates import DateRange, moved, name_dates
from whenwhere.base.errors import UserError
from whenwhere.geography.calendars import FIRST_DATE, LAST_DATE, Calendar
from whenwhere.geography.timezones import on_the_wall

Moment = dt.datetime | dt.date | dt.time | str
MAX_USUAL_DAYS, MAX_WEEKS_AWAY = 4, 8
_DAY = dt.timedelta(1)


class Span(NamedTuple):
    """A span is the time on the wall clock from `start` to just before `end`."""

    start: dt.datetime
    end: dt.datetime

    @classmethod
    def between(cls, start: Moment, end: Moment, timezone: str) -> Self:
        """Reads both ends. A bare date counts whole, and a bare time as `end` is the next such."""
        first, last = _read(start, timezone), _read(end, timezone)
        if isinstance(first, dt.time):
            raise UserError(f"The start needs a date too, as in '2025-03-08 {first:%H:%M}'.")
        if not isinstance(first, dt.datetime):
            first = dt.datetime.combine(first, dt.time())
        if isinstance(last, dt.time):
            last = dt.datetime.combine(moved(first.date(), last <= first.time()), last)
        elif not isinstance(last, dt.datetime):
            last = dt.datetime.combine(moved(last, 1), dt.time())
        if last <= first:
            raise UserError(f"The span {cls(first, last)} must end after it starts.")
        return cls(first, last)

    def __str__(self) -> str:
        return f"from {self.start:%Y-%m-%d %H:%M} to {self.end:%Y-%m-%d %H:%M}"

    @property
    def dates(self) -> DateRange:
        """Returns the first and the last date that it touches."""
        return self.start.date(), (self.end - dt.timedelta.resolution).date()

    def each_date(self) -> list[dt.date]:
        """Returns all the dates that it touches, in order."""
        first, last = self.dates
        return [moved(first, days) for days in range((last - first).days + 1)]

    def shifted(self, days: int) -> "Span":
        """Returns the same hours so many days later."""
        return Span(self.start + days * _DAY, self.end + days * _DAY)


def _read(moment: Moment, timezone: str) -> dt.date | dt.time:
    """Returns a date, a time or both on the wall clock, from either or from ISO 8601 text."""
    value: object = moment
    if isinstance(moment, str):
        text = re.sub(r"(^|[ T])(\d:)", r"\g<1>0\2", moment.strip())
        kind = dt.time if text[2:3] == ":" else dt.date if len(text) <= 10 else dt.datetime
        try:
            value = kind.fromisoformat(re.sub("^24:00$", "00:00", text))
        except ValueError:
            value = None
    if isinstance(value, dt.time) and not value.tzinfo:
        return value
    if not isinstance(value, dt.date):
        raise UserError(f"{moment!r} is not a local time such as '2025-03-08 19:00', or a date.")
    if not FIRST_DATE.year <= value.year <= LAST_DATE.year:
        raise UserError(f"{moment!r} is not in the years {FIRST_DATE.year} to {LAST_DATE.year}.")
    if isinstance(value, dt.datetime) and value.tzinfo:
        value = on_the_wall(pl.Series([value.astimezone(dt.UTC)]), timezone)[0]
        assert isinstance(value, dt.datetime)
    return value


def logged_span(day_spans: pl.DataFrame) -> Span:
    """Returns the half hours from the log's first row to its last, outside which nobody stays."""
    first, last = pl.min("first_time").dt.truncate("30m"), pl.max("last_time").dt.truncate("30m")
    return Span(*day_spans.select(first, last + pl.duration(minutes=30)).row(0))


def within_the_log(span: Span, day_spans: pl.DataFrame) -> Span:
    """Cuts a span to the log's first and last rows. Raises if the log lacks one of its dates."""
    if day_spans.is_empty():
        raise UserError("The log has no rows.")
    log, logged = logged_span(day_spans), set(day_spans["local_date"])
    cut = Span(max(span.start, log.start), min(span.end, log.end))
    if cut.end <= cut.start or span.dates[0] < log.dates[0] or span.dates[1] > log.dates[1]:
        raise UserError(f"The span {span} is not within the log, which runs {log}.")
    if missing := set(span.each_date()) - logged:
        raise UserError(
            f"The log has few or no rows on {name_dates(missing)}, so nobody is counted."
        )
    return cut


def comparable_spans(span: Span, day_spans: pl.DataFrame, calendar: Calendar) -> list[Span]:
    """Returns the same hours of the nearest logged days that are like the span's, in order.

    Those are of the same weekday, where a holiday is like a Sunday. If there are none, they are
    off or worked as the span's days are.
    """
    log, logged = logged_span(day_spans), set(day_spans["local_date"])
    days = range(1, 7 * MAX_WEEKS_AWAY + 1)
    others = [
        other
        for other in (span.shifted(sign * count) for count in days for sign in (-1, 1))
        if log.start <= other.start and other.end <= log.end and logged >= set(other.each_date())
    ]
    for kinds_of in (calendar.like_weekdays, calendar.are_days_off):
        own, chosen = kinds_of(np.array(span.each_date())), [span]
        for other in others:
            is_apart = all(other.end <= taken.start or taken.end <= other.start for taken in chosen)
            if is_apart and np.array_equal(kinds_of(np.array(other.each_date())), own):
                chosen.append(other)
        if nearest := chosen[1 : 1 + MAX_USUAL_DAYS]:
            return sorted(nearest)
    return []
