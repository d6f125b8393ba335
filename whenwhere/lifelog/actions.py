"""The paper's actions (section 2.1): a sensor, a value and a time."""

import polars as pl


def list_actions(readings: pl.LazyFrame, apps: pl.DataFrame | None) -> pl.LazyFrame:
    """`lifelog_actions`: the readings in time order, with the category of each app."""
    categories = dict(apps.select("app_id", "category").iter_rows()) if apps is not None else {}
    category = pl.col("value").replace_strict(categories, default=None, return_dtype=pl.String)
    return readings.with_columns(category=pl.when(sensor="app").then(category)).sort(
        "user_id", "time", maintain_order=True
    )
