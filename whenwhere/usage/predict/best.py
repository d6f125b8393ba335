"""The default predictor: a ranker over the user's habits and the population's.

The AUM's patterns are not among its evidence, because they add nothing to it: see docs/results.md.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import sparse

from whenwhere.arrays import Floats, Ints, run_offsets
from whenwhere.files import replacing
from whenwhere.usage.predict.evidence import FEATURES, Evidence, gather_evidence
from whenwhere.usage.predict.forecast import Forecast, Forecaster, entries
from whenwhere.usage.predict.history import History, Questions, held_out, is_late
from whenwhere.usage.predict.population import Lookup, Population
from whenwhere.usage.predict.ranker import Ranker
from whenwhere.usage.records import SIDES, Side

# The weights are learned by answering each of these stretches of a user's records from the earlier.
_STRETCHES = ((0.8, 1.0), (0.65, 0.85), (0.5, 0.7), (0.3, 0.5))
_QUESTIONS_PER_STRETCH = 6000
# Questions may leave out the known side or the previous record, so some are learned that way too.
_WITHHELD_SHARE = 0.1


# For a stranger: the population's shares, given the known side and the hour.
_POPULATION = Ranker.linear_in({"popularity given known": 3.0, "popularity at hour": 1.0})


@dataclass(frozen=True)
class BestModel:
    """What is shared by all users. With a user's own history, it answers questions about them."""

    populations: dict[Side, Population]
    rankers: dict[Side, Ranker]

    @classmethod
    def fit(cls, history: History, seed: int, without: Collection[str] = ()) -> Self:
        """`without` names parts of the model to switch off."""
        is_off = np.array([not set(parts).isdisjoint(without) for parts in FEATURES.values()])
        lessons = [_lessons(history, *stretch, seed) for stretch in _STRETCHES]
        rankers = {}
        for side in SIDES:
            evidence, truth = _joined([lesson[side] for lesson in lessons])
            evidence.features[:, is_off] = 0
            rankers[side] = ranker = Ranker.fit(evidence, truth, seed)
            ranker.linear[is_off] = ranker.hidden[is_off] = 0
        return cls({side: Population.of_history(history, side) for side in SIDES}, rankers)

    def forecaster(self, history: History) -> Forecaster:
        def forecast(questions: Questions, target: Side) -> Forecast:
            population = self.populations[target]
            evidence = gather_evidence(history.rows, questions, SIDES.index(target), population)
            start, item, _, rest_share = evidence
            chance = self.rankers[target].probabilities(evidence)
            if (questions.user < 0).any():
                is_strangers = np.repeat(questions.user < 0, np.diff(start))
                chance = np.where(is_strangers, _POPULATION.probabilities(evidence), chance)
            rest, sizes = chance[start[1:] - 1], np.diff(start) - 1
            # Where every item is a candidate, there is no rest.
            has_rest = sizes < len(population.share)
            listed = chance[item >= 0] / np.repeat(np.where(has_rest, 1, 1 - rest), sizes)
            shape = (len(sizes), len(population.share))
            return Forecast(
                sparse.csr_array((listed, item[item >= 0], run_offsets(sizes)), shape),
                np.where(has_rest, rest / np.maximum(rest_share, 1e-300), 0),
                population.share,
            )

        return forecast

    def save(self, path: Path) -> None:
        """Plain arrays, which load without pickle."""
        arrays: dict[str, Floats | Ints] = {}
        for side in SIDES:
            for name, part in (
                self.populations[side]._asdict() | self.rankers[side]._asdict()
            ).items():
                nested = part._asdict().items() if isinstance(part, Lookup) else [("", part)]
                arrays |= {f"{side}.{name}.{inner}": array for inner, array in nested}
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:

            def parts(side: Side, names: tuple[str, ...]) -> list[object]:
                return [
                    Lookup(*(arrays[f"{side}.{name}.{inner}"] for inner in Lookup._fields))
                    if name.startswith("by_")
                    else arrays[f"{side}.{name}."]
                    for name in names
                ]

            populations = {
                side: Population._make(parts(side, Population._fields)) for side in SIDES
            }
            return cls(
                populations,
                {side: Ranker._make(parts(side, Ranker._fields)) for side in SIDES},
            )


def _lessons(
    history: History, start: float, stop: float, seed: int
) -> dict[Side, tuple[Evidence, Floats]]:
    """The evidence for questions about a stretch, from the records before it, and the truth."""
    earlier = History.of_records(
        history.records.filter(is_late(0, start)), history.vocabulary, history.bin_minutes
    )
    rows = held_out(history.records, is_late(start, stop))
    rng = np.random.default_rng(seed)
    lessons = {}
    for side, target in enumerate(SIDES):
        questions = earlier.encode(rows, target)
        which = np.sort(rng.permutation(len(questions.user))[:_QUESTIONS_PER_STRETCH])
        draw = rng.random(len(which)) / _WITHHELD_SHARE
        # A small log would have too few withheld questions, so spare room goes to withheld copies.
        copies = rng.permutation(which)[: _QUESTIONS_PER_STRETCH - len(which)]
        which, draw = np.append(which, copies), np.append(draw, 1.5 * rng.random(len(copies)))
        truth = earlier.counts(rows, target, len(questions.user))[which]
        questions = _partly_withheld(questions.take(which), draw)
        population = Population.of_history(earlier, target)
        evidence = gather_evidence(earlier.rows, questions, side, population)
        lessons[target] = evidence, _shares(evidence, truth)
    return lessons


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


def _shares(evidence: Evidence, truth: sparse.csr_array) -> Floats:
    question: Ints = np.repeat(np.arange(truth.shape[0]), np.diff(evidence.start))
    is_item = evidence.item >= 0
    shares = np.zeros(len(question))
    shares[is_item] = (
        entries(truth, question[is_item], evidence.item[is_item])
        / truth.sum(axis=1)[question[is_item]]
    )
    shares[~is_item] = 1 - np.bincount(question, shares, truth.shape[0])
    return shares


def _joined(lessons: list[tuple[Evidence, Floats]]) -> tuple[Evidence, Floats]:
    parts, truths = zip(*lessons, strict=True)
    start = run_offsets(np.concatenate([np.diff(part.start) for part in parts]))
    _, item, features, rest_share = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Evidence(start, item, features, rest_share), np.concatenate(truths)
