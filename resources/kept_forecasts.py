"""Each night's forecasts, kept until their day has arrived and has been scored."""

import datetime as dt
import functools

import polars as pl

from whenwhere.base.dates import ALL_DATES, moved
from whenwhere.base.shards import all_shards
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import CLOSED_SCORES, KEPT_FORECASTS
from whenwhere.tables.prediction import PREDICTION_HISTORY
from whenwhere.tables.quality import USAGE_DAYS
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.predict.nightly_scores import score_day

KEPT_RANKS = 20
# Forecasts that nothing scores are deleted after this many nights.
_MAX_NIGHTS = 30
# The latest dates are scored afresh in each run, as their rows may still come or be replaced.
_OPEN_DATES = 7
_NONE = KEPT_FORECASTS.schema.to_frame()


def keep_blind(step: Step, date: dt.date, forecasts: pl.DataFrame, records: pl.DataFrame) -> None:
    """Keeps the forecasts of the day after the last date, of users with no record on it yet.

    None is kept of a date that the log has had: even if its rows are withdrawn, the forecast would
    not be blind. Later dates do not count, or one wrong clock would leave no date to be scored.
    """
    earlier = (str(seen) for seen in _logged_days(step)["local_date"] if seen < date)
    seen = sorted({*step.carried_facts(KEPT_FORECASTS).get("seen", ()), *earlier})
    dates = {*step.rows_by_date(KEPT_FORECASTS), date}
    first_kept = sorted(dates)[-_MAX_NIGHTS:][0]
    step.carry(KEPT_FORECASTS, _NONE, dates=(ALL_DATES[0], moved(first_kept, -1)), seen=seen)
    if str(date) not in seen:
        early = records.filter(local_date=date).select("user_id").unique()
        blind = forecasts.join(early, "user_id", "anti", maintain_order="left")
        step.carry(KEPT_FORECASTS, blind.with_columns(local_date=date), dates=(date, date))


def update_history(step: Step, bin_minutes: int) -> pl.DataFrame:
    """Scores the kept forecasts whose dates have arrived, and returns `prediction_history`.

    The scores of closed dates are handed on, and their forecasts are deleted.
    """
    log_dates = _logged_days(step).filter(pl.col("doubt").is_null())["local_date"].to_list()
    stored = step.scan(CLOSED_SCORES).collect()
    kept = set(step.rows_by_date(KEPT_FORECASTS))
    # Forecasts of closed dates are what a killed run left.
    due = sorted((kept - set(stored["local_date"])) & set(log_dates))
    scored = step.compute.map(functools.partial(_score_date, step, bin_minutes), due)
    scores = pl.concat([PREDICTION_HISTORY.schema.to_frame(), *scored])
    is_closing = pl.col("local_date").is_in(due[:-_OPEN_DATES])
    step.carry(CLOSED_SCORES, closed := pl.concat([stored, scores.filter(is_closing)]))
    for date in sorted(kept & {*stored["local_date"], *due[:-_OPEN_DATES]}):
        for shard in all_shards(step.plan.project.shard_count):
            step.carry(KEPT_FORECASTS, _NONE, shard=shard, dates=(date, date))
    history = pl.concat([closed, scores.filter(~is_closing)])
    return history.filter(pl.col("local_date").is_in(log_dates))


def _logged_days(step: Step) -> pl.DataFrame:
    return step.read(USAGE_DAYS).filter(pl.col("rows") > 0)


def _score_date(step: Step, bin_minutes: int, date: dt.date) -> pl.DataFrame:
    day = step.on((date, date))
    forecasts = day.scan(KEPT_FORECASTS).drop("local_date").collect()
    return score_day(forecasts, day.scan(USAGE_RECORDS).collect(), bin_minutes)
