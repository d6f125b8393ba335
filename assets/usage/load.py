"""The load on each location: counted from users' records, or as a log of totals states it."""

import polars as pl

from whenwhere.base.dates import widened
from whenwhere.base.errors import impersonal
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import SESSION_BINS
from whenwhere.tables.network import LOCATION_LOAD
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.network.shard_totals import add_up_shards
from whenwhere.usage.sessions import with_later_bins
from whenwhere.usage.totals import load_of_totals, name_coarse_rounding, require_whole_periods

# The period of totals is judged with so many days around the new ones, which shows a weekly one.
_PERIOD_DAYS = 14


def most_uses_have_a_position(step: Step) -> str | None:
    """At least half of the uses have a location, and so are in the load."""
    uses = step.scan(USAGE_RECORDS).select(pl.sum("count")).collect().item()
    lacking = uses - step.scan(LOCATION_LOAD).select(pl.sum("uses")).collect().item()
    message = f"{lacking:,} of {uses:,} uses have no location, and are missing from the load"
    return impersonal(message) if 2 * lacking > uses else None


@builds(
    LOCATION_LOAD,
    graph="usage",
    kind=Kind.BY_DATE,
    from_lifelog=False,
    reads=[USAGE_RECORDS, SESSION_BINS],
    warnings=[most_uses_have_a_position],
    needs_locations=True,
)
def location_load(step: Step) -> pl.DataFrame:
    """Counts users, uses and bytes in each shard, and adds the shards up."""
    shards = [
        *map(with_later_bins, step.shard_scans(USAGE_RECORDS), step.shard_scans(SESSION_BINS))
    ]
    scratch = step.work_folder(LOCATION_LOAD)
    by = (*LOCATION_LOAD.key, "local_time", "local_date")
    return add_up_shards("usage/location_load", by, shards, step.compute, scratch)


def rounding_keeps_the_uses(step: Step) -> str | None:
    """Fractional counts are large enough to be rounded to whole uses."""
    return name_coarse_rounding(step.totals(), step.scan(LOCATION_LOAD))


@builds(
    LOCATION_LOAD,
    graph="usage",
    kind=Kind.BY_DATE,
    files=["usage"],
    settings=["usage.bin_minutes", "timezone"],
    warnings=[rounding_keeps_the_uses],
    from_totals=True,
)
def stated_load(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Adds up the totals that the log states for each location and bin."""
    require_whole_periods(step.on(widened(step.dates, _PERIOD_DAYS)).totals(), bin_minutes)
    return load_of_totals(step.totals(), bin_minutes, timezone, step.work_folder(LOCATION_LOAD))
