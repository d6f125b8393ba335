"""The zones by which people are counted."""

import polars as pl

from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.usage import LOCATIONS
from whenwhere.tables.zones import ZONE_OUTLINES, ZONES
from whenwhere.usage.population.zones import (
    Zoning,
    list_outlines,
    list_zones,
    name_missing_populations,
    name_unzoned,
)


def _zoning(step: Step) -> Zoning:
    return Zoning(step.side_table("usage.zones"), step.setting("usage.zone_h3_resolution"))


def locations_have_zones(step: Step) -> str | None:
    """Every location with uses lies in a zone."""
    return name_unzoned(_zoning(step), step.read(LOCATIONS))


def zones_have_populations(step: Step) -> str | None:
    """Every zone has a population, or none has."""
    return name_missing_populations(step.read(ZONES))


@builds(
    ZONES,
    graph="usage",
    reads=[LOCATIONS],
    files=["usage.zones"],
    settings=["usage.zone_h3_resolution"],
    warnings=[locations_have_zones, zones_have_populations],
    from_lifelog=False,
)
def zones(step: Step, **_: object) -> pl.DataFrame:
    """Lists the given zones, or else the H3 cells that hold the locations."""
    return list_zones(_zoning(step), step.read(LOCATIONS))


@builds(ZONE_OUTLINES, graph="usage", reads=[ZONES], files=["usage.zones"], from_lifelog=False)
def zone_outlines(step: Step) -> pl.DataFrame:
    """Gives each zone its polygons, where it has any."""
    return list_outlines(step.read(ZONES), step.side_table("usage.zones"))
