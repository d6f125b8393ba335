"""The kinds of question, each of which the default predictor answers with a ranker of its own."""

from typing import Literal

import numpy as np

from whenwhere.base.arrays import Flags
from whenwhere.usage.predict.day_ahead import DAY_AHEAD_FEATURES, find_day_ahead_candidates
from whenwhere.usage.predict.history import Questions
from whenwhere.usage.predict.in_context import FEATURES, find_candidates
from whenwhere.usage.predict.ranker import Ranker

Kind = Literal["in_context", "day_ahead", "new_user", "anyone"]
FITTED_KINDS: tuple[Kind, ...] = ("in_context", "day_ahead", "new_user")
_POPULATION = {"popularity given known": 3.0, "popularity at hour": 1.0}
# With nothing to learn from, these give a plain blend of counts and popularity.
_PRIORS: dict[Kind, dict[str, float]] = {
    "in_context": {
        "own": 0.5,
        "hour": 1.5,
        "known": 1.5,
        "is own": 1.0,
        "popularity given known": 3.0,
        "is previous": 0.5,
    },
    "day_ahead": {"habit": 2.0},
    "new_user": _POPULATION
    | {"popularity after previous": 1.0, "is previous": 1.0, "is previous and soon": 0.5},
    "anyone": _POPULATION,
}
FEATURES_OF: dict[Kind, tuple[str, ...]] = {
    kind: DAY_AHEAD_FEATURES if kind == "day_ahead" else tuple(FEATURES) for kind in _PRIORS
}
FINDER_OF = {
    kind: find_day_ahead_candidates if kind == "day_ahead" else find_candidates for kind in _PRIORS
}
"""For each kind, the function that lists its candidates with their features."""


def prior_ranker(kind: Kind) -> Ranker:
    """Returns a kind of question's ranker before any fit. That of `anyone` is never fitted."""
    return Ranker.linear_in(_PRIORS[kind], FEATURES_OF[kind])


def kinds_of(questions: Questions) -> dict[Kind, Flags]:
    """Marks the questions of each kind. `anyone` is a new user without a previous record."""
    is_new, has_previous = questions.user < 0, (questions.previous >= 0).any(axis=0)
    has_context = has_previous | (np.diff(questions.known.indptr) > 0)
    return {
        "in_context": ~is_new & has_context,
        "day_ahead": ~is_new & ~has_context,
        "new_user": is_new & has_previous,
        "anyone": is_new & ~has_previous,
    }
