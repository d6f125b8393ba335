"""Tables of answers to tables of questions (section 4)."""

import datetime as dt
from collections.abc import Callable, Iterable

import numpy as np
import polars as pl

from whenwhere.arrays import Ints
from whenwhere.errors import UserError
from whenwhere.shards import Compute, Item, Result
from whenwhere.tables.schema import INSTANT
from whenwhere.timezones import on_the_wall
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.predict.forecast import Forecaster, pieces
from whenwhere.usage.predict.history import History
from whenwhere.usage.records import SIDES, Side, bin_hour, other_side

PREDICTED_RANKS = 3
_OPTIONAL = {
    **dict.fromkeys(
        ("location_id", "app_id", "previous_location_id", "previous_app_id"), pl.String()
    ),
    "previous_time": INSTANT,
    "count": pl.Int64(),
}
_RANKED = {"question": pl.Int64, "rank": pl.Int64, "id": pl.String, "probability": pl.Float64}


class _OnThisThread:
    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        return map(work, items)


_ON_THIS_THREAD = _OnThisThread()


def as_rows(questions: pl.DataFrame, bin_minutes: int) -> pl.DataFrame:
    """Questions with `time` and `local_time`, in the form that `History.encode` takes."""
    absent = {
        name: pl.lit(None, dtype) for name, dtype in _OPTIONAL.items() if name not in questions
    }
    into_bin = pl.col("local_time") - pl.col("local_time").dt.truncate(f"{bin_minutes}m")
    query_ids = questions["query_id"].unique(maintain_order=True)
    rows = questions.with_columns(**absent).with_columns(
        pl.col("count").fill_null(1),
        question=positions_in(query_ids, questions["query_id"]),
        bin_start=pl.col("time") - into_bin,
    )
    if len(query_ids) < rows.height:
        mixed = rows.filter(
            pl.struct("user_id", bin_hour(bin_minutes)).n_unique().over("question") > 1
        )
        if mixed.height:
            raise UserError(
                f"The rows of query_id {mixed['query_id'][0]!r} differ in user or time bin. Rows "
                "with one query_id are one question: give each question its own."
            )
    return rows


def answer(
    forecaster: Forecaster,
    history: History,
    questions: pl.DataFrame,
    target: Side,
    top: int,
    compute: Compute = _ON_THIS_THREAD,
) -> pl.DataFrame:
    """Ranks the likeliest items for each `query_id`. `unknown` names what the log never saw.

    Pieces of the questions are answered on `compute`, by default one after another.
    """
    rows, ids = as_rows(questions, history.bin_minutes), history.vocabulary[target]
    encoded = history.encode(rows, target)

    def rank_piece(which: Ints) -> pl.DataFrame:
        forecast = forecaster(encoded.take(which), target)
        items = forecast.top(top)
        question, rank = np.indices(items.shape).reshape(2, -1)
        chances = forecast.probabilities(question, items.ravel())
        columns = (which[question], rank + 1, ids.gather(items.ravel()), chances)
        return pl.DataFrame(dict(zip(_RANKED, columns, strict=True)))

    ranked = compute.map(rank_piece, pieces(history, encoded, target))
    known = {"user_id": history.user_ids} | {
        f"{prefix}{side}_id": history.vocabulary[side]
        for prefix, side in (("", other_side(target)), *(("previous_", side) for side in SIDES))
    }
    flags = (
        pl.when((~pl.col(name).is_in(seen.implode())).any()).then(pl.lit(name))
        for name, seen in known.items()
    )
    unknown = pl.concat_str(flags, separator=" ", ignore_nulls=True).replace("", None)
    asked = (
        rows.group_by("question")
        .agg(pl.col("query_id").first(), unknown=unknown.first())
        .sort("question")
    )
    answers = pl.concat([pl.DataFrame(schema=_RANKED), *ranked])
    query_id, flag = asked.select("query_id", "unknown")[answers["question"]]
    return answers.select(query_id, "rank", pl.col("id").alias(f"{target}_id"), "probability", flag)


def predict_day(
    forecaster: Forecaster, history: History, date: dt.date, timezone: str
) -> pl.DataFrame:
    """`predictions`: every user in every hour of a day, which may have 23 or 25."""
    hours = history.user_ids.to_frame().join(
        _hours_of(date, timezone), how="cross", maintain_order="left_right"
    )
    hours = hours.with_row_index("query_id").with_columns(local_date=date)
    questions = hours.with_columns(pl.col("time", "local_time") + pl.duration(minutes=29))
    answers = pl.concat(
        (
            answer(forecaster, history, questions, side, PREDICTED_RANKS).with_columns(
                target=pl.lit(side)
            )
            for side in SIDES
        ),
        how="diagonal",
    )
    return hours.join(answers, on="query_id").sort("query_id", "target", "rank")


def _hours_of(date: dt.date, timezone: str) -> pl.DataFrame:
    # Midnight itself is skipped or repeated in some zones, so look through the days around it.
    start = dt.datetime.combine(date - dt.timedelta(days=1), dt.time(), dt.UTC)
    instants = pl.datetime_range(start, start + dt.timedelta(days=3), "15m", eager=True)
    wall_clock = on_the_wall(instants, timezone)
    clock = pl.col("local_time").dt
    hours = pl.DataFrame({"time": instants, "local_time": wall_clock})
    return hours.filter(clock.date() == date, clock.minute() == 0)
