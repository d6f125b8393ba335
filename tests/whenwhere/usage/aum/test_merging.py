import math

import numpy as np
import pytest

from tests.support import records
from tests.whenwhere.usage.aum import reference
from whenwhere.usage.aum import gibbs
from whenwhere.usage.aum.merging import choose_merges, merge_log_odds
from whenwhere.usage.aum.packing import pack_records
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.shared_factors import shared_factors

PRIORS = Priors(0.1, 2.0, 12.0, 0.1, 4.0, 2.0, 0.1, 0.1, 2, 2)


def log_likelihood(members):
    total = 0.0
    for at, record in enumerate(members):
        own = [other for other in members[:at] if other.user == record.user]
        total += math.log(reference.likelihood(record, members[:at], own, PRIORS))
    return total


@pytest.mark.parametrize("count", [5, 200])
def test_odds_are_the_change_in_likelihood_times_the_prior(count):
    both = [("u", hour, "x", "a", count) for hour in (8, 9)] + [("u", 12, "y", "b", 5)]
    table = records([*both, ("v", 9, "x", "b", 1), ("w", 10, "x", "a", 1), ("z", 11, "y", "a", 2)])
    z, packed = np.array([0, 0, 2, 0, 0, 2], np.int16), pack_records(table, 60, "paper")
    shared = shared_factors(gibbs.count_bins(packed, z, 24, 3), PRIORS)
    _, totals = gibbs.sweep(packed, z, shared, PRIORS, np.full(6, gibbs.HELD), True)
    odds = merge_log_odds(totals.bin_counts, totals.overlap, PRIORS)

    dense = reference.dense_records(table, ["x", "y"], ["a", "b"])
    apart = sum(
        log_likelihood([r for r, k in zip(dense, z, strict=True) if k == j]) for j in (0, 2)
    )
    # u's 2 and 1 records at one table: Γ(3) / Γ(2) Γ(1). The others' 2 and 1: the same, over ε.
    assert odds[0, 2] == pytest.approx(
        log_likelihood(dense) - apart + math.log(2 * 2 / 2), abs=1e-4
    )
    assert np.isinf(odds).sum() == 8


def test_a_pattern_merges_once_and_only_at_favourable_odds():
    odds = np.full((5, 5), -np.inf)
    odds[0, 1], odds[1, 2], odds[0, 3], odds[3, 4] = 2, 9, 1, -0.5
    assert choose_merges(odds).tolist() == [0, 1, 1, 0, 4]
