import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from whenwhere.usage.aum.k_means import k_means, nearest, silhouettes

POINTS = np.random.default_rng(0).normal(size=(200, 4)) + np.arange(200)[:, None] % 5 * [3, 0, 1, 0]


@pytest.mark.parametrize("count", [2, 5, 8])
def test_k_means_is_as_tight_as_scikit_learns(count):
    centres = k_means(POINTS, count)
    inertia = ((POINTS - centres[nearest(POINTS, centres)]) ** 2).sum()
    assert inertia < 1.03 * KMeans(count, n_init=3, random_state=0).fit(POINTS).inertia_


def test_silhouettes_are_scikit_learns_even_with_a_lone_point():
    groupings = [np.arange(200) % 5, np.append(7, np.arange(199) % 2)]
    expected = [silhouette_score(POINTS, groups) for groups in groupings]
    assert silhouettes(POINTS, [np.zeros(200), *groupings]) == pytest.approx([-1, *expected])
