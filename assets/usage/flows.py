"""Where users move, live and work."""

import functools

import polars as pl

from whenwhere.assets.usage.population import logged_dates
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
from whenwhere.tables.population import USAGE_STAYS
from whenwhere.tables.quality import USAGE_DAYS
from whenwhere.tables.usage import LOCATIONS, USAGE_LOG, USAGE_RECORDS
from whenwhere.usage.network.neighbours import find_neighbours
from whenwhere.usage.network.shard_totals import add_up_shards
from whenwhere.usage.population.homes import latest_homes
from whenwhere.usage.sessions import with_later_bins

_over_window = functools.partial(builds, graph="usage", kind=Kind.WINDOW, from_lifelog=False)


@_over_window(LOCATION_NEIGHBOURS, reads=[USAGE_LOG, LOCATIONS])
def location_neighbours(step: Step) -> pl.DataFrame:
    """Finds the locations between which phones go back and forth too often to be travelling."""
    scratch = step.work_folder(LOCATION_NEIGHBOURS)
    log = [s.select("user_id", "time", "location_id", "count") for s in step.shard_scans(USAGE_LOG)]
    return find_neighbours(log, step.read(LOCATIONS), step.compute, scratch)


@_over_window(
    RECORD_LOCATIONS,
    reads=[USAGE_RECORDS, USAGE_STAYS, SESSION_BINS],
    settings=["usage.bin_minutes"],
)
def record_locations(step: Step, bin_minutes: int) -> pl.DataFrame:
    """Gives each record the location of the stay that it belongs to."""
    records = with_later_bins(step.scan(USAGE_RECORDS), step.scan(SESSION_BINS))
    tables = {"records": records, "usage_stays": step.scan(USAGE_STAYS)}
    return query("usage/record_locations", tables, bin_minutes=bin_minutes)


@_over_window(HOURLY_FLOWS, reads=[USAGE_STAYS], settings=["calendar"])
@_over_window(LOCATION_FLOWS, reads=[USAGE_STAYS])
def counted_moves(step: Step, calendar: Calendar | None = None) -> pl.DataFrame:
    """Counts the moves between each two locations, and the users who made them."""
    table, scratch = step.recipe.table, step.work_folder(step.recipe.table)
    shards = [shard.drop_nulls("origin_id") for shard in step.shard_scans(USAGE_STAYS)]
    days = {"swapped_days": calendar.swapped_days()} if calendar else {}
    return add_up_shards(
        f"usage/{table.name}",
        table.key,
        shards,
        step.compute,
        scratch,
        source="usage_stays",
        shared=days,
    )


@_over_window(HOME_AND_WORK, reads=[USAGE_STAYS, USAGE_DAYS])
def home_and_work(step: Step) -> pl.DataFrame:
    """Finds where each user has lately spent most hours, and where else they spend most days."""
    dates = [date for date in logged_dates(step) if date >= step.dates[0]]
    return latest_homes(step.scan(USAGE_STAYS), dates)


@builds(LOCATION_POPULATION, graph="usage", from_lifelog=False, reads=[HOME_AND_WORK])
def location_population(step: Step) -> pl.DataFrame:
    """Counts the homes and the workplaces at each location."""
    return query("usage/location_population", {"home_and_work": step.paths(HOME_AND_WORK)})
