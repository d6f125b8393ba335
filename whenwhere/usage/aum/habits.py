"""Describes each user by where they are, which apps they use, and when they use them."""

import datetime as dt
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import softmax

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.database import scan
from whenwhere.base.shards import Compute
from whenwhere.geography.calendars import Calendar
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.aum.names import MAX_CATEGORY_CHARACTERS, part_of_day
from whenwhere.usage.aum.whereabouts import find_whereabouts
from whenwhere.usage.population.stays import FixedTables, find_stays, span_days
from whenwhere.usage.population.zones import Zoning
from whenwhere.usage.records import NO_APP, NO_LOCATION

ROOT_STEPS = 255
_MAX_CATEGORIES = 32
_MAX_BIN_MINUTES_FOR_STAYS = 60
_PARTS_OF_WEEK = [
    f"{days} {part_of_day(hour)}" for days in ("weekday", "weekend") for hour in range(24)
]
# Stays are judged by parts of the day, since their hours are mostly inferred.
_PLACES, _PLACE_OF_HOUR = np.unique(
    [f"{at} on {part}" for at in ("at home", "at work", "out") for part in _PARTS_OF_WEEK],
    return_inverse=True,
)


class Habits(NamedTuple):
    """Holds each user's `kind`, if known, and shares of `places`, `apps` and `hours`.

    Shares are kept as roots, so that distances are Hellinger's, and each in a byte.
    """

    users: pl.DataFrame
    # For each of those three that the log has, the words for each share, such as "on nights".
    words: dict[str, list[str]]


def find_habits(
    user_patterns: Sequence[Path],
    patterns: pl.DataFrame,
    app_features: pl.DataFrame,
    stays: Sequence[Path] | None,
    calendar: Calendar,
    compute: Compute,
) -> Habits:
    """Describes the users a shard at a time. If there are `stays`, users with none are left out."""
    date = pl.col("local_date").unique().sort()
    dates = scan(stays).select(date).collect().to_series().to_list() if stays else []
    work = functools.partial(_describe_shard, patterns, app_features, calendar, dates)
    shards = [*compute.map(work, zip(user_patterns, stays or user_patterns, strict=True))]
    return Habits(pl.concat(shard.users for shard in shards), shards[0].words)


def habits_of_use(
    user_patterns: pl.DataFrame, patterns: pl.DataFrame, app_features: pl.DataFrame
) -> Habits:
    """Describes users by their apps, and by the hours that their patterns add up to.

    Which of two patterns with the same hours a user holds is chance, so ids would not do.
    """
    users = user_patterns["user_id"].unique()
    rows = positions_in(users, user_patterns["user_id"])
    patterns = patterns.sort("pattern_id")  # so that sums have a fixed order
    columns = positions_in(patterns["pattern_id"], user_patterns["pattern_id"])
    mixes = _add_up(rows, columns, user_patterns["share"], (len(users), patterns.height))
    shares = {"hours": mixes @ _hours_of(patterns)}
    has_days = not patterns["weekend_share"].has_nulls()
    parts = _PARTS_OF_WEEK if has_days else map(part_of_day, range(24))
    words = {"hours": [f"on {part}" for part in parts]}
    if not app_features.is_empty():
        shares["apps"], words["apps"] = _count_apps(user_patterns, rows, len(users), app_features)
    roots = {name: _as_roots(values) for name, values in shares.items()}
    return Habits(pl.DataFrame(users).with_columns(kind=pl.lit(""), **roots), words)


def with_whereabouts(
    habits: Habits, stays: pl.DataFrame, dates: Sequence[dt.date], calendar: Calendar
) -> Habits:
    """Adds each user's kind and places, and leaves out those with no stay."""
    kinds, hours = find_whereabouts(stays, dates, calendar)
    places = hours.reshape(-1, len(_PLACE_OF_HOUR)) @ np.eye(len(_PLACES))[_PLACE_OF_HOUR]
    users = habits.users.drop("kind").join(kinds.with_columns(places=_as_roots(places)), "user_id")
    return Habits(users, habits.words | {"places": _PLACES.tolist()})


def habits_of_records(
    records: pl.DataFrame,
    user_patterns: pl.DataFrame,
    patterns: pl.DataFrame,
    bin_minutes: int,
    calendar: Calendar,
) -> Habits:
    """Describes the users of a fit that has no project, and so no stays or side tables yet."""
    apps = records.filter(pl.col("app_id") != NO_APP).group_by("app_id").agg(uses=pl.sum("count"))
    habits = habits_of_use(
        user_patterns, patterns, apps.with_columns(category=pl.lit(None, pl.String))
    )
    located = records.filter(pl.col("location_id") != NO_LOCATION)
    if located.is_empty() or bin_minutes > _MAX_BIN_MINUTES_FOR_STAYS:
        return habits
    log = located.lazy().with_columns(time="bin_start", local_date=pl.col("local_time").dt.date())
    fixed = FixedTables(Zoning(None, 0), calendar=calendar)
    stays = find_stays(log, span_days(log).collect(), fixed)
    return with_whereabouts(habits, stays, stays["local_date"].unique().sort().to_list(), calendar)


def _describe_shard(
    patterns: pl.DataFrame,
    app_features: pl.DataFrame,
    calendar: Calendar,
    dates: Sequence[dt.date],
    shard: tuple[Path, Path],
) -> Habits:
    """Describes one shard's users. Its stays are read only if there are `dates` with stays."""
    user_patterns, stays = (scan([path]) for path in shard)
    habits = habits_of_use(user_patterns.drop("locations").collect(), patterns, app_features)
    return with_whereabouts(habits, stays.collect(), dates, calendar) if dates else habits


def _hours_of(patterns: pl.DataFrame) -> Floats:
    """Returns each pattern's share in each hour of the day, or of weekdays and then weekends."""
    mean, spread = (patterns[name].to_numpy()[:, None] for name in ("mean_hour", "spread_hours"))
    hours = softmax(-((((np.arange(24) + 0.5 - mean + 12) % 24 - 12) / spread) ** 2) / 2, axis=1)
    if patterns["weekend_share"].has_nulls():
        return np.asarray(hours)
    weekend = patterns["weekend_share"].to_numpy()[:, None]
    return np.hstack([hours * (1 - weekend), hours * weekend])


def _count_apps(
    user_patterns: pl.DataFrame, rows: Ints, users: int, app_features: pl.DataFrame
) -> tuple[Floats, list[str]]:
    """Returns each user's uses of the main categories and of all others, and the words for them.

    An app with no category is one of its own.
    """
    category, app = (
        pl.col(n).str.slice(0, MAX_CATEGORY_CHARACTERS) for n in ("category", "app_id")
    )
    apps = app_features.with_columns(words=pl.coalesce(category + " apps", app))
    totals = apps.group_by("words").agg(pl.col("uses").sum())
    main = totals.sort("uses", "words", descending=True)["words"].head(_MAX_CATEGORIES)
    uses = user_patterns.select("apps", row=rows).explode("apps").unnest("apps").drop_nulls("id")
    # The position -1, of whatever is not listed, becomes the last column.
    of_app = np.append(positions_in(main, apps["words"]), -1) % (len(main) + 1)
    columns = of_app[positions_in(apps["app_id"], uses["id"])]
    counts = _add_up(uses["row"].to_numpy(), columns, uses["count"], (users, len(main) + 1))
    return counts, [f"use of {words}" for words in (*main, "rarer apps")]


def _add_up(rows: Ints, columns: Ints, values: pl.Series, shape: tuple[int, int]) -> Floats:
    cells = rows.astype(np.int64) * shape[1] + columns
    return np.bincount(cells, values, shape[0] * shape[1]).reshape(shape).astype(float)


def _as_roots(amounts: Floats) -> pl.Series:
    """Returns the roots of each row's shares, from 0 to `ROOT_STEPS`."""
    totals = amounts.sum(axis=1, keepdims=True)
    roots = np.sqrt(amounts / np.where(totals > 0, totals, 1))
    steps = (roots * ROOT_STEPS).round().astype(np.uint8)
    return pl.Series(steps.ravel()).reshape((-1, amounts.shape[1]))
