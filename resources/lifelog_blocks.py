"""The blocks of dates in which a lifelog's fixes are read, and what each needs of the others."""

import functools
import math
from collections.abc import Callable

import polars as pl

from whenwhere.base.dates import ALL_DATES, Block, DateRange, runs_of, widened
from whenwhere.base.fingerprints import digest
from whenwhere.lifelog.actions.devices import device_changes, naming_sensors
from whenwhere.lifelog.actions.zones import zone_changes
from whenwhere.lifelog.corrections.spans import corrected_spans
from whenwhere.lifelog.events.readings import IS_GIVEN
from whenwhere.lifelog.legs.trip_fixes import rounded_trips
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import CONDENSED_ACTIONS, DEVICE_SLOTS, SENSOR_DAYS, ZONE_RUNS
from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS
from whenwhere.tables.schema import INSTANT

# A trip that touches a correction is measured again from the fixes of so many days around it.
_DAYS_AROUND_CORRECTIONS = 2


def is_whole_log(step: Step) -> bool:
    """Returns whether the step sees the whole log, and so needs nothing from other blocks."""
    return step.dates == ALL_DATES


def changes_of_devices(step: Step) -> pl.DataFrame:
    """Returns the `device_changes` of the whole log."""
    return device_changes(step.on(ALL_DATES).scan(DEVICE_SLOTS).collect())


def changes_of_zones(step: Step) -> pl.DataFrame:
    """Returns the `zone_changes` of the whole log."""
    return zone_changes(step.on(ALL_DATES).scan(ZONE_RUNS).collect())


def blocks_with_sensors(step: Step) -> list[Block]:
    """Returns the log's blocks, each with a digest of its people's sensors that name devices."""
    naming = naming_sensors(step.scan(SENSOR_DAYS).collect())
    return _also_keyed(step, step.files("lifelog.sources").blocks, lambda _: naming)


def blocks_with_devices(step: Step) -> list[Block]:
    """Returns those blocks, each also with a digest of the devices that its people carry."""
    in_force = functools.partial(_in_force, changes_of_devices(step), ("user_id", "device"))
    return _also_keyed(step, blocks_with_sensors(step), in_force)


def blocks_with_zones(step: Step) -> list[Block]:
    """Returns those blocks, each also with a digest of the zones that its people are in."""
    in_force = functools.partial(_in_force, changes_of_zones(step), ("user_id",))
    return _also_keyed(step, blocks_with_devices(step), in_force)


def _also_keyed(
    step: Step, blocks: list[Block], rows_on: Callable[[DateRange], pl.DataFrame]
) -> list[Block]:
    """Adds to each block's key a digest of `rows_on` its dates, for the users who report then."""
    days = step.scan(SENSOR_DAYS).select("user_id", "local_date").unique().collect()

    def key(block: Block) -> str:
        # A reading's date in the log can be a day from its date in UTC.
        dates = widened(block.seen, 1)
        present = days.filter(pl.col("local_date").is_between(*dates))
        return digest([block.key, _digest_of(rows_on(dates).join(present, "user_id", "semi"))])

    return [block._replace(key=key(block)) for block in blocks]


def _in_force(changes: pl.DataFrame, owner: tuple[str, ...], dates: DateRange) -> pl.DataFrame:
    """Returns the changes that hold on some dates. Each holds until its owner's next."""
    date = pl.col("time").dt.date()
    lasts = (date.shift(-1).over(owner) >= dates[0]).fill_null(True)
    return changes.sort("time").filter(date <= dates[1], lasts)


def _digest_of(rows: pl.DataFrame) -> str:
    """Returns a digest of some rows, whatever their order."""
    return digest([len(rows), (rows.hash_rows() // 2**32).sum()])


def stated_before(actions: pl.LazyFrame, dates: DateRange) -> pl.LazyFrame:
    """Returns the stated visits and trips that begin before some dates, and last into them."""
    lasts = pl.col("end_time").dt.date() >= dates[0]
    stated = actions.filter(IS_GIVEN, pl.col("local_date") < dates[0], lasts)
    return stated.select(LIFELOG_ACTIONS.schema.names())


def blocks_of_events(step: Step) -> list[Block]:
    """Returns the log's blocks, with margins that also hold the longest silence in a stay.

    Each has a digest of what is `stated_before` it.
    """
    days = math.floor(step.setting("lifelog.events").longest_silence_hours / 24)
    stated = step.scan(CONDENSED_ACTIONS).filter(IS_GIVEN).collect().lazy()

    def with_margins(block: Block) -> Block:
        seen = widened(block.seen, days)
        return block._replace(seen=seen, key=_digest_of(stated_before(stated, seen).collect()))

    return [*map(with_margins, step.files("lifelog.sources").blocks)]


def blocks_with_trips(step: Step) -> list[Block]:
    """Returns the log's blocks, each with a digest of the trips that it sees."""
    trips = rounded_trips(step.read(EVENTS))
    start, end = (pl.col(name).cast(INSTANT).dt.date() for name in ("start_us", "end_us"))

    def key(block: Block) -> str:
        return _digest_of(trips.filter(start <= block.seen[1], end >= block.seen[0]))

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
