"""A hidden Markov model of which of their own locations one user is at in each half hour.

The user leaves each location at a rate, and arrives at each with a probability, that depend on the
time and the type of day. At one location they may be sighted at another, since phones flip between
towers. All three are learnt from that user's sightings alone, by Baum-Welch.
"""

import numpy as np

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free, inlined

HALF_HOURS = 48
UNSEEN = -1
_ROUNDS = 5
# How readily people set out in each hour of the day, against the mean. It is only a prior.
_MOBILITY = np.repeat(
    [3, 1.5, 1, 1, 1.5, 4, 8, 14, 15, 12, 12, 12, 13, 12, 12, 13, 15, 16, 15, 13, 11, 9, 7, 5], 2
) / np.float64(10)
# The chance of leaving a rare location in a half hour, and how much lower that of the only one is.
_FIRST_LEAVING, _FAMILIARITY, _MAX_LEAVING = 0.25, 5.0, 0.9
# A half hour's counts fade by this factor with each step to another.
_DECAY = 0.3
# The weights of the priors of all days and of a type of day: in half hours, and in arrivals.
_PRIOR_HALF_HOURS, _PRIOR_ARRIVALS = (3.0, 1.5), (1.5, 0.7)
# Towers this far apart are half as likely to serve one place as two on one mast are.
_REACH_M = 2_000.0
# The nearness of towers without positions. From this nearness on, flips count in full.
_UNKNOWN_NEARNESS = 0.1
# Sightings that each location starts with: at itself, at the nearest towers, and at any.
_PRIOR_OWN, _PRIOR_NEAR, _PRIOR_ANY = 3.0, 2.5, 1e-5
# A, B, A within so many half hours is taken for a flip at first.
_RETURN_HALF_HOURS = 6
# Two states are one place if this share of their sightings could come from either.
_MIN_OVERLAP = 1 / 3
_MIN_NEIGHBOUR_SHARE = 0.25


def decode_users(
    sighted: Ints,
    flipped: Ints,
    step_offsets: Ints,
    first_steps: Ints,
    day_types: Ints,
    points_m: Floats,
    state_offsets: Ints,
) -> tuple[Ints, Ints]:
    """Returns each user's likeliest location in each half hour, and each location's neighbour.

    Users lie end to end, and a location is a row of `points_m`, counted from its user's first.
    `sighted` has that of each half hour or `UNSEEN`, and `flipped` any other that the phone went
    back and forth to in it. A neighbour is a second tower that often serves the same place.
    """
    path, neighbours = np.zeros(len(sighted), np.int32), np.full(len(points_m), UNSEEN, np.int32)
    for user in np.flatnonzero(np.diff(state_offsets) > 1):
        steps, own = slice(*step_offsets[user : user + 2]), slice(*state_offsets[user : user + 2])
        length, states = steps.stop - steps.start, own.stop - own.start
        # Allocating here spares seconds of compiling. Each has the types of day, and then all days.
        by_half_hour = np.zeros((6, 3, HALF_HOURS, states))
        room = np.empty((length, states)), np.empty(length), np.empty((4, states))
        seen = sighted[steps], flipped[steps], day_types, first_steps[user], points_m[own]
        _decode(
            seen, by_half_hour, np.zeros((3, states, states)), room, path[steps], neighbours[own]
        )
    return path, neighbours


@allocation_free
def _decode(
    seen: tuple[Ints, Ints, Ints, int, Floats],
    by_half_hour: Floats,
    by_pair: Floats,
    room: tuple[Floats, Floats, Floats],
    path: Ints,
    neighbours: Ints,
) -> None:
    """Fits one user's model, and fills in their `path` and `neighbours`."""
    sighted, flipped, day_types, first_half_hour, points_m = seen
    nearness, seen_from, emission = by_pair[0], by_pair[1], by_pair[2]
    stayed, left, leaving = by_half_hour[0], by_half_hour[1], by_half_hour[2]
    moved, arrived, arriving = by_half_hour[3], by_half_hour[4], by_half_hour[5]
    posterior, scales, work = room
    usual = work[2], work[3]
    chain = sighted, day_types, first_half_hour, leaving, arriving, emission

    _first_guess(sighted, flipped, points_m, nearness, seen_from, *usual)
    for _ in range(_ROUNDS):
        _update_emission(seen_from, nearness, emission)
        for side in range(2):
            chances, events = by_half_hour[3 * side], by_half_hour[3 * side + 1]
            _update_rates(
                events, chances, usual[side], side == 0, by_half_hour[3 * side + 2], work[0]
            )
        _forward(chain, posterior, scales, work[0])
        _backward(chain, posterior, scales, (stayed, left, arrived, seen_from), work)
        _update_totals(stayed, left, arrived, moved, *usual)
    _read_path(posterior, seen_from, work, path, neighbours)


@inlined
def _first_guess(
    sighted: Ints,
    flipped: Ints,
    points_m: Floats,
    nearness: Floats,
    seen_from: Floats,
    usual_leaving: Floats,
    usual_arriving: Floats,
) -> None:
    """Takes each sighting at its word, and a quick return for a flip as well."""
    states = len(points_m)
    for tower in range(states):
        for state in range(states):
            square = 0.0
            for axis in range(3):
                square += ((points_m[tower, axis] - points_m[state, axis]) / _REACH_M) ** 2
            nearness[tower, state] = _UNKNOWN_NEARNESS if np.isnan(square) else 1 / (1 + square**2)
    before = last = UNSEEN
    sightings = 0
    for step in range(len(sighted)):
        tower, other = sighted[step], flipped[step]
        if tower == UNSEEN:
            continue
        sightings += 1
        seen_from[tower, tower] += 1
        is_quick = before != UNSEEN and step - before <= _RETURN_HALF_HOURS
        if is_quick and sighted[before] == tower and sighted[last] != tower:
            seen_from[sighted[last], tower] += 1
        if other != UNSEEN:
            # Nobody travels so fast, however far apart the towers are.
            nearness[other, tower] = nearness[tower, other] = 1.0
        before, last = last, step
    for state in range(states):
        own = seen_from[state, state]
        usual_leaving[state] = _FIRST_LEAVING / (1 + _FAMILIARITY * own / sightings)
        usual_arriving[state] = np.sqrt(own + 0.01)
    _normalise(usual_arriving)


@inlined
def _normalise(values: Floats) -> float:
    """Divides the values by their sum, and returns it."""
    total = 0.0
    for value in values:
        total += value
    for position in range(len(values)):
        values[position] /= total
    return total


@inlined
def _update_emission(seen_from: Floats, nearness: Floats, emission: Floats) -> None:
    """Works out the chance of a sighting at each tower, in rows, from each state, in columns."""
    for state in range(len(emission)):
        total = 0.0
        for tower in range(len(emission)):
            near, count = nearness[tower, state], seen_from[tower, state]
            flips = count * min(1.0, near / _UNKNOWN_NEARNESS) + near * _PRIOR_NEAR + _PRIOR_ANY
            emission[tower, state] = count + _PRIOR_OWN if tower == state else flips
            total += emission[tower, state]
        for tower in range(len(emission)):
            emission[tower, state] /= total
            seen_from[tower, state] = 0.0


@inlined
def _update_rates(
    events: Floats, chances: Floats, usual: Floats, is_leaving: bool, rates: Floats, work: Floats
) -> None:
    """Works out events per chance, by type of day and half hour, and clears both counts.

    Each half hour borrows from those around it. A type of day is drawn towards all days, and those
    towards the location's `usual` rate.
    """
    weights = _PRIOR_HALF_HOURS if is_leaving else _PRIOR_ARRIVALS
    for days in (2, 0, 1):
        for counts in (events, chances):
            _spread(counts[days], work)
        weight = weights[0] if days == 2 else weights[1]
        for half_hour in range(HALF_HOURS):
            mobility, most = (_MOBILITY[half_hour], _MAX_LEAVING) if is_leaving else (1.0, 1.0)
            for state in range(len(usual)):
                prior = usual[state] * mobility if days == 2 else rates[2, half_hour, state]
                rate = (events[days, half_hour, state] + weight * prior) / (
                    chances[days, half_hour, state] + weight
                )
                rates[days, half_hour, state] = min(rate, most)
                events[days, half_hour, state] = chances[days, half_hour, state] = 0.0


@inlined
def _spread(counts: Floats, running: Floats) -> None:
    """Adds to each half hour's counts those of the others around the clock, fading both ways."""
    for direction in (1, -1):
        for state in range(len(running)):
            running[state] = 0.0
        # Eight half hours of running up leave out under a thousandth.
        for step in range(-8, HALF_HOURS):
            row = counts[direction * step % HALF_HOURS]
            for state in range(len(running)):
                running[state] = running[state] * _DECAY + row[state]
            if step >= 0:
                for state in range(len(running)):
                    row[state] = running[state]


_Chain = tuple[Ints, Ints, int, Floats, Floats, Floats]
"""The sightings, each day's type, the first half hour, and the model's three arrays."""


@inlined
def _setting_out(before: Floats, leaving: Floats, arriving: Floats, out: Floats) -> float:
    """Fills in what leaves each state for each unit of the others' `arriving`, and adds it up."""
    total = 0.0
    for state in range(len(out)):
        out[state] = before[state] * leaving[state] / (1 - arriving[state])
        total += out[state]
    return total


@inlined
def _forward(chain: _Chain, filtered: Floats, scales: Floats, out: Floats) -> None:
    """Works out each half hour's probabilities from the sightings up to it."""
    sighted, day_types, first_half_hour, all_leaving, all_arriving, emission = chain
    for step in range(len(sighted)):
        day, half_hour = divmod(first_half_hour + step, HALF_HOURS)
        leaving = all_leaving[day_types[day], half_hour]
        arriving = all_arriving[day_types[day], half_hour]
        now, before = filtered[step], filtered[step - 1]
        if step == 0:
            for state in range(len(now)):
                now[state] = arriving[state] / leaving[state]
        else:
            total = _setting_out(before, leaving, arriving, out)
            for state in range(len(now)):
                others = max(total - out[state], 0.0)
                now[state] = before[state] * (1 - leaving[state]) + others * arriving[state]
        if sighted[step] != UNSEEN:
            for state in range(len(now)):
                now[state] *= emission[sighted[step], state]
        scales[step] = _normalise(now)


@inlined
def _backward(
    chain: _Chain,
    posterior: Floats,
    scales: Floats,
    counts: tuple[Floats, Floats, Floats, Floats],
    work: Floats,
) -> None:
    """Brings in the later sightings, and counts the expected stays, moves and flips."""
    sighted, day_types, first_half_hour, all_leaving, all_arriving, emission = chain
    stayed, left, arrived, seen_from = counts
    out, later = work[0], work[1]
    for state in range(len(later)):
        later[state] = 1.0
    for step in range(len(sighted) - 1, -1, -1):
        day, half_hour = divmod(first_half_hour + step, HALF_HOURS)
        days, tower = day_types[day], sighted[step]
        leaving, arriving = all_leaving[days, half_hour], all_arriving[days, half_hour]
        now, before, ahead = posterior[step], posterior[step - 1], 0.0
        for state in range(len(now)):
            now[state] *= later[state]
            later[state] /= scales[step]
        if tower != UNSEEN:
            for state in range(len(now)):
                seen_from[tower, state] += now[state]
                later[state] *= emission[tower, state]
        if step == 0:
            return
        for state in range(len(now)):
            ahead += later[state] * arriving[state]
        total = _setting_out(before, leaving, arriving, out)
        for state in range(len(now)):
            here = later[state] * arriving[state]
            elsewhere = max(ahead - here, 0.0) * leaving[state] / (1 - arriving[state])
            arrived[days, half_hour, state] += max(total - out[state], 0.0) * here
            left[days, half_hour, state] += before[state] * elsewhere
            later[state] = later[state] * (1 - leaving[state]) + elsewhere
            stayed[days, half_hour, state] += before[state] * later[state]


@inlined
def _update_totals(
    stayed: Floats,
    left: Floats,
    arrived: Floats,
    moved: Floats,
    usual_leaving: Floats,
    usual_arriving: Floats,
) -> None:
    """Adds up the counts of both types of day, of all locations, and of all half hours."""
    for state in range(len(usual_leaving)):
        departures, half_hours, usual_arriving[state] = 1.0, 1 / _FIRST_LEAVING, 0.1
        for half_hour in range(HALF_HOURS):
            for counts in (stayed, left, arrived):
                both = counts[0, half_hour, state] + counts[1, half_hour, state]
                counts[2, half_hour, state] = both
            departures += left[2, half_hour, state]
            half_hours += stayed[2, half_hour, state]
            usual_arriving[state] += arrived[2, half_hour, state]
        usual_leaving[state] = departures / half_hours
    _normalise(usual_arriving)
    for days in range(3):
        for half_hour in range(HALF_HOURS):
            moves = 0.0
            for arrivals in arrived[days, half_hour]:
                moves += arrivals
            for state in range(len(usual_leaving)):
                moved[days, half_hour, state] = moves


@inlined
def _read_path(
    posterior: Floats, seen_from: Floats, work: Floats, path: Ints, neighbours: Ints
) -> None:
    """Takes each half hour's likeliest state, or a larger one that looks too much like it."""
    states, half_hours, places = len(seen_from), work[0], work[1]
    for state in range(states):
        half_hours[state], sightings = 0.0, 1.0
        for tower in range(states):
            sightings += seen_from[tower, state]
        for tower in range(states):
            seen_from[tower, state] /= sightings
    for step in range(len(path)):
        path[step] = _largest(posterior[step], UNSEEN)
        half_hours[path[step]] += 1
    for state in range(states):
        place, second = state, _largest(seen_from[:, state], state)
        if seen_from[second, state] >= _MIN_NEIGHBOUR_SHARE:
            neighbours[state] = second
        for other in range(states if half_hours[state] else 0):
            if half_hours[other] > half_hours[place]:
                overlap = 0.0
                for tower in range(states):
                    overlap += min(seen_from[tower, state], seen_from[tower, other])
                place = other if overlap >= _MIN_OVERLAP else place
        places[state] = place
    for step in range(len(path)):
        path[step] = places[path[step]]


@inlined
def _largest(values: Floats, skipped: int) -> int:
    """Returns the first position of the largest value, but for the one that is skipped."""
    best = UNSEEN
    for position in range(len(values)):
        if position != skipped and (best == UNSEEN or values[position] > values[best]):
            best = position
    return best
