"""A person's towns and holidays."""

import polars as pl

from whenwhere.lifelog.diary.holidays import list_holidays
from whenwhere.lifelog.diary.tables import list_town_days
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.diary import DIARY
from whenwhere.tables.lifelog import PLACES
from whenwhere.tables.whereabouts import HOLIDAYS, TOWN_DAYS


@builds(TOWN_DAYS, graph="lifelog", reads=[DIARY, PLACES])
def town_days(step: Step) -> pl.DataFrame:
    """Adds up each day's stays by town and country."""
    return list_town_days(step.read(DIARY), step.read(PLACES))


@builds(HOLIDAYS, graph="lifelog", reads=[DIARY, PLACES])
def holidays(step: Step) -> pl.DataFrame:
    """Groups the nights far from home into holidays."""
    return list_holidays(step.read(DIARY), step.read(PLACES))
