"""What tells the modes apart: speed, acceleration, stops and heading around each step."""

import numpy as np
import polars as pl

from whenwhere.arrays import expand_runs, run_offsets
from whenwhere.lifelog.legs.steps import STEP_S

_MOST_TICKS = 40
_STOPPED_M_PER_S = 0.4


def describe_motion(steps: pl.DataFrame) -> pl.DataFrame:
    """One row of features for each step. No window reaches beyond the step's own trip.

    Steps are repeated as ticks of about `STEP_S`, so that a window of rows is one of time.
    """
    counts = (steps["step_s"] / STEP_S).round().clip(1, _MOST_TICKS).cast(pl.Int64).to_numpy()
    step, _ = expand_runs(np.zeros_like(counts), counts)
    motion = pl.col(
        "speed_m_per_s", "speed_change_m_per_s", "turn_radians", "wait_s", "usual_wait_s"
    )
    ticks = steps.select("trip", motion.fill_null(0))[step].with_columns(
        steady=pl.col("speed_m_per_s").rolling_median(3, center=True, min_samples=1).over("trip")
    )
    features = ticks.select(**{name: value.over("trip") for name, value in _features().items()})
    return features[pl.Series(run_offsets(counts)[:-1] + counts // 2)]


def _features() -> dict[str, pl.Expr]:
    speed, steady, change = map(pl.col, ("speed_m_per_s", "steady", "speed_change_m_per_s"))
    usual_wait_s = pl.col("usual_wait_s").clip(STEP_S)

    def ticks(minutes: float) -> int:
        return round(minutes * 60 / STEP_S) + 1

    def mean(value: pl.Expr, minutes: float) -> pl.Expr:
        return value.rolling_mean(ticks(minutes), center=True, min_samples=1).clip(0)

    def quantile(share: float, minutes: float) -> pl.Expr:
        return speed.rolling_quantile(share, "linear", ticks(minutes), center=True, min_samples=1)

    def both_sides(minutes: float) -> pl.Expr:
        """High at a red light or a station, and low on the walk to the vehicle."""
        before = steady.rolling_max(ticks(minutes), min_samples=1)
        after = steady.reverse().rolling_max(ticks(minutes), min_samples=1).reverse()
        return pl.min_horizontal(before, after)

    def turning(minutes: float) -> pl.Expr:
        """Weighted by speed, since a phone at rest has any heading."""
        return mean(pl.col("turn_radians") * steady, minutes) / (mean(steady, minutes) + 0.01)

    return {
        "log_speed": steady.log1p(),
        "log_top_speed_before_and_after_2_min": both_sides(2).log1p(),
        "log_top_speed_before_and_after_6_min": both_sides(6).log1p(),
        "log_high_speed_3_min": quantile(0.85, 3).log1p(),
        "log_high_speed_10_min": quantile(0.9, 10).log1p(),
        "log_median_speed_10_min": quantile(0.5, 10).log1p(),
        "log_speed_change_4_min": (mean(change, 4) + 0.1).log(),
        "log_relative_speed_change_10_min": (
            mean(change, 10) / (mean(speed, 10) + 0.5) + 0.02
        ).log(),
        "log_low_speed_6_min": quantile(0.2, 6).log1p(),
        "log_speed_spread_20_min": (
            (quantile(0.75, 20) - quantile(0.25, 20)) / (quantile(0.5, 20) + 0.5) + 0.05
        ).log(),
        "stopped_share_6_min": mean((speed < _STOPPED_M_PER_S).cast(pl.Float64), 6),
        "log_turning_4_min": (turning(4) + 0.02).log(),
        "log_turning_15_min": (turning(15) + 0.02).log(),
        "log_usual_wait": usual_wait_s.log(),
        "log_missed_fixes_6_min": mean((pl.col("wait_s") / usual_wait_s).clip(1).log(), 6),
    }
