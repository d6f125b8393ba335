"""Where people stay and live, and how many are in each zone."""

import datetime as dt
import functools
from collections.abc import Callable

import polars as pl

from whenwhere.base.dates import Block, moved, overlap
from whenwhere.base.fingerprints import digest
from whenwhere.geography.calendars import Calendar
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import DAY_SPANS
from whenwhere.tables.population import (
    RELOCATIONS,
    USAGE_STAYS,
    USER_HOMES,
    ZONE_PRESENCE,
    ZONE_RESIDENTS,
    ZONE_TRIPS,
    ZONE_VISITORS,
)
from whenwhere.tables.quality import USAGE_DAYS
from whenwhere.tables.usage import USAGE_LOG
from whenwhere.usage.network.shard_totals import add_up_shards
from whenwhere.usage.population import counts, homes, stays
from whenwhere.usage.population.logged_days import believed_dates
from whenwhere.usage.population.subscribers import machine_ids
from whenwhere.usage.population.zones import Zoning

_by_date = functools.partial(builds, graph="usage", kind=Kind.BY_DATE, from_lifelog=False)
_scaled = functools.partial(_by_date, files=["usage.zones"])


def logged_dates(step: Step) -> list[dt.date]:
    """Returns the dates on which people are counted, in order."""
    return believed_dates(step.scan(USAGE_DAYS))


def _keyed(blocks: list[Block], dates: list[dt.date]) -> list[Block]:
    """Makes each block depend on which of the dates that it sees count as logged."""
    return [
        block._replace(key=digest([d for d in dates if overlap((d, d), block.seen)])[:16])
        for block in blocks
    ]


@_by_date(DAY_SPANS, reads=[USAGE_LOG])
def day_spans(step: Step) -> pl.LazyFrame:
    """Finds the first and the last time of each date."""
    return stays.span_days(*step.shard_scans(USAGE_LOG))


def fortnights(step: Step) -> list[Block]:
    """Returns a block for each fortnight of the log, which sees the weeks around it."""
    dates = logged_dates(step)
    return _keyed(stays.fortnights(dates), dates)


@_by_date(
    USAGE_STAYS,
    blocks=fortnights,
    reads=[USAGE_LOG, USAGE_DAYS, DAY_SPANS],
    files=["usage.locations", "usage.zones", "usage.subscribers"],
    settings=["usage.zone_h3_resolution", "calendar"],
)
def usage_stays(step: Step, zone_h3_resolution: int, calendar: Calendar) -> pl.DataFrame:
    """Finds where each user was in each half hour, by a hidden Markov model of their routine."""

    def read_fixed_tables() -> stays.FixedTables:
        zoning = Zoning(step.side_table("usage.zones"), zone_h3_resolution)
        machines = machine_ids(step.side_table("usage.subscribers"))
        return stays.FixedTables(zoning, step.side_table("usage.locations"), machines, calendar)

    spans = step.scan(DAY_SPANS).filter(pl.col("local_date").is_in(logged_dates(step))).collect()
    fixed = step.once(read_fixed_tables)
    return stays.find_stays(step.scan(USAGE_LOG), spans, fixed, step.own_dates)


def months(step: Step) -> list[Block]:
    """Returns a block for each month of the log, which sees the dates that it is judged on."""
    dates = logged_dates(step)
    periods = homes.month_periods(dates).items()
    return _keyed([Block((m, m), seen, is_built_alone=True) for m, seen in periods], dates)


@_by_date(USER_HOMES, blocks=months, reads=[USAGE_STAYS, USAGE_DAYS])
def user_homes(step: Step) -> pl.DataFrame:
    """Finds where each resident spent most of the month's hours."""
    month, dates = step.own_dates[0], logged_dates(step)
    return homes.monthly_homes(step.scan(USAGE_STAYS), dates, month, step.dates)


@_by_date(ZONE_RESIDENTS, reads=[USER_HOMES])
def zone_residents(step: Step) -> pl.DataFrame:
    """Counts the homes in each zone."""
    return counts.count_residents(step.scan(USER_HOMES))


def _census(step: Step) -> counts.Census:
    populations = Zoning(step.side_table("usage.zones"), 0).populations()
    return counts.Census.of(step.scan(ZONE_RESIDENTS).collect(), populations)


def _add_up(step: Step) -> Callable[..., pl.DataFrame]:
    scratch = step.work_folder(step.recipe.table)
    return functools.partial(add_up_shards, compute=step.compute, scratch=scratch)


def months_and_those_before(step: Step) -> list[Block]:
    """Returns a block for each month with homes, which sees those in which people last had one."""
    days = 31 * counts.MAX_MONTHS_BETWEEN_HOMES
    firsts = step.rows_by_date(USER_HOMES)
    return [Block((first, first), (moved(first, -days), first)) for first in firsts]


@_scaled(RELOCATIONS, blocks=months_and_those_before, reads=[USER_HOMES, ZONE_RESIDENTS])
def relocations(step: Step) -> pl.DataFrame:
    """Counts the residents whose home is not the one that they last had."""
    weighed = [*map(_census(step).weigh_homes, step.shard_scans(USER_HOMES))]
    return counts.count_relocations(weighed, _add_up(step))


def dates_in_their_months(step: Step) -> list[Block]:
    """Returns a block for each date with stays, which sees back to its month's homes."""
    return [Block((d, d), (d.replace(day=1), d)) for d in step.rows_by_date(USAGE_STAYS)]


def _weighed_stays(step: Step) -> list[pl.LazyFrame]:
    own = step.on(step.own_dates).shard_scans(USAGE_STAYS)
    return [*map(_census(step).weigh_stays, own, step.shard_scans(USER_HOMES))]


_from_stays = functools.partial(
    _scaled, blocks=dates_in_their_months, reads=[USAGE_STAYS, USER_HOMES, ZONE_RESIDENTS]
)


@_from_stays(ZONE_PRESENCE, settings=["timezone"])
def zone_presence(step: Step, timezone: str) -> pl.DataFrame:
    """Counts the people in each zone at half past each hour."""
    return counts.count_presence(_weighed_stays(step), _add_up(step), timezone)


@_from_stays(ZONE_TRIPS)
def zone_trips(step: Step) -> pl.DataFrame:
    """Counts the moves from stay to stay between each two zones."""
    return counts.count_trips(_weighed_stays(step), _add_up(step))


@_from_stays(ZONE_VISITORS)
def zone_visitors(step: Step) -> pl.DataFrame:
    """Counts the people who stay outside their home zone."""
    return counts.count_visitors(_weighed_stays(step), _add_up(step))
