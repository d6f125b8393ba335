"""The dates on which people are counted."""

import datetime as dt

import polars as pl


def believed_dates(usage_days: pl.LazyFrame) -> list[dt.date]:
    """Returns the dates that have rows, in order, but for those that only wrong clocks reached."""
    days = usage_days.filter(pl.col("rows") > 0, pl.col("doubt").ne_missing("apart"))
    return sorted(days.collect()["local_date"])
