"""Each location's coming load and peaks, and the drops and surges in its load so far."""

import datetime as dt
import functools

import polars as pl

from whenwhere.base.dates import Block, moved, spanning
from whenwhere.base.last_date import is_up_to_last_date
from whenwhere.geography.calendars import Calendar
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import DAILY_PEAKS, LOAD_SPANS
from whenwhere.tables.load import LOAD_ANOMALIES, LOAD_FORECAST, LOAD_FORECAST_SCORES, LOAD_OUTLOOK
from whenwhere.tables.network import LOCATION_LOAD
from whenwhere.tables.quality import USAGE_DAYS
from whenwhere.usage.load import peaks
from whenwhere.usage.load.anomalies import find_spans, name_latest, rank_spans, stretches
from whenwhere.usage.load.forecast import FORECAST_DAYS, forecast_load
from whenwhere.usage.load.history import HISTORY_DAYS
from whenwhere.usage.load.outlook import PAST_WEEKS, outlook_of_peaks
from whenwhere.usage.load.scores import score_forecast

_builds = functools.partial(
    builds,
    graph="usage",
    from_lifelog=False,
    reads=[LOCATION_LOAD, USAGE_DAYS],
    settings=["usage.bin_minutes", "timezone", "calendar"],
)


def _dates(step: Step, *, with_thin: bool = False) -> list[dt.date]:
    """Returns the dates with a load up to the log's last, and later thin ones if asked."""
    loaded = pl.DataFrame(
        {"local_date": [*step.rows_by_date(LOCATION_LOAD)]}, {"local_date": pl.Date}
    )
    is_wanted = is_up_to_last_date(step.read(USAGE_DAYS), with_thin=with_thin)
    return loaded.filter(is_wanted).to_series().to_list()


def _load(step: Step, *, with_thin: bool = False) -> pl.LazyFrame:
    """Returns as much of the end of `location_load` as a forecast and its scores use."""
    last = max(_dates(step, with_thin=with_thin), default=dt.date.min)
    return step.on((moved(last, -HISTORY_DAYS - 2 * FORECAST_DAYS), last)).scan(LOCATION_LOAD)


def last_day_has_usual_load(step: Step) -> str | None:
    """No drop, surge or fault of the feed reaches into the log's last 24 hours."""
    return name_latest(step.read(LOAD_ANOMALIES), _load(step, with_thin=True))


@_builds(LOAD_FORECAST)
def load_forecast(step: Step, bin_minutes: int, timezone: str, calendar: Calendar) -> pl.LazyFrame:
    """Carries each location's usual week forward, adjusted by its recent level."""
    forecast = forecast_load(_load(step), bin_minutes, timezone, calendar)
    return step.while_in_service(forecast, pl.col("local_time").dt.date())


@_builds(LOAD_FORECAST_SCORES)
def load_forecast_scores(
    step: Step, bin_minutes: int, timezone: str, calendar: Calendar
) -> pl.DataFrame:
    """Forecasts the log's last days from those before, beside repeating the week before."""
    return score_forecast(_load(step), bin_minutes, timezone, calendar)


@builds(DAILY_PEAKS, graph="usage", kind=Kind.BY_DATE, from_lifelog=False, reads=[LOCATION_LOAD])
def daily_peaks(step: Step) -> pl.DataFrame:
    """Finds each location's busiest bin of each date."""
    return peaks.daily_peaks(step.scan(LOCATION_LOAD)).collect(engine="streaming")


@builds(
    LOAD_OUTLOOK,
    graph="usage",
    from_lifelog=False,
    reads=[DAILY_PEAKS, LOCATION_LOAD, USAGE_DAYS],
    files=["usage.locations"],
)
def load_outlook(step: Step) -> pl.DataFrame:
    """Carries each location's weekly peak forward with a trend, and compares it with capacity."""
    last = max(_dates(step), default=dt.date.min)
    days = step.on((moved(last, -7 * PAST_WEEKS), last)).scan(DAILY_PEAKS)
    outlook = outlook_of_peaks(days, step.side_table("usage.locations"))
    return step.while_in_service(outlook.lazy(), pl.col("week_start")).collect()


def judged_stretches(step: Step) -> list[Block]:
    """Returns the stretches of some weeks in which anomalies are looked for."""
    # Thin dates count, since a feed that has all but failed leaves those.
    dates = _dates(step, with_thin=True)
    return stretches((dates[0], dates[-1])) if dates else []


@_builds(LOAD_SPANS, kind=Kind.BY_DATE, blocks=judged_stretches)
def load_spans(step: Step, bin_minutes: int, timezone: str, calendar: Calendar) -> pl.DataFrame:
    """Finds the anomalies of one stretch."""
    blocks = judged_stretches(step)
    stretch = next(block for block in blocks if block.own == step.own_dates)
    dates = spanning(block.own for block in blocks)
    spans = find_spans(step.scan(LOCATION_LOAD), dates, stretch, bin_minutes, timezone, calendar)
    return spans.with_columns(local_date=pl.col("local_start_time").dt.date())


@builds(
    LOAD_ANOMALIES,
    graph="usage",
    from_lifelog=False,
    reads=[LOAD_SPANS, LOCATION_LOAD, USAGE_DAYS],
    warnings=[last_day_has_usual_load],
)
def load_anomalies(step: Step) -> pl.DataFrame:
    """Finds the spans in which uses were far from usual, at a location or in the whole feed."""
    return rank_spans(step.while_in_service(step.scan(LOAD_SPANS), pl.col("local_date")).collect())
