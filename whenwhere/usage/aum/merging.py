"""Merges patterns that the data cannot tell apart, while the sampler warms up.

Algorithm 2 moves one record at a time, so a pattern that many users share practically never dies,
and their number stays near K₀. Merging from a generous K₀ lets the data set it.

Two patterns merge if the odds favour it. Against it: what their hours lose by being pooled, and
what a user who holds both loses by pooling their locations and apps. For it: a Dirichlet process
prefers one pattern of m + m' users to two, by Γ(m + m') / (ε Γ(m) Γ(m')).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import inlined
from whenwhere.usage.aum import lanes
from whenwhere.usage.aum.active_patterns import PATTERN, RECORDS, ROW, UserTable
from whenwhere.usage.aum.likelihood import STEPS_PER_NAT
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.time_models import time_sums

_TABULATED_COUNTS = 256


class Overlap(NamedTuple):
    """Holds what a merge would cost, as [pattern, later pattern] tables that add over shards."""

    users: Ints  # who hold both; on the diagonal, who hold the one
    loss_steps: Ints  # the log-likelihood that they lose if the two are merged


class Pairs(NamedTuple):
    """Holds the `Overlap` that a sweep adds to, and scratch arrays for one user's part of it."""

    patterns: int  # 0 if the sweep measures none
    users: Ints
    loss_steps: Ints
    gain: Floats  # [column's number, later one]
    holders: Ints  # the numbers of the columns that have a count in the current row
    counts: Ints  # theirs
    log_rising: Floats  # [n]: ln Γ(prior + n) − ln Γ(prior), for the current row


def empty_pairs(user: UserTable, patterns: int) -> Pairs:
    """Allocates an overlap of zeros among this many patterns, with its scratch arrays."""
    columns = len(user.column_starts) if patterns else 0
    users, loss_steps = np.zeros((2, patterns, patterns), np.int64)
    holders, counts = np.empty((2, columns), np.int64)
    gain, log_rising = np.zeros(columns * columns), np.empty(_TABULATED_COUNTS)
    return Pairs(patterns, users, loss_steps, gain, holders, counts, log_rising)


def merge_log_odds(bin_counts: Ints, overlap: Overlap, priors: Priors) -> Floats:
    """Returns the log-odds in favour of merging each [pattern, later pattern].

    Other cells, and those of empty columns, are minus infinity.
    """
    sums, users = time_sums(priors.time_model, bin_counts), np.diag(overlap.users)
    apart = priors.time_model.log_evidence(sums)
    a, b = np.nonzero(np.triu(np.outer(users > 0, users > 0), 1))
    hours = priors.time_model.log_evidence(sums[:, a] + sums[:, b]) - apart[a] - apart[b]
    # A user who holds both is no argument for merging, or everything would merge.
    first, second = (np.maximum(users[held] - overlap.users[a, b], 1) for held in (a, b))
    prior = gammaln(first + second) - gammaln(first) - gammaln(second) - np.log(priors.epsilon)
    log_odds = np.full(overlap.users.shape, -np.inf)
    log_odds[a, b] = hours + prior - overlap.loss_steps[a, b] / STEPS_PER_NAT
    return log_odds


def choose_merges(log_odds: Floats) -> Ints:
    """Returns the column that each pattern moves to. Likeliest pairs merge first, each once."""
    destination = np.arange(len(log_odds))
    favoured = np.argwhere(log_odds > 0)
    merged: set[int] = set()
    for first, second in favoured[np.argsort(-log_odds[log_odds > 0], kind="stable")]:
        if merged.isdisjoint((first, second)):
            destination[second] = first
            merged |= {first, second}
    return destination


@inlined
def add_overlap(
    pairs: Pairs, user: UserTable, columns: int, items: int, dirichlets: Floats
) -> None:
    """Adds, for each pair of the user's patterns, what merging them would cost this user."""
    lanes.no_unrolling()
    # The rows are those of the records, of the two totals, and of the items.
    for row in range(3 + items):
        held = most = second_most = 0
        for number in range(columns):
            count = int(user.cells[user.column_starts[number] + RECORDS + ROW * row])
            pairs.holders[held], pairs.counts[held] = number, count
            held += count > 0
            second_most, most = max(second_most, min(most, count)), max(most, count)
        if held < 2:
            continue
        prior = user.prior[row - 3] if row >= 3 else dirichlets[1 + row] if row else 0.0
        first = math.log(prior) if row else 0.0  # the records' row has Γ(n) alone
        pairs.log_rising[1] = first
        for count in range(1, min(most + second_most, _TABULATED_COUNTS - 1)):
            pairs.log_rising[count + 1] = pairs.log_rising[count] + math.log(prior + count)
        sign = -1.0 if 0 < row < 3 else 1.0
        for a in range(held):
            for b in range(a + 1, held):
                m, n = pairs.counts[a], pairs.counts[b]
                if m + n < _TABULATED_COUNTS:
                    gain = pairs.log_rising[m + n] - pairs.log_rising[m] - pairs.log_rising[n]
                else:
                    gain = math.lgamma(prior + m + n) + math.lgamma(prior + 1) - first
                    gain -= math.lgamma(prior + m) + math.lgamma(prior + n)
                pairs.gain[pairs.holders[a] * columns + pairs.holders[b]] += sign * gain

    for a in range(columns):
        for b in range(a, columns):
            one, other = user.column_starts[a], user.column_starts[b]
            if user.cells[one + RECORDS] > 0 and user.cells[other + RECORDS] > 0:
                m, n = int(user.cells[one + PATTERN]), int(user.cells[other + PATTERN])
                cell, gain = min(m, n) * pairs.patterns + max(m, n), pairs.gain[a * columns + b]
                pairs.users[cell] += 1
                pairs.loss_steps[cell] += round(-gain * STEPS_PER_NAT) if gain < 0 else 0
                pairs.gain[a * columns + b] = 0.0
