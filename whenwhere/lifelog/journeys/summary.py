"""From trips and their legs to the table `journeys`."""

import polars as pl

from whenwhere.lifelog.journeys.parts import (
    IS_LEG,
    IS_SILENCE,
    IS_STAY,
    MINUTES,
    beside,
    list_parts,
)
from whenwhere.lifelog.journeys.waits import link_parts
from whenwhere.tables.journeys import JOURNEYS

# In a longer silence, the person may have slept at home and set out again.
_LONGEST_SILENCE_MINUTES = 6 * 60
_MODE, _IS_RIDE, _IS_INFERRED = pl.col("mode"), pl.col("is_ride"), pl.col("is_inferred")
_IS_HOME = pl.col("role").eq_missing("home")
# A sum of whole millimetres is the same in any order.
_DISTANCE_MM = (pl.col("distance_m") * 1000).round().cast(pl.Int64)
_DURATION = pl.col("end_time") - pl.col("start_time")


def list_journeys(events: pl.DataFrame, legs: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `journeys`: the trips of `events`, joined across waits for a ride."""
    if legs.is_empty():
        return JOURNEYS.schema.to_frame()
    parts = link_parts(list_parts(events, legs, places))
    parts = parts.with_columns(
        outing=(_IS_HOME | beside(pl.col("part"), 1).is_null()).cum_sum(),
        origin_place_id=beside(pl.col("place_id"), 1),
        destination_place_id=beside(pl.col("place_id"), -1),
        leaves_home=beside(_IS_HOME, 1),
        reaches_home=beside(_IS_HOME, -1),
        is_boarding=_is_boarding(),
    )
    is_lost = IS_SILENCE & ~_IS_RIDE & (MINUTES > _LONGEST_SILENCE_MINUTES)
    parts = parts.with_columns(is_followed=~is_lost.any().over("outing")).drop_nulls("journey")
    is_told = (_MODE != "unknown") | ~_IS_INFERRED
    is_measured = ~(IS_LEG & _DISTANCE_MM.is_null()).any()
    journeys = (
        parts.filter(IS_LEG.any().over("journey"))
        .group_by("journey", maintain_order=True)
        .agg(
            pl.col("user_id", "start_time", "origin_place_id").first(),
            pl.col("outing", "is_followed", "leaves_home").first(),
            pl.col("end_time", "destination_place_id", "reaches_home").last(),
            transfers=pl.when(is_told.any()).then(pl.col("is_boarding").sum().clip(1) - 1),
            wait_minutes=_DURATION.filter(IS_STAY).sum().dt.total_minutes(fractional=True),
            distance_m=pl.when(is_measured).then((_DISTANCE_MM.sum() / 1000).round(1)),
        )
        .join(_main_modes(parts), on="journey", maintain_order="left")
    )
    return _with_ids(journeys).select(JOURNEYS.schema.names())


def _is_boarding() -> pl.Expr:
    """Returns whether a part begins a ride in another vehicle than the part before."""
    # Fixes tell road from rail poorly, so that a change between them needs a walk or a wait.
    is_road_or_rail = _IS_RIDE & ~_MODE.is_in(["cycle", "air"])
    may_be_same = (
        is_road_or_rail & beside(is_road_or_rail, 1) & (_IS_INFERRED | beside(_IS_INFERRED, 1))
    )
    is_same = may_be_same | (beside(_IS_RIDE, 1) & (beside(_MODE, 1) == _MODE))
    return _IS_RIDE & ~is_same.fill_null(False)


def _main_modes(parts: pl.DataFrame) -> pl.DataFrame:
    """Returns each journey's `main_mode`, which goes farthest, or else takes longest."""
    totals = (
        parts.filter(IS_LEG | _IS_RIDE)
        .group_by("journey", main_mode=_MODE)
        .agg(distance_mm=_DISTANCE_MM.sum(), duration=_DURATION.sum())
    )
    return totals.sort("distance_mm", "duration", "main_mode").unique("journey", keep="last")


def _with_ids(journeys: pl.DataFrame) -> pl.DataFrame:
    """Numbers each user's journeys, and their outings that were followed from home to home."""
    is_closed = (pl.col("leaves_home").first() & pl.col("reaches_home").last()).over("outing")
    tours = journeys.with_columns(tour=pl.when(is_closed, "is_followed").then("outing"))
    return tours.with_columns(
        journey_id=pl.int_range(pl.len()).over("user_id"),
        tour_id=pl.col("tour").rank("dense").over("user_id") - 1,
    )
