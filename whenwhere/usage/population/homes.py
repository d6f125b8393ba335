"""Where each user lives and works, from their stays."""

import bisect
import datetime as dt
import math
from collections.abc import Sequence

import polars as pl

from whenwhere.base.database import query
from whenwhere.base.dates import DateRange, moved, on_dates

# No home is judged on fewer days than this, if the log has them.
_PERIOD_DAYS = 28
# Ten days at a new address outweigh the rest of the period, and a week's holiday does not.
_HALF_LIFE_DAYS = 10


def find_homes(
    usage_stays: pl.LazyFrame,
    logged_dates: Sequence[dt.date],
    period: DateRange,
    half_life_days: float = math.inf,
) -> pl.DataFrame:
    """Returns a row of `home_and_work` for each resident of a period, in order of user.

    The home's zone, neighbour and position come too. `logged_dates` are the log's, in order.
    """
    days = bisect.bisect(logged_dates, period[1]) - bisect.bisect_left(logged_dates, period[0])
    stays = on_dates(usage_stays, period).drop("is_passing", "origin_id", "origin_zone_id")
    return query(
        "population/homes",
        {"usage_stays": stays},
        last_date=period[1],
        logged_days=days,
        half_life_days=float(half_life_days),
    )


def latest_homes(usage_stays: pl.LazyFrame, logged_dates: Sequence[dt.date]) -> pl.DataFrame:
    """Returns `home_and_work`: a row for each user of the stays, from the log's last four weeks."""
    last = max(logged_dates, default=dt.date.min)
    period = moved(last, 1 - _PERIOD_DAYS), last
    homes = find_homes(usage_stays, logged_dates, period, _HALF_LIFE_DAYS)
    users = usage_stays.select("user_id").unique().collect()
    return users.join(homes, on="user_id", how="left").sort("user_id")


def month_periods(logged_dates: Sequence[dt.date]) -> dict[dt.date, DateRange]:
    """Returns the dates on which each month's homes are judged, by the month's first date.

    The log's first and last months may be short, and borrow days from those beside them.
    """
    periods = {}
    for month in sorted({date.replace(day=1) for date in logged_dates}):
        end = moved(moved(month, 31).replace(day=1), -1)
        first, last = max(month, logged_dates[0]), min(end, logged_dates[-1])
        first = max(min(first, moved(last, 1 - _PERIOD_DAYS)), logged_dates[0])
        periods[month] = first, min(max(last, moved(first, _PERIOD_DAYS - 1)), logged_dates[-1])
    return periods


def monthly_homes(
    usage_stays: pl.LazyFrame, logged_dates: Sequence[dt.date], month: dt.date, period: DateRange
) -> pl.DataFrame:
    """Returns `user_homes` for one month. Somebody who is seen only on borrowed days has none."""
    own = usage_stays.filter(pl.col("local_date").dt.month_start() == month).select("user_id")
    homes = find_homes(usage_stays, logged_dates, period).lazy().join(own, "user_id", how="semi")
    return homes.with_columns(month=month, location_id="home_location_id").sort("user_id").collect()
