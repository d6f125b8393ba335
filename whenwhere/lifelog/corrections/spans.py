"""The stretches of a diary that corrections are about."""

import polars as pl

from whenwhere.geography.timezones import from_the_wall
from whenwhere.lifelog.events.frames import MINUTE_US

# People round their times, and a sliver of the wrong event would be left.
_SNAP_US = 5 * MINUTE_US
# A page gives a leg's times to the second, and the legs beside it must keep their modes.
_LEG_SNAP_US = 1_000_000
_START_US, _END_US = pl.col("start_us"), pl.col("end_us")


def of_users(corrections: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Returns the corrections of these events' users, in the order in which they apply."""
    own = corrections.join(events.select("user_id"), on="user_id", how="semi")
    return own.sort("file", "line")


def corrected_spans(corrections: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Returns the corrections that overlap the diary, with `start_us` and `end_us`.

    Both are clipped to the diary, and move to an event's start or end within five minutes.
    """
    spans = of_users(corrections, events).drop_nulls("start_time")
    bounds = pl.concat(
        events.select("user_id", bound_us=pl.col(f"{end}_time").dt.epoch("us"))
        for end in ("start", "end")
    ).sort("bound_us")
    extents = bounds.group_by("user_id").agg(
        first_us=pl.min("bound_us"), last_us=pl.max("bound_us")
    )
    spans = (
        spans.with_columns(_instants_us(spans, events, end) for end in ("start", "end"))
        .join(extents, on="user_id", maintain_order="left")
        .with_columns(pl.col("start_us", "end_us").clip("first_us", "last_us"))
        .filter(_START_US < _END_US)
    )
    start_us, end_us = (_snapped_us(spans, bounds, name) for name in ("start_us", "end_us"))
    return spans.with_columns(
        pl.when(start_us < end_us).then(start_us).otherwise(_START_US).alias("start_us"),
        pl.when(start_us < end_us).then(end_us).otherwise(_END_US).alias("end_us"),
    ).drop("first_us", "last_us")


def _instants_us(spans: pl.DataFrame, events: pl.DataFrame, end: str) -> pl.Series:
    """Returns spans' starts or ends in Unix µs. A time with no zone is on the diary's clock."""
    shown = pl.concat(
        [
            events.select("user_id", "timezone", clock="local_start_time"),
            # A flight ends on the clock of the event after it.
            events.select(
                "user_id", pl.col("timezone").shift(-1).over("user_id"), clock="local_end_time"
            ).drop_nulls(),
        ]
    )
    written = spans.select("user_id", clock=f"local_{end}_time").with_row_index("row")
    zoned = (
        written.drop_nulls()
        .sort("clock")
        .join_asof(
            shown.sort("clock", maintain_order=True),
            on="clock",
            by="user_id",
            strategy="nearest",
            check_sortedness=False,
        )
    )
    instants = spans[f"{end}_time"].clone()
    for (zone,), rows in zoned.group_by("timezone"):
        instants.scatter(rows["row"], from_the_wall(rows["clock"], str(zone)))
    return instants.dt.epoch("us").alias(f"{end}_us")


def _snapped_us(spans: pl.DataFrame, bounds: pl.DataFrame, column: str) -> pl.Expr:
    """Moves each time in `column` to the nearest bound of an event, if one is within `_SNAP_US`."""
    nearest = (
        spans.select("user_id", column)
        .with_row_index("row")
        .sort(column)
        .join_asof(
            bounds,
            left_on=column,
            right_on="bound_us",
            by="user_id",
            strategy="nearest",
            tolerance=_SNAP_US,
            check_sortedness=False,
        )
        .sort("row")
    )
    bound_us = pl.lit(nearest["bound_us"].fill_null(nearest[column]))
    is_of_leg = (
        pl.col("saved_at").is_not_null() & pl.col("state").is_null() & pl.col("mode").is_not_null()
    )
    is_kept = is_of_leg & ((bound_us - pl.col(column)).abs() > _LEG_SNAP_US)
    return pl.when(is_kept).then(column).otherwise(bound_us)
