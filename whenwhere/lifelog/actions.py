"""The paper's actions (section 2.1): a sensor, a value and a time."""

import polars as pl

from whenwhere.lifelog.zones import follow_zones, wall_clocks


def list_actions(
    readings: pl.LazyFrame, apps: pl.DataFrame | None, timezone: str, follow_timezones: bool
) -> pl.DataFrame:
    """`lifelog_actions`: the readings in time order, with local times and apps' categories."""
    categories = dict(apps.select("app_id", "category").iter_rows()) if apps is not None else {}
    of_app = pl.col("value").replace_strict(categories, default=None, return_dtype=pl.String)
    actions = (
        readings.with_columns(category=pl.coalesce(pl.when(sensor="app").then(of_app), "category"))
        .sort("user_id", "time", maintain_order=True)
        .collect()
    )
    if not follow_timezones:
        return actions.with_columns(timezone=pl.lit(timezone))
    zones = follow_zones(actions, timezone)
    clocks = wall_clocks(actions["time"], zones)
    return actions.with_columns(timezone=zones, local_time=clocks, local_date=clocks.dt.date())
