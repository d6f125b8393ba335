"""Which readings are things that a person did."""

import polars as pl

from whenwhere.base.database import query
from whenwhere.lifelog.diary.macros import IS_CONTEXT_SENSOR, IS_OVERLAY, IS_SYSTEM_APP


def own_actions(readings: pl.LazyFrame, *, with_system_apps: bool = False) -> pl.LazyFrame:
    """Keeps the readings of what a person did: not Wi-Fi and the like, nor system apps."""
    sensor = pl.col("sensor").cast(pl.String)
    app = pl.when(sensor == "app").then(pl.col("value").cast(pl.String)).fill_null("")
    kinds = readings.select(sensor, app=app).unique().collect()
    kept = query(
        "lifelog/own_actions",
        {"kinds": kinds},
        macros=[IS_CONTEXT_SENSOR, IS_OVERLAY, IS_SYSTEM_APP],
        with_system_apps=with_system_apps,
    )
    # A phone that stays locked is the absence of any action.
    is_idle = (sensor == "screen") & pl.col("value").cast(pl.String).eq_missing("locked")
    return readings.filter(
        ~is_idle, sensor.is_in(kept["sensor"].unique().to_list()), app.is_in(kept["app"].to_list())
    )
