"""Scores the kept forecasts on the records that came after them, and notices a fall."""

import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.tables.prediction import PREDICTION_HISTORY
from whenwhere.usage.records import NO_LOCATION, RECORD, SIDES

_MEASURES = ("top1", "top5", "log_loss")
# A forecast that lists every known item leaves no chance for a new one.
_MIN_CHANCE = 1e-6
_PAST_DATES, _MIN_PAST_DATES = 28, 3
_MIN_FALL, _MIN_DEVIATIONS = 0.2, 3


def score_day(forecasts: pl.DataFrame, records: pl.DataFrame, bin_minutes: int) -> pl.DataFrame:
    """Returns mean scores by date and target, over the records that have a forecast.

    A record's forecast is that of the hour in which its bin's middle lies.
    """
    half_bin = pl.duration(seconds=30 * bin_minutes)
    middle = pl.col("local_time") + half_bin
    uses = records.lazy().with_columns(
        time=pl.col("bin_start") + half_bin - (middle - middle.dt.truncate("1h")),
    )
    share = pl.col("count") / pl.col("count").sum().over(RECORD)
    truths = pl.concat(
        uses.filter(pl.col(f"{side}_id") != NO_LOCATION).select(
            *RECORD, "local_date", "time", share=share, target=pl.lit(side), id=f"{side}_id"
        )
        for side in SIDES
    )
    hour = ["user_id", "time", "target"]
    asked = truths.join(forecasts.lazy(), on=hour).with_row_index("use")
    found = (
        asked.select(
            "use", "id", "ids", "probabilities", rank=pl.int_ranges(pl.col("ids").list.len())
        )
        .explode("ids", "probabilities", "rank")
        .filter(pl.col("ids") == pl.col("id"))
        .select("use", "rank", listed="probabilities")
    )
    return (
        asked.join(found, on="use", how="left")
        .with_columns(
            top1=pl.col("rank") < 1,
            top5=pl.col("rank") < 5,
            log_loss=-pl.coalesce("listed", "unlisted").cast(pl.Float64).clip(_MIN_CHANCE).log(),
        )
        .group_by("local_date", "target")
        .agg((pl.col(_MEASURES) * pl.col("share")).sum(), records=pl.struct(RECORD).n_unique())
        .with_columns((pl.col(_MEASURES) / pl.col("records")).round(9))
        .select(PREDICTION_HISTORY.schema.names())
        .cast(PREDICTION_HISTORY.schema)
        .collect()
    )


def describe_fall(history: pl.DataFrame) -> str | None:
    """Says which targets' latest top-1 is lower than their past and chance can explain."""
    falls = []
    for (target,), rows in history.sort("target", "local_date").group_by(
        "target", maintain_order=True
    ):
        # A date that has only begun to arrive must not hide the one before it.
        is_begun = rows.select(pl.col("records").last() < pl.col("records").median() / 2).item()
        falls += [
            f"{target}: {fall}"
            for stop in range(rows.height - is_begun, rows.height + 1)
            if (fall := _fall_at_end(rows[:stop]))
        ]
    advice = ". Check that day's logs. If habits have changed, run with --refit"
    return impersonal("; ".join(falls) + advice) if falls else None


def _fall_at_end(rows: pl.DataFrame) -> str | None:
    """Describes how far the last date's top-1 has fallen, or returns None if it is as usual."""
    past, last = rows[:-1].tail(_PAST_DATES), rows.row(-1, named=True)
    if past.height < _MIN_PAST_DATES:
        return None
    top1 = pl.col("top1")
    # The median deviation, scaled to a standard one, is not thrown by earlier bad days.
    usual, spread = past.select(
        top1.median(), spread=1.48 * (top1 - top1.median()).abs().median()
    ).row(0)
    by_chance = ((usual * (1 - usual) + 1 / last["records"]) / last["records"]) ** 0.5
    if usual - last["top1"] <= max(_MIN_FALL * usual, _MIN_DEVIATIONS * max(spread, by_chance)):
        return None
    return (
        f"the first guess was right for {last['top1']:.0%} of uses on {last['local_date']}, "
        f"against {usual:.0%} on the {past.height} dates before"
    )
