"""Whole recordings that are dated 1,024 weeks early, which only a person's other files show."""

import polars as pl

from whenwhere.geography.timezones import from_the_wall, on_the_wall
from whenwhere.inputs.parsing.rollover import ROLLOVER, has_slipped, spans_a_rollover
from whenwhere.lifelog.actions.zones import home_zones
from whenwhere.tables.lifelog import LIFELOG_ACTIONS


def without_rollover(readings: pl.LazyFrame, home: str) -> pl.LazyFrame:
    """Moves on readings that GPS has dated 1,024 weeks early. Any repeats then count once."""
    if not spans_a_rollover(readings.select("time")):
        return readings
    time = pl.col("time").dt.replace_time_zone(None)
    is_early = has_slipped(time, pl.col("latitude").is_not_null(), ["user_id"])
    rows = readings.with_columns(is_early=is_early, zone=home_zones(readings, home)).collect()
    early = rows.filter("is_early").partition_by("zone")
    mended = pl.concat([rows.filter(~pl.col("is_early")), *map(_one_rollover_later, early)])
    distinct = mended.unique(LIFELOG_ACTIONS.key, keep="first", maintain_order=True)
    return distinct.drop("is_early", "zone").lazy()


def _one_rollover_later(rows: pl.DataFrame) -> pl.DataFrame:
    """Moves readings 1,024 weeks on. A bare wall clock keeps its time of day, in any season."""
    zone, time = str(rows["zone"][0]), pl.col("time")
    by_clock = pl.lit(from_the_wall(rows["local_time"] + ROLLOVER, zone)) - time
    shift = pl.when("is_wall_clock").then(by_clock).otherwise(ROLLOVER)
    rows = rows.with_columns(pl.col("time", "end_time") + shift)
    clock = on_the_wall(rows["time"], zone)
    return rows.with_columns(local_time=clock, local_date=clock.dt.date())
