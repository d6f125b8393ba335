"""A backtest: the log's last days are forecast from those before, and compared with last week."""

import datetime as dt

import numpy as np
import polars as pl

from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.tables.load import LOAD_FORECAST_SCORES
from whenwhere.usage.load.forecast import FORECAST_DAYS, coming_bins, forecast_block
from whenwhere.usage.load.grid import DAY
from whenwhere.usage.load.history import History, latest_history

_SCORED_LOCATIONS = 2_000
_WEEK_DAYS = 7


def score_forecast(
    location_load: pl.LazyFrame, bin_minutes: int, timezone: str, calendar: Calendar = PLAIN_WEEK
) -> pl.DataFrame:
    """Returns `load_forecast_scores`, which is empty unless a week precedes the log's last day."""
    nothing = pl.DataFrame(schema=LOAD_FORECAST_SCORES.schema)
    whole = latest_history(location_load, bin_minutes, timezone, calendar)
    if whole is None or whole.grid.days <= _WEEK_DAYS:
        return nothing
    days = min(FORECAST_DAYS, whole.grid.days - _WEEK_DAYS)
    cut = dt.datetime.combine(whole.last.date() - (days - 1) * DAY, dt.time())
    past = latest_history(
        location_load.filter(pl.col("local_time") < cut), bin_minutes, timezone, calendar
    )
    if past is None or past.last < cut - (FORECAST_DAYS - 1) * DAY:
        return nothing
    sums = pl.concat(_sums(whole, past, cut)).group_by("measure", "days_ahead").sum()
    scores = sums.filter(pl.col("bins") > 0).with_columns(
        (pl.col("error", "last_week_error") / pl.col("bins")).sqrt(),
        pl.col("coverage") / pl.col("bins"),
        relative_error=pl.when(pl.col("last_week_error") > 0).then(
            (pl.col("error") / pl.col("last_week_error")).sqrt()
        ),
    )
    return LOAD_FORECAST_SCORES.conform(scores).sort(LOAD_FORECAST_SCORES.key).collect()


def _sums(whole: History, past: History, cut: dt.datetime) -> list[pl.DataFrame]:
    """Returns each held-out bin's squared errors and coverage, added over each block.

    Bins that the feed spoilt do not count.

    An absolute error would favour the median, which is zero wherever most bins are empty.
    """
    bins = coming_bins(past)
    is_held_out = bins["local_time"].is_between(cut, whole.last).to_numpy()
    cells = whole.grid.cells_of(bins["local_time"].filter(is_held_out))
    week_before = cells - _WEEK_DAYS * whole.grid.slots
    days_ahead = (cells - cells[0]) // whole.grid.slots + 1
    is_known = whole.is_logged & ~whole.is_feed_fault
    measures, sums = past.measures, []
    for block in past.blocks(measures, past.sample(_SCORED_LOCATIONS)):
        later = list(whole.blocks(measures, block.location_ids))
        for measure, band in forecast_block(past, block, bins).items():
            load = np.where(is_known, np.concatenate([b.loads[measure] for b in later]), np.nan)
            truth, last_week = load[:, cells], load[:, week_before]
            if measure != "users":
                exposure = bins["exposure"].to_numpy()[is_held_out]
                truth, last_week = truth * exposure, last_week * exposure
            middle, low, high = (part[:, is_held_out] for part in band)
            counts = ~np.isnan(truth + last_week + middle)
            parts = {
                "bins": counts,
                "error": np.square(middle - truth, dtype=np.float64),
                "last_week_error": np.square(last_week - truth, dtype=np.float64),
                "coverage": (low <= truth) & (truth <= high),
            }
            totals = {k: v.sum(axis=0, where=counts, dtype=np.float64) for k, v in parts.items()}
            sums.append(pl.DataFrame({"measure": measure, "days_ahead": days_ahead, **totals}))
    return sums
