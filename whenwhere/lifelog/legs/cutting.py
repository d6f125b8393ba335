"""From trips to the table `legs`."""

import polars as pl

from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import MINUTE_US
from whenwhere.lifelog.legs.classifier import Classifier
from whenwhere.lifelog.legs.modes import choose_modes
from whenwhere.lifelog.legs.routes import draw_routes
from whenwhere.lifelog.legs.steps import list_steps
from whenwhere.tables.legs import LEGS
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
    steps = choose_modes(steps, classifier or Classifier.shipped())
    steps = steps.with_columns(leg=pl.struct("trip", "mode").rle_id())
    step_us = pl.col("until_us") - pl.col("time_us")
    way_m = (pl.col("stated_m_per_us") * step_us).fill_null(geo.distance_m("_end"))
    legs = steps.group_by("leg", maintain_order=True).agg(
        pl.col("trip", "mode", "time_us").first(),
        pl.col("until_us").last(),
        stated_us=(step_us * pl.col("is_stated")).sum(),
        corrected_us=(step_us * pl.col("corrected_mode").is_not_null()).sum(),
        # A sum of whole millimetres is the same in any order.
        way_mm=(way_m * 1000).cast(pl.Int64).sum(),
    )
    legs = legs.join(trips, on="trip").join(draw_routes(steps), on="leg", how="left").sort("leg")
    sources = (
        pl.when(2 * pl.col(f"{source}_us") >= step_us).then(pl.lit(source))
        for source in ("corrected", "stated")
    )
    return legs.with_columns(
        leg_id=pl.int_range(pl.len()).over("trip"),
        mode_source=pl.coalesce(*sources, pl.lit("inferred")),
        start_time=pl.col("time_us").cast(INSTANT),
        end_time=pl.col("until_us").cast(INSTANT),
        duration_minutes=step_us / MINUTE_US,
        distance_m=_share_of_distance_m(pl.col("way_mm"), step_us).over("trip"),
    ).select(LEGS.schema.names())


def _share_of_distance_m(way_mm: pl.Expr, duration_us: pl.Expr) -> pl.Expr:
    """Splits a trip's distance by its legs' lengths, or else times, in parts that sum to it."""
    weight = pl.when(way_mm.sum() > 0).then(way_mm).otherwise(duration_us)
    so_far_m = (pl.col("distance_m") * (weight.cum_sum() / weight.sum())).round(1)
    return (so_far_m - so_far_m.shift(fill_value=0)).round(1)
