"""The busiest bin of each of the coming weeks, beside each location's capacity."""

import datetime as dt

import numpy as np
import polars as pl

from whenwhere.inputs.shapes import CAPACITIES
from whenwhere.tables.load import LOAD_OUTLOOK
from whenwhere.usage.load.history import HISTORY_DAYS, measures_in
from whenwhere.usage.load.peaks import weekly_peaks
from whenwhere.usage.load.trend import project_peaks

OUTLOOK_WEEKS = 13
PAST_WEEKS = 26


def outlook_of_peaks(daily_peaks: pl.LazyFrame, listed: pl.DataFrame | None) -> pl.DataFrame:
    """Returns the table `load_outlook`. `listed` is the table of locations, if there is one."""
    date = pl.col("local_date")
    last_date = daily_peaks.select(date.max()).collect().item()
    if last_date is None or not (measures := measures_in(daily_peaks)):
        return pl.DataFrame(schema=LOAD_OUTLOOK.schema)
    days = daily_peaks.filter(date > last_date - dt.timedelta(weeks=PAST_WEEKS))
    recent = days.filter(date > last_date - dt.timedelta(HISTORY_DAYS))
    ids = recent.select(pl.col("location_id").unique().sort()).collect().to_series()
    monday = last_date + dt.timedelta(7 - last_date.weekday())
    mondays = [monday + dt.timedelta(weeks=week) for week in range(OUTLOOK_WEEKS)]
    weeks_ahead = np.array([((day - last_date).days + 6) / 7 for day in mondays], np.float32)

    def projected(measure: str, name: str) -> list[pl.Series]:
        peaks, is_retired = weekly_peaks(days, measure, ids, last_date, PAST_WEEKS)
        both = np.full((2, len(ids), OUTLOOK_WEEKS), np.nan)
        is_known = ~np.isnan(peaks).all(axis=1)
        both[:, is_known & is_retired] = 0
        if (is_live := is_known & ~is_retired).any():
            both[:, is_live] = project_peaks(peaks[is_live], weeks_ahead)
        # A bin's load is whole, so a bound of 0.9 would be passed by a single use.
        middle, high = both[0].round(1), np.maximum(both[1].round(), both[0].round(1))
        return [
            pl.Series(name + suffix, values.ravel(), nan_to_null=True)
            for suffix, values in (("", middle), ("_high", high))
        ]

    weeks = pl.DataFrame({"week_start": mondays})
    rows = ids.to_frame().join(weeks, how="cross", maintain_order="left_right")
    rows = rows.with_columns(*projected(measures[0], "peak"), *projected("bytes", "peak_bytes"))
    rows = rows.join(_capacities(listed), "location_id", "left", maintain_order="left")
    uses_over = pl.col("peak_high") > pl.col("capacity")
    bytes_over = pl.col("peak_bytes_high") > pl.col("capacity_bytes")
    is_over = pl.coalesce(uses_over | bytes_over, uses_over, bytes_over)
    return LOAD_OUTLOOK.conform(rows.with_columns(is_over=is_over)).collect()


def _capacities(listed: pl.DataFrame | None) -> pl.DataFrame:
    """Returns one row of capacities for each listed location."""
    schema = {name: LOAD_OUTLOOK.schema[name] for name in ("location_id", *CAPACITIES)}
    if listed is None:
        return pl.DataFrame(schema=schema)
    # A caller's frame may have only one of the two.
    return listed.select(
        (pl.col(name) if name in listed else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    )
