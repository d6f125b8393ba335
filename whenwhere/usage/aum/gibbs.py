"""One sweep of the collapsed Gibbs sampler (Algorithm 2) over some users.

Users meet only in the table of records by slot of time and pattern. It is held fixed for a sweep,
less the record being redrawn, so shards can be swept apart and their tables added. Its empty
columns share the weight of a new pattern. A user's own counts are always exact.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from whenwhere.arrays import Floats, Ints
from whenwhere.kernels import allocation_free
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.time_models import slot_times, time_sums
from whenwhere.usage.records import PackedRecords

# Log-likelihoods are added as integers, so that the order of the shards does not matter.
STEPS_PER_NAT = 2**16
HELD = -1.0
_TABULATED_COUNTS = 1 << 15
_BLOCK = 8
_MOST_PLAIN_FACTORS = 24  # more could overflow, and go through logarithms


class SharedFactors(NamedTuple):
    """The factors of equation 3 that users share. `_without` lacks one record of the bin."""

    weight: Floats  # [pattern]: α n_k, or a share of α ε
    weight_without: Floats
    time_density: Floats  # [bin, pattern]: equation 5
    time_density_without: Floats
    total_mass: Floats  # [bin]: weight × density, added over patterns


class _Dirichlets(NamedTuple):
    prior: Floats  # [row]: `Priors.dirichlets`
    log_gamma: Floats  # [row, n]: ln Γ(prior + n)


class _User(NamedTuple):
    """Counts of the current user. A seat is one of the few patterns that they occupy."""

    pattern: Ints  # [seat]
    seat: Ints  # [pattern], or -1
    records: Ints  # [seat]: n_k^u
    totals: Floats  # [side, seat]
    counts: Floats  # [item, seat]: equations 8 and 9 without the prior
    fits: Floats  # [seat]: of the record being redrawn
    masses: Floats  # [seat]: its cumulative chances
    sums: Floats  # their part of what `sweep` returns


def shared_factors(bin_counts: Ints, priors: Priors) -> SharedFactors:
    """Works out, once for a sweep, the terms that do not depend on the user."""
    time_model = priors.time_model
    times, sums = slot_times(time_model, len(bin_counts)), time_sums(time_model, bin_counts)
    records = bin_counts.sum(axis=0)
    is_spare = records == 0
    weight = priors.alpha * np.where(is_spare, priors.epsilon / max(is_spare.sum(), 1), records)
    density = time_model.density(sums, *times)
    without = sums[:, None] - time_model.basis(*times) * np.minimum(bin_counts, 1)
    return SharedFactors(
        weight=weight,
        weight_without=priors.alpha * np.maximum(records - 1, 0),
        time_density=density,
        time_density_without=time_model.density(without, *times),
        total_mass=(weight * density).sum(axis=1),
    )


def sweep(
    records: PackedRecords, z: Ints, shared: SharedFactors, priors: Priors, uniforms: Floats
) -> tuple[Ints, Ints]:
    """New patterns for the records, and five sums in steps.

    They are the log-likelihood of the locations and apps, and for β and then γ the numerator and
    denominator of its next value. A record whose uniform is `HELD` keeps its pattern.
    """
    new_z = z.copy()
    steps = np.zeros(5, np.int64)
    _sweep(records, new_z, shared, _dirichlets(priors), uniforms, _no_user(records, shared), steps)
    return new_z, steps


def chances(records: PackedRecords, z: Ints, bin_counts: Ints, priors: Priors) -> Floats:
    """Each record's chance of the pattern that it has, given those of all other records."""
    bin_counts = np.pad(bin_counts, ((0, 0), (0, 1)))  # so that a new pattern has a column
    shared, found = shared_factors(bin_counts, priors), np.empty(len(z))
    new_mass = (shared.weight * shared.time_density)[:, ~bin_counts.any(axis=0)].sum(axis=1)
    _chances(records, z, shared, _dirichlets(priors), new_mass, _no_user(records, shared), found)
    return np.round(found, 4)


def count_bins(records: PackedRecords, z: Ints, slots: int, patterns: int) -> Ints:
    """Counts the records by slot of time and by the pattern that `z` gives them."""
    cells = records.slot.astype(np.int64) * patterns + z
    return np.bincount(cells, minlength=slots * patterns).reshape(slots, patterns)


def _no_user(records: PackedRecords, shared: SharedFactors) -> _User:
    patterns = len(shared.weight)
    seats = min(patterns, int(np.diff(records.user_start).max(initial=0))) + _BLOCK
    return _User(
        pattern=np.zeros(seats, np.int64),
        seat=np.full(patterns, -1, np.int64),
        records=np.zeros(seats, np.int64),
        totals=np.zeros((2, seats)),
        counts=np.zeros((records.entry_item.max(initial=0) + 1, seats)),
        fits=np.empty(seats),
        masses=np.empty(seats),
        sums=np.zeros(5),
    )


@functools.lru_cache(maxsize=8)
def _dirichlets(priors: Priors) -> _Dirichlets:
    prior = priors.dirichlets
    counts = np.arange(0 if priors.backs_off else _TABULATED_COUNTS)
    return _Dirichlets(prior, gammaln(prior[:, None] + counts))


@allocation_free
def _log_rising(dirichlets: _Dirichlets, row: int, held: int, added: int) -> float:
    """ln Γ(prior + held + added) − ln Γ(prior + held)."""
    if held + added < _TABULATED_COUNTS:
        return float(dirichlets.log_gamma[row, held + added] - dirichlets.log_gamma[row, held])
    start = dirichlets.prior[row] + held
    return math.lgamma(start + added) - math.lgamma(start)


@allocation_free
def _log_backed_off_fit(
    records: PackedRecords, record: int, user: _User, seat: int, concentration: Floats
) -> float:
    """Equation 7 where every count is 1 and the prior is spread as the user's own items are."""
    log_fit, fit = 0.0, 1.0
    for side in range(2):
        part = 2 * record + side
        total = concentration[side] + user.totals[side, seat]
        for entry in range(records.entry_start[part], records.entry_start[part + 1]):
            held = user.counts[records.entry_item[entry], seat]
            fit *= (concentration[side] * records.entry_base[entry] + held) / total
            total += 1
            if fit < 1e-200:
                log_fit, fit = log_fit + math.log(fit), 1.0
    return log_fit + math.log(fit)


@allocation_free
def _remove_and_score(
    records: PackedRecords, record: int, user: _User, seat: int, concentration: Floats
) -> float:
    """Takes a record out for good, and returns its likelihood given those that are left.

    It also adds its terms to Minka's fixed point for the concentration of each Dirichlet.
    """
    first, middle, end = _entries(records, record)
    fit = 1.0
    for entry in range(first, end):
        side, item = np.uint64(entry >= middle), np.uint64(records.entry_item[entry])
        user.counts[item, seat] -= 1
        user.totals[side, seat] -= 1
        prior = concentration[side] * records.entry_base[entry]
        above, below = (
            prior + user.counts[item, seat],
            1 / (concentration[side] + user.totals[side, seat]),
        )
        user.sums[1 + 2 * side] += prior / above
        user.sums[2 + 2 * side] += below
        fit *= above * below
        if fit < 1e-100:
            user.sums[0], fit = user.sums[0] + math.log(fit), 1.0
    return fit


@allocation_free
def _entries(records: PackedRecords, record: int) -> tuple[int, int, int]:
    """Where its locations start, its apps start, and they end. Unsigned, an index is quicker."""
    at, one = np.uint64(2 * record), np.uint64(1)
    starts: Any = records.entry_start
    return np.uint64(starts[at]), np.uint64(starts[at + one]), np.uint64(starts[at + one + one])  # type: ignore[return-value]


@allocation_free
def _log_fit(
    records: PackedRecords, record: int, user: _User, seat: int, dirichlets: _Dirichlets
) -> float:
    """Equation 7 for locations, times the same for apps. Only non-zero counts change the ratio."""
    if len(records.entry_base):
        return _log_backed_off_fit(records, record, user, seat, dirichlets.prior)
    log_fit = 0.0
    for side in range(2):
        part = 2 * record + side
        uses = 0
        for entry in range(records.entry_start[part], records.entry_start[part + 1]):
            count = records.entry_count[entry]
            held = int(user.counts[records.entry_item[entry], seat])
            log_fit += _log_rising(dirichlets, side, held, count)
            uses += count
        log_fit -= _log_rising(dirichlets, 2 + side, int(user.totals[side, seat]), uses)
    return log_fit


@allocation_free
def _relative_fits(
    records: PackedRecords, record: int, user: _User, seats: int, dirichlets: _Dirichlets
) -> float:
    """Fills `user.fits`, and returns an empty seat's, all up to one factor.

    All patterns that the user does not occupy have the likelihood of an empty seat.
    """
    first, middle, end = _entries(records, record)
    if len(records.entry_base) and end - first <= _MOST_PLAIN_FACTORS:
        # Whole blocks, so that the loops over seats become vector instructions.
        lanes = (seats + _BLOCK - 1) // _BLOCK * _BLOCK
        for seat in range(lanes):
            user.fits[seat] = 1.0
        empty_fit = 1.0
        for entry in range(first, end):
            side = np.uint64(entry >= middle)
            item, concentration = np.uint64(records.entry_item[entry]), dirichlets.prior[side]
            prior = concentration * records.entry_base[entry]
            earlier = concentration + (entry - (middle if side else first))
            empty_fit *= prior / earlier
            for seat in range(lanes):
                held, total = user.counts[item, seat], user.totals[side, seat]
                user.fits[seat] *= (prior + held) / (earlier + total)
        return empty_fit
    best = empty = _log_fit(records, record, user, len(user.records) - 1, dirichlets)
    for seat in range(seats):
        user.fits[seat] = empty
        if user.records[seat] > 0:
            user.fits[seat] = _log_fit(records, record, user, seat, dirichlets)
            best = max(best, user.fits[seat])
    for seat in range(seats):
        user.fits[seat] = math.exp(user.fits[seat] - best)
    return math.exp(empty - best)


@allocation_free
def _count(records: PackedRecords, record: int, user: _User, seat: int, sign: int) -> None:
    user.records[seat] += sign
    first, middle, end = _entries(records, record)
    for entry in range(first, end):
        change = sign * records.entry_count[entry]
        user.counts[np.uint64(records.entry_item[entry]), np.uint64(seat)] += change
        user.totals[np.uint64(entry >= middle), np.uint64(seat)] += change


@allocation_free
def _add(records: PackedRecords, record: int, user: _User, pattern: int, seats: int) -> int:
    """Returns how many seats, free ones among them, must now be looked at."""
    if user.seat[pattern] < 0:
        free = 0
        while user.records[free] > 0:
            free += 1
        user.seat[pattern] = free
        user.pattern[free] = pattern
        seats = max(seats, free + 1)
    _count(records, record, user, user.seat[pattern], 1)
    return seats


@allocation_free
def _remove(records: PackedRecords, record: int, user: _User, pattern: int) -> None:
    seat = user.seat[pattern]
    _count(records, record, user, seat, -1)
    if user.records[seat] == 0:
        user.seat[pattern] = -1


@allocation_free
def _factors(shared: SharedFactors, time_bin: int, pattern: int, left: int) -> tuple[float, float]:
    """The shared weight and time density, once the record has left the pattern `left`."""
    row, column = np.uint64(time_bin), np.uint64(pattern)
    weights = shared.weight[column], shared.weight_without[column]
    densities = shared.time_density[row, column], shared.time_density_without[row, column]
    return (weights[1], densities[1]) if pattern == left else (weights[0], densities[0])


@allocation_free
def _draw_unoccupied(
    shared: SharedFactors, time_bin: int, user: _User, left: int, target: float
) -> int:
    chosen = left
    for pattern in range(len(shared.weight)):
        weight, density = _factors(shared, time_bin, pattern, left)
        if user.seat[pattern] < 0 and weight > 0:
            chosen = pattern
            target -= weight * density
            if target < 0:
                break
    return chosen


@allocation_free
def _weigh(
    records: PackedRecords,
    record: int,
    user: _User,
    seats: int,
    left: int,
    shared: SharedFactors,
    dirichlets: _Dirichlets,
) -> tuple[float, float, float]:
    """Fills `user.masses`. Returns the seats' mass, an empty seat's fit, and the whole mass."""
    time_bin, fits, masses = records.slot[record], user.fits, user.masses
    unoccupied_fit = _relative_fits(records, record, user, seats, dirichlets)
    weight, density = _factors(shared, time_bin, left, left)
    with_record = shared.weight[left] * shared.time_density[time_bin, left]
    unoccupied_mass = shared.total_mass[time_bin] - with_record + weight * density
    occupied_mass = 0.0
    for seat in range(seats):
        weight, density = _factors(shared, time_bin, user.pattern[seat], left)
        density *= user.records[seat] > 0
        unoccupied_mass -= weight * density
        occupied_mass += (user.records[seat] + weight) * density * fits[seat]  # equation 3
        masses[seat] = occupied_mass

    total = occupied_mass + max(unoccupied_mass, 0.0) * unoccupied_fit
    return occupied_mass, unoccupied_fit, total


@allocation_free
def _chances(
    records: PackedRecords,
    z: Ints,
    shared: SharedFactors,
    dirichlets: _Dirichlets,
    new_mass: Floats,
    user: _User,
    found: Floats,
) -> None:
    for user_number in range(len(records.user_start) - 1):
        own = range(records.user_start[user_number], records.user_start[user_number + 1])
        seats = 0
        for record in own:
            seats = _add(records, record, user, z[record], seats)
        for record in own:
            left, time_bin = z[record], records.slot[record]
            _remove(records, record, user, left)
            _, fit, total = _weigh(records, record, user, seats, left, shared, dirichlets)
            weight, density = _factors(shared, time_bin, left, left)
            seat = user.seat[left]
            if seat >= 0:
                mass = (user.records[seat] + weight) * density * user.fits[seat]
            else:
                # A record that is alone in its pattern has the chance of a new one.
                mass = (weight * density if weight > 0 else new_mass[time_bin]) * fit
            found[record] = mass / total if total > 0 else 1.0
            seats = _add(records, record, user, left, seats)
        for record in own:
            _remove(records, record, user, z[record])


@allocation_free
def _sweep(
    records: PackedRecords,
    z: Ints,
    shared: SharedFactors,
    dirichlets: _Dirichlets,
    uniforms: Floats,
    user: _User,
    steps: Ints,
) -> None:
    masses = user.masses
    for user_number in range(len(records.user_start) - 1):
        own = range(records.user_start[user_number], records.user_start[user_number + 1])
        seats = 0
        for record in own:
            seats = _add(records, record, user, z[record], seats)

        for record in own:
            if uniforms[record] == HELD:
                continue
            left, time_bin = z[record], records.slot[record]
            _remove(records, record, user, left)

            occupied_mass, unoccupied_fit, total = _weigh(
                records, record, user, seats, left, shared, dirichlets
            )
            target = uniforms[record] * total
            if target < occupied_mass:
                seat = 0
                for passed in range(seats):
                    seat += masses[passed] <= target
                z[record] = user.pattern[seat]
            elif total > occupied_mass:
                target = (target - occupied_mass) / unoccupied_fit
                z[record] = _draw_unoccupied(shared, time_bin, user, left, target)
            seats = _add(records, record, user, z[record], seats)

        # Emptying the tables a record at a time gives the likelihood by the chain rule.
        likelihood = 1.0
        for record in own:
            seat = user.seat[z[record]]
            if len(records.entry_base):
                likelihood *= _remove_and_score(records, record, user, seat, dirichlets.prior)
            else:
                _count(records, record, user, seat, -1)
                user.sums[0] += _log_fit(records, record, user, seat, dirichlets)
            if likelihood < 1e-100:
                user.sums[0], likelihood = user.sums[0] + math.log(likelihood), 1.0
        user.sums[0] += math.log(likelihood)
        for seat in range(seats):
            user.seat[user.pattern[seat]], user.records[seat] = -1, 0
        for at in range(len(steps)):
            steps[at] += round(user.sums[at] * STEPS_PER_NAT)
            user.sums[at] = 0.0
