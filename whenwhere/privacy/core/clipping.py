"""Limits what one user adds to a statistic. The sensitivity of every statistic rests on this.

Each function takes a statistic's entries: for each user and cell, once, the user's number and a
weight that is not negative. What comes back for a user depends on that user's entries alone.
"""

import numpy as np

from whenwhere.base.arrays import Flags, Floats, Ints, run_offsets
from whenwhere.privacy.core.release import UNIT

MAX_LENGTH_UNITS = UNIT * (1 - 1e-9)
"""The length that users are clipped to. The margin is far above the rounding of a length."""
MAX_ITEMS_PER_USER = 64
"""The most locations, apps or zones that one user can vote for in a selection."""


def clipped_units(user: Ints, weight: Floats, units_per_weight: float) -> Ints:
    """Converts weights to whole units, with no user's longer than `UNIT` in Euclidean length.

    A user who would be longer at `units_per_weight` is scaled down. Rounding down only shortens.
    """
    with np.errstate(divide="ignore"):
        scale = np.minimum(MAX_LENGTH_UNITS / user_lengths(user, weight), units_per_weight)
    return np.floor(weight * scale[user]).astype(np.int64)


def user_lengths(user: Ints, weight: Floats, users: int = 0) -> Floats:
    """Returns the Euclidean length of each user's weights, for at least `users` users."""
    return np.sqrt(np.bincount(user, weight**2, users))


def is_within_item_limit(user: Ints, weight: Floats) -> Flags:
    """Tells whether each entry is among its user's `MAX_ITEMS_PER_USER` heaviest."""
    return ranks_within_user(user, weight) < MAX_ITEMS_PER_USER


def ranks_within_user(user: Ints, weight: Floats) -> Ints:
    """Ranks each user's entries, from 0 for the heaviest. Of equals, the first leads."""
    order, ranks = np.lexsort((-weight, user)), np.empty(len(user), np.int64)
    ranks[order] = np.arange(len(user)) - run_offsets(np.bincount(user))[user[order]]
    return ranks
