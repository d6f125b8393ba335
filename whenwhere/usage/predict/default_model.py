"""The default predictor: a ranker over the user's habits and the population's.

The AUM's patterns are not among its features, because they add nothing to it: see docs/results.md.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from whenwhere.arrays import Flags, Floats, Ints, run_offsets
from whenwhere.usage.predict.blas import one_blas_thread
from whenwhere.usage.predict.candidates import FEATURES, Candidates, feature_buffer, find_candidates
from whenwhere.usage.predict.forecast import Forecast, Forecaster, entries
from whenwhere.usage.predict.history import History, Questions, held_out, is_late
from whenwhere.usage.predict.population import Population
from whenwhere.usage.predict.ranker import Ranker
from whenwhere.usage.predict.weights_file import load_weights, save_weights
from whenwhere.usage.records import SIDES, Side

# The weights are learned by answering each of these windows of a user's records from the earlier.
_TRAINING_WINDOWS = ((0.8, 1.0), (0.65, 0.85), (0.5, 0.7), (0.3, 0.5))
_QUESTIONS_PER_WINDOW = 6000
# A candidate's features take 224 bytes. Where users have hundreds of locations or apps each, fewer
# questions are learned from.
_CANDIDATES_PER_WINDOW = 750_000
_CANDIDATES_AT_ONCE = 50_000  # in answering
# Questions may leave out the known side or the previous record, so some are learned that way too.
_WITHHELD_SHARE = 0.1


# For a new user: the population's shares, given the known side and the hour.
_NEW_USER_RANKER = Ranker.linear_in({"popularity given known": 3.0, "popularity at hour": 1.0})


@dataclass(frozen=True)
class BestModel:
    """What is shared by all users. With a user's own history, it answers questions about them."""

    populations: dict[Side, Population]
    rankers: dict[Side, Ranker]

    @classmethod
    def fit(cls, history: History, seed: int, without: Collection[str] = ()) -> Self:
        """`without` names parts of the model to switch off."""
        is_off = np.array([not set(parts).isdisjoint(without) for parts in FEATURES.values()])
        training_sets = [_training_sets(history, *window, seed) for window in _TRAINING_WINDOWS]
        rankers = {
            side: _fit_ranker([by_side[side] for by_side in training_sets], side, is_off, seed)
            for side in SIDES
        }
        return cls({side: Population.of_history(history, side) for side in SIDES}, rankers)

    def forecaster(self, history: History) -> Forecaster:
        """Binds the model to the records of the users who will be asked about."""

        @one_blas_thread()
        def forecast(questions: Questions, target: Side) -> Forecast:
            share, blocks = self.populations[target].share, self._blocks(history, questions, target)
            listed, item, sizes, scale = map(np.concatenate, zip(*blocks, strict=True))
            shape = (len(sizes), len(share))
            return Forecast(
                sparse.csr_array((listed, item, run_offsets(sizes)), shape), scale, share
            )

        return forecast

    def _blocks(
        self, history: History, questions: Questions, target: Side
    ) -> Iterator[tuple[Floats, Ints, Ints, Floats]]:
        """The candidates' chances and items, then each question's number of them and its scale."""
        population, buffer = self.populations[target], feature_buffer(_CANDIDATES_AT_ONCE)
        side = SIDES.index(target)
        while True:
            candidates = find_candidates(history.rows, questions, side, population, buffer)
            start, item, _, rest_share = candidates
            is_new_user = questions.user[: len(rest_share)] < 0
            chance = self.rankers[target].probabilities(candidates)
            if is_new_user.any():
                is_of_new_user = np.repeat(is_new_user, np.diff(start))
                chance = np.where(
                    is_of_new_user, _NEW_USER_RANKER.probabilities(candidates), chance
                )
            rest, sizes = chance[start[1:] - 1], np.diff(start) - 1
            # Where every item is a candidate, there is no rest.
            has_rest = sizes < len(population.share)
            listed = chance[item >= 0] / np.repeat(np.where(has_rest, 1, 1 - rest), sizes)
            scale = np.where(has_rest, rest / np.maximum(rest_share, 1e-300), 0)
            yield listed, item[item >= 0], sizes, scale
            if len(sizes) == len(questions.user):
                return
            questions = questions.take(np.arange(len(sizes), len(questions.user)))

    def save(self, path: Path) -> None:
        """Writes what all users share, and none of their records."""
        save_weights(path, self.populations, self.rankers)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a file that `save` wrote, in this version or an earlier one."""
        return cls(*load_weights(path))


class _TrainingSet(NamedTuple):
    """Questions about a window, the records before it, and the true counts."""

    earlier: History
    questions: Questions
    truth: sparse.csr_array


def _training_sets(
    history: History, start: float, stop: float, seed: int
) -> dict[Side, _TrainingSet]:
    earlier = History.of_records(
        history.records.filter(is_late(0, start)), history.vocabulary, history.bin_minutes
    )
    rows = held_out(history.records, is_late(start, stop))
    rng = np.random.default_rng(seed)
    training_sets = {}
    for target in SIDES:
        questions = earlier.encode(rows, target)
        which = np.sort(rng.permutation(len(questions.user))[:_QUESTIONS_PER_WINDOW])
        draw = rng.random(len(which)) / _WITHHELD_SHARE
        # A small log would have too few withheld questions, so withheld copies fill its quota.
        copies = rng.permutation(which)[: _QUESTIONS_PER_WINDOW - len(which)]
        which, draw = np.append(which, copies), np.append(draw, 1.5 * rng.random(len(copies)))
        truth = earlier.counts(rows, target, len(questions.user))[which]
        questions = _partly_withheld(questions.take(which), draw)
        training_sets[target] = _TrainingSet(earlier, questions, truth)
    return training_sets


@one_blas_thread()
def _fit_ranker(
    training_sets: list[_TrainingSet], target: Side, is_off: Flags, seed: int
) -> Ranker:
    """The training sets' features lie end to end in one array, so joining them copies nothing."""
    features, used = feature_buffer(len(training_sets) * _CANDIDATES_PER_WINDOW), 0
    side, parts = SIDES.index(target), []
    for earlier, questions, truth in training_sets:
        population = Population.of_history(earlier, target)
        buffer, asked = features[used : used + _CANDIDATES_PER_WINDOW], len(questions.user)
        part = find_candidates(earlier.rows, questions, side, population, buffer)
        if len(part.rest_share) < asked:
            # They are in the order of their users, so the first to fit would be no fair sample.
            order = np.random.default_rng(seed).permutation(asked)
            part = find_candidates(earlier.rows, questions.take(order), side, population, buffer)
            truth = truth[order[: len(part.rest_share)]]
        parts.append((np.diff(part.start), part.item, part.rest_share, _shares(part, truth)))
        used += len(part.item)
    sizes, item, rest_share, shares = map(np.concatenate, zip(*parts, strict=True))
    features[:used, is_off] = 0
    ranker = Ranker.fit(
        Candidates(run_offsets(sizes), item, features[:used], rest_share), shares, seed
    )
    ranker.linear[is_off] = ranker.hidden[is_off] = 0
    return ranker


def _partly_withheld(questions: Questions, draw: Floats) -> Questions:
    """Equal shares lose the known side, the previous record, and both."""
    keeps_known, keeps_previous = draw >= 1, (draw < 0.5) | (draw >= 1.5)
    known = sparse.csr_array(questions.known.multiply(keeps_known[:, None]))
    known.eliminate_zeros()
    return questions._replace(
        previous=np.where(keeps_previous, questions.previous, -1),
        gap_h=np.where(keeps_previous, questions.gap_h, -1.0),
        known=known,
    )


def _shares(candidates: Candidates, truth: sparse.csr_array) -> Floats:
    question: Ints = np.repeat(np.arange(truth.shape[0]), np.diff(candidates.start))
    is_item = candidates.item >= 0
    shares = np.zeros(len(question))
    shares[is_item] = (
        entries(truth, question[is_item], candidates.item[is_item])
        / truth.sum(axis=1)[question[is_item]]
    )
    shares[~is_item] = 1 - np.bincount(question, shares, truth.shape[0])
    return shares
