"""Noise for tests that are not about it. OpenDP's cannot be seeded, and takes seconds a release."""

from unittest import mock

import numpy as np

from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.release import NoisyCounts

_ADD_NOISE = Budget.add_noise


def seeded_noise(seed=0):
    """Gives NumPy's noise of the same scale. The budget is spent as ever."""
    rng = np.random.default_rng(seed)

    def add_noise(budget, name, counts):
        scale = _ADD_NOISE(budget, name, counts.ravel()[:1]).noise_scale
        noise = rng.normal(0, scale, counts.shape).round()
        return NoisyCounts.of((counts + noise).astype(np.int64), scale)

    return mock.patch.object(Budget, "add_noise", add_noise)
