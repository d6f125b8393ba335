"""The fit of the app usage model, and what it says of each pattern."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.settings import AumSettings, Method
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
from whenwhere.usage.aum.fitting import FitSettings, StoredFit
from whenwhere.usage.aum.id_changes import id_changes, note_earlier_ids
from whenwhere.usage.aum.model import list_user_patterns
from whenwhere.usage.aum.names import name_stored_patterns
from whenwhere.usage.aum.nightly import fit_night
from whenwhere.usage.aum.profiles import profile_patterns
from whenwhere.usage.aum.segments import segment_night


def stored_fit(step: Step) -> StoredFit:
    """Opens the fit behind `patterns`. All shards of a table share it, and so its chain."""
    return step.once(lambda: StoredFit(step.work_folder(PATTERNS)))


def some_ids_are_kept(step: Step) -> str | None:
    """Some id of the last build is still in use, so that what refers to it still holds."""
    table = step.recipe.table
    changes = id_changes(step.work_folder(table), step.scan(table))
    if not (changes and changes.are_all_replaced):
        return None
    return impersonal(
        f"Every id in {table.name} was replaced, so whatever refers to the earlier ids is out of "
        "date. Either the log is unlike the last, or .whenwhere/carried/ was lost or damaged"
    )


def _note_ids(step: Step, column: str) -> None:
    """Saves the table's ids before this build, for `some_ids_are_kept` to compare with."""
    table = step.recipe.table
    folders = step.work_folder(table), step.carried_folder(table)
    note_earlier_ids(*folders, step.earlier_rows(), column)


def _features(step: Step) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Reads `location_features` and `app_features`, empty where the log cannot give them."""
    return step.read_if_possible(LOCATION_FEATURES), step.read_if_possible(APP_FEATURES)


@builds(
    PATTERNS,
    graph="usage",
    reads=[USAGE_RECORDS, LOCATION_FEATURES, APP_FEATURES],
    settings=["usage.bin_minutes", "timezone", "usage.aum", "usage.method", "seed"],
    warnings=[some_ids_are_kept],
    is_fit=True,
    apps_are_optional=True,
    locations_are_optional=True,
)
def patterns(
    step: Step, bin_minutes: int, timezone: str, aum: AumSettings, method: Method, seed: int
) -> pl.DataFrame:
    """Fits the usage patterns, from the last fit if it can (Wang et al., Algorithm 2)."""
    fit, shards = stored_fit(step), step.paths(USAGE_RECORDS)
    settings = FitSettings(bin_minutes, timezone, aum, method, seed)
    _note_ids(step, "pattern_id")
    fit_night(fit, step.carried_folder(PATTERNS), shards, settings, step.compute, step.is_refit)
    return name_stored_patterns(fit, shards, *_features(step), step.compute)


@builds(FIT_SWEEPS, graph="usage", reads=[PATTERNS])
def fit_sweeps(step: Step) -> pl.DataFrame:
    """Lists the log-likelihood and the number of patterns after each sweep of the fit."""
    return stored_fit(step).chain().sweeps_table()


@builds(USER_PATTERNS, graph="usage", reads=[PATTERNS, USAGE_RECORDS])
def user_patterns(step: Step) -> pl.DataFrame:
    """Counts each user's locations and apps within their patterns (equations 8 and 9)."""
    return list_user_patterns(
        stored_fit(step).assigned(step.shard_number, step.read(USAGE_RECORDS))
    )


@builds(RECORD_PATTERNS, graph="usage", reads=[PATTERNS])
def record_patterns(step: Step) -> pl.DataFrame:
    """Gives each record the pattern that the fit left it in, and that pattern's chance."""
    return stored_fit(step).record_patterns(step.shard_number)


@builds(USER_SEGMENTS, graph="usage", reads=[PATTERNS, USER_PATTERNS], warnings=[some_ids_are_kept])
def user_segments(step: Step) -> pl.DataFrame:
    """Groups users by their mix of patterns, going on from the last segments."""
    mixes = step.scan(USER_PATTERNS).select("user_id", "pattern_id", "share").collect()
    _note_ids(step, "segment_id")
    return segment_night(mixes, step.read(PATTERNS), step.carried_folder(USER_SEGMENTS))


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
