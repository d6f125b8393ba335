"""Trains the default predictor's rankers, by asking them about parts of the log."""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from whenwhere.base.arrays import Flags, Floats, Ints, expand_runs, run_offsets
from whenwhere.base.blas import one_blas_thread
from whenwhere.base.memory import release_freed_memory
from whenwhere.base.shards import Compute
from whenwhere.usage.predict.candidates import Candidates
from whenwhere.usage.predict.default_model import BestModel
from whenwhere.usage.predict.forecast import ON_THIS_THREAD, entries
from whenwhere.usage.predict.history import History, Questions
from whenwhere.usage.predict.in_context import FEATURES
from whenwhere.usage.predict.learning import draw_examples, fit_ranker
from whenwhere.usage.predict.population import Population, count_populations
from whenwhere.usage.predict.question_kinds import FINDER_OF, FITTED_KINDS, Kind, prior_ranker
from whenwhere.usage.predict.ranker import Ranker
from whenwhere.usage.records import SIDES, Side, targets_of

# The weights are learned by answering each of these stretches of a user's records from the earlier.
_STRETCHES = ((0.8, 1.0), (0.65, 0.85), (0.5, 0.7), (0.3, 0.5))
_QUESTIONS_PER_STRETCH = 6000
# Where questions have more candidates than this on average, fewer of them are learned from.
_CANDIDATES_PER_QUESTION = 125
# Questions may leave out the known side or the previous record, so some are learned that way too.
_WITHHELD_SHARE = 0.1
# A question about tomorrow knows the log until midnight. Some look further, up to this many days
# and this share of the user's past, so that a short log leaves them something to go by.
_MAX_DAYS_AHEAD, _MAX_AHEAD_SHARE = 30, 1 / 3
# One day's questions share its quirks, such as a holiday, so more of them are no substitute for
# more days. The prior for questions about tomorrow counts as this many days of the log.
_PRIOR_DAYS = 2
# Up to this many users, and a third of all, stand in for new ones. Few weights rest on them.
_NEW_USERS, _NEW_USER_QUESTIONS = 200, 1500


class _Records(NamedTuple):
    """Indexes a history's records: record r has the rows `start[r] : start[r + 1]`."""

    start: Ints
    user: Ints


class _Split(NamedTuple):
    """Marks the records that training may ask about, and those that it takes as known."""

    is_asked: Flags
    is_known: Flags


def fit_weights(
    history: History,
    seed: int,
    without: Collection[str] = (),
    kinds: Collection[Kind] = FITTED_KINDS,
    effort: float = 1.0,
    compute: Compute = ON_THIS_THREAD,
) -> BestModel:
    """Counts the population, and fits a ranker for each target and each of `kinds` of question.

    `without` names parts to switch off, for questions that give more than who and when.
    `effort` scales the number of questions that are learned from, and of passes over them.
    `compute` must not need to pickle.
    """
    rows, days = history.rows, history.records["local_date"].n_unique()
    start = run_offsets(np.bincount(rows.record))
    records = _Records(start, np.searchsorted(rows.user_start, start[:-1], "right") - 1)
    splits = _split_by_time(records) if set(kinds) - {"new_user"} else []
    stretches = range(len(splits))
    if "new_user" in kinds:
        splits.append(_split_by_user(records, seed))

    def count(side: Side) -> list[Population]:
        parts = [split.is_known[rows.record] for split in splits]
        return count_populations(history, side, [*parts, np.ones(len(rows.record), np.bool_)])

    counted = zip(*compute.map(count, SIDES), strict=True)
    *populations, whole = (dict(zip(SIDES, pair, strict=True)) for pair in counted)
    release_freed_memory()

    @one_blas_thread()
    def fit(key: tuple[Side, Kind]) -> Ranker:
        kind, prior, rng = key[1], prior_ranker(key[1]), np.random.default_rng(seed)
        is_off = np.zeros(len(prior.linear), np.bool_)
        if kind != "day_ahead":
            is_off[:] = [not set(parts).isdisjoint(without) for parts in FEATURES.values()]
            prior.linear[is_off] = 0
        used, quota = stretches, int(effort * _QUESTIONS_PER_STRETCH)
        if kind == "new_user":
            used, quota = range(stretches.stop, len(splits)), _NEW_USER_QUESTIONS
        blocks = chain.from_iterable(
            _training_candidates(history, records, splits[at], populations[at], key, quota, rng)
            for at in used
        )
        examples = draw_examples(blocks, quota * len(used), prior, rng, effort)
        examples.inputs[:, np.flatnonzero(is_off)] = 0
        ranker = fit_ranker(prior, examples, rng, effort)
        if kind == "day_ahead":
            ranker = ranker.shrunk(prior, _PRIOR_DAYS / (_PRIOR_DAYS + days))
        ranker.linear[is_off] = ranker.hidden[is_off] = 0
        return ranker

    keys = [(target, kind) for kind in kinds for target in targets_of(history.vocabulary)]
    return BestModel(whole, dict(zip(keys, compute.map(fit, keys), strict=True)))


def _split_by_time(records: _Records) -> list[_Split]:
    """Returns a split for each of `_STRETCHES`, in which a user's earlier records are known."""
    sizes = np.bincount(records.user)
    share = (np.arange(len(records.user)) - run_offsets(sizes)[records.user]) / sizes[records.user]
    return [_Split((start <= share) & (share < stop), share < start) for start, stop in _STRETCHES]


def _split_by_user(records: _Records, seed: int) -> _Split:
    """Returns a split that asks about some users after their first record, and knows the rest."""
    users = records.user[-1] + 1
    is_new = np.random.default_rng(seed).permutation(users) < min(users // 3, _NEW_USERS)
    has_previous = np.diff(records.user, prepend=-1) == 0
    return _Split(is_new[records.user] & has_previous, ~is_new[records.user])


def _training_candidates(
    history: History,
    records: _Records,
    split: _Split,
    populations: Mapping[Side, Population],
    key: tuple[Side, Kind],
    quota: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Candidates, Floats]]:
    """Yields the candidates of up to `quota` training questions, with their true shares."""
    side, kind, rows = SIDES.index(key[0]), key[1], history.rows
    which = rng.permutation(np.flatnonzero(split.is_asked))[:quota]
    if kind == "new_user":
        # Half lose the known side, and all keep the previous record.
        draw = np.where(rng.random(len(which)) < 0.5, 2.0, 0.0)
    else:
        # A small log would have too few withheld questions, so withheld copies fill its quota.
        copies = which[: quota - len(which)]
        draw = np.append(rng.random(len(which)) / _WITHHELD_SHARE, 1.5 * rng.random(len(copies)))
        which = np.append(which, copies)
    questions, truth = _questions_about(history, records, which, side)
    questions, until_h = _partly_withheld(questions, draw), None
    if kind == "new_user":
        questions = questions._replace(user=np.full(len(which), -1))
    elif kind == "day_ahead":
        until_h = _earlier_midnight_h(history, questions, rng)
    else:
        known_rows = np.bincount(records.user, split.is_known * np.diff(records.start))
        first_unknown = rows.user_start[:-1] + known_rows.astype(np.int64)
        until_h = rows.time_h[first_unknown[questions.user]]
    first = listed = 0
    for candidates in FINDER_OF[kind](rows, questions, side, populations, until_h):
        yield candidates, _true_shares(candidates, truth, first)
        first, listed = first + len(candidates.rest_share), listed + len(candidates.item)
        if listed > _CANDIDATES_PER_QUESTION * quota:
            return


def _questions_about(
    history: History, records: _Records, which: Ints, side: int
) -> tuple[Questions, sparse.csr_array]:
    """Returns some records as questions, and the shares of their true items."""
    rows, first = history.rows, records.start[which]
    question, row = expand_runs(first, records.start[which + 1] - first)
    uses = [
        sparse.csr_array(
            (rows.weight[row], (question, rows.item[at, row])),
            (len(which), len(history.vocabulary[name])),
        )
        for at, name in enumerate(SIDES)
    ]
    given = rows.time_h, rows.hour, rows.weekday, rows.previous, rows.gap_h
    taken = (array.take(first, axis=-1) for array in given)
    return Questions._make([records.user[which], *taken, uses[1 - side]]), uses[side]


def _earlier_midnight_h(history: History, asked: Questions, rng: np.random.Generator) -> Floats:
    """Draws for each question a midnight, its own or an earlier one, at which its history ends."""
    rows = history.rows
    known_days = (asked.time_h - rows.time_h[rows.user_start[asked.user]]) / 24
    max_days = np.clip(known_days * _MAX_AHEAD_SHARE, 1, _MAX_DAYS_AHEAD)
    days_ahead = np.floor(max_days ** (rng.random(len(asked.user)) ** 2))
    midnight_h = asked.time_h + history.bin_minutes / 120 - asked.hour
    return np.asarray(midnight_h - 24 * (days_ahead - 1) - 1e-6)


def _partly_withheld(questions: Questions, draw: Floats) -> Questions:
    """Removes each question's known side if its `draw` is below 1.

    From 0.5 to 1.5 it removes the previous record, so equal shares lose one, the other, and both.
    """
    keeps_known, keeps_previous = draw >= 1, (draw < 0.5) | (draw >= 1.5)
    known = questions.known.copy()
    known.data *= keeps_known.repeat(np.diff(known.indptr))
    known.eliminate_zeros()
    return questions._replace(
        previous=np.where(keeps_previous, questions.previous, -1),
        gap_h=np.where(keeps_previous, questions.gap_h, -1.0),
        known=known,
    )


def _true_shares(candidates: Candidates, truth: sparse.csr_array, first: int) -> Floats:
    """Returns each candidate's true share of its question's uses. The rest gets what is left."""
    start, rest = candidates.start, candidates.start[1:] - 1
    question = np.arange(first, first + len(rest)).repeat(np.diff(start))
    shares = entries(truth, question, np.maximum(candidates.item, 0))
    shares[rest] = 0
    # Rounding must not make the rest a true answer.
    shares[rest] = (1 - np.add.reduceat(shares, start[:-1])).round(12)
    return shares
