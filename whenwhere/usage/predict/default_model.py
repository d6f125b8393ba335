"""The default predictor: rankers over the user's habits and the population's.

The AUM's patterns add nothing to it (docs/methods/results.md), so they are not among its features.
`training.fit_weights` fits it, and `weights_file` stores it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from whenwhere.base.arrays import Floats, Ints, run_offsets
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.predict.forecast import Forecast, Forecaster
from whenwhere.usage.predict.history import History, Questions
from whenwhere.usage.predict.population import Population
from whenwhere.usage.predict.question_kinds import FINDER_OF, Kind, kinds_of, prior_ranker
from whenwhere.usage.predict.ranker import Ranker
from whenwhere.usage.records import SIDES, Side, other_side

_NO_BLOCK = (np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))


@dataclass(frozen=True)
class BestModel:
    """Holds the default predictor's shared weights, which answer from a user's own history."""

    populations: dict[Side, Population]
    rankers: dict[tuple[Side, Kind], Ranker]

    def renumbered(self, fitted: dict[Side, pl.Series], vocabulary: dict[Side, pl.Series]) -> Self:
        """Returns the same model for a log whose vocabulary is no longer the `fitted` one."""
        if all(fitted[side].equals(vocabulary[side]) for side in SIDES):
            return self
        former = {side: positions_in(fitted[side], vocabulary[side]) for side in SIDES}
        populations = {
            side: population.renumbered(former[side], former[other_side(side)])
            for side, population in self.populations.items()
        }
        return replace(self, populations=populations)

    def forecaster(self, history: History) -> Forecaster:
        """Returns a function that answers questions about the users of this history."""

        def forecast(questions: Questions, target: Side) -> Forecast:
            groups = {kind: np.flatnonzero(flags) for kind, flags in kinds_of(questions).items()}
            blocks = (
                block
                for kind, which in groups.items()
                if len(which)
                for block in self._blocks(history, questions.take(which), target, kind)
            )
            listed, item, sizes, scale = map(np.concatenate, zip(_NO_BLOCK, *blocks, strict=True))
            share = self.populations[target].share
            matrix = sparse.csr_array((listed, item, run_offsets(sizes)), (len(sizes), len(share)))
            back = np.argsort(np.concatenate(list(groups.values())))
            return Forecast(matrix[back], scale[back], share)

        return forecast

    def _blocks(
        self, history: History, questions: Questions, target: Side, kind: Kind
    ) -> Iterator[tuple[Floats, Ints, Ints, Floats]]:
        """Yields blocks of candidates' chances and items, and each question's size and scale."""
        if kind == "day_ahead" and (target, kind) not in self.rankers:
            kind = "in_context"  # it has learned from some such questions too
        ranker = self.rankers.get((target, kind)) or prior_ranker(kind)
        population, side = self.populations[target], SIDES.index(target)
        for candidates in FINDER_OF[kind](history.rows, questions, side, self.populations):
            start, item, _, rest_share = candidates
            chance = ranker.probabilities(candidates)
            rest, sizes = chance[start[1:] - 1], np.diff(start) - 1
            # Where every item is a candidate, there is no rest.
            has_rest = sizes < len(population.share)
            listed = chance[item >= 0] / np.repeat(np.where(has_rest, 1, 1 - rest), sizes)
            scale = np.where(has_rest, rest / np.maximum(rest_share, 1e-300), 0)
            yield listed, item[item >= 0], sizes, scale
