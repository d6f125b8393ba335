"""Teaches the default predictor's rankers, by asking them about parts of the log."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from whenwhere.arrays import Floats, Ints, run_offsets
from whenwhere.usage.predict.blas import one_blas_thread
from whenwhere.usage.predict.candidates import FEATURES, Candidates, find_candidates
from whenwhere.usage.predict.day_ahead import find_day_ahead_candidates
from whenwhere.usage.predict.forecast import entries
from whenwhere.usage.predict.history import History, Questions, held_out, is_late
from whenwhere.usage.predict.population import Population, populations_of
from whenwhere.usage.predict.question_kinds import FEATURES_OF, Kind, prior_ranker
from whenwhere.usage.predict.ranker import Ranker
from whenwhere.usage.records import SIDES, Side

# The weights are learned by answering each of these windows of a user's records from the earlier.
_TRAINING_WINDOWS = ((0.8, 1.0), (0.65, 0.85), (0.5, 0.7), (0.3, 0.5))
_QUESTIONS_PER_WINDOW = 6000
# A candidate's features take 224 bytes. Where users have hundreds of locations or apps each, fewer
# questions are learned from.
_CANDIDATES_PER_WINDOW = 750_000
# Questions may leave out the known side or the previous record, so some are learned that way too.
_WITHHELD_SHARE = 0.1
# A question about tomorrow knows the log until midnight. Some look further, up to this many days
# and this share of the user's past, so that a short log leaves them something to go by.
_FURTHEST_DAYS, _FURTHEST_SHARE = 30, 1 / 3
# Up to this many users, and a third of all, stand in for new ones. Few weights rest on them.
_NEW_USERS, _NEW_USER_QUESTIONS = 200, 1500


class _TrainingSet(NamedTuple):
    """Questions, their true counts, and the records and population that they are answered from."""

    earlier: History
    populations: dict[Side, Population]
    questions: Questions
    truth: sparse.csr_array


_Finder = Callable[[_TrainingSet, Questions, NDArray[np.float32]], Candidates]


def fit_rankers(
    history: History, kinds: Collection[Kind], seed: int, without: Collection[str] = ()
) -> dict[tuple[Side, Kind], Ranker]:
    """Fits a ranker for each target and kind of question.

    `without` names parts to switch off, for questions that give more than who and when.
    """
    windows = [_of_window(history, *window, seed) for window in _TRAINING_WINDOWS]

    @one_blas_thread()
    def fit(sets: list[_TrainingSet], target: Side, kind: Kind) -> Ranker:
        is_off = np.zeros(len(FEATURES_OF[kind]), np.bool_)
        if kind != "day_ahead":
            is_off[:] = [not set(parts).isdisjoint(without) for parts in FEATURES.values()]
        candidates, shares = _examples(
            sets, _finder(history, target, kind, seed), len(is_off), seed
        )
        candidates.features[:, is_off] = 0
        ranker = prior_ranker(kind).fitted(candidates, shares, seed)
        ranker.linear[is_off] = ranker.hidden[is_off] = 0
        return ranker

    rankers: dict[tuple[Side, Kind], Ranker] = {}
    for kind in kinds:
        sets = [_of_new_users(history, seed)] if kind == "new_user" else windows
        rankers |= {(side, kind): fit([own[side] for own in sets], side, kind) for side in SIDES}
    return rankers


def _of_window(history: History, start: float, stop: float, seed: int) -> dict[Side, _TrainingSet]:
    earlier = _part_of(history, is_late(0, start))
    rows = held_out(history.records, is_late(start, stop))
    rng, populations = np.random.default_rng(seed), populations_of(earlier)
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
        training_sets[target] = _TrainingSet(earlier, populations, questions, truth)
    return training_sets


def _of_new_users(history: History, seed: int) -> dict[Side, _TrainingSet]:
    """Questions about some users, answered from the others."""
    rng, users = np.random.default_rng(seed), len(history.user_ids)
    new_ids = history.user_ids.gather(rng.permutation(users)[: min(users // 3, _NEW_USERS)])
    is_new = pl.col("user_id").is_in(new_ids.implode())
    others = _part_of(history, ~is_new)
    rows = held_out(history.records.filter(is_new), pl.col("previous_time").is_not_null())
    populations, training_sets = populations_of(others), {}
    for target in SIDES:
        questions = others.encode(rows, target)
        which = rng.permutation(len(questions.user))[:_NEW_USER_QUESTIONS]
        truth = others.counts(rows, target, len(questions.user))[which]
        # Half lose the known side, and all keep the previous record.
        questions = _partly_withheld(
            questions.take(which), np.where(rng.random(len(which)) < 0.5, 2.0, 0.0)
        )
        training_sets[target] = _TrainingSet(others, populations, questions, truth)
    return training_sets


def _part_of(history: History, is_kept: pl.Expr) -> History:
    records = history.records.filter(is_kept)
    return History.of_records(records, history.vocabulary, history.bin_minutes)


def _finder(history: History, target: Side, kind: Kind, seed: int) -> _Finder:
    side, rng = SIDES.index(target), np.random.default_rng(seed)

    def find(source: _TrainingSet, asked: Questions, buffer: NDArray[np.float32]) -> Candidates:
        if kind != "day_ahead":
            return find_candidates(source.earlier.rows, asked, side, source.populations, buffer)
        # Every user has a record before each window, so `history` numbers them alike.
        known_days = (asked.time_h - history.rows.time_h[history.rows.user_start[asked.user]]) / 24
        furthest_days = np.clip(known_days * _FURTHEST_SHARE, 1, _FURTHEST_DAYS)
        days_ahead = np.floor(furthest_days ** (rng.random(len(asked.user)) ** 2))
        midnight_h = asked.time_h + history.bin_minutes / 120 - asked.hour
        until_h = midnight_h - 24 * (days_ahead - 1) - 1e-6
        return find_day_ahead_candidates(
            history.rows, asked, side, source.populations, buffer, until_h
        )

    return find


def _examples(
    training_sets: Sequence[_TrainingSet], find: _Finder, width: int, seed: int
) -> tuple[Candidates, Floats]:
    """The training sets' features lie end to end in one array, so joining them copies nothing."""
    features = np.empty((len(training_sets) * _CANDIDATES_PER_WINDOW, width), np.float32)
    used, parts = 0, []
    for source in training_sets:
        buffer, questions = features[used : used + _CANDIDATES_PER_WINDOW], source.questions
        part, truth = find(source, questions, buffer), source.truth
        if len(part.rest_share) < len(questions.user):
            # They are in the order of their users, so the first to fit would be no fair sample.
            order = np.random.default_rng(seed).permutation(len(questions.user))
            part = find(source, questions.take(order), buffer)
            truth = truth[order[: len(part.rest_share)]]
        parts.append((np.diff(part.start), part.item, part.rest_share, _shares(part, truth)))
        used += len(part.item)
    sizes, item, rest_share, shares = map(np.concatenate, zip(*parts, strict=True))
    return Candidates(run_offsets(sizes), item, features[:used], rest_share), shares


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
