"""Tells kinds of people apart by where they are: at home, at work, elsewhere, or away."""

import datetime as dt
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats
from whenwhere.geography.calendars import Calendar
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.population.homes import month_periods, monthly_homes

ROLES = HOME, WORK, ELSEWHERE = range(3)
# Fewer are a pastime.
_MIN_WORK_HOURS_A_WEEK = 10
_NIGHT_HOURS = [20, 21, 22, 23, 0, 1, 2, 3, 4, 5]


class PersonKind(StrEnum):
    """Lists the kinds of people, each by the words that start its segments' names."""

    DAY_WORKERS = "day workers"
    NIGHT_WORKERS = "night workers"
    NO_WORKPLACE = "residents with no workplace"
    VISITORS = "visitors"
    SELDOM_SEEN = "seldom seen"


def find_whereabouts(
    stays: pl.DataFrame, logged_dates: Sequence[dt.date], calendar: Calendar
) -> tuple[pl.DataFrame, Floats]:
    """Returns each user's `kind`, and their hours as [user, role, type of day, hour of the day].

    `stays` has rows of `usage_stays`, and `logged_dates` are those of all users, in order.
    """
    date = pl.col("local_date")
    users = stays.group_by("user_id").agg(
        is_one_visit=2 * date.n_unique() > (date.max() - date.min()).dt.total_days(),
        is_seen_daily=pl.sum("sightings") >= date.n_unique(),
    )
    hours = np.zeros((users.height, len(ROLES), 2, 24))
    # Month by month, so that a mover is at home in both homes, and a new night changes little.
    for month, period in month_periods(logged_dates).items():
        homes = monthly_homes(stays.lazy(), logged_dates, month, period)
        rows = stays.lazy().filter(date.dt.month_start() == month)
        hours += _count_hours(rows, homes, users["user_id"], calendar)

    at_work = hours[:, WORK].sum(axis=1)
    has_home = hours[:, HOME].any(axis=(1, 2))
    has_work = at_work.sum(axis=1) * 7 * 24 >= _MIN_WORK_HOURS_A_WEEK * hours.sum(axis=(1, 2, 3))
    is_at_night = 2 * at_work[:, _NIGHT_HOURS].sum(axis=1) > at_work.sum(axis=1)
    tests = {
        PersonKind.NIGHT_WORKERS: has_home & has_work & is_at_night,
        PersonKind.DAY_WORKERS: has_home & has_work,
        # With fewer sightings, a workplace would go unnoticed.
        PersonKind.NO_WORKPLACE: has_home & users["is_seen_daily"].to_numpy(),
        PersonKind.VISITORS: ~has_home & users["is_one_visit"].to_numpy(),
    }
    kinds = np.select([*tests.values()], [*map(str, tests)], str(PersonKind.SELDOM_SEEN))
    return users.select("user_id", kind=pl.Series(kinds, dtype=pl.String)), hours


def _count_hours(
    stays: pl.LazyFrame, homes: pl.DataFrame, users: pl.Series, calendar: Calendar
) -> Floats:
    """Returns the hours of one month's stays, by the homes and workplaces of that month."""
    # A place that two towers serve may go by either.
    role = pl.coalesce(
        *(
            pl.when(pl.col(tower) == pl.col(place)).then(role)
            for tower in ("location_id", "neighbour_id")
            for place, role in (("home_location_id", HOME), ("work_location_id", WORK))
        ),
        ELSEWHERE,
    )
    places = homes.lazy().select("user_id", "home_location_id", "work_location_id")
    since_midnight = pl.col("local_start", "local_end") - pl.col("local_date").cast(pl.Datetime)
    half_hours = since_midnight.dt.total_minutes() // 30
    is_off = calendar.is_day_off(pl.col("local_date"))
    joined = stays.join(places, on="user_id", how="left")
    rows = joined.select("user_id", half_hours, role=role, is_off=is_off).collect()
    shape = len(users), len(ROLES), 2, 25
    cell = positions_in(users, rows["user_id"]), rows["role"], rows["is_off"].cast(pl.Int8)

    def passed(column: str) -> Floats:
        """Counts the times that fall in each hour. One at half past is half in the next."""
        halves = rows[column].to_numpy()
        cells = [np.ravel_multi_index((*cell, (halves + up) // 2), shape) for up in (0, 1)]
        return np.bincount(np.concatenate(cells), minlength=np.prod(shape)).reshape(shape) / 2

    return np.asarray((passed("local_start") - passed("local_end")).cumsum(axis=3)[..., :24])
