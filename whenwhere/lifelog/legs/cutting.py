"""From trips to the table `legs`."""

import polars as pl

from whenwhere.base.arrays import arrays
from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import MINUTE_US
from whenwhere.lifelog.legs.classifier import Classifier
from whenwhere.lifelog.legs.modes import choose_modes, is_too_fast
from whenwhere.lifelog.legs.routes import draw_routes
from whenwhere.lifelog.legs.steps import list_steps
from whenwhere.tables.legs import LEGS, MODES
from whenwhere.tables.schema import INSTANT


def cut_legs(
    actions: pl.DataFrame | pl.LazyFrame,
    events: pl.DataFrame,
    corrections: pl.DataFrame | None = None,
    classifier: Classifier | None = None,
    trip_fixes: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """Returns the table `legs`: the trips of `events`, cut wherever the mode of travel changes."""
    if not (events["state"] == "moving").any():
        return LEGS.schema.to_frame()
    trips, steps = list_steps(actions.lazy(), events, corrections, trip_fixes)
    step_us = pl.col("until_us") - pl.col("time_us")
    steps = choose_modes(_with_distances(steps, trips), classifier or Classifier.shipped())
    legs = steps.group_by("leg", maintain_order=True).agg(
        pl.col("trip", "mode", "time_us", "is_too_fast").first(),
        pl.col("until_us").last(),
        stated_us=(step_us * pl.col("is_stated")).sum(),
        corrected_us=(step_us * pl.col("corrected_mode").is_not_null()).sum(),
        reached_m=pl.col("reached_m").last(),
    )
    legs = legs.join(trips, on="trip").join(draw_routes(steps), on="leg", how="left").sort("leg")
    is_mostly = {name: 2 * pl.col(f"{name}_us") >= step_us for name in ("corrected", "stated")}
    # Only a correction can leave a leg too fast, so that one is its source however short.
    is_mostly["corrected"] |= pl.col("is_too_fast")
    sources = (pl.when(is_source).then(pl.lit(name)) for name, is_source in is_mostly.items())
    return legs.with_columns(
        leg_id=pl.int_range(pl.len()).over("trip"),
        mode_source=pl.coalesce(*sources, pl.lit("inferred")),
        start_time=pl.col("time_us").cast(INSTANT),
        end_time=pl.col("until_us").cast(INSTANT),
        duration_minutes=step_us / MINUTE_US,
        distance_m=_increase(pl.col("reached_m").round(1)).round(1),
    ).select(LEGS.schema.names())


def count_too_fast(legs: pl.DataFrame) -> int:
    """Counts the legs that are faster than their mode can be, but for corrected ones."""
    legs = legs.filter(pl.col("mode_source") != "corrected")
    mode = legs["mode"].cast(pl.Enum(MODES)).to_physical().to_numpy()
    distance_m, minutes = arrays(legs, "distance_m", "duration_minutes")
    return int(is_too_fast(mode, distance_m, 60 * minutes).sum())


def _with_distances(steps: pl.DataFrame, trips: pl.DataFrame) -> pl.DataFrame:
    """Splits each trip's distance among its steps by their lengths, or else by their times.

    This adds `distance_m`, and `reached_m`: its sum from the trip's start to the step's end.
    """
    step_us = pl.col("until_us") - pl.col("time_us")
    way_m = (pl.col("stated_m_per_us") * step_us).fill_null(geo.distance_m("_end"))
    # A sum of whole millimetres is the same in any order.
    way_mm = (way_m * 1000).cast(pl.Int64).fill_null(0)
    weight = pl.when(way_mm.sum().over("trip") > 0).then(way_mm).otherwise(step_us)
    share = (pl.col("weight").cum_sum() / pl.col("weight").sum()).over("trip")
    return (
        steps.with_columns(weight=weight)
        .with_columns(reached_m=share * trips["distance_m"].gather(steps["trip"]))
        .with_columns(distance_m=_increase(pl.col("reached_m")))
    )


def _increase(so_far: pl.Expr) -> pl.Expr:
    """Returns what each row adds to a sum that runs through its trip."""
    return (so_far - so_far.shift(fill_value=0)).over("trip")
