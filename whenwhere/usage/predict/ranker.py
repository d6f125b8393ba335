"""Scores candidates by a linear term and one small hidden layer, under a softmax for each question.

scikit-learn has no loss over a list of candidates, and a loss for each alone is not calibrated.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free
from whenwhere.usage.predict.candidates import Candidates

Weights = NDArray[np.float32]

_UNITS = 32
_SIDE_BY_SIDE = 128  # candidates that are scored together


class Ranker(NamedTuple):
    """Holds the weights of the network that scores candidates, in the order of its features."""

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

    def shrunk(self, prior: "Ranker", share: float) -> "Ranker":
        """Returns a ranker that takes a `share` of each score from a linear `prior`."""
        linear = (1 - share) * self.linear + share * prior.linear
        return self._replace(linear=linear, output=(1 - share) * self.output)

    def probabilities(self, candidates: Candidates) -> Floats:
        """Returns each candidate's chance. Those of one question add up to 1."""
        scores = np.empty(len(candidates.features))
        inputs = np.zeros((len(self.linear) + 3, _SIDE_BY_SIDE), np.float32)
        _score(self, candidates.features, inputs, np.empty(_SIDE_BY_SIDE, np.float32), scores)
        return softmax(scores, candidates.start)


def softmax(scores: NDArray[Any], start: Ints) -> NDArray[Any]:
    """Turns each question's scores, `start[q] : start[q + 1]`, into chances that are never 0."""
    sizes = start[1:] - start[:-1]
    odds = scores - np.maximum.reduceat(scores, start[:-1]).repeat(sizes)
    np.exp(np.maximum(odds, -30, out=odds), out=odds)
    return np.asarray(odds / np.add.reduceat(odds, start[:-1]).repeat(sizes))


# Not by BLAS, whose rounding depends on a row's neighbours: an answer would depend on what else is
# asked. No fastmath either, or fresh code and code from the cache would round differently.
@allocation_free
def _score(
    ranker: Ranker, features: Weights, inputs: Weights, sums: Weights, scores: Floats
) -> None:
    """Fills `scores` with the ranker's score of each candidate.

    `inputs` takes the features of a few candidates side by side, then three rows of zeros.
    """
    width, last = features.shape[1], features.shape[1] - 1
    for first in range(0, len(features), len(sums)):
        size, own = min(len(sums), len(features) - first), scores[first:]
        for at in range(size):
            score = 0.0
            for feature in range(width):
                inputs[feature, at] = features[first + at, feature]
                score += features[first + at, feature] * ranker.linear[feature]
            own[at] = score
        for unit in range(len(ranker.bias)):
            weights, bias, output = ranker.hidden[:, unit], ranker.bias[unit], ranker.output[unit]
            for at in range(len(sums)):
                sums[at] = bias
            for feature in range(0, width, 4):
                a, b = weights[feature], weights[min(feature + 1, last)]
                c, d = weights[min(feature + 2, last)], weights[min(feature + 3, last)]
                xa, xb = inputs[feature], inputs[feature + 1]
                xc, xd = inputs[feature + 2], inputs[feature + 3]
                for at in range(len(sums)):
                    sums[at] += (a * xa[at] + b * xb[at]) + (c * xc[at] + d * xd[at])
            for at in range(size):
                own[at] += output * (sums[at] if sums[at] > 0 else np.float32(0))
