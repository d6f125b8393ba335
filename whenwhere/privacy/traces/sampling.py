"""The small draws that the kernels for invented people share."""

from typing import cast

import numpy as np

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.privacy.traces.generative_model import GroupedItems


def constants(first: int, end: int) -> list[int]:
    """Returns a range of NumPy's integers. Numba would compile anew for each of Python's."""
    return cast(list[int], list(np.arange(first, end)))


# Each person's random numbers, by what they decide.
DAY_SIZE, WITHIN_SIZE, DATE, BIN, BURST = constants(0, 5)
HOME, RESTART, AWAY, HABIT, ERRAND, MOVE, WHICH, DIRECT, ZONE, LOCATION, RACE = constants(5, 16)
APP_RANK, FAVOURITE, KEEP, SUBSTITUTE, APP, APP_RACE = constants(16, 22)
SECOND_ZONE, SECOND, SHIFT = constants(22, 25)

CANDIDATES = 16
"""The most candidates that race in one draw from tilted shares.

Candidates arrive at random, and the one with the least time of arrival over its tilt wins. That is
a draw from the tilted shares. A person's candidates never change, so the winner seldom does.
"""


@inlined
def lomax(uniform: float, spread: float) -> int:
    """Returns a Lomax variate, rounded down: a few numbers take most draws, with a long tail."""
    return int(spread * ((1 - uniform + 1e-12) ** -0.5 - 1))


@inlined
def pick(cumulative_shares: Floats, uniform: float) -> int:
    """Returns the position of the first cumulative share above a uniform number."""
    low, high = 0, len(cumulative_shares) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative_shares[middle] <= uniform else (low, middle)
    return low


@inlined
def draw_item(grouped: GroupedItems, group: int, uniform: float) -> int:
    """Draws one of a group's items by their shares."""
    first, end = grouped.start[group], grouped.start[group + 1]
    before, after = grouped.cumulative[first], grouped.cumulative[end]
    along = before + uniform * (after - before)
    return int(grouped.item[first + pick(grouped.cumulative[first + 1 : end + 1], along)])


@inlined
def kth_smallest(values: Floats, k: int) -> float:
    """Returns the `k`th smallest value, counted from 1, without sorting or allocating."""
    low, high = -np.inf, np.inf
    for pivot in values:
        if low < pivot < high:
            up_to_pivot = 0
            for value in values:
                up_to_pivot += value <= pivot
            low, high = (pivot, high) if up_to_pivot < k else (low, pivot)
    return high


@allocation_free
def measure_entropy(people: Ints, start: Ints, items: Ints, counts: Ints, nats: Floats) -> None:
    """Fills in the entropy of these people's items. `counts` is all zero before and after."""
    for person in people:
        nats[person] = 0
        for row in range(start[person], start[person + 1]):
            counts[items[row]] += 1
        for row in range(start[person], start[person + 1]):
            if counts[items[row]]:
                share = counts[items[row]] / (start[person + 1] - start[person])
                nats[person] -= share * np.log(share)
                counts[items[row]] = 0
