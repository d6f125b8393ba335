"""The busiest hours of each location."""

import polars as pl

from whenwhere.base.database import query
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.network import BUSY_HOURS, LOCATION_LOAD


@builds(BUSY_HOURS, graph="usage", kind=Kind.WINDOW, from_lifelog=False, reads=[LOCATION_LOAD])
def busy_hours(step: Step) -> pl.DataFrame:
    """Ranks each location's hours of the day by their uses, and by their traffic."""
    return query("usage/busy_hours", {"location_load": step.paths(LOCATION_LOAD)})
