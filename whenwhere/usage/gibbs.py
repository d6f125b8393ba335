"""One sweep of the collapsed Gibbs sampler (Algorithm 2) over some users.

Users meet only in the table of records by bin of day and pattern. It is held fixed for a sweep,
less the record being redrawn, so shards can be swept apart and their tables added. Its empty
columns share the weight of a new pattern. A user's own counts are always exact.

The kernels stay in this one file, because Numba's cache misses changes in other files.
"""

import functools
import math
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from scipy.special import gammaln

from whenwhere.arrays import Floats, Ints
from whenwhere.usage.priors import Priors, bin_hours, time_sums
from whenwhere.usage.records import PackedRecords

# Log-likelihoods are added as integers, so that the order of the shards does not matter.
STEPS_PER_NAT = 2**16
_TABULATED_COUNTS = 1 << 15
_Function = TypeVar("_Function")


class Shared(NamedTuple):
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
    totals: Ints  # [side, seat]
    counts: Ints  # [item, seat]: equations 8 and 9 without the prior
    log_fits: Floats  # [seat]: of the record being redrawn
    masses: Floats  # [seat]: its cumulative chances


def shared_factors(bin_counts: Ints, priors: Priors) -> Shared:
    records, hour_sum, square_sum = time_sums(bin_counts)
    hours = bin_hours(len(bin_counts))[:, None]
    is_spare = records == 0
    weight = priors.alpha * np.where(is_spare, priors.epsilon / max(is_spare.sum(), 1), records)
    density = priors.time.given(records, hour_sum, square_sum).density(hours)
    one = np.minimum(bin_counts, 1)
    without = priors.time.given(records - one, hour_sum - one * hours, square_sum - one * hours**2)
    return Shared(
        weight=weight,
        weight_without=priors.alpha * np.maximum(records - 1, 0),
        time_density=density,
        time_density_without=without.density(hours),
        total_mass=(weight * density).sum(axis=1),
    )


def sweep(
    records: PackedRecords, z: Ints, shared: Shared, priors: Priors, uniforms: Floats
) -> tuple[Ints, int]:
    """New patterns for the records, and the log-likelihood of their locations and apps in steps."""
    patterns = len(shared.weight)
    seats = min(patterns, int(np.diff(records.user_start).max(initial=0))) + 1
    user = _User(
        pattern=np.zeros(seats, np.int64),
        seat=np.full(patterns, -1, np.int64),
        records=np.zeros(seats, np.int64),
        totals=np.zeros((2, seats), np.int64),
        counts=np.zeros((records.entry_item.max(initial=0) + 1, seats), np.int64),
        log_fits=np.empty(seats),
        masses=np.empty(seats),
    )
    new_z = z.copy()
    return new_z, _sweep(records, new_z, shared, _dirichlets(priors), uniforms, user)


def count_bins(records: PackedRecords, z: Ints, bins_per_day: int, patterns: int) -> Ints:
    cells = records.bin_of_day.astype(np.int64) * patterns + z
    return np.bincount(cells, minlength=bins_per_day * patterns).reshape(bins_per_day, patterns)


@functools.lru_cache(maxsize=8)
def _dirichlets(priors: Priors) -> _Dirichlets:
    prior = priors.dirichlets
    return _Dirichlets(prior, gammaln(prior[:, None] + np.arange(_TABULATED_COUNTS)))


def _kernel(function: _Function) -> _Function:
    """Nothing here allocates, so reference counting is off: it costs more than the sampling."""
    options: dict[str, Any] = {"cache": True, "nogil": True, "forceinline": True, "_nrt": False}
    return cast(_Function, numba.njit(**options)(function))


@_kernel
def _log_rising(dirichlets: _Dirichlets, row: int, held: int, added: int) -> float:
    """ln Γ(prior + held + added) − ln Γ(prior + held)."""
    if held + added < _TABULATED_COUNTS:
        return float(dirichlets.log_gamma[row, held + added] - dirichlets.log_gamma[row, held])
    start = dirichlets.prior[row] + held
    return math.lgamma(start + added) - math.lgamma(start)


@_kernel
def _log_fit(
    records: PackedRecords, record: int, user: _User, seat: int, dirichlets: _Dirichlets
) -> float:
    """Equation 7 for locations, times the same for apps. Only non-zero counts change the ratio."""
    log_fit = 0.0
    for side in range(2):
        part = 2 * record + side
        uses = 0
        for entry in range(records.entry_start[part], records.entry_start[part + 1]):
            count = records.entry_count[entry]
            held = user.counts[records.entry_item[entry], seat]
            log_fit += _log_rising(dirichlets, side, held, count)
            uses += count
        log_fit -= _log_rising(dirichlets, 2 + side, user.totals[side, seat], uses)
    return log_fit


@_kernel
def _count(records: PackedRecords, record: int, user: _User, seat: int, sign: int) -> None:
    user.records[seat] += sign
    for side in range(2):
        part = 2 * record + side
        for entry in range(records.entry_start[part], records.entry_start[part + 1]):
            change = sign * records.entry_count[entry]
            user.counts[records.entry_item[entry], seat] += change
            user.totals[side, seat] += change


@_kernel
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


@_kernel
def _remove(records: PackedRecords, record: int, user: _User, pattern: int) -> None:
    seat = user.seat[pattern]
    _count(records, record, user, seat, -1)
    if user.records[seat] == 0:
        user.seat[pattern] = -1


@_kernel
def _factors(shared: Shared, time_bin: int, pattern: int, left: int) -> tuple[float, float]:
    """The shared weight and time density, once the record has left the pattern `left`."""
    if pattern == left:
        return shared.weight_without[pattern], shared.time_density_without[time_bin, pattern]
    return shared.weight[pattern], shared.time_density[time_bin, pattern]


@_kernel
def _draw_unoccupied(shared: Shared, time_bin: int, user: _User, left: int, target: float) -> int:
    chosen = left
    for pattern in range(len(shared.weight)):
        weight, density = _factors(shared, time_bin, pattern, left)
        if user.seat[pattern] < 0 and weight > 0:
            chosen = pattern
            target -= weight * density
            if target < 0:
                break
    return chosen


@_kernel
def _sweep(
    records: PackedRecords,
    z: Ints,
    shared: Shared,
    dirichlets: _Dirichlets,
    uniforms: Floats,
    user: _User,
) -> int:
    empty_seat = len(user.records) - 1
    log_fits, masses = user.log_fits, user.masses
    log_likelihood_steps = 0
    for user_number in range(len(records.user_start) - 1):
        own = range(records.user_start[user_number], records.user_start[user_number + 1])
        seats = 0
        for record in own:
            seats = _add(records, record, user, z[record], seats)

        for record in own:
            left, time_bin = z[record], records.bin_of_day[record]
            _remove(records, record, user, left)

            # All patterns that the user does not occupy have the likelihood of an empty seat.
            best = unoccupied_log_fit = _log_fit(records, record, user, empty_seat, dirichlets)
            for seat in range(seats):
                if user.records[seat] > 0:
                    log_fits[seat] = _log_fit(records, record, user, seat, dirichlets)
                    best = max(best, log_fits[seat])

            weight, density = _factors(shared, time_bin, left, left)
            with_record = shared.weight[left] * shared.time_density[time_bin, left]
            unoccupied_mass = shared.total_mass[time_bin] - with_record + weight * density
            occupied_mass = 0.0
            for seat in range(seats):
                if user.records[seat] > 0:
                    weight, density = _factors(shared, time_bin, user.pattern[seat], left)
                    unoccupied_mass -= weight * density
                    fit = math.exp(log_fits[seat] - best)
                    occupied_mass += (user.records[seat] + weight) * density * fit  # equation 3
                masses[seat] = occupied_mass

            unoccupied_fit = math.exp(unoccupied_log_fit - best)
            total = occupied_mass + max(unoccupied_mass, 0.0) * unoccupied_fit
            target = uniforms[record] * total
            if target < occupied_mass:
                seat = 0
                while masses[seat] <= target:
                    seat += 1
                z[record] = user.pattern[seat]
            elif total > occupied_mass:
                target = (target - occupied_mass) / unoccupied_fit
                z[record] = _draw_unoccupied(shared, time_bin, user, left, target)
            seats = _add(records, record, user, z[record], seats)

        # Emptying the tables a record at a time gives the likelihood by the chain rule.
        log_likelihood = 0.0
        for record in own:
            seat = user.seat[z[record]]
            _remove(records, record, user, z[record])
            log_likelihood += _log_fit(records, record, user, seat, dirichlets)
        log_likelihood_steps += round(log_likelihood * STEPS_PER_NAT)
    return log_likelihood_steps
