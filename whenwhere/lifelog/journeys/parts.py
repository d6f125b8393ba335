"""Each person's legs, stays and silences in one sequence, with what linking needs of them."""

import polars as pl

from whenwhere.inputs.shapes import POSITION
from whenwhere.lifelog.places.at_home import name_then, with_homes

MINUTES = pl.col("duration_minutes")
IS_LEG, IS_STAY = pl.col("state") == "moving", pl.col("state") == "stationary"
IS_SILENCE = pl.col("state") == "unknown"

_KM_PER_H = pl.col("distance_m") / 1000 / (MINUTES / 60)
_RIDE_KM_PER_H, _SHORTEST_RIDE_M = 7, 500
# A silence that takes longer than an hour and the way at this speed holds other things than travel.
_SPARE_MINUTES, _CRUISING_M_PER_MINUTE, _LONGEST_RIDE_MINUTES = 60, 50_000 / 60, 24 * 60
_FLIGHT_KM_PER_H, _SHORTEST_FLIGHT_M = 270, 50_000
_BRIEF_SILENCE_MINUTES = 15


def list_parts(events: pl.DataFrame, legs: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Returns `events` in order, with each trip's legs in its place.

    It adds a stay's `role` at that time, `is_ride` for travel that is not on foot, and `is_travel`
    for legs and for the silences that a journey can span. A leg's `latitude` and `longitude` are
    those of its start, and `latitude_end` and `longitude_end` those of its end.
    """
    measures = ("user_id", "event_id", "start_time", "end_time", "duration_minutes", "distance_m")
    others = (
        with_homes(events.filter(~IS_LEG), places)
        .select(*measures, *POSITION, "state", "place_id", "is_corrected", "is_at_home")
        .join(places.select("user_id", "place_id", "role"), ["user_id", "place_id"], "left")
        .with_columns(role=name_then(pl.col("role"), pl.col("is_at_home")))
        .with_columns(pl.col(POSITION).name.suffix("_end"), mode=pl.lit("unknown"))
    )
    travelled = legs.select(
        *measures,
        *("leg_id", "mode"),
        *(_route_at(0, name).alias(name) for name in POSITION),
        *(_route_at(-1, name).alias(f"{name}_end") for name in POSITION),
        state=pl.lit("moving"),
        is_inferred=pl.col("mode_source") == "inferred",
    )
    parts = pl.concat([others, travelled], how="diagonal_relaxed").with_columns(
        pl.col("is_inferred").fill_null(True), pl.col("is_corrected").fill_null(False)
    )
    # A silence that the person has entered is not filled in.
    is_open = IS_SILENCE & ~pl.col("is_corrected")
    is_fast = (pl.col("distance_m") >= _SHORTEST_RIDE_M) & (_KM_PER_H >= _RIDE_KM_PER_H)
    needed = _SPARE_MINUTES + pl.col("distance_m") / _CRUISING_M_PER_MINUTE
    is_all_travel = needed.clip(upper_bound=_LONGEST_RIDE_MINUTES) >= MINUTES
    is_ride = (
        pl.when(~IS_LEG)
        .then(is_open & is_fast & is_all_travel)
        .when(pl.col("is_inferred"), mode="unknown")
        .then(is_fast)
        .otherwise(pl.col("mode") != "walk")
        .fill_null(False)
    )
    is_brief = is_open & (MINUTES <= _BRIEF_SILENCE_MINUTES)
    is_flight = (pl.col("distance_m") >= _SHORTEST_FLIGHT_M) & (_KM_PER_H >= _FLIGHT_KM_PER_H)
    return parts.sort("user_id", "event_id", "leg_id").with_columns(
        mode=pl.when(IS_SILENCE, is_flight).then(pl.lit("air")).otherwise("mode"),
        is_ride=is_ride,
        is_travel=IS_LEG | is_ride | is_brief,
    )


def beside(value: pl.Expr, step: int) -> pl.Expr:
    """Returns a value of the user's previous part (`step` 1) or next part (-1), or else null."""
    return pl.when(pl.col("user_id").shift(step) == pl.col("user_id")).then(value.shift(step))


def _route_at(index: int, name: str) -> pl.Expr:
    """Returns a coordinate of one point of a leg's route."""
    return pl.col("route").list.get(index, null_on_oob=True).struct.field(name)
