"""Counts which kinds of app are used at each location, and near each kind of place."""

import functools
from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist

import polars as pl

from whenwhere.base.database import query
from whenwhere.base.shards import Compute
from whenwhere.tables.app_mix import LOCATION_APP_MIX, POI_APP_AFFINITY
from whenwhere.usage.network.shard_totals import add_up_shards

_MAX_CATEGORIES = 50
_MIN_USERS = 10
_MIN_LIFT = 1.1
_FALSE_FINDING_CHANCE = 0.05
# Fractions of a user are added up as whole numbers, so that the shards cannot change a sum.
_UNITS = 10**9
_add_up = functools.partial(add_up_shards, macros=["macros/user_category_shares"], units=_UNITS)


def count_app_mix(
    usage_records: Sequence[Path], app_features: pl.DataFrame, compute: Compute, scratch: Path
) -> pl.DataFrame:
    """Returns the table `location_app_mix`. Apps without a category are left out."""
    key, tables = LOCATION_APP_MIX.key, {"app_categories": _categories(app_features)}
    sums = _add_up("usage/app_mix_sums", key, usage_records, compute, scratch, shared=tables)
    return sums.with_columns(
        pl.col("user_weight") / _UNITS, share=pl.col("uses") / pl.sum("uses").over("location_id")
    )


def measure_affinity(
    usage_records: Sequence[Path],
    app_features: pl.DataFrame,
    location_features: pl.DataFrame,
    app_mix: pl.DataFrame,
    compute: Compute,
    scratch: Path,
) -> pl.DataFrame:
    """Returns the table `poi_app_affinity`: which apps are used near which kinds of place.

    A use is near each kind of place by the location's TF-IDF.
    """
    tables = {"app_categories": _categories(app_features), "location_features": location_features}
    key = POI_APP_AFFINITY.key
    sums = _add_up("usage/affinity_sums", key, usage_records, compute, scratch, shared=tables)
    pairs = max(1, sums["app_category"].count())
    return query(
        "usage/poi_app_affinity",
        tables | {"affinity_sums": sums, "location_app_mix": app_mix},
        units=_UNITS,
        min_users=_MIN_USERS,
        min_lift=_MIN_LIFT,
        errors=NormalDist().inv_cdf(1 - _FALSE_FINDING_CHANCE / pairs),
    )


def _categories(app_features: pl.DataFrame) -> pl.DataFrame:
    """Returns each app's `app_category`, with the rarer categories pooled as "(rest)"."""
    apps = app_features.drop_nulls("category")
    totals = apps.group_by("category").agg(pl.sum("uses"))
    kept = totals.top_k(_MAX_CATEGORIES, by=["uses", "category"])["category"]
    category = pl.when(pl.col("category").is_in(kept.implode())).then("category")
    return apps.select("app_id", app_category=category.otherwise(pl.lit("(rest)")))
