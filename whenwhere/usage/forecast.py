"""Questions, and a model's answers to them: a distribution over locations or apps for each."""

from typing import NamedTuple

import numba
import numpy as np
import polars as pl
from scipy import sparse

from whenwhere.arrays import Floats, Ints


class Questions(NamedTuple):
    user: Ints  # the user's position in `UserCounts`, or -1 for a stranger
    hour: Floats
    known: sparse.csr_array  # [question, item of the other side]: counts, if any are given

    def between(self, start: int, stop: int) -> "Questions":
        stop = min(stop, len(self.user))
        return Questions(self.user[start:stop], self.hour[start:stop], self.known[start:stop])


class Forecast(NamedTuple):
    """The probability of an item is its question's `floor`, plus its entry in `own`."""

    own: sparse.csr_array
    floor: Floats

    def probabilities(self, questions: Ints, items: Ints) -> Floats:
        return self.floor[questions] + entries(self.own, questions, items)

    def top(self, count: int) -> Ints:
        """[question, rank]: the likeliest items. A tie goes to the one first in the vocabulary."""
        self.own.sort_indices()
        return _top(self.own.indptr, self.own.indices, self.own.data, min(count, self.own.shape[1]))

    def ranked(self, count: int, vocabulary: pl.Series) -> pl.DataFrame:
        """The likeliest items as rows of `question`, `rank`, `id` and `probability`."""
        top = self.top(count)
        question, rank = np.indices(top.shape).reshape(2, -1)
        columns = {
            "question": question,
            "rank": rank + 1,
            "id": vocabulary.gather(top.ravel()),
            "probability": self.probabilities(question, top.ravel()),
        }
        return pl.DataFrame(columns)


def entries(matrix: sparse.csr_array, rows: Ints, columns: Ints) -> Floats:
    """`matrix[rows, columns]`, which SciPy returns as a sparse array when there are none."""
    return np.asarray(matrix[rows, columns], dtype=np.float64) if len(rows) else np.zeros(0)


@numba.njit(cache=True, nogil=True)
def _top(row_start: Ints, items: Ints, values: Floats, count: int) -> Ints:
    top = np.empty((len(row_start) - 1, count), np.int64)
    for row in range(len(top)):
        start, stop = row_start[row], row_start[row + 1]
        own = min(count, stop - start)
        top[row, :own] = items[start + np.argsort(-values[start:stop], kind="mergesort")[:own]]
        # The rest share the floor: take the first items that the row does not hold.
        item, entry = 0, start
        for rank in range(own, count):
            while entry < stop and items[entry] == item:
                item += 1
                entry += 1
            top[row, rank] = item
            item += 1
    return top
