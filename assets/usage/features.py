"""What is known of locations and apps."""

from collections.abc import Sequence

import polars as pl

from whenwhere.inputs.shapes import POSITION
from whenwhere.osm.surroundings import list_pois
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import APP_SUMS, LOCATION_SUMS
from whenwhere.tables.maps import OSM_EXTRACT, OSM_POIS
from whenwhere.tables.usage import (
    APP_FEATURES,
    LOCATION_FEATURES,
    LOCATIONS,
    USAGE_LOG,
    USAGE_RECORDS,
)
from whenwhere.usage import features
from whenwhere.usage.network.shard_totals import add_up_shards


def locations_are_listed(step: Step) -> str | None:
    """The table of locations, if there is one, has every location of the log."""
    lack = "locations are not in usage.locations"
    return features.name_unlisted(step.read(LOCATIONS), ~pl.col("is_listed"), lack)


def locations_have_pois(step: Step) -> str | None:
    """The POIs, if there are any, reach every location of the log."""
    has_pois = pl.col("location_id").is_in(step.read(LOCATION_FEATURES)["location_id"].implode())
    is_unlisted = ~has_pois & bool(step.files("usage.pois") or OSM_POIS in step.recipe.reads)
    return features.name_unlisted(step.read(LOCATIONS), is_unlisted, "locations have no POI")


def apps_have_categories(step: Step) -> str | None:
    """The table of apps, if there is one, has a category for every app of the log."""
    is_unlisted = pl.col("category").is_null() & bool(step.files("usage.apps"))
    return features.name_unlisted(step.read(APP_FEATURES), is_unlisted, "apps have no category")


def _sum_locations(step: Step, shards: Sequence[pl.LazyFrame]) -> pl.DataFrame:
    key, scratch = ("local_date", "location_id"), step.work_folder(LOCATION_SUMS)
    logs = [shard.select(*key, "count", *POSITION) for shard in shards]
    return add_up_shards(
        "usage/location_sums", key, logs, step.compute, scratch, source="usage_log"
    )


@builds(LOCATION_SUMS, graph="usage", kind=Kind.BY_DATE, reads=[USAGE_LOG])
def location_sums(step: Step) -> pl.DataFrame:
    """Adds up each location's uses and logged positions."""
    return _sum_locations(step, step.shard_scans(USAGE_LOG))


@builds(LOCATION_SUMS, graph="usage", kind=Kind.BY_DATE, files=["usage"], from_totals=True)
def location_sums_of_totals(step: Step) -> pl.DataFrame:
    """Adds up each location's stated uses and logged positions."""
    return _sum_locations(step, [step.totals()])


@builds(
    LOCATIONS,
    graph="usage",
    reads=[LOCATION_SUMS],
    files=["usage", "usage.locations"],
    warnings=[locations_are_listed],
    needs_locations=True,
)
def locations(step: Step) -> pl.DataFrame:
    """Lists the locations, with their positions where any input gives them."""
    are_cells = step.files("usage").h3_resolution is not None
    listed = step.side_table("usage.locations")
    return features.list_locations(step.scan(LOCATION_SUMS), listed, are_cells)


@builds(
    OSM_POIS,
    graph="takes_pois_from_osm",
    reads=[OSM_EXTRACT, LOCATIONS],
    files=["usage"],
    settings=["usage.poi_radius_m"],
)
def osm_pois(step: Step, poi_radius_m: float) -> pl.LazyFrame:
    """Takes the POIs around the locations, in the categories of Wang et al., Table 3."""
    reach_m = features.poi_reach_m(step.files("usage").h3_resolution, poi_radius_m)
    return list_pois(step.work_folder(OSM_EXTRACT), step.read(LOCATIONS), reach_m)


@builds(
    LOCATION_FEATURES,
    graph="usage",
    reads=[LOCATIONS, OSM_POIS],
    files=["usage", "usage.pois"],
    settings=["usage.poi_radius_m"],
    warnings=[locations_have_pois],
)
def location_features(step: Step, poi_radius_m: float) -> pl.DataFrame:
    """Weighs the POI categories around each location by TF-IDF (Wang et al., section 5.2)."""
    pois = step.side_table("usage.pois")
    if pois is None:
        pois = step.read_if_possible(OSM_POIS)
        if pois.is_empty():
            return pl.DataFrame(schema=LOCATION_FEATURES.schema)
    return features.location_features(
        step.read(LOCATIONS), pois, step.files("usage").h3_resolution, poi_radius_m
    )


@builds(APP_SUMS, graph="usage", kind=Kind.BY_DATE, reads=[USAGE_RECORDS])
def app_sums(step: Step) -> pl.DataFrame:
    """Adds up each app's uses."""
    key = ("local_date", "app_id")
    shards = [shard.select(*key, "count") for shard in step.shard_scans(USAGE_RECORDS)]
    return add_up_shards("usage/app_uses", key, shards, step.compute, step.work_folder(APP_SUMS))


@builds(
    APP_FEATURES,
    graph="usage",
    reads=[APP_SUMS],
    files=["usage.apps"],
    warnings=[apps_have_categories],
    needs_apps=True,
)
def app_features(step: Step) -> pl.DataFrame:
    """Gives each app its category (Wang et al., section 5.2)."""
    return features.list_apps(step.scan(APP_SUMS), step.side_table("usage.apps"))
