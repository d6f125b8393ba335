"""A log that holds only totals for each location and period."""

from pathlib import Path

import polars as pl

from whenwhere.base.database import Rows, query
from whenwhere.base.errors import UserError, impersonal
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.tables.load import MEASURES

_SAMPLED_LOCATIONS = 200
_MIN_REGULAR_SHARE = 0.9
_MAX_ROUNDED_SHARE = 0.01


def period_minutes(totals: pl.LazyFrame) -> int | None:
    """Returns the period at which the locations report totals, or None if it is irregular.

    It is the longest gap between rows of which nearly all gaps are multiples, so periods that
    have no row do not lengthen it.
    """
    location = pl.col("location_id")
    sample = totals.select(location.unique().sort().head(_SAMPLED_LOCATIONS)).collect().to_series()
    gaps = (
        totals.filter(location.is_in(sample.implode()))
        .select(location, pl.col("local_time").dt.round("1m"))
        .unique()
        .sort("location_id", "local_time")
        .select(pl.col("local_time").diff().over(location).dt.total_minutes().drop_nulls())
        .collect()
        .to_series()
    )
    lengths = gaps.unique().sort()
    if len(lengths) and lengths[0] > MINUTES_PER_DAY:
        return int(lengths[0])
    for minutes in lengths.filter(MINUTES_PER_DAY % lengths == 0).reverse():
        if (gaps % minutes == 0).sum() >= _MIN_REGULAR_SHARE * len(gaps):
            return int(minutes)
    return None


def require_whole_periods(totals: pl.LazyFrame, bin_minutes: int) -> None:
    """Raises unless a bin holds a whole number of the totals' periods.

    Any other bins would rise and fall with the reporting.
    """
    period = period_minutes(totals)
    if period and bin_minutes % period:
        advice = f"Set bin_minutes = {period}."
        if period > MINUTES_PER_DAY:
            advice = "A bin is at most a day long, so give totals for each day or less."
        raise UserError(
            impersonal(
                f"The totals come every {period} minutes, which bins of {bin_minutes} minutes "
                f"cannot hold evenly. {advice}"
            )
        )


def bin_totals(totals: Rows, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Returns `location_load`, from totals with a location, time, `count`, `bytes` and `users`."""
    load = query("usage/bin_totals", {"totals": totals}, timezone=timezone, bin_minutes=bin_minutes)
    if len(load) and not any(load[measure].count() for measure in MEASURES):
        raise UserError(
            impersonal(
                f"No bin of {bin_minutes} minutes has a load. The users of several rows cannot be "
                "added up, so give one row for each location and bin: set bin_minutes to the "
                "totals' period, or give a column of counts or bytes."
            )
        )
    return load


def load_of_totals(
    totals: pl.LazyFrame, bin_minutes: int, timezone: str, scratch: Path
) -> pl.DataFrame:
    """Returns `location_load` from totals, by way of a file in `scratch`."""
    totals = totals.select("location_id", "time", "local_time", "count", "bytes", "users")
    # From a file, DuckDB need not hold the whole log in memory.
    totals.sink_parquet(path := scratch / "totals.parquet", compression="lz4", mkdir=True)
    load = bin_totals([path], bin_minutes, timezone)
    path.unlink()
    return load


def name_coarse_rounding(totals: pl.LazyFrame, location_load: pl.LazyFrame) -> str | None:
    """Says that fractional counts are too small to be rounded to whole uses, or returns None."""
    count = pl.col("count")
    stated = totals.select(count.sum(), has_fractions=(count != count.round()).any())
    total, has_fractions = stated.collect().row(0)
    if not has_fractions:
        return None
    bins = location_load.select(pl.count("uses")).collect().item()
    # Rounding moves a number by a quarter, on average.
    if bins / 4 <= _MAX_ROUNDED_SHARE * total:
        return None
    return impersonal(
        f"The counts are fractions that average {total / bins:.2g} in a bin, and are rounded to "
        "whole uses. Multiply them by 1,000 to keep their detail"
    )
