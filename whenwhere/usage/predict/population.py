"""What people in general do, for the answers that a user's own history lacks."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from whenwhere.base.arrays import Flags, Floats, Ints, run_starts, stable_order
from whenwhere.usage.predict.forecast import top_items
from whenwhere.usage.predict.history import DAY_OFF, History
from whenwhere.usage.records import SIDES, Side

_COMMONEST = 6
_DAY = np.eye(24) + 0.5 * (np.roll(np.eye(24), 1, axis=0) + np.roll(np.eye(24), -1, axis=0))
# An hour borrows from its neighbours, and a little from the other type of day.
_NEARBY_HOURS = sparse.csr_array(np.kron([[1, 0.15], [0.15, 1]], _DAY))


class ContextWeights(NamedTuple):
    """Holds weights by context and item as a CSR matrix, with each context's heaviest items."""

    start: Ints
    item: Ints
    weight: Floats
    total: Floats
    heaviest: Ints  # [context, rank], or -1

    @classmethod
    def of_matrix(cls, matrix: sparse.csr_array, ranks: int) -> Self:
        """Wraps a matrix with sorted indices, and lists each context's top `ranks` items."""
        sizes = np.diff(matrix.indptr)
        ranks = min(ranks, sizes.max(initial=0))
        heaviest = top_items(matrix, ranks, np.zeros(len(sizes)), np.zeros(0))
        start, item = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return cls(start, item, matrix.data, matrix.sum(axis=1), heaviest)

    def renumbered(self, contexts: Ints, items: Ints, former_items: int) -> Self:
        """Returns the weights renumbered, given each context's and item's old number or -1."""
        # -1 picks an empty row and column, which are added at the end.
        arrays = self.weight, self.item, np.append(self.start, self.start[-1])
        matrix = sparse.csr_array(arrays, (len(self.start), former_items + 1))
        return self.of_matrix(matrix[contexts][:, items].sorted_indices(), self.heaviest.shape[1])


class Population(NamedTuple):
    """Holds how popular each item is among all users, overall and in each context.

    Each user adds the root of their count, so that one person's habit is not everyone's.
    """

    share: Floats  # [item]
    by_known: ContextWeights
    by_previous: ContextWeights
    by_hour: Floats  # [period, item]: the 24 hours of a weekday, then those of the weekend
    loyalty: Floats  # [item]: how far its uses exceed their damped weight
    item_weight: Floats  # [item]: the column sums of `by_known`
    commonest: Ints

    def renumbered(self, items: Ints, known_items: Ints) -> Self:
        """Returns the counts for a new vocabulary, given each item's old number on both sides.

        A new item, -1, counts as rare.
        """
        former = len(self.share)
        share = np.append(self.share, self.share.min())[items]
        return self._replace(
            share=share / share.sum(),
            by_known=self.by_known.renumbered(known_items, items, former),
            by_previous=self.by_previous.renumbered(items, items, former),
            by_hour=np.pad(self.by_hour, ((0, 0), (0, 1))).take(items, axis=1),
            loyalty=np.append(self.loyalty, 0.0)[items],
            item_weight=np.append(self.item_weight, 0.0)[items],
            commonest=np.argsort(-share, kind="stable")[:_COMMONEST],
        )


def period_of(hour: Floats, weekday: Ints) -> Ints:
    """Numbers the hours of a weekday from 0 and those of the weekend from 24."""
    return hour.astype(np.int64) + 24 * (weekday >= DAY_OFF)


def count_populations(history: History, target: Side, parts: Iterable[Flags]) -> list[Population]:
    """Counts the target's items overall, and by known item, previous item and hour.

    Each of `parts` marks some rows, and gets a population. They share the work of sorting.
    """
    rows, side = history.rows, SIDES.index(target)
    items, known_items = (len(history.vocabulary[SIDES[at]]) for at in (side, 1 - side))
    user = np.repeat(np.arange(len(history.user_ids)), np.diff(rows.user_start))

    def counter(context: Ints, contexts: int) -> Callable[[Floats], sparse.csr_array]:
        # Rows without a context have -1. Their cells come first, and are cut off.
        cell = (context + 1) * items + rows.item[side]
        # A cell's rows stay in their order, so those of one user follow each other.
        order = stable_order(cell)
        cell = cell[order]
        firsts = run_starts(cell, user[order])
        first_user = run_starts(cell[firsts])
        cells = cell[firsts[first_user]]
        start = np.searchsorted(cells, np.arange(1, contexts + 2) * items)
        item, key = cells[start[0] :] % items, np.empty(len(order), np.int32)
        key[order] = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(order)))

        def damped(weight: Floats) -> sparse.csr_array:
            sums = np.add.reduceat(np.sqrt(np.bincount(key, weight)), first_user)[start[0] :]
            matrix = sparse.csr_array((sums, item, start - start[0]), (contexts, items), copy=True)
            matrix.eliminate_zeros()
            return matrix

        return damped

    counters = (
        counter(np.zeros_like(user), 1),
        counter(rows.item[1 - side], known_items),
        counter(rows.previous[side], items),
        counter(period_of(rows.hour, rows.weekday), 48),
    )

    def population(weight: Floats) -> Population:
        alone, by_known, by_previous, hourly = (damped(weight) for damped in counters)
        overall, item_weight = alone.toarray()[0] + 0.3, by_known.sum(axis=0)
        return Population(
            share=overall / overall.sum(),
            by_known=ContextWeights.of_matrix(by_known, 30),
            by_previous=ContextWeights.of_matrix(by_previous, 6),
            by_hour=_NEARBY_HOURS @ hourly.toarray(),
            loyalty=np.log((np.bincount(rows.item[side], weight, items) + 1) / (item_weight + 1)),
            item_weight=item_weight,
            commonest=np.argsort(-overall, kind="stable")[:_COMMONEST],
        )

    return [population(rows.weight * is_counted) for is_counted in parts]
