"""Cuts one user's observations into spells in which they all agree on one spot.

A spell keeps a portrait of its spot: a mean position, and the beacons heard there. Each new
observation speaks for or against it, as strongly as its accuracy and its source's rhythm allow.
Doubt adds up, and once it is high enough a new spell starts where the doubt did.
"""

from typing import NamedTuple

import numba
import numpy as np

from whenwhere.arrays import Floats, Ints
from whenwhere.kernels import allocation_free
from whenwhere.lifelog.events.beacons import TRAVELLING
from whenwhere.lifelog.events.fixes import HAUNT_RADIUS_M, apart_m, tolerance_m
from whenwhere.lifelog.events.frames import MINUTE_US, SECOND_US
from whenwhere.lifelog.events.observations import (
    BUILDING,
    CELL,
    CELL_FIX,
    FIX,
    NO_SILENCE_US,
    WIFI,
    Observations,
)

_SOURCES = CELL + 1
_ENOUGH_DOUBT = 1.0
_FULL_VOICE_US = 20 * SECOND_US  # a faster source shares one voice between its readings
_SETTLED_US = 3 * MINUTE_US  # a walker hears an access point for less than this
_KNOWN_SHARE = 0.4
_SHORTEST_CELL_STAY_US = 20 * MINUTE_US
_CROSSING_M_PER_S = 0.7  # so slowly may a walker cross what a coarse fix leaves open
_GLITCH_US, _GLITCH_M_PER_S = 3 * MINUTE_US, 40.0
_HIDDEN_TRIP_US = 30 * MINUTE_US  # in which a few readings elsewhere can be a real errand
_COMPARED_OBSERVATIONS = 40


class Portrait(NamedTuple):
    """Beacon b belongs to it if `heard_in[b]` is `number[0]`."""

    number: Ints
    centre_m: Floats  # a row for fixes and one for cells' positions
    weight: Floats  # of each row: the sum of 1 / error²
    fixes: Ints
    began_us: Ints  # by source; 0 until it reports
    heard_in: Ints
    first_heard_us: Ints


class Spells(NamedTuple):
    """Observations `first` to `last`. In a stay, both are confirmed by another of their source."""

    first: Ints
    last: Ints
    is_stay: Ints
    centre_m: Floats


def blank_portrait(beacons: int) -> Portrait:
    def zeros(size: int) -> Ints:
        return np.zeros(size, np.int64)

    return Portrait(
        zeros(1),
        np.zeros((2, 3)),
        np.zeros(2),
        zeros(2),
        zeros(_SOURCES),
        zeros(beacons),
        zeros(beacons),
    )


@numba.njit(cache=True, nogil=True)
def find_spells(
    seen: Observations, portrait: Portrait, shortest_us: int, longest_silence_us: int
) -> Spells:
    """Every observation is in one spell, and consecutive stays are at different spots."""
    size = len(seen.time_us)
    spells = Spells(
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty((size, 3)),
    )
    count, start, last_stay = 0, 0, -1
    began_at = np.empty(_SOURCES, np.int64)
    while start < size:
        first, last, is_stay = _grow(
            seen, portrait, began_at, start, shortest_us, longest_silence_us
        )
        row = FIX if portrait.fixes[FIX] else CELL_FIX
        if is_stay and portrait.fixes[FIX]:
            first = _inner_end(seen, portrait, first, last, shortest_us)
            last = _inner_end(seen, portrait, last, first, shortest_us)
        if first > start:
            # What came before the stay was still on the way.
            count = _add_passing(spells, count, seen, start, first)
        spells.first[count], spells.last[count], spells.is_stay[count] = first, last, is_stay
        for axis in range(3):
            spells.centre_m[count, axis] = (
                portrait.centre_m[row, axis] if portrait.fixes[row] else np.nan
            )
        if (
            is_stay
            and last_stay >= 0
            and _goes_on(seen, portrait, spells, last_stay, count, longest_silence_us)
        ):
            count = last_stay
            spells.last[count] = last
        if is_stay:
            last_stay = count
        count, start = count + 1, last + 1
    return Spells(
        spells.first[:count], spells.last[:count], spells.is_stay[:count], spells.centre_m[:count]
    )


@allocation_free
def _add_passing(spells: Spells, count: int, seen: Observations, start: int, end: int) -> int:
    for at in range(start, end):
        spells.first[count], spells.last[count], spells.is_stay[count] = at, at, False
        for axis in range(3):
            spells.centre_m[count, axis] = seen.point_m[at, axis]
        count += 1
    return count


@allocation_free
def _grow(
    seen: Observations,
    portrait: Portrait,
    began_at: Ints,
    start: int,
    shortest_us: int,
    longest_silence_us: int,
) -> tuple[int, int, bool]:
    """The spell from `start`: its first and last observation, and whether it is a stay."""
    _forget(portrait)
    covered_us = 0
    first, last, taken, doubt, is_stay = len(seen.time_us), start, start, 0.0, False
    for at in range(start, len(seen.time_us)):
        wait_us = seen.time_us[at] - seen.time_us[at - 1] if at > start else 0
        is_silence = wait_us > NO_SILENCE_US and seen.time_us[at] > covered_us
        # After a silence, a source that is new here cannot say that this is the same spot.
        if wait_us > longest_silence_us or (is_silence and not portrait.began_us[seen.source[at]]):
            break
        covered_us = max(covered_us, seen.covers_us[at])
        source, voice = seen.source[at], _voice(seen, portrait, at)
        doubt = max(
            doubt - voice * min((seen.time_us[at] - seen.previous_us[at]) / _FULL_VOICE_US, 1), 0
        )
        if doubt >= _ENOUGH_DOUBT and at > start:
            break
        if doubt > 0 and at > start:
            continue
        for doubted in range(taken, at):
            if seen.beacons[doubted] and portrait.began_us[seen.source[doubted]]:
                _take(seen, portrait, doubted)
        if voice > 0:
            first, last = min(first, began_at[source]), at
            lasted_us = seen.time_us[at] - portrait.began_us[source]
            is_stay |= lasted_us >= _shortest_us(seen, at, shortest_us)
        elif not portrait.began_us[source]:
            began_at[source] = at
        _take(seen, portrait, at)
        taken, doubt = at + 1, 0.0
        if seen.is_arrival[at] and not is_stay and not _resumes(seen, at, longest_silence_us):
            return max(min(first, at - 1), start), at, True
    return (first, last, True) if is_stay else (start, last, False)


@allocation_free
def _resumes(seen: Observations, at: int, longest_silence_us: int) -> bool:
    """Whether the next track starts where this one ends, so that the stay speaks for itself."""
    return bool(
        at + 1 < len(seen.time_us)
        and seen.time_us[at + 1] - seen.time_us[at] <= longest_silence_us
        and apart_m(seen.point_m, at, seen.point_m, at + 1) <= HAUNT_RADIUS_M
    )


@allocation_free
def _shortest_us(seen: Observations, at: int, shortest_us: int) -> float:
    if seen.source[at] == CELL:
        return max(shortest_us, _SHORTEST_CELL_STAY_US)
    if seen.source[at] <= CELL_FIX:
        return max(shortest_us, tolerance_m(seen.error_m[at], 0.0) / _CROSSING_M_PER_S * SECOND_US)
    return shortest_us


@allocation_free
def _voice(seen: Observations, portrait: Portrait, at: int) -> float:
    """Above 0 for the portrait's spot, below 0 against it, and 0 with nothing to go by."""
    source = seen.source[at]
    if source <= CELL_FIX:
        row = source if portrait.fixes[source] else FIX + CELL_FIX - source
        if not portrait.fixes[row]:
            return 0.0
        # A coarse position is off in the same way each time, so its mean gets little better.
        centre_error_m = np.sqrt(np.sqrt(portrait.fixes[row]) / portrait.weight[row])
        reach_m = tolerance_m(seen.error_m[at], centre_error_m)
        ratio = apart_m(seen.point_m, at, portrait.centre_m, row) / reach_m
        if ratio > 1:
            return -min(ratio / 2, 3.0)
        return min(2 * HAUNT_RADIUS_M / reach_m, 1.0) if row == source else 0.0
    known = heard = 0
    settled_us = max(seen.time_us[at] - _SETTLED_US, portrait.began_us[source] + 5 * SECOND_US)
    for index in range(seen.first_beacon[at], seen.first_beacon[at] + seen.beacons[at]):
        beacon = seen.beacon[index]
        if beacon != TRAVELLING:
            heard += 1
            known += portrait.heard_in[beacon] == portrait.number[0] and (
                source != WIFI or portrait.first_heard_us[beacon] <= settled_us
            )
    if not heard:
        return 0.0 if portrait.fixes[FIX] else -0.5
    if not portrait.began_us[source]:
        return 0.0
    if source == WIFI:
        return min(max((known / heard - _KNOWN_SHARE) / 0.3, -1.0), 1.0) * heard / (heard + 1)
    if source == BUILDING:
        return 0.6 if known else -0.5
    return 0.3 if known else -0.4


@allocation_free
def _forget(portrait: Portrait) -> None:
    portrait.number[0] += 1
    for source in range(_SOURCES):
        portrait.began_us[source] = 0
    for row in range(2):
        portrait.weight[row], portrait.fixes[row] = 0.0, 0
        for axis in range(3):
            portrait.centre_m[row, axis] = 0.0


@allocation_free
def _take(seen: Observations, portrait: Portrait, at: int) -> None:
    source = seen.source[at]
    if not portrait.began_us[source]:
        portrait.began_us[source] = seen.time_us[at]
    if source <= CELL_FIX:
        weight = 1 / seen.error_m[at] ** 2
        portrait.weight[source] += weight
        portrait.fixes[source] += 1
        for axis in range(3):
            shift_m = seen.point_m[at, axis] - portrait.centre_m[source, axis]
            portrait.centre_m[source, axis] += shift_m * weight / portrait.weight[source]
    for index in range(seen.first_beacon[at], seen.first_beacon[at] + seen.beacons[at]):
        beacon = seen.beacon[index]
        if beacon != TRAVELLING and portrait.heard_in[beacon] != portrait.number[0]:
            portrait.heard_in[beacon] = portrait.number[0]
            portrait.first_heard_us[beacon] = seen.time_us[at]


@allocation_free
def _inner_end(
    seen: Observations, portrait: Portrait, end: int, other_end: int, shortest_us: int
) -> int:
    """Dense fixes enter a spot's reach before the person arrives, and leave it after they go."""
    at, step = end, 1 if end < other_end else -1
    while abs(other_end - at) > 1:
        core_m = max(HAUNT_RADIUS_M / 2, 2 * seen.error_m[at])
        is_outer = apart_m(seen.point_m, at, portrait.centre_m, FIX) > core_m
        if not is_outer or abs(seen.time_us[at + step] - seen.time_us[end]) > shortest_us / 4:
            break
        at += step
    return at


@allocation_free
def _goes_on(
    seen: Observations,
    portrait: Portrait,
    spells: Spells,
    earlier: int,
    later: int,
    longest_silence_us: int,
) -> bool:
    """Whether two stays are one: at the same spot, with no more than a glitch between them."""
    left, back = spells.last[earlier], spells.first[later]
    away_us = seen.time_us[back] - seen.time_us[left]
    if away_us > longest_silence_us:
        return False
    _forget(portrait)
    for at in range(max(spells.first[earlier], left - 5 * _COMPARED_OBSERVATIONS), left + 1):
        _take(seen, portrait, at)
    agreement = 0.0
    for at in range(back, min(back + _COMPARED_OBSERVATIONS, spells.last[later] + 1)):
        voice = _voice(seen, portrait, at)
        agreement += voice if seen.source[at] != CELL and seen.source[at] != CELL_FIX else voice / 4
    if agreement <= 0:
        return False
    first_away_us, last_away_us, sure_readings, nearest_m = 0, 0, 0, np.inf
    for at in range(left + 1, back):
        source = seen.source[at]
        if _voice(seen, portrait, at) < (-0.3 if source >= WIFI else -0.7):
            first_away_us, last_away_us = first_away_us or seen.time_us[at], seen.time_us[at]
            sure_readings += source <= WIFI and source != CELL_FIX
            if source == FIX and portrait.fixes[FIX]:
                nearest_m = min(nearest_m, apart_m(seen.point_m, at, portrait.centre_m, FIX))
        elif not portrait.began_us[source]:
            # A source that saw only the outing can still show that it went somewhere.
            _take(seen, portrait, at)
    is_brief = last_away_us - first_away_us < _GLITCH_US
    is_too_fast = _GLITCH_M_PER_S * away_us / SECOND_US < 2 * nearest_m < np.inf
    return bool(is_too_fast or (is_brief and (sure_readings < 2 or away_us < _HIDDEN_TRIP_US)))
