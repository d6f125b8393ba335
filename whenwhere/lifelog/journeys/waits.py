"""Which stays are waits within a journey, and which are destinations."""

import polars as pl

from whenwhere.geography import geo
from whenwhere.inputs.shapes import POSITION
from whenwhere.lifelog.journeys.parts import IS_LEG, IS_STAY, MINUTES, beside

# A travel survey links trips across 30 minutes at a reported change of mode, and across 15 on less
# evidence. A train, or a ride on each side, is as good as a report. See docs/methods/journeys.md.
_CHANGE_MINUTES, _TRANSFER_MINUTES = 15, 30
_BOARDING_MINUTES, _ALIGHTING_MINUTES = {"rail": _TRANSFER_MINUTES, "air": 180}, {"air": 60}
_PARKED_MINUTES = _CHANGE_MINUTES + _TRANSFER_MINUTES
_MAX_DETOUR = 2
_IS_WAIT, _IS_TRAVEL = pl.col("is_wait"), pl.col("is_travel")
_START, _END = pl.col("start_time"), pl.col("end_time")


def link_parts(parts: pl.DataFrame) -> pl.DataFrame:
    """Adds `is_wait` to parts in order, and a number `journey` that is null at destinations."""
    parts = _with_journeys(_with_changes(parts.with_row_index("part")))
    parts = _with_journeys(parts.with_columns(is_wait=_IS_WAIT & ~_is_parked()))
    # Each round cuts every journey that doubles back in two.
    while turns := _turning_points(parts):
        parts = _with_journeys(parts.with_columns(is_wait=_IS_WAIT & ~pl.col("part").is_in(turns)))
    return parts


def _with_changes(parts: pl.DataFrame) -> pl.DataFrame:
    """Marks as `is_wait` the stays that lie just before a ride, just after one, or between two.

    `same_ride` is the mode of the rides on both sides, where they have one mode and are close.
    """
    is_between = (beside(_IS_TRAVEL, 1) & beside(_IS_TRAVEL, -1)).fill_null(False)
    may_wait = IS_STAY & is_between & pl.col("role").is_null()
    ride = pl.when("is_ride")
    parts = _with_journeys(parts.with_columns(is_wait=may_wait)).with_columns(
        left=ride.then("mode").forward_fill().over("journey"),
        left_time=ride.then(_END).forward_fill().over("journey"),
        boarded=ride.then("mode").backward_fill().over("journey"),
        boarded_time=ride.then(_START).backward_fill().over("journey"),
    )
    left, boarded = pl.col("left"), pl.col("boarded")
    left_time, boarded_time = pl.col("left_time"), pl.col("boarded_time")
    is_boarding = _minutes(boarded_time - _START) <= _limit(boarded, _BOARDING_MINUTES)
    is_alighting = _minutes(_END - left_time) <= _limit(left, _ALIGHTING_MINUTES)
    is_transfer = (
        (_minutes(_START - left_time) <= _CHANGE_MINUTES)
        & (_minutes(boarded_time - _START) <= _TRANSFER_MINUTES)
        & (boarded != "cycle")
    )
    is_same = (left == boarded) & (_minutes(boarded_time - left_time) <= _PARKED_MINUTES)
    return parts.with_columns(
        is_wait=_IS_WAIT & (is_boarding | is_alighting | is_transfer).fill_null(False),
        same_ride=pl.when(is_same).then(left),
    )


def _is_parked() -> pl.Expr:
    """Returns whether a stay is an errand, after which the same bicycle or car goes on.

    A car leaves from the door or arrives at it, while buses have a walk at both ends.
    """
    same, moved = pl.col("same_ride"), pl.col("mode").filter(IS_LEG | pl.col("is_ride"))
    at_door = (same == moved.first().over("journey")) | (same == moved.last().over("journey"))
    return ((same == "cycle") | (same.is_in(["road", "unknown"]) & at_door)).fill_null(False)


def _turning_points(parts: pl.DataFrame) -> list[int]:
    """Returns the `part` of the farthest wait in each journey that goes out and comes back."""
    # A stay's position is better known than the end of a route.
    ends = parts.with_columns(
        *(pl.coalesce(beside(pl.col(f"{n}_end"), 1), n).alias(f"{n}_from") for n in POSITION),
        *(pl.coalesce(beside(pl.col(n), -1), f"{n}_end").alias(f"{n}_to") for n in POSITION),
        place_from=beside(pl.col("place_id"), 1),
        place_to=beside(pl.col("place_id"), -1),
    )
    waits = ends.select(
        *("journey", "part", "is_wait", MINUTES),
        *(pl.coalesce(name, f"{name}_from") for name in POSITION),
        pl.col("^.*_from$").first().over("journey"),
        pl.col("^.*_to$").last().over("journey"),
    ).filter(_IS_WAIT)
    origin, wait, destination = (
        geo.points_m(waits.select(pl.col(name + end).alias(name) for name in POSITION))
        for end in ("_from", "", "_to")
    )
    via_m = geo.great_circle_m(origin, wait) + geo.great_circle_m(wait, destination)
    turns = waits.with_columns(
        via_m=pl.Series(via_m, nan_to_null=True),
        is_detour=via_m > _MAX_DETOUR * geo.great_circle_m(origin, destination),
    ).filter(pl.col("is_detour") | (pl.col("place_from") == pl.col("place_to")))
    return turns.sort("via_m", MINUTES, "part").unique("journey", keep="last")["part"].to_list()


def _with_journeys(parts: pl.DataFrame) -> pl.DataFrame:
    """Numbers each user's runs of travel and waits, in the column `journey`."""
    is_joined = _IS_TRAVEL | _IS_WAIT
    return parts.with_columns(
        journey=pl.when(is_joined).then(pl.struct("user_id", is_joined).rle_id())
    )


def _limit(mode: pl.Expr, minutes: dict[str, int]) -> pl.Expr:
    return mode.replace_strict(minutes, default=_CHANGE_MINUTES)


def _minutes(duration: pl.Expr) -> pl.Expr:
    return duration.dt.total_minutes(fractional=True)
