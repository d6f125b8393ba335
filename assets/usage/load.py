"""The load on each location: counted from users' records, or as a log of totals states it."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.network import LOCATION_LOAD
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.network.shard_totals import add_up_shards
from whenwhere.usage.totals import bin_totals, require_whole_periods

_MOST_ROUNDED_SHARE = 0.01


@builds(
    LOCATION_LOAD, graph="usage", from_lifelog=False, reads=[USAGE_RECORDS], needs_locations=True
)
def location_load(step: Step) -> pl.DataFrame:
    """Counts users, uses and bytes in each shard, and adds the shards up."""
    shards, scratch = step.paths(USAGE_RECORDS), step.work_folder(LOCATION_LOAD)
    return add_up_shards(shards, step.compute, LOCATION_LOAD, scratch)


def rounding_keeps_the_uses(step: Step) -> str | None:
    """Fractional counts are large enough to be rounded to whole uses."""
    count = pl.col("count")
    stated = step.totals().select(count.sum(), has_fractions=(count != count.round()).any())
    total, has_fractions = stated.collect().row(0)
    if not has_fractions:
        return None
    bins = step.scan(LOCATION_LOAD).select(pl.count("uses")).collect().item()
    # Rounding moves a number by a quarter, on average.
    if bins / 4 <= _MOST_ROUNDED_SHARE * total:
        return None
    return impersonal(
        f"The counts are fractions that average {total / bins:.2g} in a bin, and are rounded to "
        "whole uses. Multiply them by 1,000 to keep their detail"
    )


@builds(
    LOCATION_LOAD,
    graph="usage",
    files=["usage"],
    settings=["usage.bin_minutes", "timezone"],
    warnings=[rounding_keeps_the_uses],
    from_totals=True,
)
def stated_load(step: Step, bin_minutes: int, timezone: str) -> pl.DataFrame:
    """Adds up the totals that the log states for each location and bin."""
    totals = step.totals().select("location_id", "time", "local_time", "count", "bytes", "users")
    require_whole_periods(totals, bin_minutes)
    # From a file, DuckDB need not hold the whole log in memory.
    scratch = step.work_folder(LOCATION_LOAD) / "totals.parquet"
    totals.sink_parquet(scratch, compression="lz4", mkdir=True)
    load = bin_totals([scratch], bin_minutes, timezone)
    scratch.unlink()
    return load
