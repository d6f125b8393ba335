import numpy as np
import pytest
from scipy.stats import nchypergeom_fisher

from whenwhere.lifelog.contrasts.exact_tests import Family


def test_p_values_and_their_correction_are_those_of_scipys_distribution():
    hits, totals, odds = np.array([4, 9, 12, 6]), np.array([4, 15, 38, 9]), np.array([1, 1, 1, 3.0])
    family = Family()
    p_values = family.test(hits, totals, 12, 30, np.log(odds))
    nulls = [
        nchypergeom_fisher(42, 12, total, ratio) for total, ratio in zip(totals, odds, strict=True)
    ]
    assert p_values == pytest.approx([null.sf(n - 1) for null, n in zip(nulls, hits, strict=True)])
    tails = np.array([null.sf(np.arange(-1, 12)) for null in nulls])
    by_chance = [np.where(tails <= p * 1.000001, tails, 0).max(axis=1).sum() for p in p_values]
    assert family.corrected(p_values) == pytest.approx(by_chance)
