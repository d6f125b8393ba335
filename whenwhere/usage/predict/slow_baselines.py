"""The baselines that fit a model to each user in turn, which takes long.

Each returns unnormalised chances, [question, item], over the items that the user has had.
"""

import logging
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.blas import one_blas_thread
from whenwhere.usage.predict.own_rows import Choices, Contexts

# It logs a warning for every user with few rows.
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

_ITERATIONS = 50
_KNOWN, _PERIOD, _PREVIOUS, _WEEKEND = range(4)


class UserContexts(NamedTuple):
    """Holds the circumstances of one user's rows, or of the questions about that user."""

    context: Ints  # [row, the four columns above]; a previous item is numbered as `item` is
    hour: Floats


class UserRows(NamedTuple):
    """Holds the rows of one user that a baseline is fitted to."""

    contexts: UserContexts
    item: Ints  # numbered from 0 among the user's own
    weight: Floats
    seed: int

    @property
    def weights_by_item(self) -> Floats:
        """Returns a [row, item] matrix in which each row has its weight at its own item."""
        weights = np.zeros((len(self.item), self.item.max() + 1))
        weights[np.arange(len(self.item)), self.item] = self.weight
        return weights

    @property
    def shares(self) -> Floats:
        """Returns each item's share of the user's weight."""
        return np.asarray(np.bincount(self.item, self.weight) / self.weight.sum())

    def matching(self, asked: UserContexts, *columns: int) -> Floats:
        """Returns [question, item]: the weight of the rows that agree in these columns."""
        same = np.all([asked.context[:, [at]] == self.contexts.context[:, at] for at in columns], 0)
        return np.asarray(same @ self.weights_by_item)


SlowBaseline = Callable[[UserRows, UserContexts], Floats]


def naive_bayes(own: UserRows, asked: UserContexts) -> Floats:
    """Classifies by the known item, the period of the day and the previous item. It is `nb`."""
    from sklearn.naive_bayes import CategoricalNB

    train, test = _recoded(own, asked, _KNOWN, _PERIOD, _PREVIOUS)
    model = CategoricalNB(alpha=0.3, min_categories=np.vstack([train, test]).max(axis=0) + 1)
    return np.asarray(model.fit(train, own.item, own.weight).predict_proba(test))


def tree_augmented_bayes(own: UserRows, asked: UserContexts) -> Floats:
    """Classifies by naive Bayes, with each feature's parent from a Chow-Liu tree. It is `tan`."""
    from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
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
    chances = np.tile(own.shares, (len(asked.hour), 1))
    for at, (column, parent) in enumerate(zip(columns, parents, strict=True)):
        given = (own.matching(asked, column) + 0.3) / (totals + 0.3 * (train[:, at].max() + 2))
        if parent >= 0:
            pair = own.matching(asked, column, columns[parent])
            given = (pair + 30 * given) / (own.matching(asked, columns[parent]) + 30)
        chances = chances * given
    return chances


def random_forest(own: UserRows, asked: UserContexts) -> Floats:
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


def neural_network(own: UserRows, asked: UserContexts) -> Floats:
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


def hidden_markov_model(own: UserRows, asked: UserContexts) -> Floats:
    """Fits a hidden Markov model, and predicts a step on from the previous item. It is `hmm`."""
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


def _recoded(own: UserRows, asked: UserContexts, *columns: int) -> list[Ints]:
    """Numbers the values of these columns from 0, and returns the rows' and the questions'."""
    both = np.vstack([own.contexts.context, asked.context])
    codes = np.column_stack(
        [np.unique(both[:, column], return_inverse=True)[1] for column in columns]
    )
    return list(np.split(codes, [len(own.item)]))


def _one_hot(own: UserRows, asked: UserContexts, *columns: int) -> list[Floats]:
    """Returns these columns one-hot encoded, for the user's rows and for the questions."""
    from sklearn.preprocessing import OneHotEncoder

    train, test = (contexts.context[:, columns] for contexts in (own.contexts, asked))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return [encoder.fit_transform(train), encoder.transform(test)]


@one_blas_thread()
def user_by_user(baseline: SlowBaseline, seed: int, choices: Choices) -> Floats:
    """Returns the chances of `baseline`, fitted to each user who has more than one item."""
    own, known, chances = choices.own, choices.questions.main_known(), choices.shares.copy()
    own_known = own.history.rows.item[1 - own.side, own.row]
    for user in np.unique(choices.user[choices.sizes > 1]):
        which, rows = np.flatnonzero(choices.user == user), np.arange(*own.row_start[user:][:2])
        first = own.pair_start[user]
        contexts = _of_user(own.contexts, own_known, rows, first)
        fitted_to = UserRows(contexts, own.pair[rows] - first, own.weight[rows], seed % 2**32)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the papers' 50 iterations need not converge
            found = baseline(fitted_to, _of_user(choices.asked, known, which, first))
        chances[choices.start[which, None] + np.arange(found.shape[1])] = found
    return chances


def _of_user(contexts: Contexts, known: Ints, which: Ints, first_pair: int) -> UserContexts:
    """Returns the circumstances of some rows or questions, with one user's items from 0."""
    hour, previous = (
        contexts.minute[which] / 60,
        np.maximum(contexts.previous[which] - first_pair, -1),
    )
    columns = known[which], hour // 3, previous, contexts.is_weekend[which]
    return UserContexts(np.column_stack(columns).astype(np.int64), hour)
