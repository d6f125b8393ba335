"""How good the lifelog is."""

import polars as pl

from whenwhere.assets.usage.quality import DAYS_WARNINGS
from whenwhere.base.database import query, scan
from whenwhere.base.last_date import count_days, doubt
from whenwhere.inputs.volumes import daily_volumes
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.lifelog import LIFELOG_ACTIONS
from whenwhere.tables.quality import LIFELOG_COVERAGE, LIFELOG_DAYS


@builds(LIFELOG_DAYS, graph="lifelog", reads=[LIFELOG_ACTIONS], warnings=DAYS_WARNINGS)
def lifelog_days(step: Step) -> pl.DataFrame:
    """Counts each sensor's daily rows, to show a file that is missing, cut short or doubled."""
    days = count_days(scan([path]) for path in step.paths(LIFELOG_ACTIONS))
    return daily_volumes(step.scan(LIFELOG_ACTIONS)).with_columns(doubt(days))


@builds(LIFELOG_COVERAGE, graph="lifelog", reads=[LIFELOG_ACTIONS, LIFELOG_DAYS])
def lifelog_coverage(step: Step) -> pl.DataFrame:
    """Counts the hours that each sensor covered, for each user and day."""
    # The sensors are everyone's, so one that a phone lacks is null.
    sensors = step.read(LIFELOG_DAYS).select("sensor").unique()
    actions = step.paths(LIFELOG_ACTIONS)
    return query("lifelog/coverage", {"lifelog_actions": actions, "sensors": sensors})
