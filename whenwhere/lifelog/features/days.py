"""The measures of each day."""

import polars as pl

from whenwhere.database import Rows, query
from whenwhere.lifelog.diary.macros import DIARY_SPANS


def measure_days(lifelog_actions: Rows, diary: Rows, legs: Rows) -> pl.DataFrame:
    """The table `daily_features`: each day's mobility and contact."""
    tables = {"lifelog_actions": lifelog_actions, "diary": diary, "legs": legs}
    return query("lifelog/daily_features", tables, macros=[DIARY_SPANS])
