"""How good the usage log is."""

import polars as pl

from whenwhere.assets.inputs import days_have_usual_volume
from whenwhere.base.dates import on_dates
from whenwhere.base.last_date import Day, Days, count_days, doubt, name_long_doubt
from whenwhere.geography.calendars import Calendar
from whenwhere.inputs.volumes import daily_volumes
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.tables.internal import DAY_SUMS
from whenwhere.tables.quality import USAGE_DAYS, USAGE_QUALITY
from whenwhere.tables.usage import LOCATIONS, USAGE_LOG, USAGE_RECORDS
from whenwhere.usage.id_lifetimes import id_lifetime, name_short_lives
from whenwhere.usage.user_quality import measure_quality


def last_date_keeps_up(step: Step) -> str | None:
    """The log has no more than a month of dates with too few users to be taken for its last."""
    return name_long_doubt(step.read(step.recipe.table))


def ids_last(step: Step) -> str | None:
    """Ids last for longer than a day or a week, which rotating pseudonyms do not."""
    # A shard is a random sample of the ids, so the first speaks for all.
    found = id_lifetime(step.scan(USAGE_RECORDS)) if step.shard_number == 0 else None
    return name_short_lives(found, step.setting("privacy.id_lifetime"))


DAYS_WARNINGS = [days_have_usual_volume, last_date_keeps_up]


def _as_rows(days: Days) -> pl.DataFrame:
    rows = [(date, *day) for date, day in days.items()]
    return pl.DataFrame(rows, DAY_SUMS.schema, orient="row")


@builds(DAY_SUMS, graph="usage", kind=Kind.BY_DATE, reads=[USAGE_LOG])
def day_sums(step: Step) -> pl.DataFrame:
    """Counts each day's users and rows."""
    return _as_rows(count_days(step.shard_scans(USAGE_LOG)))


@builds(DAY_SUMS, graph="usage", kind=Kind.BY_DATE, files=["usage"], from_totals=True)
def day_sums_of_totals(step: Step) -> pl.DataFrame:
    """Counts each day's locations and rows of totals."""
    return _as_rows(count_days([step.totals()]))


@builds(USAGE_DAYS, graph="usage", reads=[DAY_SUMS], settings=["calendar"], warnings=DAYS_WARNINGS)
def usage_days(step: Step, calendar: Calendar) -> pl.DataFrame:
    """Counts each day's rows, to show a file that is missing, cut short or doubled."""
    sums = step.scan(DAY_SUMS).sort("local_date").collect()
    days = {date: Day(clocks, rows) for date, clocks, rows in sums.iter_rows()}
    volumes = daily_volumes(sums.select("local_date", "rows", sensor=pl.lit("usage")), calendar)
    return volumes.with_columns(doubt(days))


@builds(
    USAGE_QUALITY,
    graph="usage",
    kind=Kind.WINDOW,
    reads=[USAGE_LOG, USAGE_RECORDS, LOCATIONS, USAGE_DAYS],
    settings=["usage.bin_minutes", "privacy.id_lifetime"],
    warnings=[ids_last],
    locations_are_optional=True,
)
def usage_quality(step: Step, bin_minutes: int, **_: object) -> pl.DataFrame:
    """Measures each user's gaps, variety and range (Wang et al., figure 3)."""
    days = on_dates(step.scan(USAGE_DAYS), step.dates).filter(pl.col("rows") > 0).collect().height
    log, records = step.scan(USAGE_LOG).select("user_id", "time"), step.read(USAGE_RECORDS)
    return measure_quality(log, records, step.read_if_possible(LOCATIONS), days, bin_minutes)
