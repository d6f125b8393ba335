"""Silences in which the person stayed put, as a logger that records only movement leaves them."""

import numpy as np

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.lifelog.events.dwells import Dwells
from whenwhere.lifelog.events.frames import SECOND_US
from whenwhere.lifelog.events.observations import FIX, NO_SILENCE_US, Observations
from whenwhere.lifelog.events.speeds import WALK_M_PER_S

_WAKING_S = 120.0  # a logger takes about this long to notice that it moves
_NEAREST_M, _FARTHEST_M = 300.0, 1000.0  # the limits of how far the person gets by then


def find_pauses(
    seen: Observations, dwells: Dwells, is_silent: Flags, shortest_us: int, longest_us: int
) -> Ints:
    """Returns for each observation how long the person was at rest in the silence after it, or 0.

    The silence has a trip on one side at least, and ends near where it began. The rest of it is the
    way between its two fixes.
    """
    pause_us = np.zeros_like(seen.time_us)
    on_the_way = dwells.is_stay == 0
    silences = np.flatnonzero(is_silent)
    was_moving, is_moving = on_the_way[dwells.last.searchsorted([silences, silences + 1])]
    if not (was_moving | is_moving).any():
        return pause_us
    fixes = np.flatnonzero(seen.source == FIX)
    following = np.searchsorted(fixes, silences, side="right")
    has_fixes = (following > 0) & (following < len(fixes))
    silences, following = silences[has_fixes], following[has_fixes]
    last, first = fixes[following - 1], fixes[following]
    arrival = _speed_m_per_s(seen, fixes[np.maximum(following - 2, 0)], last)
    departure = _speed_m_per_s(seen, first, fixes[np.minimum(following + 1, len(fixes) - 1)])
    speed = np.fmax(
        np.where(was_moving[has_fixes], arrival, np.nan),
        np.where(is_moving[has_fixes], departure, np.nan),
    )
    apart_m = np.linalg.norm(seen.point_m[first] - seen.point_m[last], axis=1)
    silence_us = seen.time_us[silences + 1] - seen.time_us[silences]
    rest_us = silence_us - np.maximum(apart_m / np.fmax(speed, WALK_M_PER_S), 1) * SECOND_US
    is_pause = (
        # The speed is NaN, and this false, unless a trip was seen on one side.
        (apart_m <= np.clip(speed * _WAKING_S, _NEAREST_M, _FARTHEST_M))
        & (seen.time_us[first] - seen.time_us[last] <= silence_us + NO_SILENCE_US)
        & (rest_us >= shortest_us)
        & (silence_us <= longest_us)
    )
    pause_us[silences[is_pause]] = rest_us[is_pause]
    return pause_us


def _speed_m_per_s(seen: Observations, start: Ints, end: Ints) -> Floats:
    """Returns the speed between two fixes, or NaN if they are one or a silence parts them."""
    wait_us = seen.time_us[end] - seen.time_us[start]
    is_seen = (wait_us > 0) & (seen.covers_us[start] >= seen.time_us[end])
    step_m = np.linalg.norm(seen.point_m[end] - seen.point_m[start], axis=1)
    return np.asarray(step_m / np.where(is_seen, wait_us / SECOND_US, np.nan))
