"""An operator's own tables: load on each location, and flows between them."""

import polars as pl

from assets.registry import builds
from resources.build.step import Step
from whenwhere.database import query
from whenwhere.tables.network import BUSY_HOURS, LOCATION_FLOWS, LOCATION_LOAD
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.network.shard_totals import add_up_shards


@builds(LOCATION_LOAD, graph="usage", bridged=False, reads=[USAGE_RECORDS])
def location_load(step: Step) -> pl.DataFrame:
    """Counts users, uses and bytes in each shard, and adds the shards up."""
    shards, scratch = step.paths(USAGE_RECORDS), step.work_folder(LOCATION_LOAD)
    return add_up_shards(shards, step.compute, LOCATION_LOAD, scratch)


@builds(BUSY_HOURS, graph="usage", bridged=False, reads=[LOCATION_LOAD])
def busy_hours(step: Step) -> pl.DataFrame:
    """Ranks each location's hours of the day by their uses."""
    return query("usage/busy_hours", {"location_load": step.paths(LOCATION_LOAD)})


@builds(
    LOCATION_FLOWS,
    graph="usage",
    bridged=False,
    reads=[USAGE_RECORDS],
    settings=["usage.bin_minutes"],
)
def location_flows(step: Step, bin_minutes: int) -> pl.DataFrame:
    """Counts moves between the main locations of consecutive records."""
    shards, scratch = step.paths(USAGE_RECORDS), step.work_folder(LOCATION_FLOWS)
    return add_up_shards(shards, step.compute, LOCATION_FLOWS, scratch, bin_minutes=bin_minutes)
