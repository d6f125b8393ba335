"""Trips cut into steps: the short stretches between their fixes and their labels."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, arrays
from whenwhere.geography import geo
from whenwhere.lifelog.events.fixes import read_fixes
from whenwhere.lifelog.events.frames import SECOND_US
from whenwhere.lifelog.events.readings import EVENT_TIMES_US, IS_FIX, SENSOR, numbered, user_number
from whenwhere.lifelog.legs.labels import activities, corrected_modes, stated_trips

STEP_S = 15
"""Denser fixes are thinned to this, so that speeds hold little noise, whatever the logger."""
END_AXES = [pl.col(f"{axis}_end").alias(axis) for axis in geo.AXES]
"""The position at which a step or a trip ends, under the names `geo.AXES`."""

_COARSEST_M, _NOISE_M_PER_S = 1000.0, 2.0
_SPANS_S = (STEP_S, 30, 60, 120, 240)
_USUAL_WAIT_FIXES = 11
_AXES = pl.col(geo.AXES)


def list_steps(
    actions: pl.LazyFrame, events: pl.DataFrame, corrections: pl.DataFrame | None = None
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the trips, numbered as `trip`, and their steps in order.

    A step runs from `time_us` at `geo.AXES` to `until_us` at the same with the suffix `_end`. It
    has the labels that hold then, and the motion between the fixes on either side of it.
    """
    all_readings, users = numbered(actions)
    readings = all_readings.filter("is_carried")
    trips = _trips(events, users)
    fixes = _spaced_fixes(readings.filter(IS_FIX, SENSOR == "location"))
    labels = (
        stated_trips(readings),
        activities(readings),
        corrected_modes(corrections, events, users),
    )
    points = pl.concat(
        [
            trips.select("trip", "user", *geo.AXES, time_us="start_us"),
            trips.select("trip", "user", *END_AXES, time_us="end_us"),
            _within_trips(trips, fixes),
            *(_within_trips(trips, changes.select("user", "time_us")) for changes in labels),
        ],
        how="diagonal",
    )
    steps = (
        points.unique(["trip", "time_us"], keep="first", maintain_order=True)
        .sort("trip", "time_us")
        .with_columns(_AXES.interpolate_by("time_us").forward_fill().backward_fill().over("trip"))
        .with_columns(_AXES.shift(-1).name.suffix("_end"), until_us=pl.col("time_us").shift(-1))
        .filter(pl.col("trip") == pl.col("trip").shift(-1))
    )
    for changes in (_motion(fixes), *labels):
        steps = steps.join_asof(changes, on="time_us", by="user", check_sortedness=False)
    return trips, steps.with_columns(step_s=(pl.col("until_us") - pl.col("time_us")) / SECOND_US)


def _trips(events: pl.DataFrame, users: pl.DataFrame) -> pl.DataFrame:
    """Returns the trips among the events, each with the positions of the stays before and after."""
    return (
        events.with_columns(user_number(users))
        .sort("user", "event_id")
        .with_columns(geo.to_axes())
        .select(
            *("user", "user_id", "event_id", "state", "distance_m"),
            _AXES.shift(1).over("user"),
            _AXES.shift(-1).over("user").name.suffix("_end"),
            EVENT_TIMES_US,
        )
        .filter(state="moving")
        .with_row_index("trip")
    )


def _spaced_fixes(readings: pl.LazyFrame) -> pl.DataFrame:
    """Thins fixes to the best of each `STEP_S`, and to fewer where they are coarse.

    A fix is dropped if it is so near in time to a better one that its error would pass for speed.
    """
    error_m, time_us = pl.col("accuracy_m").fill_null(0), pl.col("time_us")
    fixes = (
        readings.select("user", "time_us", "accuracy_m", "latitude", "longitude", "value")
        .filter(error_m <= _COARSEST_M)
        .sort("user", "time_us", "accuracy_m", "latitude", "longitude", "value")
        .collect()
    )
    for span_s in _SPANS_S:
        span_us, is_fine = span_s * SECOND_US, error_m <= _NOISE_M_PER_S * (span_s - STEP_S)
        is_spared = is_fine if span_s > STEP_S else pl.lit(False)
        is_first = (pl.col("user").diff() != 0) | ((time_us // span_us).diff() != 0)
        spans = fixes.select(is_first.fill_null(True), error_m)
        fixes = fixes.filter(is_spared | pl.Series(_is_least(*arrays(spans, *spans.columns))))
        # The best fixes of two spans can lie side by side.
        is_close = (time_us.diff() <= span_us // 3) & (pl.col("user").diff() == 0)
        is_worse = is_close & (error_m.diff() >= 0) | (is_close & (error_m.diff() < 0)).shift(-1)
        fixes = fixes.filter(is_spared | ~is_worse.fill_null(False))
    kept = read_fixes(fixes.lazy())
    return pl.DataFrame(
        {"user": kept.user, "time_us": kept.time_us, **geo.as_columns(kept.point_m)}
    )


def _is_least(is_first: Flags, values: Floats) -> Flags:
    """Marks the first of the least values in each run of rows."""
    run = np.cumsum(is_first) - 1
    least = np.flatnonzero(values == np.minimum.reduceat(values, np.flatnonzero(is_first))[run])
    is_least = np.zeros(len(run), np.bool_)
    is_least[least[np.diff(run[least], prepend=-1) > 0]] = True
    return is_least


def _within_trips(trips: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows whose time falls in a trip, each with the number of that `trip`."""
    spans = trips.select("user", "trip", "start_us", "end_us")
    placed = rows.join_asof(
        spans, left_on="time_us", right_on="start_us", by="user", check_sortedness=False
    )
    return placed.filter(pl.col("time_us") < pl.col("end_us")).drop("start_us", "end_us")


def _motion(fixes: pl.DataFrame) -> pl.DataFrame:
    """Returns the wait and speed from each fix to the next, and changes of speed and heading."""
    goes_on = pl.col("user") == pl.col("user").shift(-1)
    wait_s, speed = pl.col("wait_s"), pl.col("speed_m_per_s")
    cosine = pl.sum_horizontal(_AXES * _AXES.shift()) / (pl.col("way_m") * pl.col("way_m").shift())
    return (
        fixes.select(
            "user",
            "time_us",
            _AXES.shift(-1) - _AXES,
            wait_s=pl.when(goes_on).then(-pl.col("time_us").diff(-1) / SECOND_US),
        )
        .with_columns(way_m=pl.sum_horizontal(_AXES**2).sqrt())
        .with_columns(speed_m_per_s=pl.col("way_m") / wait_s)
        .select(
            *("user", "time_us", "wait_s", "speed_m_per_s"),
            usual_wait_s=wait_s.rolling_median(_USUAL_WAIT_FIXES, center=True, min_samples=1).over(
                "user"
            ),
            speed_change_m_per_s=speed.diff().abs(),
            turn_radians=pl.when(wait_s.shift() > 0).then(cosine.clip(-1, 1).arccos().fill_nan(0)),
        )
    )
