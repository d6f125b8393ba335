"""What is known of locations and apps."""

import polars as pl

from whenwhere.inputs.shapes import POSITION
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.usage import (
    APP_FEATURES,
    LOCATION_FEATURES,
    LOCATIONS,
    USAGE_LOG,
    USAGE_RECORDS,
)
from whenwhere.usage import features


def locations_are_listed(step: Step) -> str | None:
    """The table of locations, if there is one, has every location of the log."""
    lack = "locations are not in usage.locations"
    return features.name_unlisted(step.read(LOCATIONS), ~pl.col("is_listed"), lack)


def locations_have_pois(step: Step) -> str | None:
    """The POIs, if there are any, reach every location of the log."""
    has_pois = pl.col("location_id").is_in(step.read(LOCATION_FEATURES)["location_id"].implode())
    is_unlisted = ~has_pois & bool(step.files("usage.pois"))
    return features.name_unlisted(step.read(LOCATIONS), is_unlisted, "locations have no POI")


def apps_have_categories(step: Step) -> str | None:
    """The table of apps, if there is one, has a category for every app of the log."""
    is_unlisted = pl.col("category").is_null() & bool(step.files("usage.apps"))
    return features.name_unlisted(step.read(APP_FEATURES), is_unlisted, "apps have no category")


@builds(
    LOCATIONS,
    graph="usage",
    reads=[USAGE_LOG],
    files=["usage", "usage.locations"],
    warnings=[locations_are_listed],
    needs_locations=True,
)
def locations(step: Step) -> pl.DataFrame:
    """Lists the locations, with their positions where any input gives them."""
    are_cells = step.files("usage").h3_resolution is not None
    listed = step.side_table("usage.locations")
    return features.list_locations(step.paths(USAGE_LOG), listed, are_cells)


@builds(
    LOCATIONS,
    graph="usage",
    files=["usage", "usage.locations"],
    warnings=[locations_are_listed],
    from_totals=True,
)
def locations_of_totals(step: Step) -> pl.DataFrame:
    """Lists the locations that have totals, with their positions where any input gives them."""
    sums = step.totals().group_by("location_id", *POSITION).agg(pl.sum("count").round())
    return features.list_locations(sums.collect(), step.side_table("usage.locations"), False)


@builds(
    LOCATION_FEATURES,
    graph="usage",
    reads=[LOCATIONS],
    files=["usage", "usage.pois"],
    settings=["usage.poi_radius_m"],
    warnings=[locations_have_pois],
)
def location_features(step: Step, poi_radius_m: float) -> pl.DataFrame:
    """Weighs the POI categories around each location by TF-IDF (Wang et al., section 5.2)."""
    pois = step.side_table("usage.pois")
    if pois is None:
        return pl.DataFrame(schema=LOCATION_FEATURES.schema)
    return features.location_features(
        step.read(LOCATIONS), pois, step.files("usage").h3_resolution, poi_radius_m
    )


@builds(
    APP_FEATURES,
    graph="usage",
    reads=[USAGE_RECORDS],
    files=["usage.apps"],
    warnings=[apps_have_categories],
    needs_apps=True,
)
def app_features(step: Step) -> pl.DataFrame:
    """Gives each app its category (Wang et al., section 5.2)."""
    return features.list_apps(step.paths(USAGE_RECORDS), step.side_table("usage.apps"))
