"""Tables of answers to tables of questions (section 4)."""

import datetime as dt

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints
from whenwhere.base.errors import UserError
from whenwhere.base.shards import Compute
from whenwhere.geography.timezones import on_the_wall
from whenwhere.tables.schema import INSTANT
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.predict.forecast import ON_THIS_THREAD, Forecaster, ask, in_pieces, pieces
from whenwhere.usage.predict.history import History
from whenwhere.usage.records import SIDES, Side, other_side, targets_of

PREDICTED_RANKS = 3
_OPTIONAL = {
    **dict.fromkeys(
        ("location_id", "app_id", "previous_location_id", "previous_app_id"), pl.String()
    ),
    "previous_time": INSTANT,
    "count": pl.Int64(),
}
_RANKED = {"question": pl.Int64, "rank": pl.Int64, "id": pl.String, "probability": pl.Float64}
_LISTED = {
    "target": pl.String(),
    "ids": pl.List(pl.String),
    "probabilities": pl.List(pl.Float64),
    "unlisted": pl.Float64(),
}


def as_rows(questions: pl.DataFrame, bin_minutes: int) -> pl.DataFrame:
    """Turns questions with `time` and `local_time` into the rows that `History.encode` takes."""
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
        mixed = rows.filter(pl.struct("user_id", "bin_start").n_unique().over("question") > 1)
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
    compute: Compute = ON_THIS_THREAD,
    last_dates: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Ranks the likeliest items for each `query_id`. `unknown` names what the log never saw.

    Pieces of the questions are answered on `compute`, by default one after another. No location
    is an answer after its `last_date` in `last_dates`.
    """
    rows, ids = as_rows(questions, history.bin_minutes), history.vocabulary[target]
    encoded, closing = history.encode(rows, target), _closing(history, target, last_dates)
    dates = rows.unique("question", keep="first").sort("question")["local_time"].dt.date()
    closed = closing["last_date"].search_sorted(dates, "left").to_numpy()

    def rank_piece(which: Ints) -> pl.DataFrame:
        forecast = ask(forecaster, history, encoded.take(which), target)
        forecast = forecast.without(closing["item"].to_numpy()[: closed[which[0]]])
        items = forecast.top(top)
        question, rank = np.indices(items.shape).reshape(2, -1)
        chances = forecast.probabilities(question, items.ravel())
        columns = (which[question], rank + 1, ids.gather(items.ravel()), chances)
        return pl.DataFrame(dict(zip(_RANKED, columns, strict=True)))

    alike = (
        p[closed[p] == n] for p in pieces(history, encoded, target) for n in np.unique(closed[p])
    )
    ranked = compute.map(rank_piece, alike)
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
    answers = pl.concat([pl.DataFrame(schema=_RANKED), *ranked]).sort("question", "rank")
    query_id, flag = asked.select("query_id", "unknown")[answers["question"]]
    return answers.select(query_id, "rank", pl.col("id").alias(f"{target}_id"), "probability", flag)


def forecast_day(
    forecaster: Forecaster,
    history: History,
    date: dt.date,
    timezone: str,
    ranks: int,
    last_dates: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Returns a forecast for every user, target and hour of a day, which may have 23 or 25.

    `ids` and `probabilities` list the likeliest items. `unlisted` is an even share of what is left,
    for each other item and for one that is new. `last_dates` is as in `answer`.
    """
    hours = history.user_ids.to_frame().join(
        _hours_of(date, timezone), how="cross", maintain_order="left_right"
    )
    questions = hours.with_columns(pl.col("time", "local_time") + pl.duration(minutes=29))
    rows = as_rows(questions.with_row_index("query_id"), history.bin_minutes)
    parts = [pl.DataFrame(schema=hours.schema | _LISTED)]
    for target in targets_of(history.vocabulary):
        ids = history.vocabulary[target]
        closed = _closing(history, target, last_dates).filter(pl.col("last_date") < date)["item"]
        for which, whole in in_pieces(forecaster, history, history.encode(rows, target), target):
            forecast = whole.without(closed.to_numpy())
            if not (items := forecast.top(ranks)).size:
                break  # every location has closed
            question = np.repeat(np.arange(len(items)), items.shape[1])
            chances = forecast.probabilities(question, items.ravel()).reshape(items.shape)
            columns = (
                [target] * len(which),
                ids.gather(items.ravel()).reshape(items.shape).arr.to_list(),
                pl.Series(chances).arr.to_list(),
                (1 - chances.sum(axis=1)) / (len(ids) - forecast.ruled_out - items.shape[1] + 1),
            )
            parts.append(
                hours[which].hstack(pl.DataFrame(dict(zip(_LISTED, columns, strict=True))))
            )
    return pl.concat(parts)


def likeliest(forecasts: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `predictions`, the first ranks in the rows of `forecast_day`."""
    return (
        forecasts.with_columns(pl.col("ids", "probabilities").list.head(PREDICTED_RANKS))
        .with_columns(rank=pl.int_ranges(1, pl.col("ids").list.len() + 1))
        .explode("ids", "probabilities", "rank")
        .select(
            "user_id",
            "time",
            "local_time",
            "target",
            "rank",
            *(pl.when(target=side).then("ids").alias(f"{side}_id") for side in SIDES),
            local_date=pl.col("local_time").dt.date(),
            probability="probabilities",
        )
    )


def _closing(history: History, target: Side, last_dates: pl.DataFrame | None) -> pl.DataFrame:
    """Returns the number of each `item` that has a `last_date`, in the order of those dates."""
    if last_dates is None or target != "location":
        return pl.DataFrame(schema={"item": pl.UInt32, "last_date": pl.Date})
    items = history.vocabulary[target].to_frame("location_id").with_row_index("item")
    return items.join(last_dates, on="location_id").sort("last_date")


def _hours_of(date: dt.date, timezone: str) -> pl.DataFrame:
    """Returns the `time` and `local_time` at which each hour of a local date starts."""
    # Midnight itself is skipped or repeated in some zones, so look through the days around it.
    start = dt.datetime.combine(date - dt.timedelta(days=1), dt.time(), dt.UTC)
    instants = pl.datetime_range(start, start + dt.timedelta(days=3), "15m", eager=True)
    wall_clock = on_the_wall(instants, timezone)
    clock = pl.col("local_time").dt
    hours = pl.DataFrame({"time": instants, "local_time": wall_clock})
    return hours.filter(clock.date() == date, clock.minute() == 0)
