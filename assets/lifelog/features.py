"""Measures of behaviour."""

import polars as pl

from whenwhere.lifelog.features.measures import Lifelog
from whenwhere.lifelog.features.spans import measure_day_parts, measure_days, measure_surveys
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.step import Step
from whenwhere.resources.self_reports import shard_answers
from whenwhere.tables.diary import DIARY
from whenwhere.tables.features import DAILY_FEATURES, SEGMENT_FEATURES, SURVEY_FEATURES
from whenwhere.tables.internal import CONDENSED_ACTIONS
from whenwhere.tables.legs import LEGS
from whenwhere.tables.participants import PARTICIPANTS

_MEASURED = (CONDENSED_ACTIONS, DIARY, LEGS)
# The wide form has the participants' own columns, so `--select` must bring those up to date too.
_READ = (*_MEASURED, PARTICIPANTS)


@builds(DAILY_FEATURES, graph="lifelog", reads=_READ)
def daily_features(step: Step) -> pl.DataFrame:
    """Measures each day's mobility, contact and use of the phone, and the coverage behind them."""
    return measure_days(Lifelog(*map(step.part_paths, _MEASURED)))


@builds(SEGMENT_FEATURES, graph="lifelog", reads=_READ, settings=["lifelog.segments"])
def segment_features(step: Step, segments: dict[str, str]) -> pl.DataFrame:
    """Takes the measures of `daily_features` for each part of the day, and for each week."""
    return measure_day_parts(Lifelog(*map(step.part_paths, _MEASURED)), segments)


def answers_have_readings(step: Step) -> str | None:
    """Everyone who answered a survey is in the lifelog, under the same id."""
    known = step.scan(CONDENSED_ACTIONS).select("user_id").unique().collect()
    strangers = shard_answers(step).join(known, "user_id", "anti", maintain_order="left")
    if strangers.is_empty():
        return None
    first = strangers.row(0, named=True)
    return (
        f"{strangers.height:,} of the answers are by users with no readings, "
        f"first {first['file']} line {first['line']}"
    )


@builds(
    SURVEY_FEATURES,
    graph="lifelog",
    reads=_READ,
    files=["lifelog.surveys"],
    settings=["lifelog.survey_hours", "timezone"],
    warnings=[answers_have_readings],
)
def survey_features(step: Step, survey_hours: float, timezone: str) -> pl.DataFrame:
    """Takes the measures of `daily_features` for the hours before each answer to a survey."""
    answers = shard_answers(step)
    if answers.is_empty():
        return pl.DataFrame(schema=SURVEY_FEATURES.schema)
    home_zones = dict(step.read(PARTICIPANTS).select("user_id", "timezone").iter_rows())
    lifelog = Lifelog(*map(step.part_paths, _MEASURED))
    return measure_surveys(lifelog, answers, survey_hours, timezone, home_zones)
