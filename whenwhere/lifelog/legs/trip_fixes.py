"""The fixes that modes of travel are told from: thinned, and with the motion between them."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, arrays
from whenwhere.geography import geo
from whenwhere.lifelog.events.fix_errors import with_errors
from whenwhere.lifelog.events.fixes import read_fixes
from whenwhere.lifelog.events.frames import MINUTE_US, SECOND_US
from whenwhere.lifelog.events.plausible_path import plausible_path
from whenwhere.lifelog.events.readings import EVENT_TIMES_US, IS_FIX, SENSOR, numbered
from whenwhere.tables.schema import INSTANT

STEP_S = 15
"""Denser fixes are thinned to this, so that speeds hold little noise, whatever the logger."""

_GOOD_M, _COARSEST_M, _NOISE_M_PER_S = 30.0, 1000.0, 2.0
_SPANS_S = (STEP_S, 30, 60, 120, 240)
_USUAL_WAIT_FIXES = 11
_ROUNDING_US = 5 * MINUTE_US
_AXES = pl.col(geo.AXES)


def rounded_trips(events: pl.DataFrame) -> pl.DataFrame:
    """Returns each trip's `user_id`, `start_us` and `end_us`, rounded outwards.

    A new stay at an old place can move an old trip by a moment, but seldom moves these.
    """
    trips = events.filter(state="moving").select("user_id", EVENT_TIMES_US)
    start_us, end_us = (pl.col(name) // _ROUNDING_US for name in ("start_us", "end_us"))
    return trips.with_columns(start_us * _ROUNDING_US, (end_us + 1) * _ROUNDING_US)


def list_trip_fixes(actions: pl.LazyFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Returns the table `trip_fixes`: each fix that is in a trip, or is the last before one."""
    readings, users = numbered(actions)
    fixes = _spaced_fixes(readings.filter("is_carried", IS_FIX, SENSOR == "location"))
    fixes = fixes.hstack(_motion(fixes)).with_columns(
        user_id=users["user_id"].gather(fixes["user"]),
        next_us=pl.col("time_us").shift(-1).over("user"),
    )
    trips = rounded_trips(events).sort("start_us", "end_us")
    followed = fixes.drop_nulls("next_us").join_asof(
        trips, left_on="next_us", right_on="start_us", by="user_id", check_sortedness=False
    )
    wanted = followed.filter(pl.col("end_us") >= pl.col("time_us")).select(fixes.columns)
    time = pl.col("time_us").cast(INSTANT)
    return (
        pl.concat([wanted, fixes.filter(pl.col("next_us").is_null())])
        .with_columns(time=time, local_date=time.dt.date())
        .drop("user", "time_us", "next_us")
    )


def _spaced_fixes(readings: pl.LazyFrame) -> pl.DataFrame:
    """Thins the believed fixes to the best of each `STEP_S`, and to fewer where they are coarse.

    A fix is dropped if it is so near in time to a better one that its error would pass for speed.
    They are not smoothed, which would hide the halts that tell a mode.
    """
    path = plausible_path(with_errors(read_fixes(readings)))
    # Good fixes count as equal, so that those that are kept are evenly spaced.
    columns = {"user": path.user, "time_us": path.time_us, "error_m": path.error_m.clip(_GOOD_M)}
    error_m, time_us = pl.col("error_m"), pl.col("time_us")
    fixes = pl.DataFrame(columns | geo.as_columns(path.point_m)).filter(error_m <= _COARSEST_M)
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
    return fixes.drop("error_m")


def _is_least(is_first: Flags, values: Floats) -> Flags:
    """Marks the first of the least values in each run of rows."""
    run = np.cumsum(is_first) - 1
    least = np.flatnonzero(values == np.minimum.reduceat(values, np.flatnonzero(is_first))[run])
    is_least = np.zeros(len(run), np.bool_)
    is_least[least[np.diff(run[least], prepend=-1) > 0]] = True
    return is_least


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
            *("wait_s", "speed_m_per_s"),
            usual_wait_s=wait_s.rolling_median(_USUAL_WAIT_FIXES, center=True, min_samples=1).over(
                "user"
            ),
            speed_change_m_per_s=speed.diff().abs(),
            turn_radians=pl.when(wait_s.shift() > 0).then(cosine.clip(-1, 1).arccos().fill_nan(0)),
        )
    )
