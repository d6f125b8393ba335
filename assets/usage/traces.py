"""Synthetic traces, and how they compare with the real log."""

import polars as pl

from assets.registry import builds
from assets.usage.patterns import stored_fit
from resources.recipes import Step
from whenwhere.tables.usage import (
    FIDELITY_METRICS,
    LOCATIONS,
    PATTERNS,
    PERSONAL_SYNTHETIC_TRACES,
    PRIVACY_METRICS,
    USAGE_RECORDS,
    USER_PATTERNS,
)
from whenwhere.usage import fidelity, privacy
from whenwhere.usage.comparison import Comparison, metrics_table
from whenwhere.usage.synthesis import synthesise

_COMPARED = (USAGE_RECORDS, PERSONAL_SYNTHETIC_TRACES, LOCATIONS)
_COMPARISON_SETTINGS = ("usage.bin_minutes", "timezone", "seed")


@builds(
    PERSONAL_SYNTHETIC_TRACES,
    graph="usage",
    reads=[PATTERNS, USER_PATTERNS, USAGE_RECORDS],
    settings=["timezone", "seed"],
)
def personal_synthetic_traces(step: Step, timezone: str, seed: int) -> pl.DataFrame:
    """Draws from the fitted model (Wang et al., Algorithm 3)."""
    own = step.read(USER_PATTERNS), step.read(USAGE_RECORDS)
    return synthesise(stored_fit(step).patterns(), *own, timezone, seed)


@builds(FIDELITY_METRICS, graph="usage", reads=_COMPARED, settings=_COMPARISON_SETTINGS)
def fidelity_metrics(step: Step, bin_minutes: int, timezone: str, seed: int) -> pl.DataFrame:
    """Compares hourly visits, entropy, gyration, top apps and contacts (section 5.5)."""
    metrics = fidelity.fidelity_metrics(_comparison(step, bin_minutes, timezone, seed))
    return metrics_table(PERSONAL_SYNTHETIC_TRACES.name, metrics)


@builds(PRIVACY_METRICS, graph="usage", reads=_COMPARED, settings=_COMPARISON_SETTINGS)
def privacy_metrics(step: Step, bin_minutes: int, timezone: str, seed: int) -> pl.DataFrame:
    """Measures the time and distance gaps (section 5.5). Large gaps do not make traces safe."""
    metrics = privacy.privacy_metrics(_comparison(step, bin_minutes, timezone, seed))
    return metrics_table(PERSONAL_SYNTHETIC_TRACES.name, metrics)


def _comparison(step: Step, bin_minutes: int, timezone: str, seed: int) -> Comparison:
    rows = step.paths(USAGE_RECORDS), step.paths(PERSONAL_SYNTHETIC_TRACES)
    return Comparison.of_sample(*rows, step.read(LOCATIONS), bin_minutes, timezone, seed)
