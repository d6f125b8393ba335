"""The blocks of dates in which a lifelog's fixes are read, and what corrections need."""

import math

import polars as pl

from whenwhere.base.dates import Block, runs_of, widened
from whenwhere.base.fingerprints import digest
from whenwhere.lifelog.corrections.spans import corrected_spans
from whenwhere.lifelog.legs.trip_fixes import rounded_trips
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import CONDENSED_ACTIONS
from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS
from whenwhere.tables.schema import INSTANT

# A trip that touches a correction is measured again from the fixes of so many days around it.
_DAYS_AROUND_CORRECTIONS = 2


def blocks_of_events(step: Step) -> list[Block]:
    """Returns the log's blocks, with margins that also hold the longest silence in a stay."""
    days = math.floor(step.setting("lifelog.events").longest_silence_hours / 24)
    blocks = step.files("lifelog.sources").blocks
    return [block._replace(seen=widened(block.seen, days)) for block in blocks]


def blocks_with_trips(step: Step) -> list[Block]:
    """Returns the log's blocks, each with a digest of the trips that it sees."""
    trips = rounded_trips(step.read(EVENTS))
    start, end = (pl.col(name).cast(INSTANT).dt.date() for name in ("start_us", "end_us"))

    def key(block: Block) -> str:
        seen = trips.filter(start <= block.seen[1], end >= block.seen[0])
        return digest([len(seen), (seen.hash_rows() // 2**32).sum()])

    return [block._replace(key=key(block)) for block in step.files("lifelog.sources").blocks]


def actions_for_corrections(
    step: Step, corrections: pl.DataFrame | None, events: pl.DataFrame
) -> pl.LazyFrame:
    """Returns the condensed readings, but all of them on the dates around each correction."""
    condensed = step.scan(CONDENSED_ACTIONS).select(LIFELOG_ACTIONS.schema.names())
    if corrections is None:
        return condensed
    ends = corrected_spans(corrections, events).select(
        pl.col("start_us", "end_us").cast(INSTANT).dt.date()
    )
    near = [widened(dates, _DAYS_AROUND_CORRECTIONS) for dates in ends.unique().iter_rows()]
    dates = [d for d in step.rows_by_date(LIFELOG_ACTIONS) if any(a <= d <= b for a, b in near)]
    whole = (step.on(run).scan(LIFELOG_ACTIONS) for run in runs_of(dates))
    return pl.concat([condensed.filter(~pl.col("local_date").is_in(dates)), *whole])
