"""A predictor's answers: a distribution over locations or apps for each question."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from whenwhere.base.arrays import Floats, Ints, run_offsets
from whenwhere.base.kernels import allocation_free
from whenwhere.base.shards import Item, Result
from whenwhere.usage.predict.history import History, Questions
from whenwhere.usage.records import NO_LOCATION, Side

_QUESTIONS_AT_ONCE = 4000
_CELLS_AT_ONCE = 500_000  # of [question, item]


class Forecast(NamedTuple):
    """Holds a distribution over the items for each question.

    An item that `listed` lacks has its question's `scale` times its own `base`.
    """

    listed: sparse.csr_array  # [question, item]: probabilities above 0
    scale: Floats
    base: Floats
    # How many items are ruled out, and so are never ranked.
    ruled_out: int = 0

    def without(self, items: Ints | int) -> "Forecast":
        """Returns the distributions as they are once it is known that some items are no answer."""
        if not np.size(items):
            return self
        listed, base = self.listed.copy(), self.base.copy()
        base[items] = 0
        listed.data[np.isin(listed.indices, items)] = 0
        listed.eliminate_zeros()
        listed_base = sparse.csr_array(
            (base[listed.indices], listed.indices, listed.indptr), listed.shape
        )
        rest = listed.sum(axis=1) + self.scale * (base.sum() - listed_base.sum(axis=1))
        rest[rest <= 0] = 1  # nothing is left to share out
        listed.data /= np.repeat(rest, np.diff(listed.indptr))
        return Forecast(listed, self.scale / rest, base, self.ruled_out + np.size(items))

    def probabilities(self, questions: Ints, items: Ints) -> Floats:
        """Looks up the probability of each pair of a question's number and an item."""
        listed = entries(self.listed, questions, items)
        return np.where(listed > 0, listed, self.scale[questions] * self.base[items])

    def draw(self, rng: np.random.Generator) -> Ints:
        """Draws one item for each question, by its probability."""
        drawn, step = [], max(_CELLS_AT_ONCE // len(self.base), 1)
        for start in range(0, len(self.scale), step):
            listed = self.listed[start : start + step].toarray()
            dense = np.where(listed > 0, listed, self.scale[start : start + step, None] * self.base)
            below = dense.cumsum(axis=1)
            drawn.append((below < rng.random((len(dense), 1)) * below[:, -1:]).sum(axis=1))
        return np.concatenate(drawn)

    def top(self, count: int) -> Ints:
        """Returns the likeliest items as [question, rank]. A tie goes to the lower number."""
        count = min(count, len(self.base) - self.ruled_out)
        return top_items(self.listed, count, self.scale, self.base)


Forecaster = Callable[[Questions, Side], Forecast]


class _OnThisThread:
    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        return map(work, items)


ON_THIS_THREAD = _OnThisThread()
"""A `Compute` that does one thing after another."""


def in_pieces(
    forecaster: Forecaster, history: History, questions: Questions, target: Side
) -> Iterator[tuple[Ints, Forecast]]:
    """Yields the forecasts in pieces of bounded size, each after the numbers of its questions."""
    for which in pieces(history, questions, target):
        yield which, ask(forecaster, history, questions.take(which), target)


def ask(forecaster: Forecaster, history: History, questions: Questions, target: Side) -> Forecast:
    """Returns the forecast, in which the location of the rows that had none is no answer."""
    forecast, ids = forecaster(questions, target), history.vocabulary[target]
    nowhere = ids.index_of(NO_LOCATION) if target == "location" and len(ids) > 1 else None
    return forecast if nowhere is None else forecast.without(nowhere)


def pieces(history: History, questions: Questions, target: Side) -> Iterator[Ints]:
    """Yields the questions' numbers in pieces, bounded in questions and in their users' items."""
    cells_before = run_offsets(history.distinct_items[target][questions.user])
    start = 0
    while start < len(questions.user):
        fitting = np.searchsorted(cells_before, cells_before[start] + _CELLS_AT_ONCE, "right") - 1
        stop = int(np.clip(fitting, start + 1, start + _QUESTIONS_AT_ONCE))
        yield np.arange(start, stop)
        start = stop


def top_items(listed: sparse.csr_array, count: int, scale: Floats, base: Floats) -> Ints:
    """Returns each row's heaviest items as [row, rank], or -1. A tie goes to the lower number.

    An item that a row does not list weighs the row's `scale` times its own `base`, if there is one.
    """
    arrays = (listed.indptr.astype(np.int64), listed.indices.astype(np.int64), listed.data)
    top, listed_in = np.full((len(scale), count), -1), np.full(listed.shape[1], -1)
    if count:
        _top(
            *arrays, scale, base, np.argsort(-base, kind="stable"), listed_in, np.empty(count), top
        )
    return top


def entries(matrix: sparse.csr_array, rows: Ints, columns: Ints) -> Floats:
    """Returns `matrix[rows, columns]` as a dense array, which SciPy does not if there are none."""
    return np.asarray(matrix[rows, columns], dtype=np.float64) if len(rows) else np.zeros(0)


@allocation_free
def _top(
    row_start: Ints,
    items: Ints,
    values: Floats,
    scale: Floats,
    base: Floats,
    by_base: Ints,
    listed_in: Ints,
    best: Floats,
    top: Ints,
) -> None:
    """Fills `top` with each row's likeliest items: its listed ones, then others by their base."""
    for row in range(len(top)):
        size, stop = np.int64(0), row_start[row + 1]
        for entry in range(row_start[row], stop + len(base)):
            is_listed = entry < stop
            if is_listed:
                item, value = items[entry], values[entry]
                listed_in[item] = row
            else:
                item = by_base[entry - stop]
                value = scale[row] * base[item]
                if size == len(best) and value <= best[size - 1]:
                    break
                if listed_in[item] == row:
                    continue
            rank = size
            while rank > 0 and (
                value > best[rank - 1]
                or (value == best[rank - 1] and is_listed and item < top[row, rank - 1])
            ):
                if rank < len(best):
                    best[rank], top[row, rank] = best[rank - 1], top[row, rank - 1]
                rank -= 1
            if rank < len(best):
                best[rank], top[row, rank] = value, item
                size += size < len(best)
