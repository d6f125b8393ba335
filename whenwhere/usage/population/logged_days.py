"""The dates on which people are counted."""

import datetime as dt

import polars as pl

# A date with under this share of the usual rows is an outage or a stray, if the usual are so many.
_MIN_SHARE, _MIN_USUAL_ROWS = 0.1, 50
_DATES_AROUND = 29


def believed_dates(usage_days: pl.LazyFrame) -> list[dt.date]:
    """Returns the dates that were really logged, in order.

    A few rows in an outage, or from wrong clocks, would have everybody else fall silent that day.
    """
    rows = pl.col("rows")
    days = usage_days.filter(rows > 0, pl.col("doubt").ne_missing("apart")).sort("local_date")
    usual = rows.rolling_median(_DATES_AROUND, min_samples=1, center=True)
    believed = days.filter((rows >= _MIN_SHARE * usual) | (usual < _MIN_USUAL_ROWS))
    return believed.collect()["local_date"].to_list()
