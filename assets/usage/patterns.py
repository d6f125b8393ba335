"""The fit of the app usage model, and what it says of each pattern."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.resources.carried_fit import (
    fit_and_carry,
    patterns_of_records,
    segment_and_carry,
    stored_fit,
    window_and_older_dates,
)
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.settings import AumSettings, Method
from whenwhere.tables.internal import FITTED_RECORDS, SEGMENT_MEMBERS
from whenwhere.tables.population import USAGE_STAYS
from whenwhere.tables.usage import (
    APP_FEATURES,
    FIT_SWEEPS,
    LOCATION_FEATURES,
    PATTERN_PROFILES,
    PATTERNS,
    RECORD_PATTERNS,
    USAGE_RECORDS,
    USER_PATTERNS,
    USER_SEGMENTS,
)
from whenwhere.usage.aum.fitting import FitSettings
from whenwhere.usage.aum.habits import find_habits
from whenwhere.usage.aum.id_changes import id_changes
from whenwhere.usage.aum.model import list_user_patterns
from whenwhere.usage.aum.names import name_stored_patterns
from whenwhere.usage.aum.profiles import profile_patterns


def some_ids_are_kept(step: Step) -> str | None:
    """Some id of the last build is still in use, so that what refers to it still holds."""
    table = step.recipe.table
    changes = id_changes(step.work_folder(table), step.scan(table))
    if not (changes and changes.are_all_replaced):
        return None
    return impersonal(
        f"Every id in {table.name} was replaced, so whatever refers to the earlier ids is out of "
        "date. Either the log is unlike the last, or what that build handed on was lost or damaged"
    )


def _features(step: Step) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Reads `location_features` and `app_features`, empty where the log cannot give them."""
    return step.read_if_possible(LOCATION_FEATURES), step.read_if_possible(APP_FEATURES)


@builds(
    PATTERNS,
    graph="usage",
    kind=Kind.FIT,
    reads=[USAGE_RECORDS, LOCATION_FEATURES, APP_FEATURES],
    carries=[FITTED_RECORDS],
    settings=["usage.bin_minutes", "timezone", "usage.aum", "usage.method", "seed", "calendar"],
    warnings=[some_ids_are_kept],
    apps_are_optional=True,
    locations_are_optional=True,
)
def patterns(
    step: Step,
    bin_minutes: int,
    timezone: str,
    aum: AumSettings,
    method: Method,
    seed: int,
    calendar: Calendar,
) -> pl.DataFrame:
    """Fits the usage patterns, from the last fit if it can (Wang et al., Algorithm 2)."""
    fit = fit_and_carry(step, FitSettings(bin_minutes, timezone, aum, method, seed, calendar))
    shards = step.paths(USAGE_RECORDS)
    named = name_stored_patterns(fit, shards, *_features(step), step.compute)
    # This is last, since a killed build needs those files to go on.
    fit.shrink(len(shards))
    return named


@builds(FIT_SWEEPS, graph="usage", reads=[PATTERNS])
def fit_sweeps(step: Step) -> pl.DataFrame:
    """Lists the log-likelihood and the number of patterns after each sweep of the fit."""
    return stored_fit(step).chain().sweeps_table()


@builds(USER_PATTERNS, graph="usage", kind=Kind.WINDOW, reads=[PATTERNS, USAGE_RECORDS])
def user_patterns(step: Step) -> pl.DataFrame:
    """Counts each user's locations and apps within their patterns (equations 8 and 9)."""
    return list_user_patterns(
        stored_fit(step).assigned(step.shard_number, step.read(USAGE_RECORDS))
    )


@builds(
    RECORD_PATTERNS,
    graph="usage",
    kind=Kind.BY_DATE,
    blocks=window_and_older_dates,
    reads=[PATTERNS, USAGE_RECORDS],
    carries=[RECORD_PATTERNS],
)
def record_patterns(step: Step) -> pl.DataFrame:
    """Gives each record the pattern that the last fit to see it left it in, and its chance."""
    return patterns_of_records(step)


@builds(
    USER_SEGMENTS,
    graph="usage",
    from_lifelog=True,
    reads=[PATTERNS, USER_PATTERNS, APP_FEATURES],
    carries=[SEGMENT_MEMBERS],
    warnings=[some_ids_are_kept],
    apps_are_optional=True,
    locations_are_optional=True,
)
@builds(
    USER_SEGMENTS,
    graph="usage",
    kind=Kind.WINDOW,
    from_lifelog=False,
    reads=[PATTERNS, USER_PATTERNS, APP_FEATURES, USAGE_STAYS],
    carries=[SEGMENT_MEMBERS],
    settings=["calendar"],
    warnings=[some_ids_are_kept],
    apps_are_optional=True,
    locations_are_optional=True,
)
def user_segments(step: Step, calendar: Calendar = PLAIN_WEEK) -> pl.DataFrame:
    """Groups users by where they are, when, and with which apps, from the last segments."""
    stays = step.paths(USAGE_STAYS) if USAGE_STAYS in step.recipe.reads else None
    patterns, apps = step.read(PATTERNS), step.read_if_possible(APP_FEATURES)
    habits = find_habits(step.paths(USER_PATTERNS), patterns, apps, stays, calendar, step.compute)
    return segment_and_carry(step, habits)


@builds(
    PATTERN_PROFILES,
    graph="usage",
    reads=[PATTERNS, USER_PATTERNS, LOCATION_FEATURES, APP_FEATURES],
    apps_are_optional=True,
    locations_are_optional=True,
)
def pattern_profiles(step: Step) -> pl.DataFrame:
    """Describes each pattern by its hours, POIs and app categories (section 5.2)."""
    profiles = profile_patterns(
        stored_fit(step).patterns(), step.paths(USER_PATTERNS), *_features(step)
    )
    return profiles.filter(
        (pl.col("facet") != "app_category") | (APP_FEATURES in step.recipe.reads),
        (pl.col("facet") != "poi_category") | (LOCATION_FEATURES in step.recipe.reads),
    )
