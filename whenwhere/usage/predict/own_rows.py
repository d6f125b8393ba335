"""What the baselines that look at a user alone are given, and how their answers are smoothed."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from whenwhere.base.arrays import Flags, Floats, Ints, expand_runs, run_offsets, sums_by
from whenwhere.base.kernels import allocation_free
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.predict.forecast import Forecast, Forecaster
from whenwhere.usage.predict.history import DAY_OFF, History, HistoryRows, Questions
from whenwhere.usage.records import SIDES, Side

_LATEST_ROWS = 2000
_AT_ANY_TIME = np.ones(MINUTES_PER_DAY)


class Contexts(NamedTuple):
    """Holds the circumstances of rows or of questions: the previous item, and the time."""

    previous: Ints  # the pair of the user and their previous item, or -1 if they have not had it
    gap: Ints  # the time since then, in six classes, or -1
    is_weekend: Ints
    minute: Ints  # of the day

    @classmethod
    def of(cls, source: HistoryRows | Questions, which: Ints | slice, previous: Ints) -> Self:
        """Returns the circumstances of some rows or questions. `previous` numbers pairs."""
        gap_h = source.gap_h[which]
        return cls(
            previous,
            np.where(gap_h < 0, -1, np.digitize(gap_h, [1.01, 3, 8, 24, 72])),
            (source.weekday[which] >= DAY_OFF).astype(np.int64),
            (source.hour[which] * 60 + 0.25).astype(np.int64),
        )


class OwnRows(NamedTuple):
    """Holds each user's latest rows. A pair is a user and a target item that those rows have."""

    history: History
    side: int
    row_start: Ints  # [user], and then a new user, who has no rows
    pair_start: Ints  # likewise
    row: Ints  # in the history
    pair: Ints  # [row]
    weight: Floats  # [row]
    contexts: Contexts  # [row]
    key: Ints  # [pair]: the user times the number of items, plus the item
    item: Ints  # [pair]
    total: Floats  # [pair]: the weight of its rows
    share: Floats  # [pair]: that, over its user's
    novelty: Floats  # [user]: the chance of something new, from their rate of firsts
    popularity: Floats  # [item]

    @classmethod
    def of_history(cls, history: History, target: Side) -> Self:
        """Takes each user's latest rows, and lists their pairs by user and then by item."""
        rows, side, items = history.rows, SIDES.index(target), len(history.vocabulary[target])
        sizes = np.minimum(np.diff(rows.user_start), _LATEST_ROWS)
        user, row = expand_runs(rows.user_start[1:] - sizes, sizes)
        key, pair = np.unique(user * items + rows.item[side, row], return_inverse=True)
        (owner, item), weight = np.divmod(key, items), rows.weight[row]
        total, firsts = sums_by(pair, weight), np.bincount(owner, np.bincount(pair) == 1)
        popularity = sums_by(rows.item[side], rows.weight, items) + 0.3
        return cls(
            history,
            side,
            run_offsets(np.append(sizes, 0)),
            run_offsets(np.append(np.bincount(owner), 0)),
            row,
            pair,
            weight,
            Contexts.of(rows, row, _pair_of(key, items, user, rows.previous[side, row])),
            key,
            item,
            total,
            total / sums_by(owner, total)[owner],
            np.append(np.minimum((firsts + 0.5) / (sizes + 1), 0.5), 1),
            popularity / popularity.sum(),
        )

    def by_user(self, values: Floats) -> Floats:
        """Adds up a value of each row for each user. A new user gets 0."""
        return np.append(np.add.reduceat(values, self.row_start[:-2]), 0)


class Choices:
    """Lists each question with each item that its user has had, in the questions' order.

    A choice is a question and one of its user's pairs. Question q has the choices
    `start[q] : start[q + 1]`.
    """

    def __init__(self, own: OwnRows, questions: Questions) -> None:
        self.own, self.questions = own, questions
        self.user = questions.user % len(own.novelty)  # [question]: a new user comes after the last
        self.sizes = np.diff(own.pair_start)[self.user]  # [question]
        self.start = run_offsets(self.sizes)
        self._pair_to_choice = self.start[:-1] - own.pair_start[self.user]  # [question]: an offset
        self.pair: Ints = np.arange(self.start[-1]) - self.spread(self._pair_to_choice)  # [choice]
        self.shares: Floats = own.share[self.pair]  # [choice]: its item's, of its user's weight
        previous = _pair_of(own.key, len(own.popularity), self.user, questions.previous[own.side])
        self.asked = Contexts.of(questions, slice(None), previous)

    @property
    def is_previous(self) -> Flags:
        """Marks the choices that repeat their question's previous item."""
        return np.asarray(self.pair == self.spread(self.asked.previous))

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """Gives each choice its question's value."""
        return np.repeat(values, self.sizes)

    def by_question(self, values: Floats) -> Floats:
        """Adds up the values of each question's choices."""
        sums, has_choices = np.zeros(len(self.sizes)), self.sizes > 0
        sums[has_choices] = np.add.reduceat(values, self.start[:-1][has_choices])
        return sums

    def matching(
        self,
        key: Callable[[Contexts], Ints],
        by_minutes_apart: Floats = _AT_ANY_TIME,
        weight: Floats | None = None,
    ) -> Floats:
        """Returns for each choice the weight of its pair's rows with the question's `key`."""
        own, sums = self.own, np.zeros(self.start[-1])
        rows = own.pair, own.weight if weight is None else weight, key(own.contexts)
        asked = self.user, self._pair_to_choice, key(self.asked), self.asked.minute
        _add_matching(own.row_start, *rows, own.contexts.minute, *asked, by_minutes_apart, sums)
        return sums


Baseline = Callable[[Choices], Floats]
"""A baseline returns each choice's chance, unnormalised."""


def smoothed(baseline: Baseline, own_rows: Mapping[Side, OwnRows]) -> Forecaster:
    """Makes a forecaster of a baseline, smoothed so that it calls nothing impossible.

    A tenth goes to the user's own frequencies. Something new, in proportion to its popularity, has
    the chance that the user's rate of firsts suggests.
    """

    def forecast(questions: Questions, target: Side) -> Forecast:
        own = own_rows[target]
        choices = Choices(own, questions)
        chances, item, novelty = (
            baseline(choices),
            own.item[choices.pair],
            own.novelty[choices.user],
        )
        chances = 0.9 * chances / choices.spread(choices.by_question(chances))
        new = choices.spread(novelty)
        listed = (1 - new) * (chances + 0.1 * choices.shares) + new * own.popularity[item]
        shape = len(novelty), len(own.popularity)
        matrix = sparse.csr_array((listed, item, choices.start), shape)
        return Forecast(matrix, novelty, own.popularity)

    return forecast


def _pair_of(keys: Ints, items: int, user: Ints, item: Ints) -> Ints:
    """Returns the number of each pair of a user and an item, or -1 if the user never had it."""
    wanted = user * items + item
    pair = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where((item >= 0) & (keys[pair] == wanted), pair, -1)


@allocation_free
def _add_matching(
    row_start: Ints,
    pair: Ints,
    weight: Floats,
    key: Ints,
    minute: Ints,
    user: Ints,
    pair_to_choice: Ints,
    asked_key: Ints,
    asked_minute: Ints,
    by_minutes_apart: Floats,
    sums: Floats,
) -> None:
    """Adds to `sums` the weights of the user's rows that have each question's key."""
    for at in range(len(user)):
        for row in range(row_start[user[at]], row_start[user[at] + 1]):
            if key[row] == asked_key[at]:
                closeness = by_minutes_apart[abs(minute[row] - asked_minute[at])]
                sums[pair[row] + pair_to_choice[at]] += weight[row] * closeness
