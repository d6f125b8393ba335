"""Equation 7: how well a record's locations and apps fit each of its user's active patterns."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import gammaln

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import inlined
from whenwhere.usage.aum import lanes
from whenwhere.usage.aum.active_patterns import (
    FIT,
    ITEMS,
    PATTERN,
    RECORDS,
    ROW,
    TOTALS,
    WEIGHT,
    UserTable,
)
from whenwhere.usage.aum.packing import PackedRecords
from whenwhere.usage.aum.priors import Priors

# Log-likelihoods are added as integers, so that the order of the shards does not matter.
STEPS_PER_NAT = 2**16
_TABULATED_COUNTS = 1 << 15
_MAX_COUNT = 1e14  # of a user's uses, or of their uses over their rarest item's prior


class Dirichlets(NamedTuple):
    """Holds the priors of locations and apps, and lookup tables of their gamma functions."""

    prior: Floats  # [row]: `Priors.dirichlets`
    max_plain_uses: int  # in a record; more factors could overflow, and go through logarithms
    tabulated: int
    log_gamma: Floats  # [n, row]: ln Γ(prior + n)
    harmonic: Floats  # [n, side]: 1 / prior + ... + 1 / (prior + n − 1), for the default method


def dirichlets_of(priors: Priors, records: PackedRecords) -> Dirichlets:
    """Tabulates the priors' gamma functions, far enough for any user of these records."""
    prior = priors.dirichlets
    digits = math.log10(max(_MAX_COUNT, 1e4 / prior.min(), prior.max()))  # of one factor
    if priors.method == "best":
        # Its priors change with each sweep, so the tables are no longer than they need be.
        counts = np.arange(np.diff(records.entry_start).max(initial=0) + 1)[:, None]
        log_gamma = gammaln(prior + counts[:_TABULATED_COUNTS])
        harmonic = np.cumsum(np.vstack([(0, 0), 1 / (prior[:2] + counts)]), axis=0)
    else:
        log_gamma, harmonic = _log_gammas(*prior), np.zeros((0, 2))
    return Dirichlets(prior, max(int(300 / digits), 1), len(log_gamma), log_gamma, harmonic)


@functools.lru_cache(maxsize=8)
def _log_gammas(*prior: float) -> Floats:
    """Returns ln Γ(prior + n) as [n, prior], for each n below `_TABULATED_COUNTS`."""
    return np.asarray(gammaln(np.add.outer(np.arange(_TABULATED_COUNTS), prior)))


@inlined
def _log_rising(dirichlets: Dirichlets, row: int, held: float, added: float) -> float:
    """Returns ln Γ(prior + held + added) − ln Γ(prior + held), for the prior in this row."""
    if held + added < dirichlets.tabulated:
        table = dirichlets.log_gamma
        return float(table[4 * int(held + added) + row] - table[4 * int(held) + row])
    start = dirichlets.prior[row] + held
    return math.lgamma(start + added) - math.lgamma(start)


@inlined
def side_factors(
    user: UserTable,
    records: PackedRecords,
    entries: tuple[int, int],
    block: int,
    own: Any,  # noqa: ANN401
    total: Any,  # noqa: ANN401
    empty_total: float,
) -> tuple[Any, Any, float, float]:
    """Returns equation 7's numerator and denominator for a record's locations, or its apps.

    The first two results are for a block of columns, and the last two for an unoccupied pattern.

    `own` is 1 in the lane that holds the record itself. `total` lacks it, and has the prior.
    """
    lanes.no_unrolling()
    above = below = lanes.put(1.0, 0, 1.0)
    empty_above = empty_below = 1.0
    first, end = entries
    if records.has_counts:
        for entry in range(first, end):
            item, count = records.entry_item[entry], records.entry_count[entry]
            held, prior = lanes.load(user.cells, block + ITEMS + ROW * item), user.prior[item]
            held = held - own * count + prior
            for _ in range(count):
                above, below = above * held, below * total
                empty_above, empty_below = empty_above * prior, empty_below * empty_total
                held, prior, total, empty_total = held + 1, prior + 1, total + 1, empty_total + 1
    else:
        for entry in range(first, end):
            item = records.entry_item[entry]
            held, prior = lanes.load(user.cells, block + ITEMS + ROW * item), user.prior[item]
            above, below = above * (held - own + prior), below * total
            empty_above, empty_below = empty_above * prior, empty_below * empty_total
            total, empty_total = total + 1, empty_total + 1
    return above, below, empty_above, empty_below


@inlined
def fill_fits(
    user: UserTable,
    records: PackedRecords,
    entries: tuple[int, int, int],
    own_column: int,
    columns: int,
    dirichlets: Dirichlets,
) -> float:
    """Fills the row `FIT` with equation 7 for one record, and returns an unoccupied pattern's.

    It works in logarithms, so that a large record cannot overflow. All fits share one scale factor.
    """
    lanes.no_unrolling()
    best = -math.inf
    for number in range(columns + 1):
        column = user.column_starts[number]
        own, log_fit, fit = 1.0 * (column == own_column), 0.0, 1.0
        for side in range(2):
            uses = 0.0
            for entry in range(entries[side], entries[side + 1]):
                item = records.entry_item[entry]
                count = float(records.entry_count[entry]) if records.has_counts else 1.0
                held = user.cells[column + ITEMS + ROW * item] - own * count
                uses += count
                if records.has_counts:
                    log_fit += _log_rising(dirichlets, side, held, count)
                else:
                    fit *= user.prior[item] + held
                    if not 1e-200 < fit < 1e200:
                        log_fit, fit = log_fit + math.log(fit), 1.0
            total = user.cells[column + TOTALS + ROW * side] - own * uses
            log_fit -= _log_rising(dirichlets, 2 + side, total, uses)
        user.cells[column + FIT] = log_fit = log_fit + math.log(fit)
        best = log_fit if log_fit > best else best
    for number in range(columns + 1):
        cell = user.column_starts[number] + FIT
        user.cells[cell] = math.exp(user.cells[cell] - best)
    return float(user.cells[user.column_starts[columns] + FIT])


@inlined
def score_and_clear(
    user: UserTable,
    records: PackedRecords,
    number: int,
    columns: int,
    dirichlets: Dirichlets,
    steps: Ints,
) -> None:
    """Adds a user's log-likelihood to `steps`, and empties their table of counts.

    Removing an entry at a time gives the likelihood by the chain rule. The other four `steps` get
    the terms of Minka's fixed point for β and for γ.
    """
    lanes.no_unrolling()
    before = records.entry_start[number]
    locations = records.item_start[2 * number + 1] - records.item_start[2 * number]
    entries, first = records.entry_start[number + 1] - before, 0
    log_fit = above = gamma_above = beta_below = gamma_below = 0.0
    while records.has_counts and first < entries:
        item, count = records.entry_item[before + first], records.entry_count[before + first]
        cell = user.entry_column[first] + ITEMS + ROW * item
        user.cells[cell] -= count
        log_fit += _log_rising(
            dirichlets, int(np.int64(item >= locations)), user.cells[cell], count * 1.0
        )
        first += 1
    while first < entries:
        fit, end = 1.0, min(first + dirichlets.max_plain_uses, entries)
        for entry in range(first, end):
            item = records.entry_item[before + entry]
            cell, prior = user.entry_column[entry] + ITEMS + ROW * item, user.prior[item]
            user.cells[cell] = held = user.cells[cell] - 1.0
            share, fit = prior / (prior + held), fit * (prior + held)
            above, gamma_above = above + share, gamma_above + share * (item >= locations)
        log_fit, first = log_fit + math.log(fit), end

    for at in range(columns):
        column = user.column_starts[at]
        if not records.has_counts:
            beta_below += dirichlets.harmonic[2 * int(user.cells[column + TOTALS])]
            gamma_below += dirichlets.harmonic[2 * int(user.cells[column + TOTALS + ROW]) + 1]
        for side in range(2):
            totals = column + TOTALS + ROW * side
            log_fit -= _log_rising(dirichlets, 2 + side, 0.0, user.cells[totals])
            user.cells[totals] = 0.0
        user.column_of[int(user.cells[column + PATTERN])] = -1
        user.cells[column + RECORDS] = user.cells[column + WEIGHT] = 0.0
    sums = log_fit, above - gamma_above, beta_below, gamma_above, gamma_below
    for at in range(5):
        steps[at] += round(sums[at] * STEPS_PER_NAT)
