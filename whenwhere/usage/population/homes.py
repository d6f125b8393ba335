"""Where each user lives and works, from their stays."""

import bisect
import datetime as dt
from collections.abc import Mapping, Sequence

import polars as pl

from whenwhere.base.database import query
from whenwhere.base.dates import DateRange, moved
from whenwhere.tables.schema import DATE, INTEGER

# No home is judged on fewer logged dates than this, if the log has them.
_PERIOD_DATES = 28
# Ten days at a new address outweigh the rest of the period, and a week's holiday does not.
_HALF_LIFE_DAYS = 10
# A week of a month's own outweighs the three that it borrows.
_BORROWED_WEIGHT = 0.3
_UNITS = 10**6


def find_homes(usage_stays: pl.LazyFrame, weights: Mapping[dt.date, float]) -> pl.DataFrame:
    """Returns a row of `home_and_work` for each resident of some logged dates, in order of user.

    Each date's hours have its weight in the choice of home. The home's zone, neighbour and
    position come too.
    """
    whole = [(date, round(weight * _UNITS)) for date, weight in weights.items()]
    dates = pl.DataFrame(whole, {"local_date": DATE, "weight": INTEGER}, orient="row")
    stays = usage_stays.filter(pl.col("local_date").is_in(dates["local_date"].implode()))
    stays = stays.drop("is_passing", "origin_id", "origin_zone_id")
    tables = {"usage_stays": stays, "dates": dates.lazy()}
    return query("population/homes", tables, macros=["macros/is_overnight"])


def latest_homes(usage_stays: pl.LazyFrame, logged_dates: Sequence[dt.date]) -> pl.DataFrame:
    """Returns `home_and_work`: a row for each user of the stays, from the log's last four weeks.

    `logged_dates` are in order, here and below.
    """
    latest = logged_dates[-_PERIOD_DATES:]
    weights = {date: 0.5 ** ((latest[-1] - date).days / _HALF_LIFE_DAYS) for date in latest}
    users = usage_stays.select("user_id").unique().collect()
    return users.join(find_homes(usage_stays, weights), on="user_id", how="left").sort("user_id")


def month_periods(logged_dates: Sequence[dt.date]) -> dict[dt.date, DateRange]:
    """Returns the dates on which each month's homes are judged, by the month's first date.

    A month with few logged dates borrows those before it, or else those after it.
    """
    periods = {}
    for month in sorted({date.replace(day=1) for date in logged_dates}):
        start = bisect.bisect_left(logged_dates, month)
        stop = bisect.bisect_left(logged_dates, moved(month, 31).replace(day=1))
        start = max(min(start, stop - _PERIOD_DATES), 0)
        dates = logged_dates[start : max(stop, start + _PERIOD_DATES)]
        periods[month] = dates[0], dates[-1]
    return periods


def monthly_homes(
    usage_stays: pl.LazyFrame, logged_dates: Sequence[dt.date], month: dt.date, period: DateRange
) -> pl.DataFrame:
    """Returns `user_homes` for one month. Somebody who is seen only on borrowed days has none."""
    weights = {
        date: 1 if date.replace(day=1) == month else _BORROWED_WEIGHT
        for date in logged_dates
        if period[0] <= date <= period[1]
    }
    own = usage_stays.filter(pl.col("local_date").dt.month_start() == month).select("user_id")
    homes = find_homes(usage_stays, weights).lazy().join(own, "user_id", how="semi")
    return homes.with_columns(month=month, location_id="home_location_id").sort("user_id").collect()
