"""What lies under the report's maps."""

import polars as pl

from whenwhere.osm.surroundings import list_lines, name_uncovered
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import PLACES
from whenwhere.tables.maps import MAP_LINES, OSM_EXTRACT
from whenwhere.tables.usage import LOCATIONS


def _positions(step: Step) -> pl.DataFrame:
    tables = (step.read_if_possible(table) for table in (LOCATIONS, PLACES))
    return pl.concat(rows.select("latitude", "longitude") for rows in tables)


def extract_covers_the_data(step: Step) -> str | None:
    """At least half of the locations and places lie within the extract."""
    return name_uncovered(step.read(OSM_EXTRACT), _positions(step))


# The locations of a log that is made from a lifelog are its places.
@builds(
    MAP_LINES,
    graph="osm",
    reads=[OSM_EXTRACT, PLACES, LEGS],
    warnings=[extract_covers_the_data],
    from_lifelog=True,
)
@builds(
    MAP_LINES,
    graph="osm",
    reads=[OSM_EXTRACT, LOCATIONS, PLACES, LEGS],
    warnings=[extract_covers_the_data],
    from_lifelog=False,
    locations_are_optional=True,
)
def map_lines(step: Step) -> pl.LazyFrame:
    """Takes the streets, railways and water around the locations, places and routes."""
    legs = step.shard_scans(LEGS) if LEGS in step.recipe.reads else []
    return list_lines(step.work_folder(OSM_EXTRACT), _positions(step), legs)
