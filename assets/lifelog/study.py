"""The people of a study, and how much their phones sent."""

import datetime as dt

import polars as pl

from whenwhere.base.last_date import is_up_to_last_date
from whenwhere.lifelog.study.compliance import measure_compliance
from whenwhere.lifelog.study.participants import list_participants
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.participants import COMPLIANCE, PARTICIPANTS
from whenwhere.tables.quality import LIFELOG_COVERAGE, LIFELOG_DAYS


@builds(PARTICIPANTS, graph="lifelog", files=["lifelog.participants"], settings=["timezone"])
def participants(step: Step, timezone: str) -> pl.DataFrame:
    """Lists each person of the study's table once, with their dates, devices and attributes."""
    roster = step.files("lifelog.participants").as_roster(timezone)
    if not (roster and step.shard):
        return pl.DataFrame(schema=PARTICIPANTS.schema)
    return list_participants(roster.in_shard(*step.shard))


@builds(
    COMPLIANCE,
    graph="lifelog",
    reads=[LIFELOG_COVERAGE, LIFELOG_DAYS, PARTICIPANTS],
    settings=["first_date", "keep_days"],
)
def compliance(step: Step, first_date: dt.date | None, keep_days: int | None) -> pl.DataFrame:
    """Adds to the coverage every enrolled day, and every person, with no reading."""
    days = step.read(LIFELOG_DAYS)
    # Thin dates count, since it is there that the others have gone silent.
    days = days.filter(is_up_to_last_date(days, with_thin=True))
    if keep_days:
        # A day whose readings were deleted is not one on which none came.
        first_date = days.select(pl.min("local_date")).item()
    coverage, people = step.paths(LIFELOG_COVERAGE), step.paths(PARTICIPANTS)
    return measure_compliance(coverage, people, days, first_date)
