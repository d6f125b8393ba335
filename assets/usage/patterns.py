"""The fit of the app usage model, and what it says of each pattern."""

import polars as pl

from assets.registry import builds
from resources.build.step import Step
from whenwhere.settings import AumSettings, Method
from whenwhere.tables.usage import (
    APP_FEATURES,
    FIT_SWEEPS,
    LOCATION_FEATURES,
    PATTERN_PROFILES,
    PATTERNS,
    USAGE_RECORDS,
    USER_PATTERNS,
)
from whenwhere.usage.aum.fitting import StoredFit
from whenwhere.usage.aum.model import count_user_patterns
from whenwhere.usage.aum.profiles import profile_patterns


def stored_fit(step: Step) -> StoredFit:
    """Opens the fit behind `patterns`. All shards of a table share it, and so its chain."""
    return step.once(lambda: StoredFit(step.work_folder(PATTERNS)))


@builds(
    PATTERNS,
    graph="usage",
    reads=[USAGE_RECORDS],
    settings=["usage.bin_minutes", "usage.aum", "usage.method", "seed"],
    is_fit=True,
)
def patterns(
    step: Step, bin_minutes: int, aum: AumSettings, method: Method, seed: int
) -> pl.DataFrame:
    """Fits the model to all shards by Gibbs sampling (Wang et al., Algorithm 2)."""
    fit = stored_fit(step)
    fit.run(step.paths(USAGE_RECORDS), bin_minutes, aum, method, seed, step.compute)
    return fit.patterns().table()


@builds(FIT_SWEEPS, graph="usage", reads=[PATTERNS])
def fit_sweeps(step: Step) -> pl.DataFrame:
    """Shows how the fit converged."""
    return stored_fit(step).chain().sweeps_table()


@builds(USER_PATTERNS, graph="usage", reads=[PATTERNS, USAGE_RECORDS])
def user_patterns(step: Step) -> pl.DataFrame:
    """Counts each user's locations and apps within their patterns (equations 8 and 9)."""
    return count_user_patterns(
        stored_fit(step).assigned(step.shard_number, step.read(USAGE_RECORDS))
    )


@builds(
    PATTERN_PROFILES,
    graph="usage",
    reads=[PATTERNS, USER_PATTERNS, LOCATION_FEATURES, APP_FEATURES],
)
def pattern_profiles(step: Step) -> pl.DataFrame:
    """Describes each pattern by its hours, POIs and app categories (section 5.2)."""
    features = step.read(LOCATION_FEATURES), step.read(APP_FEATURES)
    return profile_patterns(stored_fit(step).patterns(), step.paths(USER_PATTERNS), *features)
