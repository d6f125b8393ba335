"""Gives the groups of a new fit, patterns or segments, the ids of the old ones that they repeat."""

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment

from whenwhere.base.arrays import Ints
from whenwhere.usage.aum.model import positions_in

# Of the members that two groups share, over the geometric mean of their sizes.
_MIN_LIKENESS = 0.25


def count_shared(new_ids: Ints, old_ids: Ints, new: pl.Series, old: pl.Series) -> Ints:
    """Counts the members that each new group shares with each old one, as [new, old].

    `new` and `old` give the two groups of each member.
    """
    rows, columns = positions_in(pl.Series(new_ids), new), positions_in(pl.Series(old_ids), old)
    cells = (rows * len(old_ids) + columns)[columns >= 0]
    return np.bincount(cells, minlength=len(new_ids) * len(old_ids)).reshape(
        len(new_ids), len(old_ids)
    )


def match_ids(shared: Ints, old_ids: Ints, next_id: int) -> Ints:
    """Returns an id for each new group, such that as many members as possible keep theirs.

    A group that is like no old one gets the next free id.
    """
    sizes = np.outer(np.sqrt(shared.sum(axis=1)), np.sqrt(shared.sum(axis=0)))
    alike = np.where(shared >= _MIN_LIKENESS * sizes, shared, 0)
    rows, columns = linear_sum_assignment(alike, maximize=True)
    ids = np.full(len(shared), -1)
    ids[rows] = np.where(alike[rows, columns] > 0, old_ids[columns], -1)
    return np.where(ids < 0, next_id + np.cumsum(ids < 0) - 1, ids)
