"""Says which day of the usual week each date is like."""

import datetime as dt
from typing import NamedTuple, Self

import numpy as np

from whenwhere.base.arrays import Flags, Ints
from whenwhere.geography.calendars import Calendar

# So many days hold every weekday as an ordinary day, even in a season of holidays.
_LOOK_BACK_DAYS = 56


class Week(NamedTuple):
    """Places some consecutive days in the usual week. Monday is 0."""

    weekdays: Ints
    """Each day's own weekday."""
    like: Ints
    """The weekday whose load each day has. For a holiday, that is the weekend's last day."""
    is_weekend: Flags
    """It has one flag for each of the 7 weekdays."""

    @classmethod
    def of(cls, first_date: dt.date, days: int, calendar: Calendar) -> Self:
        """Returns the week of so many days. If the weekend has moved, the latest one holds."""
        dates = np.datetime64(first_date) + np.arange(-_LOOK_BACK_DAYS, days)
        like, is_off = calendar.like_weekdays(dates).astype(int) - 1, calendar.are_days_off(dates)
        latest = dict(zip(like, is_off, strict=True))
        is_weekend = np.array([latest.get(weekday, False) for weekday in range(7)])
        week = cls((first_date.weekday() + np.arange(days)) % 7, like[-days:], is_weekend)
        moved_to = np.where(is_off[-days:], week.rest_day, (week.rest_day + 3) % 7)
        return week._replace(like=np.where(week.is_day_off == is_off[-days:], week.like, moved_to))

    @property
    def rest_day(self) -> int:
        """Returns the weekend's last day."""
        return int((self.is_weekend & ~np.roll(self.is_weekend, -1)).argmax())

    @property
    def is_day_off(self) -> Ints:
        """Returns 1 for each day off, and 0 for each working day."""
        return self.is_weekend[self.like].astype(np.int64)
