"""The small draws that the kernels for invented people share."""

import numpy as np

from whenwhere.arrays import Floats, Ints
from whenwhere.kernels import allocation_free
from whenwhere.usage.private.generative_model import GroupedItems

# Each person's random numbers, by what they decide.
DAY_SIZE, WITHIN_SIZE, DATE, BIN, BURST = range(5)
HOME, RESTART, AWAY, HABIT, ERRAND, MOVE, WHICH, DIRECT, ZONE, LOCATION, RACE = range(5, 16)
APP_RANK, FAVOURITE, KEEP, SUBSTITUTE, APP, APP_RACE = range(16, 22)

CANDIDATES = 16
"""The most that race to be drawn with a tilt.

Candidates arrive at random, and the one with the least time of arrival over its tilt wins. That is
a draw from the tilted shares. A person's candidates never change, so the winner seldom does.
"""


@allocation_free
def lomax(uniform: float, spread: float) -> int:
    """A Lomax variate: a few numbers take most draws, and a long tail takes the rest."""
    return int(spread * ((1 - uniform + 1e-12) ** -0.5 - 1))


@allocation_free
def pick(cumulative_shares: Floats, uniform: float) -> int:
    """Finds the first cumulative share above a uniform number."""
    low, high = 0, len(cumulative_shares) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative_shares[middle] <= uniform else (low, middle)
    return low


@allocation_free
def draw_item(grouped: GroupedItems, group: int, uniform: float) -> int:
    """Draws one of a group's items by their shares."""
    first, end = grouped.start[group], grouped.start[group + 1]
    before, after = grouped.cumulative[first], grouped.cumulative[end]
    along = before + uniform * (after - before)
    return int(grouped.item[first + pick(grouped.cumulative[first + 1 : end + 1], along)])


@allocation_free
def entropy(items: Ints, counts: Ints) -> float:
    """In nats. `counts` is all zero before and after."""
    for item in items:
        counts[item] += 1
    entropy = 0.0
    for item in items:
        if counts[item]:
            entropy -= counts[item] / len(items) * np.log(counts[item] / len(items))
            counts[item] = 0
    return entropy
