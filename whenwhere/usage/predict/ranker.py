"""Scores candidates by a linear term and one small hidden layer, under a softmax for each question.

scikit-learn has no loss over a list of candidates, and a loss for each alone is not calibrated.
Each question has a matrix product of its own, since BLAS's rounding depends on a row's neighbours.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

import numba
import numpy as np
from numpy.typing import NDArray

from whenwhere.arrays import Floats, Ints
from whenwhere.usage.predict.candidates import Candidates

Weights = NDArray[np.float32]

_UNITS = 32
_STEPS, _QUESTIONS_PER_STEP, _LEARNING_RATE = 1600, 96, 0.01
# The weight of the prior, against one question's log-loss.
_PRIOR_STRENGTH = 3.0


class Ranker(NamedTuple):
    """These are the weights of the network. Rows follow the order of its features."""

    linear: Weights  # [feature]
    hidden: Weights  # [feature, unit]
    bias: Weights
    output: Weights

    @classmethod
    def linear_in(cls, weights: Mapping[str, float], features: Collection[str]) -> Self:
        """Makes a ranker with these weights by feature name, and a hidden layer of zeros."""
        linear = np.array([weights.get(name, 0) for name in features], np.float32)
        hidden = np.zeros((len(features), _UNITS), np.float32)
        return cls(linear, hidden, *np.zeros((2, _UNITS), np.float32))

    def fitted(self, candidates: Candidates, truth: Floats, seed: int) -> "Ranker":
        """Minimises log-loss by Adam, with these weights as the prior.

        `truth` is each candidate's share of its question's uses.
        """
        rng, ranker = np.random.default_rng(seed), Ranker(*map(np.copy, self))
        ranker.hidden[:] = rng.normal(0, 0.2, ranker.hidden.shape)
        average = Ranker(*map(np.copy, ranker))
        means, squares = ([np.zeros_like(part) for part in ranker] for _ in range(2))
        questions = len(candidates.start) - 1
        # Fewer questions are learned in fewer steps.
        steps = min(_STEPS, questions // 2, int(12 * questions**0.5))
        for step in range(1, steps + 1):
            batch = rng.integers(questions, size=_QUESTIONS_PER_STEP)
            gradients = ranker.gradient(candidates, truth, batch)
            rate = _LEARNING_RATE / (1 - 0.9**step)
            for at, (part, gradient) in enumerate(zip(ranker, gradients, strict=True)):
                gradient += _PRIOR_STRENGTH / questions * (part - self[at])
                means[at] += 0.1 * (gradient - means[at])
                squares[at] += 0.01 * (gradient**2 - squares[at])
                part -= rate * means[at] / (np.sqrt(squares[at] / (1 - 0.99**step)) + 1e-6)
                # Weights that fade into denormal floats would slow every product.
                part[np.abs(part) < 1e-10] = 0
                # The mean of the second half of the path is steadier than its end.
                average[at][:] += (part - average[at]) / max(step - steps // 2, 1)
        return average

    def probabilities(self, candidates: Candidates) -> Floats:
        """Returns each candidate's chance. Those of one question add up to 1."""
        return _probabilities(self, candidates)

    def gradient(self, candidates: Candidates, truth: Floats, questions: Ints) -> "Ranker":
        """Returns the gradient of the mean log-loss of some questions."""
        gradient = Ranker(*map(np.zeros_like, self))
        _add_gradient(self, candidates, truth, questions, gradient)
        return gradient


# No fastmath: with it, code that is freshly compiled and code from the cache round differently.
@numba.njit(cache=True, nogil=True)
def _forward(ranker: Ranker, features: Weights) -> tuple[Weights, Floats]:
    """The hidden units and the chances of one question's candidates."""
    units, scores = features @ ranker.hidden, (features @ ranker.linear).astype(np.float64)
    bias, output = ranker.bias, ranker.output
    for candidate in range(len(features)):
        score = np.float32(0)
        for unit in range(_UNITS):
            units[candidate, unit] = max(units[candidate, unit] + bias[unit], np.float32(0))
            score += units[candidate, unit] * output[unit]
        scores[candidate] += score
    odds = np.exp(np.maximum(scores - scores.max(), -30.0))
    return units, odds / odds.sum()


@numba.njit(cache=True, nogil=True)
def _probabilities(ranker: Ranker, candidates: Candidates) -> Floats:
    chances = np.empty(len(candidates.item))
    for question in range(len(candidates.start) - 1):
        start, stop = candidates.start[question], candidates.start[question + 1]
        for at, chance in enumerate(_forward(ranker, candidates.features[start:stop])[1]):
            chances[start + at] = chance
    return chances


@numba.njit(cache=True, nogil=True)
def _add_gradient(
    ranker: Ranker, candidates: Candidates, truth: Floats, questions: Ints, gradient: Ranker
) -> None:
    linear, hidden, bias, output = gradient
    for question in questions:
        start, stop = candidates.start[question], candidates.start[question + 1]
        features = candidates.features[start:stop]
        units, chances = _forward(ranker, features)
        errors = ((chances - truth[start:stop]) / len(questions)).astype(np.float32)
        linear += errors @ features
        output += errors @ units
        for candidate in range(len(errors)):
            for unit in range(_UNITS):
                is_active = np.float32(units[candidate, unit] > 0)
                units[candidate, unit] = errors[candidate] * ranker.output[unit] * is_active
                bias[unit] += units[candidate, unit]
        hidden += features.T @ units
