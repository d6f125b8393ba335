"""Cuts one user's observations into dwells in which they all agree on one spot.

A dwell keeps a signature of its spot: a mean position, and the transmitters heard there. Each new
observation supports or contradicts it, weighted by its accuracy and its source's sampling rate.
This is a CUSUM test: once the summed contradiction passes a threshold, a new dwell starts where
the sum began to rise.
"""

import math
from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.lifelog.events.fixes import STAY_RADIUS_M, chord_m, tolerance_m
from whenwhere.lifelog.events.frames import MINUTE_US, SECOND_US
from whenwhere.lifelog.events.mobile_access_points import PASSING_US
from whenwhere.lifelog.events.observations import (
    BUILDING,
    CELL,
    CELL_FIX,
    FIX,
    NO_SILENCE_US,
    WIFI,
    Observations,
)
from whenwhere.lifelog.events.scans import MOBILE

_SOURCES = CELL + 1
_CUSUM_THRESHOLD = 1.0
_FULL_WEIGHT_US = 20 * SECOND_US  # readings that come faster than this count for less
_KNOWN_SHARE = 0.4
_SHORTEST_CELL_STAY_US = 20 * MINUTE_US
_CROSSING_M_PER_S = 0.6  # so slowly may a walker cross what a coarse fix leaves open
_GLITCH_US = 3 * MINUTE_US
_HIDDEN_TRIP_US = 30 * MINUTE_US  # in which a few readings elsewhere can be a real errand
_COMPARED_OBSERVATIONS = 40


class Signature(NamedTuple):
    """Holds the mean position of a dwell's spot, and the transmitters heard there.

    Transmitter t belongs to it if `heard_in[t]` is `number[0]`, so a reset clears no array.
    """

    number: Ints
    centre_m: Floats  # a row for fixes and one for cells' positions
    weight: Floats  # of each row: the sum of 1 / error²
    fixes: Ints
    began_us: Ints  # by source; 0 until it reports
    began_at: Ints  # the observation of that time
    heard_in: Ints
    first_heard_us: Ints


class Dwells(NamedTuple):
    """Holds dwells, each a run of observations from `first` to `last` that agree on one spot.

    In a stay, both ends are confirmed by another observation of their source.
    """

    first: Ints
    last: Ints
    is_stay: Ints
    centre_m: Floats


def empty_signature(transmitters: int) -> Signature:
    """Allocates working space for `find_dwells`, which can serve one user after another."""
    return Signature(
        number=np.zeros(1, np.int64),
        centre_m=np.zeros((2, 3)),
        weight=np.zeros(2),
        fixes=np.zeros(2, np.int64),
        began_us=np.zeros(_SOURCES, np.int64),
        began_at=np.zeros(_SOURCES, np.int64),
        heard_in=np.zeros(transmitters, np.int64),
        first_heard_us=np.zeros(transmitters, np.int64),
    )


def find_dwells(
    seen: Observations, signature: Signature, shortest_us: int, longest_silence_us: int
) -> Dwells:
    """Cuts all of one user's observations into dwells. Consecutive stays are at different spots."""
    size = len(seen.time_us)
    dwells = Dwells(
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty((size, 3)),
    )
    count = _fill_dwells(seen, signature, dwells, shortest_us, longest_silence_us)
    return Dwells._make(column[:count] for column in dwells)


@allocation_free
def _fill_dwells(
    seen: Observations,
    signature: Signature,
    dwells: Dwells,
    shortest_us: int,
    longest_silence_us: int,
) -> int:
    """Writes one user's dwells into the arrays of `dwells`, and returns how many there are."""
    count, start, last_stay = 0, 0, -1
    while start < len(seen.time_us):
        first, last, is_stay = _grow_dwell(seen, signature, start, shortest_us, longest_silence_us)
        row = FIX if signature.fixes[FIX] else CELL_FIX
        if is_stay and signature.fixes[FIX]:
            first = _inner_end(seen, signature, first, last, shortest_us)
            last = _inner_end(seen, signature, last, first, shortest_us)
        # What came before the stay was still on the way.
        for at in range(start, first):
            dwells.first[count], dwells.last[count], dwells.is_stay[count] = at, at, False
            for axis in range(3):
                dwells.centre_m[count, axis] = seen.point_m[at, axis]
            count += 1
        dwells.first[count], dwells.last[count], dwells.is_stay[count] = first, last, is_stay
        for axis in range(3):
            dwells.centre_m[count, axis] = (
                signature.centre_m[row, axis] if signature.fixes[row] else np.nan
            )
        if (
            is_stay
            and last_stay >= 0
            and _is_same_stay(seen, signature, dwells, last_stay, count, longest_silence_us)
        ):
            count = last_stay
            dwells.last[count] = last
        if is_stay:
            last_stay = count
        count, start = count + 1, last + 1
    return count


@inlined
def _grow_dwell(
    seen: Observations, signature: Signature, start: int, shortest_us: int, longest_silence_us: int
) -> tuple[int, int, bool]:
    """Grows a dwell from `start`, and returns its first and last observation, and `is_stay`."""
    _clear_signature(signature)
    covered_us = 0
    first, last, taken, cusum, is_stay = len(seen.time_us), start, start, 0.0, False
    for at in range(start, len(seen.time_us)):
        wait_us = seen.time_us[at] - seen.time_us[at - 1] if at > start else 0
        is_silence = wait_us > NO_SILENCE_US and seen.time_us[at] > covered_us
        # After a silence, a source that is new here cannot say that this is the same spot.
        if wait_us > longest_silence_us or (is_silence and not signature.began_us[seen.source[at]]):
            break
        covered_us = max(covered_us, seen.covers_us[at])
        source, support = seen.source[at], 1.0
        # With no contradiction to outweigh, it does not matter how strongly a fix agrees.
        if cusum or source != FIX or not _is_within_reach(seen, signature, at):
            support = _support(seen, signature, at)
            weight = min((seen.time_us[at] - seen.previous_us[at]) / _FULL_WEIGHT_US, 1.0)
            cusum = max(cusum - support * weight, 0.0)
        if cusum >= _CUSUM_THRESHOLD and at > start:
            break
        if cusum > 0 and at > start:
            continue
        for held_back in range(taken, at):
            if seen.transmitters[held_back] and signature.began_us[seen.source[held_back]]:
                _add_to_signature(seen, signature, held_back)
        if support > 0:
            first, last = min(first, signature.began_at[source]), at
            lasted_us = seen.time_us[at] - signature.began_us[source]
            is_stay = is_stay or lasted_us >= _shortest_stay_us(seen, at, shortest_us)
        elif not signature.began_us[source]:
            signature.began_at[source] = at
        _add_to_signature(seen, signature, at)
        taken, cusum = at + 1, 0.0
        if seen.is_arrival[at] and not is_stay and not _resumes(seen, at, longest_silence_us):
            return max(min(first, at - 1), start), at, True
    return (first, last, True) if is_stay else (start, last, False)


@inlined
def _is_within_reach(seen: Observations, signature: Signature, at: int) -> bool:
    """Returns whether a fix supports the spot, however well or badly the spot's centre is known."""
    away_m = chord_m(seen.point_m, at, signature.centre_m, FIX)
    return bool(signature.fixes[FIX]) and away_m <= tolerance_m(seen.error_m[at], 0.0)


@inlined
def _resumes(seen: Observations, at: int, longest_silence_us: int) -> bool:
    """Returns whether the next track starts where this one ends, so that fixes show the stay."""
    return bool(
        at + 1 < len(seen.time_us)
        and seen.time_us[at + 1] - seen.time_us[at] <= longest_silence_us
        and chord_m(seen.point_m, at, seen.point_m, at + 1) <= STAY_RADIUS_M
    )


@inlined
def _shortest_stay_us(seen: Observations, at: int, shortest_us: int) -> float:
    """Returns how long a stay must last for this observation to confirm it: longer if coarse."""
    if seen.source[at] == CELL:
        return max(shortest_us, _SHORTEST_CELL_STAY_US)
    if seen.source[at] <= CELL_FIX:
        return max(shortest_us, tolerance_m(seen.error_m[at], 0.0) / _CROSSING_M_PER_S * SECOND_US)
    return shortest_us


@inlined
def _support(seen: Observations, signature: Signature, at: int) -> float:
    """Scores an observation: above 0 for the signature's spot, below 0 against, 0 for neither."""
    source = seen.source[at]
    if source <= CELL_FIX:
        row = source if signature.fixes[source] else FIX + CELL_FIX - source
        if not signature.fixes[row]:
            return 0.0
        # A coarse position is off in the same way each time, so its mean gets little better.
        centre_error_m = math.sqrt(math.sqrt(signature.fixes[row]) / signature.weight[row])
        reach_m = tolerance_m(seen.error_m[at], centre_error_m)
        ratio = chord_m(seen.point_m, at, signature.centre_m, row) / reach_m
        if ratio > 1:
            return -min(ratio / 2, 3.0)
        return min(2 * STAY_RADIUS_M / reach_m, 1.0) if row == source else 0.0
    known = heard = 0
    settled_us = max(seen.time_us[at] - PASSING_US, signature.began_us[source] + 5 * SECOND_US)
    for index in range(
        seen.first_transmitter[at], seen.first_transmitter[at] + seen.transmitters[at]
    ):
        transmitter = seen.transmitter[index]
        if transmitter != MOBILE:
            heard += 1
            known += signature.heard_in[transmitter] == signature.number[0] and (
                source != WIFI or signature.first_heard_us[transmitter] <= settled_us
            )
    if not heard:
        return 0.0 if signature.fixes[FIX] else -0.5
    if not signature.began_us[source]:
        return 0.0
    if source == WIFI:
        return min(max((known / heard - _KNOWN_SHARE) / 0.3, -1.0), 1.0) * heard / (heard + 1)
    if source == BUILDING:
        return 0.6 if known else -0.5
    return 0.3 if known else -0.4


@inlined
def _clear_signature(signature: Signature) -> None:
    signature.number[0] += 1
    for source in range(_SOURCES):
        signature.began_us[source] = 0
    for row in range(2):
        signature.weight[row], signature.fixes[row] = 0.0, 0
        for axis in range(3):
            signature.centre_m[row, axis] = 0.0


@inlined
def _add_to_signature(seen: Observations, signature: Signature, at: int) -> None:
    source = seen.source[at]
    if not signature.began_us[source]:
        signature.began_us[source] = seen.time_us[at]
    if source <= CELL_FIX:
        weight = 1 / (seen.error_m[at] * seen.error_m[at])
        signature.weight[source] += weight
        signature.fixes[source] += 1
        for axis in range(3):
            shift_m = seen.point_m[at, axis] - signature.centre_m[source, axis]
            signature.centre_m[source, axis] += shift_m * weight / signature.weight[source]
    for index in range(
        seen.first_transmitter[at], seen.first_transmitter[at] + seen.transmitters[at]
    ):
        transmitter = seen.transmitter[index]
        if transmitter != MOBILE and signature.heard_in[transmitter] != signature.number[0]:
            signature.heard_in[transmitter] = signature.number[0]
            signature.first_heard_us[transmitter] = seen.time_us[at]


@inlined
def _inner_end(
    seen: Observations, signature: Signature, end: int, other_end: int, shortest_us: int
) -> int:
    """Moves a stay's end inwards, past dense fixes that are in reach but still on the way."""
    at, step = end, 1 if end < other_end else -1
    while abs(other_end - at) > 1:
        core_m = max(STAY_RADIUS_M / 2, 2 * seen.error_m[at])
        is_outer = chord_m(seen.point_m, at, signature.centre_m, FIX) > core_m
        if not is_outer or abs(seen.time_us[at + step] - seen.time_us[end]) > shortest_us / 4:
            break
        at += step
    return at


@inlined
def _is_same_stay(
    seen: Observations,
    signature: Signature,
    dwells: Dwells,
    earlier: int,
    later: int,
    longest_silence_us: int,
) -> bool:
    """Returns whether two stays are one: at one spot, with no more than a glitch between them."""
    left, back = dwells.last[earlier], dwells.first[later]
    away_us = seen.time_us[back] - seen.time_us[left]
    if away_us > longest_silence_us:
        return False
    _clear_signature(signature)
    for at in range(max(dwells.first[earlier], left - 5 * _COMPARED_OBSERVATIONS), left + 1):
        _add_to_signature(seen, signature, at)
    agreement = by_fixes = 0.0
    for at in range(back, min(back + _COMPARED_OBSERVATIONS, dwells.last[later] + 1)):
        support = _support(seen, signature, at)
        agreement += (
            support if seen.source[at] != CELL and seen.source[at] != CELL_FIX else support / 4
        )
        by_fixes += support * (seen.source[at] == FIX)
    # Many readings of a building cannot outvote fixes that are far away.
    if agreement <= 0 or by_fixes <= -3 * _CUSUM_THRESHOLD:
        return False
    first_away_us, last_away_us, sure_readings = 0, 0, 0
    for at in range(left + 1, back):
        source = seen.source[at]
        if _support(seen, signature, at) < (-0.3 if source >= WIFI else -0.7):
            first_away_us, last_away_us = first_away_us or seen.time_us[at], seen.time_us[at]
            sure_readings += source <= WIFI and source != CELL_FIX
        elif not signature.began_us[source]:
            # A source that saw only the outing can still show that it went somewhere.
            _add_to_signature(seen, signature, at)
    is_brief = last_away_us - first_away_us < _GLITCH_US
    return bool(is_brief and (sure_readings < 2 or away_us < _HIDDEN_TRIP_US))
