"""Spreads the detector's kernels over the cores, a block of users to each."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, starmap
from typing import TypeVar

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints, run_starts

_Result = TypeVar("_Result")
_MIN_BLOCK_ROWS = 100_000


def for_each_user(work: Callable[[slice], None], sorted_users: Ints) -> None:
    """Calls `work` on threads, once with the slice of each user's rows."""

    def of_block(rows: slice) -> None:
        for start, end in pairwise([*(rows.start + run_starts(sorted_users[rows])), rows.stop]):
            work(slice(start, end))

    in_blocks(of_block, sorted_users)


def in_blocks(work: Callable[[slice], _Result], sorted_users: Ints) -> list[_Result]:
    """Calls `work` on threads, for about equal slices of the rows that split no user's rows."""
    rows = len(sorted_users)
    blocks = min(pl.thread_pool_size(), rows // _MIN_BLOCK_ROWS)
    if blocks < 2:
        return [work(slice(0, rows))]
    starts = np.unique(sorted_users.searchsorted(sorted_users[np.arange(blocks) * rows // blocks]))
    with ThreadPoolExecutor(blocks) as pool:
        return list(pool.map(work, starmap(slice, pairwise([*starts, rows]))))
