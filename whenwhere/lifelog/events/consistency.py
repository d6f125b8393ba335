"""What must hold for a diary that a person could have lived."""

import numpy as np
import polars as pl

from whenwhere.geography import geo
from whenwhere.lifelog.events.speeds import POSITION_SLACK_M, least_travel_us


def count_contradictions(events: pl.DataFrame) -> dict[str, int]:
    """Returns each kind of contradiction that the table `events` has, with how often it occurs.

    A person's own corrections are believed, even where they leave no time for a journey.
    """
    events = events.sort("user_id", "event_id").with_columns(
        corrections=pl.col("is_corrected").cum_sum().over("user_id")
    )
    state, length_us = pl.col("state"), _between_us(pl.col("start_time"), pl.col("end_time"))
    ways = events.with_columns(
        length_us=length_us,
        rests=sum(_beside("latitude", step).is_not_null().cast(pl.Int64) for step in (1, -1)),
        is_astray=pl.col("origin_place_id").ne_missing(_beside("place_id", 1))
        | pl.col("destination_place_id").ne_missing(_beside("place_id", -1)),
    ).filter(state != "stationary")
    least_us = least_travel_us(ways["distance_m"].to_numpy(), ways["rests"].to_numpy())

    stays = events.drop_nulls("latitude").with_columns(
        way_us=_between_us(_beside("end_time", 1), pl.col("start_time")),
        before=_beside("event_id", 1),
        is_corrected=pl.col("corrections") > _beside("corrections", 1) - _beside("is_corrected", 1),
    )
    point_m = geo.points_m(stays)
    apart_m = geo.great_circle_m(point_m, np.roll(point_m, 1, axis=0))
    stays = stays.with_columns(apart_m=apart_m, least_us=least_travel_us(apart_m))
    stays = stays.filter(~pl.col("is_corrected"))
    silences = ways.filter(state == "unknown").join(
        stays.filter(pl.col("event_id") == pl.col("before") + 2),
        left_on=("user_id", pl.col("event_id") + 1),
        right_on=("user_id", "event_id"),
    )
    is_short = pl.col("distance_m").fill_null(0) < pl.col("apart_m") - POSITION_SLACK_M
    counts = {
        "ways at an impossible speed": int((ways["length_us"].to_numpy() < least_us).sum()),
        "stays out of reach of the last": len(stays.filter(pl.col("way_us") < pl.col("least_us"))),
        "ways that do not join their stays": len(ways.filter("is_astray")),
        "silences shorter than the way across": len(silences.filter(is_short)),
    }
    return {kind: count for kind, count in counts.items() if count}


def _beside(column: str, step: int) -> pl.Expr:
    """Returns a column of the user's previous event (`step` 1) or next event (-1)."""
    return pl.col(column).shift(step).over("user_id")


def _between_us(start: pl.Expr, end: pl.Expr) -> pl.Expr:
    return (end - start).dt.total_microseconds()
