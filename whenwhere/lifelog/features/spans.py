"""The spans that are measured: days, their parts, weeks, and the hours before each answer."""

from collections.abc import Mapping

import polars as pl

from whenwhere.base.database import query
from whenwhere.lifelog.diary.macros import DIARY_SPANS, IS_CONTEXT_SENSOR
from whenwhere.lifelog.features.clocks import Clocks
from whenwhere.lifelog.features.measures import COUNTED_AT, Lifelog, measure_spans
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.settings.day_parts import WEEK, minutes_of
from whenwhere.tables.features import DAILY_FEATURES, SEGMENT_FEATURES
from whenwhere.tables.schema import WALL_CLOCK


def measure_days(lifelog: Lifelog) -> pl.DataFrame:
    """Returns the table `daily_features`: the measures of each user's days."""
    if (dates := _dates(lifelog)).is_empty():
        return DAILY_FEATURES.schema.to_frame()
    days = dates.with_columns(from_minute=0, to_minute=MINUTES_PER_DAY)
    return _measure_on_the_clock(days, lifelog)


def measure_day_parts(lifelog: Lifelog, day_parts: Mapping[str, str]) -> pl.DataFrame:
    """Returns `segment_features`. `day_parts` gives each name its hours, such as `11:30-14`."""
    if (dates := _dates(lifelog)).is_empty():
        return SEGMENT_FEATURES.schema.to_frame()
    mondays = dates.with_columns(pl.col("local_date").dt.truncate("1w")).unique()
    kinds = [(dates, name, *minutes_of(hours)) for name, hours in day_parts.items()]
    spans = pl.concat(
        days.with_columns(segment=pl.lit(name), from_minute=start, to_minute=end)
        for days, name, start, end in (*kinds, (mondays, WEEK, 0, 7 * MINUTES_PER_DAY))
    )
    order = ("user_id", "local_date", "from_minute", "to_minute", "segment")
    return _measure_on_the_clock(spans.sort(order), lifelog)


def measure_surveys(
    lifelog: Lifelog,
    surveys: pl.DataFrame,
    hours: float,
    timezone: str,
    home_zones: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """Returns `survey_features`. A time with no zone is on the person's clock, also abroad."""
    clocks, users = Clocks(lifelog.lifelog_actions, timezone, home_zones), surveys["user_id"]
    written = clocks.instants(users, surveys["local_time"])
    times = written.zip_with(surveys["is_wall_clock"], surveys["time"])
    answers = surveys.with_columns(time=times, local_time=clocks.wall_clocks(users, times))
    spans = answers.sort("user_id", "time", maintain_order=True).select(
        *("user_id", "time", "local_time"),
        local_date=pl.col("local_time").dt.date(),
        answers="attributes",
        start_time=pl.col("time") - pl.duration(microseconds=round(hours * 3.6e9)),
        end_time="time",
        is_whole_days=False,
    )
    return measure_spans(spans, lifelog)


def _dates(lifelog: Lifelog) -> pl.DataFrame:
    """Returns each user's dates that have a reading or a known state."""
    macros = [IS_CONTEXT_SENSOR, DIARY_SPANS, COUNTED_AT]
    return query("features/dates", lifelog._asdict(), macros=macros)


def _measure_on_the_clock(spans: pl.DataFrame, lifelog: Lifelog) -> pl.DataFrame:
    """Measures spans that run from `from_minute` to `to_minute` after `local_date` begins."""
    clocks, midnight = Clocks(lifelog.lifelog_actions), pl.col("local_date").cast(WALL_CLOCK)
    start, end = (
        clocks.instants(
            spans["user_id"], spans.select(midnight + pl.duration(minutes=minute)).to_series()
        )
        for minute in ("from_minute", "to_minute")
    )
    is_whole_days = (pl.col("from_minute") == 0) & (pl.col("to_minute") >= MINUTES_PER_DAY)
    spans = spans.with_columns(start_time=start, end_time=end, is_whole_days=is_whole_days)
    return measure_spans(spans, lifelog)
