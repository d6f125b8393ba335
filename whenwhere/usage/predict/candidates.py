"""The candidates for each question, and the features that all kinds of question have."""

import math
from collections import namedtuple
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.usage.predict.history import HistoryRows, Questions
from whenwhere.usage.predict.population import ContextWeights, Population, period_of

# This many of a user's rows, those nearest in time, are looked at.
_WINDOW_ROWS = 2000
# A block's features then stay in the processor's cache.
_CANDIDATES_AT_ONCE = 16_000


def negligible_to_zero(weights: Floats) -> Floats:
    """Drops the weights whose products could be denormal floats, which are slow to add."""
    return np.where(weights > 1e-8, weights, 0.0)


BY_RECORDS_AWAY = negligible_to_zero(np.exp(-np.arange(_WINDOW_ROWS + 1)[:, None] / [8.0, 80.0]))
"""How much a row counts as one of the latest, and as a recent one."""


def numbered(names: Collection[str]) -> Any:  # noqa: ANN401
    """Gives each name's position as an attribute, which a kernel compiles to a constant."""
    fields = [name.replace(" ", "_") for name in names]
    return namedtuple("Positions", fields)(*range(len(fields)))


class Candidates(NamedTuple):
    """Holds the items that may answer some questions, with their features.

    Question q has the candidates `start[q] : start[q + 1]`. Its last, item -1, is all the rest.
    """

    start: Ints
    item: Ints
    features: NDArray[np.float32]  # [candidate, feature]
    rest_share: Floats  # [question]: the population's share of the items that are not candidates


class Windows(NamedTuple):
    """Holds each question's time, and the rows `low : high` of its user that inform the answer."""

    hour: Floats
    weekday: Ints
    period: Ints
    low: Ints
    high: Ints
    nearest: Ints  # the first row at or after the question's time, or else the last
    staleness_h: Floats  # the time to that row

    @classmethod
    def of_questions(
        cls, rows: HistoryRows, questions: Questions, known_until_h: Floats | None
    ) -> Self:
        """Finds the window of its user's rows that is nearest in time to each question.

        A window ends before `known_until_h`, but has at least one row. A new user's has none.
        """
        is_known, user = questions.user >= 0, np.maximum(questions.user, 0)
        low, high = rows.user_start[user], rows.user_start[user + 1]
        if known_until_h is not None:
            high = np.maximum(_first_from(rows.time_h, low, high, known_until_h), low + 1)
        nearest = np.minimum(_first_from(rows.time_h, low, high, questions.time_h), high - 1)
        low = np.maximum(low, np.minimum(nearest - _WINDOW_ROWS // 2, high - _WINDOW_ROWS))
        high = np.where(is_known, np.minimum(high, low + _WINDOW_ROWS), low)
        staleness_h = is_known * np.abs(rows.time_h[nearest] - questions.time_h)
        when = questions.hour, questions.weekday
        return cls(*when, period_of(*when), low, high, nearest, staleness_h)


def list_candidates(
    rows: HistoryRows,
    windows: Windows,
    side: int,
    population: Population,
    suggested: Sequence[Ints],
    columns: Any,  # noqa: ANN401
) -> Iterator[tuple[int, Candidates]]:
    """Yields blocks of candidates, each with the number of its first question.

    They are the window's items, those `suggested` as [question, any] or -1, and the commonest. Of
    the features, which `columns` numbers, only the population's are filled in.
    """
    questions, items = len(windows.low), len(population.share)
    others = np.hstack([*suggested, np.tile(population.commonest, (questions, 1))])
    most = min(items, _WINDOW_ROWS + others.shape[1]) + 1
    size = max(min(_CANDIDATES_AT_ONCE, most * questions), most)
    item, features = np.empty(size, np.int64), np.empty((size, len(columns)), np.float32)
    start, listed_for, first = np.zeros(questions + 1, np.int64), np.full(items, -1), 0
    own = rows.item[side], windows.low, windows.high
    filled = columns.popularity, columns.popularity_at_hour, columns.loyalty, columns.is_the_rest
    counted = Hours.of(population), np.log(population.share) / 3 + 2, population.loyalty
    while first < questions:
        count = _list_items(*own, others, first, size - most, listed_for, start, item)
        used = start[count]
        features[:used] = 0
        block = Candidates(start[: count + 1], item[:used], features[:used], np.empty(count))
        _fill_popularity(block, windows.period[first:], *counted, *filled)
        yield first, block
        first += count


def _first_from(ascending: Floats, low: Ints, high: Ints, values: Floats) -> Ints:
    """Returns the first position in each range `low : high` whose entry is at least its value."""
    while (is_open := low < high).any():
        middle = (low + high) // 2
        is_below = is_open & (ascending.take(middle, mode="clip") < values)
        low, high = np.where(is_below, middle + 1, low), np.where(is_below, high, middle)
    return low


@allocation_free
def context_weight(lookup: ContextWeights, context: int, item: int) -> float:
    """Looks up an item's weight in a context, which is 0 if it has none."""
    at, size = lookup.start[context], lookup.start[context + 1] - lookup.start[context]
    if size == 0:
        return 0.0
    # A bisection without branches, which the processor could not foresee.
    while size > 1:
        half = size >> 1
        at += half * (lookup.item[at + half] <= item)
        size -= half
    return lookup.weight[at] * (lookup.item[at] == item)  # type: ignore[no-any-return]


class Hours(NamedTuple):
    """Holds what `lift_at_hour` needs of a population."""

    share: Floats  # [item]
    weight: Floats  # [period, item]
    total: Floats  # [period]

    @classmethod
    def of(cls, population: Population) -> Self:
        """Adds up the weight of each period."""
        return cls(population.share, population.by_hour, population.by_hour.sum(axis=1))


@inlined
def lift_at_hour(hours: Hours, period: int, item: int) -> float:
    """Returns how many times commoner than usual an item is at an hour and type of day."""
    usual = hours.share[item] * hours.total[period]
    return (hours.weight[period, item] + 2) / (usual + 2)  # type: ignore[no-any-return]


@allocation_free
def scale_counts(block: Candidates, counts: int) -> None:
    """Scales the first `counts` features by a logarithm, and fills the next with their shares."""
    features = block.features
    for question in range(len(block.rest_share)):
        start, rest = block.start[question], block.start[question + 1] - 1
        # The user's own items come first. The rest has no counts, so its row can hold the totals.
        stop = start
        while stop < rest and features[stop, 0] > 0:
            for at in range(counts):
                features[rest, at] += features[stop, at]
            stop += 1
        for at in range(counts):
            scale, features[rest, at] = 2 / (features[rest, at] + 0.5), 0.0
            for slot in range(start, stop):
                count = features[slot, at]
                if count > 1e-3:
                    features[slot, at] = math.log(np.float32(1 + 3 * count)) / 2
                    features[slot, counts + at] = scale * count
                else:
                    features[slot, at] = 0.0


@allocation_free
def _list_items(
    row_item: Ints,
    low: Ints,
    high: Ints,
    others: Ints,
    first: int,
    last_start: int,
    listed_for: Ints,
    start: Ints,
    item: Ints,
) -> int:
    """Lists the candidates of the questions from `first`, and returns how many questions fit."""
    question, size = first, np.int64(0)
    while question < len(low) and size <= last_start:
        for row in range(low[question], high[question]):
            if listed_for[row_item[row]] != question:
                listed_for[row_item[row]], item[size] = question, row_item[row]
                size += 1
        for at in range(others.shape[1]):
            other = others[question, at]
            if other >= 0 and listed_for[other] != question:
                listed_for[other], item[size] = question, other
                size += 1
        item[size] = -1
        question, size = question + 1, size + 1
        start[question - first] = size
    return question - first


@allocation_free
def _fill_popularity(
    block: Candidates,
    periods: Ints,
    hours: Hours,
    popularities: Floats,
    loyalties: Floats,
    popularity: int,
    at_hour: int,
    loyalty: int,
    is_the_rest: int,
) -> None:
    """Fills in the features that come from the population, and each question's `rest_share`."""
    features = block.features
    for question in range(len(block.rest_share)):
        rest, rest_share = block.start[question + 1] - 1, 1.0
        for slot in range(block.start[question], rest):
            item = block.item[slot]
            lift = lift_at_hour(hours, periods[question], item)
            features[slot, popularity] = popularities[item]
            features[slot, at_hour], features[slot, loyalty] = math.log(lift), loyalties[item]
            rest_share -= hours.share[item]
        features[rest, popularity] = math.log(max(rest_share, 1e-9)) / 3 + 2
        features[rest, is_the_rest], block.rest_share[question] = 1.0, max(rest_share, 0.0)
