"""The fitted model: a small neural network from a step's features to its mode."""

import json
from importlib.resources import files
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import log_softmax

from whenwhere.arrays import Floats

FITTED_MODES = ("walk", "cycle", "road", "rail")
"""The first of `MODES`. The others follow from rules."""


class Classifier(NamedTuple):
    """One hidden layer of tanh units. Each layer has a row for each unit, with its bias last.

    A feature is clipped to its range in `ranges`, which is then scaled to run from -1 to 1.
    """

    ranges: dict[str, list[float]]
    hidden: list[list[float]]
    output: list[list[float]]

    @classmethod
    def shipped(cls) -> Self:
        """The parameters that `fitting/travel_modes.py` wrote."""
        stored = json.loads(files(__package__).joinpath("travel_modes.json").read_bytes())
        return cls._make(stored[name] for name in cls._fields)

    def log_probabilities(self, features: pl.DataFrame) -> Floats:
        """A column for each of `FITTED_MODES`."""
        hidden, output = np.array(self.hidden).T, np.array(self.output).T
        units = np.tanh(scaled(features, self.ranges) @ hidden[:-1] + hidden[-1])
        return np.asarray(log_softmax(units @ output[:-1] + output[-1], axis=1))


def scaled(features: pl.DataFrame, ranges: dict[str, list[float]]) -> Floats:
    """The network's inputs, in the order of `ranges`."""
    return np.column_stack(
        [np.interp(features[name].to_numpy(), bounds, [-1, 1]) for name, bounds in ranges.items()]
    )
