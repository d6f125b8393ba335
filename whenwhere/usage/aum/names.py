"""Short names for patterns: their days and hour, and any typical kind of place or app."""

import functools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.shards import Compute, user_keys
from whenwhere.usage.aum.fitting import StoredFit
from whenwhere.usage.aum.model import Patterns, count_user_patterns
from whenwhere.usage.aum.profiles import MASS_PER_USER, category_mixes
from whenwhere.usage.aum.time_models import slot_times
from whenwhere.usage.records import RECORD

# A category names a pattern if it has this share of its uses, and this many times its usual share.
_MIN_SHARE, _MIN_LIFT = 0.25, 1.5
# Fewer would make the name a statement about a person.
_MIN_USERS = 5
MAX_CATEGORY_CHARACTERS = 30
_SAMPLED_USERS = 500
_NEAR_HOURS = 2.5
_PARTS_OF_DAY = {
    5: "nights",
    12: "mornings",
    14: "middays",
    18: "afternoons",
    23: "evenings",
    24: "nights",
}


def name_patterns(patterns: Patterns, suffixes: pl.DataFrame | None = None) -> pl.DataFrame:
    """Returns the table `patterns`. Without `find_name_suffixes`, a name says only when."""
    table = patterns.table().with_columns(name=pl.Series(_name_times(patterns)))
    if suffixes is not None:
        table = table.join(suffixes, on="pattern_id", how="left").with_columns(
            name=pl.concat_str("name", "suffix", separator=", ", ignore_nulls=True)
        )
    return table.sort("pattern_id").with_columns(unique_name("pattern_id"))


def unique_name(id_column: str) -> pl.Expr:
    """Returns the column `name`, with the id added to each name that several rows have."""
    name = pl.col("name")
    numbered = pl.format("{} #{}", name, id_column)
    return pl.when(name.is_duplicated()).then(numbered).otherwise(name).alias("name")


def part_of_day(hour: int) -> str:
    """Returns the part of the day, such as "mornings", for an hour from 0 to 23."""
    return next(name for end, name in _PARTS_OF_DAY.items() if hour < end)


def find_name_suffixes(
    user_patterns: pl.DataFrame, location_features: pl.DataFrame, app_features: pl.DataFrame
) -> pl.DataFrame:
    """Returns a `suffix` such as "near office, news apps" for patterns with typical categories.

    Shares are of all the pattern's uses, those of no known category included.
    """
    sizes = user_patterns.group_by("pattern_id").agg(
        size=(pl.col("share") * MASS_PER_USER).cast(pl.Int64).sum()
    )
    min_users = min(_MIN_USERS, user_patterns["user_id"].n_unique())
    mass, category = pl.col("mass"), pl.col("category")
    share, usual = mass / pl.col("size"), mass.sum().over("category") / sizes["size"].sum()
    short = category.str.slice(0, MAX_CATEGORY_CHARACTERS)
    mixes = category_mixes(user_patterns, location_features, app_features)
    suffixes = pl.concat(
        mix.cast({"mass": pl.Int64})
        .join(sizes, on="pattern_id")
        .filter(share >= _MIN_SHARE, share >= _MIN_LIFT * usual, pl.col("users") >= min_users)
        .sort(mass, category, descending=True)
        .unique("pattern_id", keep="first")
        .select("pattern_id", suffix=pl.format(wording, short))
        for mix, wording in zip(mixes, ("near {}", "{} apps"), strict=True)
    )
    return suffixes.group_by("pattern_id").agg(pl.col("suffix").str.join(", "))


def name_stored_patterns(
    fit: StoredFit,
    shards: Sequence[Path],
    location_features: pl.DataFrame,
    app_features: pl.DataFrame,
    compute: Compute,
) -> pl.DataFrame:
    """Returns the table `patterns`, named from a sample of users that no sharding changes."""
    if location_features.is_empty() and app_features.is_empty():
        return name_patterns(fit.patterns())
    users = pl.concat(scan([path]).select(pl.col("user_id").unique()).collect() for path in shards)
    sample = users.sort(user_keys(users["user_id"]), "user_id").head(_SAMPLED_USERS)
    counts = pl.concat(compute.map(functools.partial(_count_shard, fit, sample), enumerate(shards)))
    suffixes = find_name_suffixes(counts, location_features, app_features)
    return name_patterns(fit.patterns(), suffixes)


def _count_shard(fit: StoredFit, users: pl.DataFrame, shard: tuple[int, Path]) -> pl.DataFrame:
    """Returns `user_patterns` for those of these users who are in one shard."""
    shard_number, path = shard
    rows = scan([path]).select(*RECORD, "location_id", "app_id", "count").collect()
    is_sampled = pl.col("user_id").is_in(users["user_id"].implode())
    return count_user_patterns(fit.assigned(shard_number, rows).filter(is_sampled))


def _name_times(patterns: Patterns) -> list[str]:
    """Names each pattern's days and hour, such as "weekday mornings around 08:00".

    It goes by the records themselves: the model's prior would lend a small pattern a narrow hour.
    """
    hour, is_weekend = slot_times(patterns.priors.time_model, len(patterns.bin_counts))
    shares = patterns.bin_counts / patterns.records
    centre = np.round(patterns.timing.mean_hour).astype(int) % 24
    is_near = np.abs((hour - centre + 12) % 24 - 12) <= _NEAR_HOURS
    # A long bin does not say when within it a record was.
    has_hour = ((shares * is_near).sum(axis=0) > 0.5) & (patterns.bin_minutes <= 120 * _NEAR_HOURS)
    weekend = (shares * is_weekend).sum(axis=0)
    days = np.select([weekend <= 0.1, weekend >= 0.75], ["weekday ", "weekend "], "")
    return [
        (day if is_weekend.any() else "")
        + (f"{part_of_day(at)} around {at:02}:00" if is_timed else "hours that vary")
        for day, at, is_timed in zip(days, centre, has_hour, strict=True)
    ]
