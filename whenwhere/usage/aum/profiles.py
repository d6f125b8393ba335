"""What each pattern is like (section 5.2): its hours, its POIs and its apps."""

import numpy as np
import polars as pl

from whenwhere.base.database import Rows, as_lazy, query
from whenwhere.usage.aum.model import Patterns
from whenwhere.usage.features import inverse_document_frequency

MASS_PER_USER = 10**12


def category_mixes(
    user_patterns: Rows, location_features: pl.DataFrame, app_features: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns each category's `mass` and `users` in each pattern, for POIs and for apps."""
    pois = location_features.select("category", id="location_id", weight="tfidf")
    apps = app_features.drop_nulls("category").select("category", id="app_id", weight=pl.lit(1.0))
    poi_mix, app_mix = (
        query(
            "usage/category_mix",
            {"user_patterns": user_patterns, "features": table},
            side=side,
            mass_per_user=MASS_PER_USER,
        )
        for side, table in (("location", pois), ("app", apps))
    )
    return poi_mix, app_mix


def profile_patterns(
    patterns: Patterns,
    user_patterns: Rows,
    location_features: pl.DataFrame,
    app_features: pl.DataFrame,
) -> pl.DataFrame:
    """Returns the table `pattern_profiles`: each pattern's hours, POIs and app categories.

    Mixes come from the counts alone: β and γ would flatten them all.
    """
    poi_mix, app_mix = category_mixes(user_patterns, location_features, app_features)
    # For apps, a document is one user's pattern, as a location is for POIs.
    documents = pl.lit(as_lazy(user_patterns).select(pl.len()).collect().item())
    idf = inverse_document_frequency(documents, pl.col("users").sum().over("category"))
    mass = pl.col("mass").cast(pl.Float64)
    facets = {
        "hour": (_hours(patterns), ""),
        "poi_category": (
            poi_mix.select("pattern_id", name="category", weight=mass),
            "neither usage.pois nor osm gives a POI at the pattern's locations",
        ),
        "app_category": (
            app_mix.select("pattern_id", name="category", weight=mass * idf),
            "usage.apps has no category for the pattern's apps, or is not set",
        ),
    }
    every_pattern = pl.DataFrame({"pattern_id": patterns.ids})
    profiles = pl.concat(
        every_pattern.join(weights, on="pattern_id", how="left").with_columns(
            facet=pl.lit(facet), reason=pl.when(pl.col("name").is_null()).then(pl.lit(reason))
        )
        for facet, (weights, reason) in facets.items()
    ).sort("pattern_id", "facet", "name")
    weight = pl.col("weight")
    return profiles.with_columns(weight / weight.sum().over("pattern_id", "facet"))


def _hours(patterns: Patterns) -> pl.DataFrame:
    """Weighs each pattern's hours of the day by their records. A long bin is spread evenly."""
    days = patterns.bin_counts.reshape(
        patterns.priors.time_model.day_types, -1, len(patterns.records)
    )
    by_minute = np.repeat(days.sum(axis=0), patterns.bin_minutes, axis=0)
    by_hour = by_minute.reshape(24, 60, -1).sum(axis=1)
    hour, pattern = np.indices(by_hour.shape).reshape(2, -1)
    return pl.DataFrame(
        {"pattern_id": patterns.ids[pattern], "name": hour, "weight": by_hour.ravel()}
    ).with_columns(pl.col("name").cast(pl.String).str.zfill(2), pl.col("weight").cast(pl.Float64))
