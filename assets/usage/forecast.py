"""Next week's load on each location, and the drops and surges in the load so far."""

import functools

import polars as pl

from whenwhere.base.last_date import is_up_to_last_date
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.load import LOAD_ANOMALIES, LOAD_FORECAST, LOAD_FORECAST_SCORES
from whenwhere.tables.network import LOCATION_LOAD
from whenwhere.tables.quality import USAGE_DAYS
from whenwhere.usage.load.anomalies import find_anomalies, name_latest
from whenwhere.usage.load.forecast import forecast_load
from whenwhere.usage.load.scores import score_forecast

_builds = functools.partial(
    builds,
    graph="usage",
    from_lifelog=False,
    reads=[LOCATION_LOAD, USAGE_DAYS],
    settings=["usage.bin_minutes", "timezone"],
)


def _load(step: Step, *, with_thin: bool = False) -> pl.LazyFrame:
    """Returns `location_load` up to the log's last date, and later thin dates if asked."""
    is_wanted = is_up_to_last_date(step.read(USAGE_DAYS), with_thin=with_thin)
    return step.scan(LOCATION_LOAD).filter(is_wanted)


def last_day_has_usual_load(step: Step) -> str | None:
    """No drop, surge or fault of the feed reaches into the log's last 24 hours."""
    return name_latest(step.read(LOAD_ANOMALIES), _load(step, with_thin=True))


@_builds(LOAD_FORECAST)
def load_forecast(step: Step, bin_minutes: int, timezone: str) -> pl.LazyFrame:
    """Carries each location's usual week forward, adjusted by its recent level."""
    return forecast_load(_load(step), bin_minutes, timezone)


@_builds(LOAD_FORECAST_SCORES)
def load_forecast_scores(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Forecasts the log's last days from those before, beside repeating the week before."""
    return score_forecast(_load(step), bin_minutes, timezone)


@_builds(LOAD_ANOMALIES, warnings=[last_day_has_usual_load])
def load_anomalies(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Finds the spans in which uses were far from usual, at a location or in the whole feed."""
    # Thin dates count, since a feed that has all but failed leaves those.
    return find_anomalies(_load(step, with_thin=True), bin_minutes, timezone)
