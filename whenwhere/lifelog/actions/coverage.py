"""How much of each day each sensor saw."""

import polars as pl

from whenwhere.base.database import Rows, query


def measure_coverage(lifelog_actions: Rows, sensors: pl.Series) -> pl.DataFrame:
    """Returns `lifelog_coverage`. `sensors` are everyone's, so one that a phone lacks is null."""
    tables = {"lifelog_actions": lifelog_actions, "sensors": sensors.unique().to_frame("sensor")}
    return query("lifelog/coverage", tables)
