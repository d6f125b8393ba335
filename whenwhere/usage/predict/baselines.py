"""The baselines that look at one user at a time (sections 5.3 and 5.4). docs/methods.md reads each.

Each returns unnormalised chances, [question, item], over the items that the user has had.
"""

import logging
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from whenwhere.arrays import Floats, Ints
from whenwhere.usage.predict.blas import one_blas_thread
from whenwhere.usage.predict.forecast import Forecast, Forecaster
from whenwhere.usage.predict.history import History, HistoryRows, Questions
from whenwhere.usage.records import SIDES, Side

# It logs a warning for every user with few rows.
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

_LATEST_ROWS = 2000
_ITERATIONS = 50
_KNOWN, _PERIOD, _PREVIOUS, _WEEKEND, _GAP = range(5)


class Contexts(NamedTuple):
    """One user's rows, or the questions about them."""

    context: Ints  # [row, the five columns above]; a previous item is numbered as `item` is
    hour: Floats


class UserRows(NamedTuple):
    """These are the rows of one user that a baseline is fitted to."""

    contexts: Contexts
    item: Ints  # numbered from 0 among the user's own
    weight: Floats
    seed: int

    @property
    def weights_by_item(self) -> Floats:
        """In this [row, item] matrix, each row has its weight at its own item."""
        weights = np.zeros((len(self.item), self.item.max() + 1))
        weights[np.arange(len(self.item)), self.item] = self.weight
        return weights

    @property
    def shares(self) -> Floats:
        """Each item has this share of the user's weight."""
        return np.asarray(np.bincount(self.item, self.weight) / self.weight.sum())

    def matching(self, asked: Contexts, *columns: int) -> Floats:
        """[question, item]: the weight of the rows that agree with it in these columns."""
        same = np.all([asked.context[:, [at]] == self.contexts.context[:, at] for at in columns], 0)
        return np.asarray(same @ self.weights_by_item)


Baseline = Callable[[UserRows, Contexts], Floats]


def own_frequencies(own: UserRows, asked: Contexts) -> Floats:
    """Answers every question with the user's overall shares, whatever its context."""
    return np.tile(own.shares, (len(asked.hour), 1))


def habits(own: UserRows, asked: Contexts) -> Floats:
    """Counts the user's rows, by half for each hour apart, and more on the same type of day."""
    hours = np.abs(asked.hour[:, None] - own.contexts.hour)
    is_like_day = asked.context[:, [_WEEKEND]] == own.contexts.context[:, _WEEKEND]
    weights = (0.02 + 0.5 ** np.minimum(hours, 24 - hours)) * (0.3 + is_like_day)
    return np.asarray(weights @ own.weights_by_item)


def repeat_previous(own: UserRows, asked: Contexts) -> Floats:
    """The previous item, with the user's own rate of repeating, and never as less than the best."""
    rate = np.average(own.contexts.context[:, _PREVIOUS] == own.item, weights=own.weight)
    is_previous = asked.context[:, [_PREVIOUS]] == np.arange(len(own.shares))
    return np.where(
        is_previous,
        max(rate, 1.2 * (1 - rate) * own.shares.max(), 1e-3),
        (1 - rate + 1e-3) * own.shares,
    )


def markov_model(own: UserRows, asked: Contexts) -> Floats:
    """Counts what followed the previous item, smoothed by the user's shares. It is `mm`."""
    return own.matching(asked, _PREVIOUS) + 2 * own.shares


def travel_time_model(own: UserRows, asked: Contexts) -> Floats:
    """Weighs the user's destinations by the time taken from the previous one. It is `pred`."""
    context, totals = own.contexts.context, own.weights_by_item.sum(axis=0)
    stayed = context[:, _PREVIOUS] == own.item
    like_gap = asked.context[:, [_GAP]] == context[:, _GAP]
    staying, moving = (
        (like_gap @ (own.weight * kind) + 0.2) / (own.weight @ kind + 1)
        for kind in (stayed, ~stayed)
    )
    stays = asked.context[:, [_PREVIOUS]] == np.arange(len(totals))
    usual = np.where(stays, staying[:, None], moving[:, None])
    trips = (own.matching(asked, _PREVIOUS, _GAP) + 2 * usual) / (
        own.matching(asked, _PREVIOUS) + 2
    )
    return np.asarray(totals * trips)


def naive_bayes(own: UserRows, asked: Contexts) -> Floats:
    """Classifies by the known item, the period of the day and the previous item. It is `nb`."""
    from sklearn.naive_bayes import CategoricalNB

    train, test = _recoded(own, asked, _KNOWN, _PERIOD, _PREVIOUS)
    model = CategoricalNB(alpha=0.3, min_categories=np.vstack([train, test]).max(axis=0) + 1)
    return np.asarray(model.fit(train, own.item, own.weight).predict_proba(test))


def tree_augmented_bayes(own: UserRows, asked: Contexts) -> Floats:
    """Gives each feature of naive Bayes a parent, along the Chow-Liu tree. It is `tan`."""
    from sklearn.metrics import mutual_info_score

    columns = (_KNOWN, _PERIOD, _PREVIOUS, _WEEKEND)
    train, _ = _recoded(own, asked, *columns)
    # I(a; b | item) = I(a; b, item) - I(a; item). The constant makes every edge's weight negative.
    with_item = train * len(own.shares) + own.item[:, None]
    distance = np.zeros((4, 4))
    for a, b in zip(*np.triu_indices(4, 1), strict=True):
        given_item = mutual_info_score(train[:, a], with_item[:, b]) - mutual_info_score(
            train[:, a], own.item
        )
        distance[a, b] = -1 - given_item
    _, parents = breadth_first_order(minimum_spanning_tree(distance), 0, directed=False)
    totals = own.weights_by_item.sum(axis=0)
    chances = own_frequencies(own, asked)
    for at, (column, parent) in enumerate(zip(columns, parents, strict=True)):
        given = (own.matching(asked, column) + 0.3) / (totals + 0.3 * (train[:, at].max() + 2))
        if parent >= 0:
            pair = own.matching(asked, column, columns[parent])
            given = (pair + 30 * given) / (own.matching(asked, columns[parent]) + 30)
        chances = chances * given
    return chances


def random_forest(own: UserRows, asked: Contexts) -> Floats:
    """Fits 40 trees to the known item, the previous item and the hour. It is `rf`."""
    from sklearn.ensemble import RandomForestClassifier

    train, test = (
        np.column_stack([x, contexts.hour])
        for x, contexts in zip(
            _one_hot(own, asked, _KNOWN, _PREVIOUS), (own.contexts, asked), strict=True
        )
    )
    forest = RandomForestClassifier(40, min_samples_leaf=2, max_features=0.4, random_state=own.seed)
    return np.asarray(forest.fit(train, own.item, own.weight).predict_proba(test))


def neural_network(own: UserRows, asked: Contexts) -> Floats:
    """Fits two hidden layers of 20 units to the previous item and the hour. It is `nn`."""
    from sklearn.neural_network import MLPClassifier

    angles = (contexts.hour * np.pi / 12 for contexts in (own.contexts, asked))
    train, test = (
        np.column_stack([x, np.sin(a), np.cos(a)])
        for x, a in zip(_one_hot(own, asked, _PREVIOUS), angles, strict=True)
    )
    network = MLPClassifier(
        (20, 20), solver="lbfgs", alpha=3.0, max_iter=_ITERATIONS, random_state=own.seed
    )
    return np.asarray(network.fit(train, own.item, sample_weight=own.weight).predict_proba(test))


def hidden_markov_model(own: UserRows, asked: Contexts) -> Floats:
    """Goes one step on from the states that the previous item suggests. It is `hmm`."""
    from hmmlearn.hmm import CategoricalHMM

    states = int(np.clip(np.sqrt(len(own.item)) // 2, 1, min(len(own.shares), 8)))
    priors = {"transmat_prior": 1.2, "emissionprob_prior": 1.02}
    model = CategoricalHMM(
        states, n_iter=_ITERATIONS, random_state=own.seed, implementation="scaling", **priors
    )
    usual = model.fit(own.item[:, None]).predict_proba(own.item[:, None]).mean(axis=0)
    previous = asked.context[:, _PREVIOUS]
    state = usual * np.where(previous[:, None] >= 0, model.emissionprob_.T[previous], 1)
    return np.asarray(state @ model.transmat_ @ model.emissionprob_)


def _recoded(own: UserRows, asked: Contexts, *columns: int) -> list[Ints]:
    both = np.vstack([own.contexts.context, asked.context])
    codes = np.column_stack(
        [np.unique(both[:, column], return_inverse=True)[1] for column in columns]
    )
    return list(np.split(codes, [len(own.item)]))


def _one_hot(own: UserRows, asked: Contexts, *columns: int) -> list[Floats]:
    seen = [(column, np.unique(own.contexts.context[:, column])) for column in columns]
    return [
        np.hstack([contexts.context[:, [column]] == values for column, values in seen]).astype(
            float
        )
        for contexts in (own.contexts, asked)
    ]


def by_user(baseline: Baseline, history: History, seed: int) -> Forecaster:
    """Every baseline gets the same smoothing, so that none loses for calling a thing impossible.

    A tenth goes to the user's own frequencies. Something new, in proportion to its popularity, has
    the chance that the user's rate of firsts suggests.
    """
    rows = history.rows

    @one_blas_thread()
    def forecast(questions: Questions, target: Side) -> Forecast:
        side, size = SIDES.index(target), len(history.vocabulary[target])
        popularity = np.bincount(rows.item[side], rows.weight, size).astype(np.float64) + 0.3
        popularity /= popularity.sum()
        known, scale = questions.main_known(), np.ones(len(questions.user))
        cells: list[tuple[Floats, Ints, Ints]] = [(np.zeros(0), np.zeros(0, int), np.zeros(0, int))]
        for user in np.unique(questions.user[questions.user >= 0]):
            which, stop = np.flatnonzero(questions.user == user), rows.user_start[user + 1]
            own_rows = slice(max(rows.user_start[user], stop - _LATEST_ROWS), stop)
            items, item = np.unique(rows.item[side, own_rows], return_inverse=True)
            contexts = _contexts(rows, own_rows, rows.item[1 - side], side, items)
            own = UserRows(contexts, item, rows.weight[own_rows], seed % 2**32)
            asked = _contexts(questions, which, known, side, items)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # the papers' 50 iterations need not converge
                chances = (baseline if len(items) > 1 else own_frequencies)(own, asked)
            chances = 0.9 * chances / chances.sum(axis=1, keepdims=True) + 0.1 * own.shares
            novelty = ((np.bincount(item) == 1).sum() + 0.5) / (len(item) + 1)
            scale[which] = novelty = min(novelty, 0.5)
            listed = (1 - novelty) * chances + novelty * popularity[items]
            cells.append((listed.ravel(), np.repeat(which, len(items)), np.tile(items, len(which))))
        values, question, column = map(np.concatenate, zip(*cells, strict=True))
        return Forecast(
            sparse.csr_array((values, (question, column)), (len(scale), size)), scale, popularity
        )

    return forecast


def _contexts(
    source: HistoryRows | Questions, which: Ints | slice, known: Ints, side: int, items: Ints
) -> Contexts:
    previous, gap_h = source.previous[side, which], source.gap_h[which]
    own_number = np.minimum(np.searchsorted(items, previous), len(items) - 1)
    context = (
        known[which],
        source.hour[which] // 3,
        np.where(items[own_number] == previous, own_number, -1),
        source.weekday[which] > 4,
        np.where(gap_h < 0, -1, np.digitize(gap_h, [1.01, 3, 8, 24, 72])),
    )
    return Contexts(np.column_stack(context).astype(np.int64), source.hour[which])
