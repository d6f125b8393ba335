"""Measures of behaviour."""

import polars as pl

from assets.registry import builds
from resources.build.step import Step
from whenwhere.lifelog.features.days import measure_days
from whenwhere.tables.diary import DIARY
from whenwhere.tables.features import DAILY_FEATURES
from whenwhere.tables.legs import LEGS
from whenwhere.tables.lifelog import LIFELOG_ACTIONS


@builds(DAILY_FEATURES, graph="lifelog", reads=[LIFELOG_ACTIONS, DIARY, LEGS])
def daily_features(step: Step) -> pl.DataFrame:
    """Measures each day's mobility and contact, and the coverage behind them."""
    return measure_days(step.paths(LIFELOG_ACTIONS), step.paths(DIARY), step.paths(LEGS))
