"""Silences in which the person stayed put, as a logger that records only movement leaves them."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays, expand_runs
from whenwhere.base.ordering import require_sorted
from whenwhere.geography import geo
from whenwhere.lifelog.events.fixes import Fixes, lengths_m
from whenwhere.lifelog.events.frames import MINUTE_US, MOVING, SECOND_US, STATIONARY, UNKNOWN
from whenwhere.lifelog.events.observations import NO_SILENCE_US
from whenwhere.lifelog.events.readings import search_moments
from whenwhere.lifelog.events.speeds import WALK_M_PER_S
from whenwhere.settings import EventSettings

_WAKING_US = 2 * MINUTE_US  # a logger takes about this long to notice that it moves
_NEAREST_M, _FARTHEST_M = 300.0, 1000.0  # the limits of how far the person gets by then
# A logger that records only movement may wake this many times later.
_LATE_WAKING = 3
_MAX_REST_RATIO, _LONGEST_OUTING_US = 2, 16 * 60 * MINUTE_US


def with_pauses(events: pl.DataFrame, fixes: Fixes, settings: EventSettings) -> pl.DataFrame:
    """Turns each silence that ends near where it began into a stay and the way across.

    The silence must have a trip on one side, and last at most `longest_silence_hours`, unless the
    user's logger records only movement. The stay is the one on either side, or else a new one
    where the last trip ended.
    """
    require_sorted(events, "user", "start_us")
    user, state, start_us, end_us, is_stated = arrays(
        events, "user", "state", "start_us", "end_us", "is_stated"
    )
    is_visit = is_stated & (state == STATIONARY)
    is_inner = (user[:-2] == user[2:]) & ~is_visit[:-2] & ~is_visit[2:]
    at = np.flatnonzero((state[1:-1] == UNKNOWN) & is_inner) + 1
    if not len(at) or not len(fixes.user):
        return events
    point_m, error_m = geo.axes_of(events), events["error_m"].to_numpy(writable=True)
    was_moving, is_moving = state[at - 1] == MOVING, state[at + 1] == MOVING
    last, arrival_m_per_s = _edge_fixes(fixes, user[at], start_us[at], -1)
    first, departure_m_per_s = _edge_fixes(fixes, user[at], end_us[at], 1)
    speed = np.fmax(np.fmax(arrival_m_per_s * was_moving, departure_m_per_s * is_moving), 0)
    origin_m, destination_m = (
        np.where(is_trip[:, None], _points_m(fixes, edge), point_m[beside])
        for is_trip, edge, beside in ((was_moving, last, at - 1), (is_moving, first, at + 1))
    )
    apart_m = lengths_m(destination_m - origin_m)
    way_us = np.fmax(apart_m / np.maximum(speed, WALK_M_PER_S), 1) * SECOND_US
    silence_us, is_movement_only = end_us[at] - start_us[at], _records_only_movement(events)[at]
    reach_m = np.clip(speed * _WAKING_US / SECOND_US, _NEAREST_M, _FARTHEST_M)
    reach_m *= np.where(is_movement_only, _LATE_WAKING, 1)
    is_brief = silence_us <= settings.longest_silence_hours * 60 * MINUTE_US
    strayed_m = _farthest_m(fixes, user[at], start_us[at], end_us[at], origin_m)
    is_pause = (
        (np.maximum(apart_m, strayed_m) <= reach_m)
        & (silence_us - way_us >= settings.shortest_stay_minutes * MINUTE_US)
        & (is_movement_only | is_brief & (speed > 0))
    )
    at, last, way_us = at[is_pause], last[is_pause], way_us[is_pause].astype(np.int64)
    was_moving, is_moving = was_moving[is_pause], is_moving[is_pause]
    turn_us = np.where(was_moving & ~is_moving, start_us[at] + way_us, end_us[at] - way_us)
    # The silence keeps whichever part, the rest or the way, no event beside it can take.
    is_new_stay = was_moving & is_moving
    end_us[at - 1] = start_us[at] = np.where(is_new_stay, start_us[at], turn_us)
    start_us[at + 1] = end_us[at] = np.where(was_moving | is_moving, turn_us, end_us[at])
    state[at] = np.where(is_new_stay, STATIONARY, MOVING)
    stays, arrivals = at[is_new_stay], last[is_new_stay]
    point_m[stays], error_m[stays] = fixes.point_m[arrivals], fixes.error_m[arrivals]
    is_kept = np.ones(len(events), np.bool_)
    is_kept[at[was_moving != is_moving]] = False
    changed = {"state": state, "start_us": start_us, "end_us": end_us, "error_m": error_m}
    columns = pl.DataFrame(changed | geo.as_columns(point_m), nan_to_null=True)
    return events.with_columns(columns).filter(is_kept)


def _records_only_movement(events: pl.DataFrame) -> Flags:
    """Marks the events of users whose logger sees little rest, but sees ways out and back.

    A watch that records a run a day misses most trips, so its silences say nothing.
    """
    is_trip, observed_us = pl.col("state") == MOVING, pl.col("observed_us")
    rest_us, travel_us = (observed_us.filter(rows).sum() for rows in (~is_trip, is_trip))
    between_us = pl.col("start_us").filter(is_trip).diff().quantile(1 / 3)
    is_such = (rest_us <= _MAX_REST_RATIO * travel_us) & (between_us <= _LONGEST_OUTING_US)
    return events.select(is_such.over("user").fill_null(False)).to_series().to_numpy()


def _edge_fixes(fixes: Fixes, user: Ints, edge_us: Ints, step: int) -> tuple[Ints, Floats]:
    """Returns the fix just before (`step` -1) or after each time, and the speed beyond that fix.

    The fix is -1 if there is none, and the speed is NaN unless there are two.
    """

    def nearest(time_us: Ints) -> Ints:
        found = search_moments(
            fixes.user, fixes.time_us, user, time_us, "left" if step == 1 else "right"
        )
        return (found - (step == -1)).clip(0, len(fixes.user) - 1)

    def is_near(fix: Ints) -> Flags:
        away_us = (fixes.time_us[fix] - edge_us) * step
        return np.asarray((fixes.user[fix] == user) & (away_us >= 0) & (away_us <= NO_SILENCE_US))

    edge = nearest(edge_us)
    beyond = nearest(fixes.time_us[edge] + step * _WAKING_US // 4)
    wait_s = np.abs(fixes.time_us[beyond] - fixes.time_us[edge]) / SECOND_US
    way_m = lengths_m(fixes.point_m[beyond] - fixes.point_m[edge])
    speed = way_m / np.where(is_near(beyond) & (wait_s > 0), wait_s, np.nan)
    return np.where(is_near(edge), edge, -1), speed


def _points_m(fixes: Fixes, rows: Ints) -> Floats:
    """Returns the positions of these fixes, and NaN for row -1."""
    return np.where(rows[:, None] < 0, np.nan, fixes.point_m[rows])


def _farthest_m(fixes: Fixes, user: Ints, start_us: Ints, end_us: Ints, from_m: Floats) -> Floats:
    """Returns how far from a position the lone fixes within each silence get, or 0."""
    first = search_moments(fixes.user, fixes.time_us, user, start_us, "right")
    end = search_moments(fixes.user, fixes.time_us, user, end_us, "left")
    silence, rows = expand_runs(first, np.maximum(end - first, 0))
    farthest_m = np.zeros(len(user))
    np.fmax.at(farthest_m, silence, lengths_m(fixes.point_m[rows] - from_m[silence]))
    return farthest_m
