"""Merges patterns that the data cannot tell apart, while the sampler warms up.

Algorithm 2 moves one record at a time, so a pattern that many users share practically never dies,
and their number stays near K₀. Merging from a generous K₀ lets the data set it.

Two patterns merge if the odds favour it. Against it: what their hours lose by being pooled, and
what a user who holds both loses by pooling their locations and apps. For it: a Dirichlet process
prefers one pattern of m + m' users to two, by Γ(m + m') / (ε Γ(m) Γ(m')).
"""

import math
from typing import NamedTuple

import numba
import numpy as np
from scipy.special import gammaln

from whenwhere.arrays import Floats, Ints
from whenwhere.usage.aum.gibbs import STEPS_PER_NAT
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.time_models import time_sums
from whenwhere.usage.records import PackedRecords


class Overlap(NamedTuple):
    """[pattern, later pattern] tables, which add up over shards."""

    users: Ints  # who hold both; on the diagonal, who hold the one
    loss_steps: Ints  # the log-likelihood that they lose if the two are merged


def measure_overlap(records: PackedRecords, z: Ints, patterns: int, priors: Priors) -> Overlap:
    """Finds, for each pair of patterns, the users who hold both and what merging costs them."""
    overlap = Overlap(*np.zeros((2, patterns, patterns), np.int64))
    _measure(records, z, priors.dirichlets, STEPS_PER_NAT, overlap)
    return overlap


def merge_log_odds(bin_counts: Ints, overlap: Overlap, priors: Priors) -> Floats:
    """[pattern, later pattern]; minus infinity elsewhere, and for empty columns."""
    sums = time_sums(priors.time_model, bin_counts)
    apart = priors.time_model.log_evidence(sums)
    hours = (
        priors.time_model.log_evidence(sums[:, :, None] + sums[:, None]) - apart[:, None] - apart
    )
    # A user who holds both is no argument for merging, or everything would merge.
    users = np.diag(overlap.users)
    first, second = (np.maximum(held - overlap.users, 1) for held in (users[:, None], users))
    prior = gammaln(first + second) - gammaln(first) - gammaln(second) - np.log(priors.epsilon)
    is_pair = np.triu(np.outer(users > 0, users > 0), 1)
    return np.where(is_pair, hours + prior - overlap.loss_steps / STEPS_PER_NAT, -np.inf)


def choose_merges(log_odds: Floats) -> Ints:
    """The column that each one moves to. Likeliest pairs go first, and a pattern merges once."""
    destination = np.arange(len(log_odds))
    favoured = np.argwhere(log_odds > 0)
    merged: set[int] = set()
    for first, second in favoured[np.argsort(-log_odds[log_odds > 0], kind="stable")]:
        if merged.isdisjoint((first, second)):
            destination[second] = first
            merged |= {first, second}
    return destination


@numba.njit(cache=True, nogil=True)
def _log_pooling(prior: float, first: int, second: int) -> float:
    pooled = math.lgamma(prior + first + second) + math.lgamma(prior)
    return pooled - math.lgamma(prior + first) - math.lgamma(prior + second)


@numba.njit(cache=True, nogil=True)
def _measure(
    records: PackedRecords, z: Ints, dirichlets: Floats, steps_per_nat: int, overlap: Overlap
) -> None:
    seat_of = np.zeros(len(overlap.users), np.int64)
    for user in range(len(records.user_start) - 1):
        start, stop = records.user_start[user], records.user_start[user + 1]
        sizes = np.zeros(len(seat_of), np.int64)
        for record in range(start, stop):
            sizes[z[record]] += 1
        held = np.flatnonzero(sizes)
        seats = len(held)
        for seat in range(seats):
            seat_of[held[seat]] = seat
        items = 0
        for entry in range(records.entry_start[2 * start], records.entry_start[2 * stop]):
            items = max(items, records.entry_item[entry] + 1)

        counts = np.zeros((items, seats), np.int64)
        totals, prior_of = np.zeros((2, seats), np.int64), np.zeros(items)
        for part in range(2 * start, 2 * stop):
            seat, side = seat_of[z[part // 2]], part % 2
            for entry in range(records.entry_start[part], records.entry_start[part + 1]):
                counts[records.entry_item[entry], seat] += records.entry_count[entry]
                totals[side, seat] += records.entry_count[entry]
                base = records.entry_base[entry] if len(records.entry_base) else 1.0
                prior_of[records.entry_item[entry]] = dirichlets[side] * base

        for a in range(seats):
            overlap.users[held[a], held[a]] += 1
            own_items = np.flatnonzero(counts[:, a])
            for b in range(a + 1, seats):
                size_a, size_b = sizes[held[a]], sizes[held[b]]
                gain = math.lgamma(size_a + size_b) - math.lgamma(size_a) - math.lgamma(size_b)
                for item in own_items:
                    if counts[item, b] > 0:
                        gain += _log_pooling(prior_of[item], counts[item, a], counts[item, b])
                for side in range(2):
                    gain -= _log_pooling(dirichlets[2 + side], totals[side, a], totals[side, b])
                overlap.users[held[a], held[b]] += 1
                overlap.loss_steps[held[a], held[b]] += round(max(-gain, 0.0) * steps_per_nat)
