"""The fitted model: an additive logistic regression from a step's features to its mode."""

import json
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats

CLASSES = ("walk", "cycle", "road", "rail", "run")
"""The first four of `MODES`, and running, which counts as `walk` but looks nothing like it."""

_PIECES = 9
_STEPS_AT_ONCE = 2500  # so few that BLAS starts no threads, which would spin and hold up ours
_DENSE_S, _SPARSE_S = 15, 90


class Classifier(NamedTuple):
    """Holds the parameters of the model that tells a step's mode of travel from its features.

    Each feature adds a piecewise linear curve over its range to the score of each class. `weights`
    has a row for each of a feature's `terms`, and a column for each of `CLASSES`.
    """

    ranges: dict[str, list[float]]
    weights: dict[str, list[list[float]]]
    biases: list[float]

    @classmethod
    def shipped(cls) -> Self:
        """Loads the classifier whose parameters `fitting/travel_modes.py` wrote."""
        stored = json.loads(files(__package__).joinpath("travel_modes.json").read_bytes())
        return cls._make(stored[name] for name in cls._fields)

    def log_probabilities(self, features: pl.DataFrame) -> Floats:
        """Returns each step's log probabilities of `walk`, `cycle`, `road` and `rail`."""
        scores = np.tile(self.biases, (len(features), 1))
        for start in range(0, len(features), _STEPS_AT_ONCE):
            rows = slice(start, start + _STEPS_AT_ONCE)
            block = features[rows]
            for name, bounds in self.ranges.items():
                scores[rows] += terms(block, name, bounds) @ np.array(self.weights[name])
        scores[:, 0] = np.logaddexp(scores[:, 0], scores[:, -1])
        scores = scores[:, :-1] - scores[:, :-1].max(axis=1, keepdims=True)
        return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)))


def terms(features: pl.DataFrame, name: str, bounds: list[float]) -> Floats:
    """Returns one feature's inputs to the regression, which together make a piecewise linear curve.

    They are a ramp for each equal piece of its range, then the same times the fixes' sparsity.
    Sparse fixes average away stops and top speeds, so a curve may change with their rate.
    """
    piece = np.interp(features[name].to_numpy(), bounds, [0, _PIECES])
    ramps = (piece[:, None] - np.arange(_PIECES)).clip(0, 1) - 0.5
    log_wait = features["log_usual_wait"].to_numpy()
    sparsity = np.interp(log_wait, np.log([_DENSE_S, _SPARSE_S]), [-0.5, 0.5])
    return np.hstack([ramps, ramps * sparsity[:, None]])
