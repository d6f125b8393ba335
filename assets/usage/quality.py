"""How good the usage log is."""

import polars as pl

from whenwhere.assets.inputs import days_have_usual_volume
from whenwhere.base.database import scan
from whenwhere.base.last_date import count_days, doubt, name_long_doubt
from whenwhere.inputs.volumes import daily_volumes
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.tables.quality import USAGE_DAYS, USAGE_QUALITY
from whenwhere.tables.usage import LOCATIONS, USAGE_LOG, USAGE_RECORDS
from whenwhere.usage.user_quality import measure_quality


def last_date_keeps_up(step: Step) -> str | None:
    """The log has no more than a month of dates with too few users to be taken for its last."""
    return name_long_doubt(step.read(step.recipe.table))


DAYS_WARNINGS = [days_have_usual_volume, last_date_keeps_up]


@builds(USAGE_DAYS, graph="usage", reads=[USAGE_LOG], warnings=DAYS_WARNINGS)
def usage_days(step: Step) -> pl.DataFrame:
    """Counts each day's rows, to show a file that is missing, cut short or doubled."""
    volumes = daily_volumes(step.scan(USAGE_LOG).with_columns(sensor=pl.lit("usage")))
    return volumes.with_columns(doubt(count_days(scan([path]) for path in step.paths(USAGE_LOG))))


@builds(USAGE_DAYS, graph="usage", files=["usage"], warnings=DAYS_WARNINGS, from_totals=True)
def days_of_totals(step: Step) -> pl.DataFrame:
    """Counts each day's rows of totals, to show a file that is missing, cut short or doubled."""
    volumes = daily_volumes(step.totals().with_columns(sensor=pl.lit("usage")))
    return volumes.with_columns(doubt(count_days([step.totals()])))


@builds(
    USAGE_QUALITY,
    graph="usage",
    reads=[USAGE_LOG, USAGE_RECORDS, LOCATIONS, USAGE_DAYS],
    settings=["usage.bin_minutes"],
    locations_are_optional=True,
)
def usage_quality(step: Step, bin_minutes: int) -> pl.DataFrame:
    """Measures each user's gaps, variety and range (Wang et al., figure 3)."""
    days = step.read(USAGE_DAYS).filter(pl.col("rows") > 0).height
    tables = step.paths(USAGE_LOG), step.read(USAGE_RECORDS), step.read_if_possible(LOCATIONS)
    return measure_quality(*tables, days, bin_minutes)
