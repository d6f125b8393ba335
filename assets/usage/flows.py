"""Where users move, live and work."""

import polars as pl

from whenwhere.base.database import query
from whenwhere.geography.calendars import Calendar
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.flows import (
    HOME_AND_WORK,
    HOURLY_FLOWS,
    LOCATION_FLOWS,
    LOCATION_NEIGHBOURS,
    LOCATION_POPULATION,
    RECORD_LOCATIONS,
)
from whenwhere.tables.internal import SESSION_BINS
from whenwhere.tables.usage import LOCATIONS, USAGE_LOG, USAGE_RECORDS
from whenwhere.usage.network import flows
from whenwhere.usage.network.shard_totals import add_up_shards


@builds(
    LOCATION_NEIGHBOURS,
    graph="usage",
    kind=Kind.WINDOW,
    from_lifelog=False,
    reads=[USAGE_LOG, LOCATIONS],
)
def location_neighbours(step: Step) -> pl.DataFrame:
    """Finds the locations between which phones go back and forth too often to be travelling."""
    scratch = step.work_folder(LOCATION_NEIGHBOURS)
    log = [s.select("user_id", "time", "location_id", "count") for s in step.shard_scans(USAGE_LOG)]
    return flows.find_neighbours(log, step.read(LOCATIONS), step.compute, scratch)


@builds(
    RECORD_LOCATIONS,
    graph="usage",
    kind=Kind.WINDOW,
    from_lifelog=False,
    reads=[USAGE_RECORDS, LOCATION_NEIGHBOURS, SESSION_BINS],
    settings=["usage.bin_minutes"],
)
def record_locations(step: Step, bin_minutes: int) -> pl.DataFrame:
    """Gives each brief visit to the neighbour that the phone flipped from, and marks the moves."""
    neighbours = step.paths(LOCATION_NEIGHBOURS)
    sessions = step.scan(SESSION_BINS).collect()
    return flows.locate_records(step.paths(USAGE_RECORDS), neighbours, bin_minutes, sessions)


@builds(
    HOURLY_FLOWS, graph="usage", from_lifelog=False, reads=[RECORD_LOCATIONS], settings=["calendar"]
)
@builds(LOCATION_FLOWS, graph="usage", from_lifelog=False, reads=[RECORD_LOCATIONS])
def counted_moves(step: Step, calendar: Calendar | None = None) -> pl.DataFrame:
    """Counts the moves between each two locations, and the users who made them."""
    table, source = step.recipe.table, RECORD_LOCATIONS.name
    shards, scratch = step.paths(RECORD_LOCATIONS), step.work_folder(table)
    days = {"swapped_days": calendar.swapped_days()} if calendar else {}
    return add_up_shards(
        table.name, table.key, shards, step.compute, scratch, source=source, shared=days
    )


@builds(
    HOME_AND_WORK,
    graph="usage",
    from_lifelog=False,
    reads=[RECORD_LOCATIONS],
    settings=["calendar"],
)
def home_and_work(step: Step, calendar: Calendar) -> pl.DataFrame:
    """Finds where each user spends most nights, and where else they spend most working days."""
    located, days = step.paths(RECORD_LOCATIONS), calendar.swapped_days()
    return query("usage/home_and_work", {"record_locations": located, "swapped_days": days})


@builds(LOCATION_POPULATION, graph="usage", from_lifelog=False, reads=[HOME_AND_WORK])
def location_population(step: Step) -> pl.DataFrame:
    """Counts the homes and the workplaces at each location."""
    return query("usage/location_population", {"home_and_work": step.paths(HOME_AND_WORK)})
