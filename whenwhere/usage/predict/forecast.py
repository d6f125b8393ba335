"""A predictor's answers: a distribution over locations or apps for each question."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse

from whenwhere.arrays import Floats, Ints, run_offsets
from whenwhere.usage.predict.history import History, Questions
from whenwhere.usage.records import Side

_QUESTIONS_AT_ONCE = 4000
_CELLS_AT_ONCE = 2_000_000  # of [question, item]


class Forecast(NamedTuple):
    """An item that `listed` lacks has its question's `scale` times its own `base`."""

    listed: sparse.csr_array  # [question, item]: probabilities above 0
    scale: Floats
    base: Floats

    def probabilities(self, questions: Ints, items: Ints) -> Floats:
        """Looks up the probability of each pair of a question's number and an item."""
        listed = entries(self.listed, questions, items)
        return np.where(listed > 0, listed, self.scale[questions] * self.base[items])

    def draw(self, rng: np.random.Generator) -> Ints:
        """One item for each question."""
        drawn, step = [], max(_CELLS_AT_ONCE // len(self.base), 1)
        for start in range(0, len(self.scale), step):
            listed = self.listed[start : start + step].toarray()
            dense = np.where(listed > 0, listed, self.scale[start : start + step, None] * self.base)
            below = dense.cumsum(axis=1)
            drawn.append((below < rng.random((len(dense), 1)) * below[:, -1:]).sum(axis=1))
        return np.concatenate(drawn)

    def top(self, count: int) -> Ints:
        """[question, rank]: the likeliest items. A tie goes to the one first in the vocabulary."""
        listed = self.listed
        listed.sort_indices()
        arrays = (listed.indptr.astype(np.int64), listed.indices.astype(np.int64), listed.data)
        by_base = np.argsort(-self.base, kind="stable")
        return _top(*arrays, self.scale, self.base, by_base, min(count, len(self.base)))


Forecaster = Callable[[Questions, Side], Forecast]


def in_pieces(
    forecaster: Forecaster, history: History, questions: Questions, target: Side
) -> Iterator[tuple[Ints, Forecast]]:
    """The answers in pieces of bounded size, each with the numbers of its questions."""
    for which in pieces(history, questions, target):
        yield which, forecaster(questions.take(which), target)


def pieces(history: History, questions: Questions, target: Side) -> Iterator[Ints]:
    """An answer may list every item that its user has had, so a piece bounds their number too."""
    cells_before = run_offsets(history.distinct_items[target][questions.user])
    start = 0
    while start < len(questions.user):
        fitting = np.searchsorted(cells_before, cells_before[start] + _CELLS_AT_ONCE, "right") - 1
        stop = int(np.clip(fitting, start + 1, start + _QUESTIONS_AT_ONCE))
        yield np.arange(start, stop)
        start = stop


def entries(matrix: sparse.csr_array, rows: Ints, columns: Ints) -> Floats:
    """`matrix[rows, columns]`, which SciPy returns as a sparse array when there are none."""
    return np.asarray(matrix[rows, columns], dtype=np.float64) if len(rows) else np.zeros(0)


@numba.njit(cache=True, nogil=True)
def _top(
    row_start: Ints,
    items: Ints,
    values: Floats,
    scale: Floats,
    base: Floats,
    by_base: Ints,
    count: int,
) -> Ints:
    """Merges two descending lists: the row's own items, and the others by their base."""
    top = np.empty((len(scale), count), np.int64)
    listed_in = np.full(len(base), -1)
    for row in range(len(top)):
        start, stop = row_start[row], row_start[row + 1]
        for entry in range(start, stop):
            listed_in[items[entry]] = row
        order = np.argsort(-values[start:stop], kind="mergesort")
        own = other = 0
        for rank in range(count):
            while other < len(base) and listed_in[by_base[other]] == row:
                other += 1
            rival = scale[row] * base[by_base[other]] if other < len(base) else -1.0
            if own < len(order) and values[start + order[own]] >= rival:
                top[row, rank] = items[start + order[own]]
                own += 1
            else:
                top[row, rank] = by_base[other]
                other += 1
    return top
