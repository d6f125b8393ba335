"""From one user's dwells to stays, trips and unknown time."""

import math

import numpy as np

from whenwhere.base.arrays import Flags, Ints, run_starts
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.lifelog.events.buildings import with_buildings_located
from whenwhere.lifelog.events.dwells import Dwells, Signature, find_dwells
from whenwhere.lifelog.events.fixes import chord_m, lengths_m
from whenwhere.lifelog.events.frames import (
    MINUTE_US,
    MOVING,
    SECOND_US,
    STATIONARY,
    UNKNOWN,
    Frames,
)
from whenwhere.lifelog.events.observations import NO_SILENCE_US, Observations
from whenwhere.lifelog.events.speeds import WALK_M_PER_S
from whenwhere.lifelog.events.stay_edges import trim_stays
from whenwhere.settings import EventSettings

_DETOUR = 1.3
_STROLL_M_PER_S, _DRIVE_M_PER_S = 0.6, 12.0
_BOARDING_S, _SHORTEST_TRIP_S, _UNMEASURED_TRIP_S = 600.0, 60.0, 300.0
_LONGEST_SILENT_TRIP_US = 60 * MINUTE_US


def find_states(
    seen: Observations, signature: Signature, last_us: int, settings: EventSettings
) -> tuple[Frames, Frames]:
    """Returns one user's states, and the same with `UNKNOWN` where they are only inferred.

    `signature` is working space, and `last_us` is the time of the user's last reading of any kind.
    """
    shortest_us = round(settings.shortest_stay_minutes * MINUTE_US)
    longest_silence_us = round(settings.longest_silence_hours * 60 * MINUTE_US)
    dwells = find_dwells(seen, signature, shortest_us, longest_silence_us)
    dwells = with_buildings_located(seen, dwells, shortest_us)
    # A silence follows an observation if every source misses its next report.
    covered_us = np.maximum(np.maximum.accumulate(seen.covers_us), seen.time_us + NO_SILENCE_US)
    is_silent = np.append(seen.time_us[1:] > covered_us[:-1], False)
    _mark_brief_stays(seen.time_us, is_silent, dwells, shortest_us)
    # An observation begins three frames at most.
    rows = np.empty((3 * len(seen.time_us), 3), np.int64)
    count = _lay_out(seen.time_us, dwells, is_silent, rows)
    start_us, state, observed = rows[:count].T
    bounds_us = np.concatenate([start_us, seen.time_us[-1:]])
    states, observed_states = trim_stays(seen, bounds_us, state, observed, shortest_us)
    is_known = ~_is_glimpse(states)
    states, observed_states = (
        Frames(frames.bounds_us, np.where(is_known, frames.state, UNKNOWN))
        for frames in (states, observed_states)
    )
    return _with_stay_until(states, last_us), observed_states


def _is_glimpse(states: Frames) -> Flags:
    """Marks the frames of movement that border on unknown time, and are too brief for a trip."""
    edges = np.append(run_starts(states.state), len(states.state))
    state = np.concatenate([[MOVING], states.state[edges[:-1]], [MOVING]])
    length_us = np.diff(states.bounds_us[edges[: len(states.bounds_us)]])
    is_brief = (state[1:-1] == MOVING) & (length_us < _SHORTEST_TRIP_S * SECOND_US)
    is_glimpse = is_brief & ((state[:-2] == UNKNOWN) | (state[2:] == UNKNOWN))
    return np.repeat(is_glimpse, np.diff(edges))


def _with_stay_until(states: Frames, last_us: int) -> Frames:
    """Extends a final stay to the log's last reading, `last_us`, unless a silence comes first."""
    ends_in_stay = len(states.state) and states.state[-1] == STATIONARY
    if not ends_in_stay or last_us - states.bounds_us[-1] > NO_SILENCE_US:
        return states
    return Frames(np.append(states.bounds_us[:-1], last_us), states.state)


@allocation_free
def _lay_out(time_us: Ints, dwells: Dwells, is_silent: Flags, frames: Ints) -> int:
    """Turns dwells into frames, as rows of start, state and observed state, and counts the rows."""
    is_stay, count = dwells.is_stay, 0
    for dwell in range(len(is_stay)):
        last, state = dwells.last[dwell], STATIONARY if is_stay[dwell] else MOVING
        for at in range(dwells.first[dwell], last):
            is_unknown = is_silent[at] and not is_stay[dwell]
            count = _append_frame(
                frames, count, time_us[at], UNKNOWN if is_unknown else state, not is_silent[at]
            )
        if dwell + 1 == len(is_stay):
            break
        left_us, wait_us = time_us[last], time_us[last + 1] - time_us[last]
        trip_us = _trip_us(chord_m(dwells.centre_m, dwell, dwells.centre_m, dwell + 1))
        if is_silent[last]:
            # A tunnel, or a phone in a pocket: the way there takes about all of the silence.
            is_trip = wait_us <= min(1.5 * trip_us, _LONGEST_SILENT_TRIP_US)
            count = _append_frame(frames, count, left_us, MOVING if is_trip else UNKNOWN, False)
            continue
        # The time that the way does not need goes to the stays on either side.
        sharers = is_stay[dwell] + is_stay[dwell + 1]
        spare_us = max(wait_us - trip_us, min(wait_us // 2, sharers * 15 * SECOND_US)) // max(
            sharers, 1
        )
        if is_stay[dwell]:
            count = _append_frame(frames, count, left_us, STATIONARY, False)
        # Two stays always have a trip between them.
        setting_out_us = min(
            left_us + spare_us * is_stay[dwell], left_us + wait_us - (sharers == 2)
        )
        count = _append_frame(frames, count, setting_out_us, MOVING, True)
        if is_stay[dwell + 1]:
            count = _append_frame(frames, count, left_us + wait_us - spare_us, STATIONARY, False)
    return count


@inlined
def _append_frame(frames: Ints, count: int, start_us: int, state: int, is_observed: bool) -> int:
    """Starts a frame at `start_us`, in place of any that start later, and returns the new count."""
    observed = state if is_observed else UNKNOWN
    while count and frames[count - 1, 0] >= start_us:
        count -= 1
    if count and frames[count - 1, 1] == state and frames[count - 1, 2] == observed:
        return count
    frames[count, 0], frames[count, 1], frames[count, 2] = start_us, state, observed
    return count + 1


@inlined
def _trip_us(distance_m: float) -> int:
    """Returns the usual time from door to door, on foot or by vehicle, whichever is quicker."""
    if math.isnan(distance_m):
        return int(_UNMEASURED_TRIP_S * SECOND_US)
    way_m = _DETOUR * distance_m
    seconds = min(way_m / WALK_M_PER_S, _BOARDING_S + way_m / _DRIVE_M_PER_S)
    return int(max(seconds, _SHORTEST_TRIP_S) * SECOND_US)


def _mark_brief_stays(time_us: Ints, is_silent: Flags, dwells: Dwells, shortest_us: int) -> None:
    """Marks the stays that a sparse source sees once, by the time that even a stroll leaves."""
    left = dwells.last[:-1]
    wait_us = time_us[left + 1] - time_us[left]
    way = np.flatnonzero((wait_us >= shortest_us) & ~is_silent[left])
    distance_m = lengths_m(dwells.centre_m[way + 1] - dwells.centre_m[way])
    spare_us = wait_us[way] - distance_m / _STROLL_M_PER_S * SECOND_US
    slow = way[np.where(distance_m > 100, spare_us, 0) >= shortest_us]
    dwells.is_stay[slow[1:][slow[1:] == slow[:-1] + 1]] = True
