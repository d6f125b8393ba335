"""How good the lifelog is."""

import polars as pl

from whenwhere.assets.usage.quality import DAYS_WARNINGS
from whenwhere.base.database import query
from whenwhere.base.last_date import count_days, doubt
from whenwhere.geography.calendars import Calendar
from whenwhere.inputs.volumes import daily_volumes
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import CONDENSED_ACTIONS
from whenwhere.tables.quality import LIFELOG_COVERAGE, LIFELOG_DAYS


@builds(
    LIFELOG_DAYS,
    graph="lifelog",
    reads=[CONDENSED_ACTIONS],
    settings=["calendar"],
    warnings=DAYS_WARNINGS,
)
def lifelog_days(step: Step, calendar: Calendar) -> pl.DataFrame:
    """Counts each sensor's daily rows, to show a file that is missing, cut short or doubled."""
    counts = (
        step.scan(CONDENSED_ACTIONS).group_by("sensor", "local_date").agg(rows=pl.sum("readings"))
    )
    days = count_days(step.shard_scans(CONDENSED_ACTIONS))
    return daily_volumes(counts.collect(), calendar).with_columns(doubt(days))


@builds(LIFELOG_COVERAGE, graph="lifelog", reads=[CONDENSED_ACTIONS, LIFELOG_DAYS])
def lifelog_coverage(step: Step) -> pl.DataFrame:
    """Counts the hours that each sensor covered, for each user and day."""
    # The sensors are everyone's, so one that a phone lacks is null.
    sensors = step.read(LIFELOG_DAYS).select("sensor").unique()
    actions = step.part_paths(CONDENSED_ACTIONS)
    return query("lifelog/coverage", {"condensed_actions": actions, "sensors": sensors})
