"""What tells the modes apart: speed, stops and heading around each step, and over its ride."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import expand_runs, run_offsets
from whenwhere.lifelog.legs.trip_fixes import STEP_S

RIDE_M_PER_S = 2.3
"""People walk slower than this, so a faster stretch is a ride."""

_MAX_TICKS = 40
_HALT_MINUTES = 2
# Beyond this, a length says more about the person than about the mode.
_LONG_MINUTES = 20
_SPEED, _STEADY = pl.col("speed_m_per_s"), pl.col("steady_m_per_s")
_CHANGE = pl.col("speed_change_m_per_s")


def describe_motion(steps: pl.DataFrame) -> pl.DataFrame:
    """Returns a row of the classifier's features for each step, each from the step's own trip.

    Steps are repeated as ticks of about `STEP_S`, so that a window of rows is one of time. A
    stretch is a whole ride with its halts, or all that lies between two rides.
    """
    counts = (steps["step_s"] / STEP_S).round().clip(1, _MAX_TICKS).cast(pl.Int64).to_numpy()
    step, _ = expand_runs(np.zeros_like(counts), counts)
    motion = pl.col(
        "speed_m_per_s", "speed_change_m_per_s", "turn_radians", "wait_s", "usual_wait_s"
    )
    ticks = (
        steps.select("trip", motion.fill_null(0))[step]
        .with_columns(
            steady_m_per_s=_SPEED.rolling_median(3, center=True, min_samples=1).over("trip")
        )
        .with_columns(around_m_per_s=_top_speed_on_both_sides().over("trip"))
        .with_columns(stretch=pl.struct("trip", pl.col("around_m_per_s") > RIDE_M_PER_S).rle_id())
    )
    features = ticks.select(
        **{name: value.over("trip") for name, value in _nearby_features().items()},
        **{name: value.over("stretch") for name, value in _stretch_features().items()},
    )
    return features[pl.Series(run_offsets(counts)[:-1] + counts // 2)]


def _window_ticks(minutes: float) -> int:
    return round(minutes * 60 / STEP_S) + 1


def _top_speed_on_both_sides() -> pl.Expr:
    """Returns the lower top speed of before and after: high at a red light, low walking there."""
    before = _STEADY.rolling_max(_window_ticks(_HALT_MINUTES), min_samples=1)
    after = _STEADY.reverse().rolling_max(_window_ticks(_HALT_MINUTES), min_samples=1).reverse()
    return pl.min_horizontal(before, after)


def _nearby_features() -> dict[str, pl.Expr]:
    """Returns the named features that look at the minutes around a tick."""
    usual_wait_s = pl.col("usual_wait_s").clip(STEP_S)
    high = _SPEED.rolling_quantile(0.9, "linear", _window_ticks(10), center=True, min_samples=1)

    def mean(value: pl.Expr, minutes: float) -> pl.Expr:
        return value.rolling_mean(_window_ticks(minutes), center=True, min_samples=1).clip(0)

    return {
        "log_speed": _STEADY.log1p(),
        "log_top_speed_before_and_after": pl.col("around_m_per_s").log1p(),
        "log_high_speed_10_min": high.log1p(),
        "log_speed_change_4_min": (mean(_CHANGE, 4) + 0.1).log(),
        "log_usual_wait": usual_wait_s.log(),
        "log_missed_fixes_6_min": mean((pl.col("wait_s") / usual_wait_s).clip(1).log(), 6),
    }


def _stretch_features() -> dict[str, pl.Expr]:
    """Returns the named features of a whole ride, or of all that lies between two rides."""
    top = _STEADY.quantile(0.95, "linear")
    # Weighted by speed, since a phone at rest has any heading.
    turning = (pl.col("turn_radians") * _STEADY).mean() / (_STEADY.mean() + 0.01)

    def log_share_of_top(speed: pl.Expr) -> pl.Expr:
        return (speed / (top + 0.5) + 0.02).log()

    return {
        "log_stretch_top_speed": top.log1p(),
        "log_stretch_median_speed": _SPEED.median().log1p(),
        "log_stretch_speed_change": log_share_of_top(_CHANGE.median()),
        # Legs keep near their top speed, while an engine seldom gets to use its own.
        "log_stretch_cruise_spread": log_share_of_top(top - _STEADY.quantile(0.6, "linear")),
        "stretch_slow_share": (top / 2 > _SPEED).mean(),
        "log_stretch_turning": (turning + 0.02).log(),
        "log_stretch_minutes": (pl.len() * STEP_S / 60).clip(0, _LONG_MINUTES).log1p(),
    }
