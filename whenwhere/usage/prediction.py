"""Answers to tables of questions (section 4)."""

import datetime as dt
from collections.abc import Iterator

import polars as pl

from whenwhere.errors import UserError
from whenwhere.usage.forecast import Forecast, Questions
from whenwhere.usage.model import Patterns, UserCounts, count_matrix, positions_in
from whenwhere.usage.predictors import PREDICTORS
from whenwhere.usage.records import SIDES, Side, bin_hour, other_side

_QUESTIONS_AT_ONCE = 20_000
_LIKELIEST = 3


def encode(rows: pl.DataFrame, patterns: Patterns, users: UserCounts, target: Side) -> Questions:
    """`rows` has `question` (from 0), `user_id`, `hour`, and the known side with its `count`."""
    first = rows.unique("question").sort("question")
    side = other_side(target)
    vocabulary = patterns.vocabulary[side]
    known = count_matrix(
        rows["question"].to_numpy(),
        positions_in(vocabulary, rows[f"{side}_id"]),
        rows["count"].to_numpy(),
        (first.height, len(vocabulary)),
    )
    user = positions_in(users.user_ids, first["user_id"])
    return Questions(user, first["hour"].to_numpy(), known)


def forecasts(
    patterns: Patterns, users: UserCounts, questions: Questions, target: Side, model: str
) -> Iterator[tuple[int, Forecast]]:
    """The answers in pieces of bounded size, each with the number of its first question."""
    for start in range(0, max(len(questions.user), 1), _QUESTIONS_AT_ONCE):
        piece = questions.between(start, start + _QUESTIONS_AT_ONCE)
        yield start, PREDICTORS[model](patterns, users, piece, target)


def _ranked(
    rows: pl.DataFrame, patterns: Patterns, users: UserCounts, target: Side, model: str, top: int
) -> pl.DataFrame:
    questions = encode(rows, patterns, users, target)
    return pl.concat(
        forecast.ranked(top, patterns.vocabulary[target]).with_columns(pl.col("question") + start)
        for start, forecast in forecasts(patterns, users, questions, target, model)
    ).rename({"id": f"{target}_id"})


def predict(
    patterns: Patterns,
    user_patterns: pl.DataFrame | pl.LazyFrame,
    questions: pl.DataFrame,
    target: Side,
    top: int = _LIKELIEST,
    model: str = "paper",
) -> pl.DataFrame:
    """Answer rows of `query_id`, `user_id`, `local_time` and, if it is known, the other side."""
    known = f"{other_side(target)}_id"
    query_ids = questions["query_id"].unique(maintain_order=True)
    rows = questions.select(
        "query_id",
        "user_id",
        pl.col(known) if known in questions else pl.lit(None, pl.String).alias(known),
        question=positions_in(query_ids, questions["query_id"]),
        hour=bin_hour(patterns.bin_minutes),
        count=1,
    )
    mixed = rows.filter(pl.struct("user_id", "hour").n_unique().over("question") > 1)
    if mixed.height:
        raise UserError(
            f"The rows of query_id {mixed['query_id'][0]!r} differ in user or time bin. Rows with "
            "one query_id are one question: give each question its own."
        )
    asked = user_patterns.lazy().filter(pl.col("user_id").is_in(rows["user_id"].unique().implode()))
    users = UserCounts.of_table(asked.collect(), patterns)
    answers = _ranked(rows, patterns, users, target, model, top)
    query_id = query_ids.gather(answers["question"])
    return answers.select(query_id, "rank", f"{target}_id", "probability")


def predict_next_day(
    patterns: Patterns, user_patterns: pl.DataFrame, timezone: str, model: str
) -> pl.DataFrame:
    """`predictions`: every user in every hour of the day after the log, which may have 23 or 25."""
    date = patterns.last_date + dt.timedelta(days=1)
    users = UserCounts.of_table(user_patterns, patterns)
    rows = (
        users.user_ids.to_frame()
        .join(_hours_of(date, timezone), how="cross", maintain_order="left_right")
        .with_columns(
            question=pl.int_range(pl.len()),
            hour=pl.col("local_time").dt.hour() + 0.5,
            location_id=pl.lit(None, pl.String),
            app_id=pl.lit(None, pl.String),
            count=1,
        )
    )
    answers = pl.concat(
        (
            _ranked(rows, patterns, users, side, model, _LIKELIEST).with_columns(
                target=pl.lit(side)
            )
            for side in SIDES
        ),
        how="diagonal",
    )
    asked = rows.select("question", "user_id", "time", "local_time", local_date=date)
    return asked.join(answers, on="question").sort("question", "target", "rank")


def _hours_of(date: dt.date, timezone: str) -> pl.DataFrame:
    # Midnight itself is skipped or repeated in some zones, so look through the days around it.
    start = dt.datetime.combine(date - dt.timedelta(days=1), dt.time(), dt.UTC)
    instants = pl.datetime_range(start, start + dt.timedelta(days=3), "15m", eager=True)
    wall_clock = instants.dt.convert_time_zone(timezone).dt.replace_time_zone(None)
    clock = pl.col("local_time").dt
    hours = pl.DataFrame({"time": instants, "local_time": wall_clock})
    return hours.filter(clock.date() == date, clock.minute() == 0)
