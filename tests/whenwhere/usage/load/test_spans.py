import itertools

import numpy as np
import pytest

from whenwhere.usage.load.spans import SPAN_EVIDENCE, in_spans, runs
from whenwhere.usage.load.usual import median_of_known


@pytest.mark.parametrize("bins", [1, 2, 7, 9, 12])
def test_the_spans_are_the_best_of_all_paths(bins):
    ratios = np.random.default_rng(bins).normal(0, 16, (300, bins)).astype(np.float32)
    paths = np.array([*itertools.product([False, True], repeat=bins)])
    costs = SPAN_EVIDENCE * np.bincount(runs(paths)[0], minlength=len(paths))
    best = paths[(ratios @ paths.T - costs).argmax(axis=1)]
    assert best.any()
    assert (in_spans(ratios) == best).all()


@pytest.mark.filterwarnings("ignore:All-NaN")
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_median_is_numpys(axis):
    values = np.random.default_rng(0).random((20, 3, 4))
    values[values < np.linspace(0, 1, 20)[:, None, None]] = np.nan
    expected = np.nanmedian(values, axis, keepdims=True)
    np.testing.assert_allclose(median_of_known(values, axis), expected)
