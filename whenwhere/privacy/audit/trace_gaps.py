"""The paper's measures of privacy (section 5.5, figure 7e). Large gaps do not make traces safe."""

import numpy as np
import polars as pl

from whenwhere.geography import geo
from whenwhere.privacy.audit.comparison import Comparison, Metric
from whenwhere.usage.features import NO_POSITIONS
from whenwhere.usage.records import RECORD


def gap_metrics(comparison: Comparison) -> list[Metric]:
    """Summarises how far, in time and in space, real rows lie from their user's synthetic ones."""
    time_gaps = time_gaps_hours(comparison)
    has_positions = comparison.real["x_m"].is_not_null().any()
    return [
        *_summarise("time_gap_hours", time_gaps, "no trace visits a location of its person's"),
        Metric("time_gap_unmatched_share", _mean(time_gaps.with_columns(pl.col("gap").is_null()))),
        *_summarise(
            "distance_gap_km",
            distance_gaps_km(comparison),
            "no synthetic row falls in a bin of its person's" if has_positions else NO_POSITIONS,
        ),
    ]


def time_gaps_hours(comparison: Comparison) -> pl.DataFrame:
    """Returns each real row's `gap` to its user's nearest synthetic row at its place, or null."""
    real, synthetic = (
        rows.select("user_id", "location_id", "bin_start", "weight").sort("bin_start")
        for rows in comparison
    )
    nearest = real.join_asof(
        synthetic,
        on="bin_start",
        by=["user_id", "location_id"],
        strategy="nearest",
        coalesce=False,
        check_sortedness=False,
    )
    gap = (pl.col("bin_start_right") - pl.col("bin_start")).abs()
    return nearest.select("weight", gap=gap.dt.total_seconds() / 3600)


def distance_gaps_km(comparison: Comparison) -> pl.DataFrame:
    """Returns each real row's `gap` to each of its user's synthetic rows in the same bin."""
    real, synthetic = (
        rows.select(*RECORD, "weight", *geo.AXES).drop_nulls() for rows in comparison
    )
    synthetic = synthetic.with_columns(pl.col("weight") / pl.col("weight").sum().over(RECORD))
    return real.join(synthetic, on=RECORD).select(
        weight=pl.col("weight") * pl.col("weight_right"),
        gap=geo.distance_m("_right") / 1000,
    )


def _mean(gaps: pl.DataFrame) -> float:
    """Returns the weighted mean of the gaps."""
    return float(np.average(gaps["gap"], weights=gaps["weight"]))


def _summarise(name: str, gaps: pl.DataFrame, reason_for_none: str) -> list[Metric]:
    """Returns the weighted mean and median of the gaps, or nulls with the reason."""
    gaps = gaps.drop_nulls().sort("gap", "weight")
    if gaps.is_empty():
        return [
            Metric(f"{name}_{kind}", None, reason=reason_for_none) for kind in ("mean", "median")
        ]
    weights = gaps["weight"].to_numpy()
    median = np.quantile(gaps["gap"].to_numpy(), 0.5, weights=weights, method="inverted_cdf")
    return [Metric(f"{name}_mean", _mean(gaps)), Metric(f"{name}_median", float(median))]
