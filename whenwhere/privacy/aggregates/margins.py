"""Which noisy counts are published, and how far each may be from its count before the noise."""

from statistics import NormalDist

import numpy as np
import scipy  # loads scipy.special only when it is used

from whenwhere.base.arrays import Floats

_TAIL = 0.025
MARGIN_SDS = -NormalDist().inv_cdf(_TAIL)
"""The 95% bound of the noise, in standard deviations."""
EMPTY_CELLS_PUBLISHED = 0.1
"""The most cells of a table that are expected to be published though nobody is in them."""
_MIN_COUNT = 0.51  # anything less would be rounded to 0
_BISECTIONS = 40


def threshold(noise_sd: float, cells: int) -> float:
    """Returns the lowest count published: twice the noise's 95% bound, or more among many cells."""
    sds = max(2 * MARGIN_SDS, -scipy.special.ndtri(EMPTY_CELLS_PUBLISHED / max(cells, 1)))
    return max(float(sds * noise_sd), _MIN_COUNT)


def margins(counts: Floats, min_count: float, noise_sd: float) -> Floats:
    """Returns margins that hold for 95% of the counts above `min_count`, whatever the true values.

    A count near the threshold may have cleared it by luck, so its noise is a normal that is cut
    off below. The margin reaches down to the true value for which so high a count has a chance of
    2.5% among those published, or to 0. Far above the threshold, that is `MARGIN_SDS`.
    """
    excess = (counts - min_count) / noise_sd
    low, high = np.zeros(len(counts)), counts / noise_sd
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        log_cdf = scipy.special.log_ndtr
        is_enough = log_cdf(-middle) - log_cdf(excess - middle) <= np.log(_TAIL)
        low, high = np.where(is_enough, low, middle), np.where(is_enough, middle, high)
    return high * noise_sd
