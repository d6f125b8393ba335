"""The paper's actions (section 2.1): a sensor, a value and a time."""

import polars as pl

from whenwhere.lifelog.actions.devices import with_carried
from whenwhere.lifelog.actions.rollover import without_rollover
from whenwhere.lifelog.actions.zones import (
    follow_zones,
    home_zones,
    list_zone_runs,
    wall_clocks,
    zone_changes,
)
from whenwhere.tables.lifelog import NAMING_SENSORS


def reading_numbers() -> pl.Expr:
    """Returns the column `number`: a reading's `value` as a number, if its sensor measures one."""
    number = pl.col("value").cast(pl.Float64, strict=False)
    # Not NaN or infinity, nor so near it that a sum would overflow.
    is_measured = ~pl.col("sensor").is_in(NAMING_SENSORS) & (number.abs() < 1e100)
    return pl.when(is_measured).then(number).alias("number")


def list_actions(
    readings: pl.LazyFrame,
    apps: pl.DataFrame | None,
    timezone: str,
    follow_timezones: bool,
    devices: pl.DataFrame | None = None,
    zones: pl.DataFrame | None = None,
) -> pl.LazyFrame:
    """Returns `lifelog_actions`: readings with local time, category, number and `is_carried`.

    Readings that are only a part of a log need the changes of `devices` and `zones` in all of it.
    """
    categories = dict(apps.select("app_id", "category").iter_rows()) if apps is not None else {}
    of_app = pl.col("value").replace_strict(categories, default=None, return_dtype=pl.String)
    category = pl.coalesce(pl.when(sensor="app").then(of_app), "category")
    readings = without_rollover(readings, timezone)
    actions = with_carried(readings, devices).with_columns(reading_numbers(), category=category)
    if not follow_timezones:
        return actions.with_columns(timezone=home_zones(readings, timezone))
    if zones is None:
        zones = zone_changes(list_zone_runs(actions, timezone))
    instants, names = follow_zones(actions, zones, timezone)
    clocks = wall_clocks(instants, names)
    local = pl.LazyFrame({"timezone": names, "local_time": clocks, "local_date": clocks.dt.date()})
    return pl.concat([actions.drop("local_time", "local_date"), local], how="horizontal")
