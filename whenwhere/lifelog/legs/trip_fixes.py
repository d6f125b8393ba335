"""The fixes that modes of travel are told from: thinned, and with the motion between them."""

from itertools import product

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays, run_starts
from whenwhere.geography import geo
from whenwhere.lifelog.events.fix_errors import with_errors
from whenwhere.lifelog.events.fixes import Fixes, read_fixes
from whenwhere.lifelog.events.frames import MINUTE_US, SECOND_US
from whenwhere.lifelog.events.plausible_path import plausible_path
from whenwhere.lifelog.events.readings import (
    EVENT_TIMES_US,
    IS_FIX,
    SENSOR,
    numbered,
    search_moments,
    user_number,
)
from whenwhere.lifelog.events.threads import for_each_user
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


def list_trip_fixes(
    actions: pl.LazyFrame, events: pl.DataFrame, spaced: tuple[Fixes, Ints] | None = None
) -> pl.DataFrame:
    """Returns the table `trip_fixes`: each fix that is in a trip, or is the last before one.

    `spaced` is from `space_out`, if the believed fixes of these readings have been chosen already.
    """
    readings, users = numbered(actions)
    if spaced is None:
        located = readings.filter("is_carried", IS_FIX, SENSOR == "location")
        spaced = space_out(plausible_path(with_errors(read_fixes(located))))
    path, rows = spaced
    trips = rounded_trips(events).join(users, on="user_id", how="semi")
    is_wanted = _is_wanted(
        path.user[rows], path.time_us[rows], trips.with_columns(user_number(users))
    )
    # A fix's motion rests on no fixes but those within half a window of it, and one more.
    reach = _USUAL_WAIT_FIXES // 2 + 1
    wanted = np.flatnonzero(is_wanted)
    is_near = _is_in_any(wanted - reach, wanted + reach + 1, len(rows))
    rows = rows[is_near]
    columns = {"user": path.user[rows], "time_us": path.time_us[rows]}
    fixes = pl.DataFrame(columns | geo.as_columns(path.point_m.take(rows, axis=0)))
    fixes = fixes.hstack(_motion(fixes)).filter(is_wanted[is_near])
    time = pl.col("time_us").cast(INSTANT)
    return fixes.with_columns(
        user_id=users["user_id"].gather(fixes["user"]), time=time, local_date=time.dt.date()
    ).drop("user", "time_us")


def _is_wanted(user: Ints, time_us: Ints, trips: pl.DataFrame) -> Flags:
    """Marks the sorted fixes that are in a trip, or are the last before one or of their user."""
    owner, start_us, end_us = arrays(trips.sort("user"), "user", "start_us", "end_us")
    first = search_moments(user, time_us, owner, start_us, "left")
    end = search_moments(user, time_us, owner, end_us, "right")
    is_last = np.diff(user, append=-1) != 0
    return np.asarray(_is_in_any(first - 1, end, len(user)) | is_last)


def _is_in_any(first: Ints, end: Ints, size: int) -> Flags:
    """Marks which of `size` rows lie in any of these ranges, which may overlap or stick out."""
    opened, closed = (np.bincount(at.clip(0, size), minlength=size + 1) for at in (first, end))
    return np.cumsum(opened - closed)[:size] > 0


def space_out(path: Fixes) -> tuple[Fixes, Ints]:
    """Returns believed fixes with the rows of the best of each `STEP_S`, or fewer where coarse.

    A fix is dropped if it is so near in time to a better one that its error would pass for speed.
    They are not smoothed, which would hide the halts that tell a mode.
    """
    is_kept = path.error_m <= _COARSEST_M

    def of_user(own: slice) -> None:
        rows = own.start + np.flatnonzero(is_kept[own])
        # Good fixes count as equal, so that those that are kept are evenly spaced.
        time_us, error_m = path.time_us[rows], path.error_m[rows].clip(_GOOD_M)
        for span_s, is_beaten in product(_SPANS_S, (_is_beaten_in_span, _is_beaten_beside)):
            # With the shortest span, every fix is coarse.
            if not (is_coarse := error_m > _NOISE_M_PER_S * (span_s - STEP_S)).any():
                break
            if (is_dropped := is_coarse & is_beaten(time_us, error_m, span_s * SECOND_US)).any():
                is_kept[rows[is_dropped]] = False
                rows, time_us, error_m = (of[~is_dropped] for of in (rows, time_us, error_m))

    for_each_user(of_user, path.user)
    return path, np.flatnonzero(is_kept)


def _is_beaten_in_span(time_us: Ints, error_m: Floats, span_us: int) -> Flags:
    """Marks all but the first of one user's best fixes in each span of the clock."""
    first = run_starts(time_us // span_us)
    run = np.repeat(np.arange(len(first)), np.diff(first, append=len(time_us)))
    least = np.flatnonzero(error_m == np.minimum.reduceat(error_m, first)[run])
    is_beaten = np.ones(len(run), np.bool_)
    is_beaten[least[run_starts(run[least])]] = False
    return is_beaten


def _is_beaten_beside(time_us: Ints, error_m: Floats, span_us: int) -> Flags:
    """Marks the worse, or else the later, of two fixes that lie side by side in two spans."""
    is_close = np.diff(time_us) <= span_us // 3
    is_better = error_m[1:] < error_m[:-1]
    is_beaten_by_earlier = np.append(False, is_close & ~is_better)
    return np.asarray(is_beaten_by_earlier | np.append(is_close & is_better, False))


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
