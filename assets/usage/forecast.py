"""Next week's load on each location, and the drops and surges in the load so far."""

import polars as pl

from assets.declarations import builds
from resources.build.step import Step
from whenwhere.errors import impersonal
from whenwhere.tables.load import LOAD_ANOMALIES, LOAD_FORECAST, LOAD_FORECAST_SCORES
from whenwhere.tables.network import LOCATION_LOAD
from whenwhere.usage.load.anomalies import find_anomalies, name_latest
from whenwhere.usage.load.forecast import forecast_load
from whenwhere.usage.load.scores import score_forecast

_CLOCK = ["usage.bin_minutes", "timezone"]


def last_day_has_usual_load(step: Step) -> str | None:
    """No drop, surge or fault of the feed reaches into the log's last 24 hours."""
    found = name_latest(step.read(LOAD_ANOMALIES), step.scan(LOCATION_LOAD))
    return found and impersonal(found)


@builds(LOAD_FORECAST, graph="usage", bridged=False, reads=[LOCATION_LOAD], settings=_CLOCK)
def load_forecast(step: Step, bin_minutes: int, timezone: str) -> pl.LazyFrame:
    """Carries each location's usual week forward, corrected by its recent level."""
    return forecast_load(step.scan(LOCATION_LOAD), bin_minutes, timezone)


@builds(LOAD_FORECAST_SCORES, graph="usage", bridged=False, reads=[LOCATION_LOAD], settings=_CLOCK)
def load_forecast_scores(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Forecasts the log's last days from those before, beside repeating the week before."""
    return score_forecast(step.scan(LOCATION_LOAD), bin_minutes, timezone)


@builds(
    LOAD_ANOMALIES,
    graph="usage",
    bridged=False,
    reads=[LOCATION_LOAD],
    settings=_CLOCK,
    warnings=[last_day_has_usual_load],
)
def load_anomalies(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Finds the spans in which uses were far from usual, at a location or in the whole feed."""
    return find_anomalies(step.scan(LOCATION_LOAD), bin_minutes, timezone)
