"""The baselines that count a user's own rows (sections 5.3 and 5.4). See docs/methods/papers.md.

Each answers for all users at once, with an unnormalised chance for each of `Choices`.
"""

import numpy as np

from whenwhere.base.arrays import Floats
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.predict.own_rows import Choices

_MINUTES = np.arange(MINUTES_PER_DAY)
_HALVED_EACH_HOUR = 0.02 + 0.5 ** (np.minimum(_MINUTES, MINUTES_PER_DAY - _MINUTES) / 60)


def own_frequencies(choices: Choices) -> Floats:
    """Answers every question with the user's overall shares, whatever its context."""
    return choices.shares


def habits(choices: Choices) -> Floats:
    """Counts the user's rows with each item, halved for each hour away from the question's.

    Rows on the same type of day count more.
    """
    on_any_day = choices.matching(lambda at: np.zeros_like(at.is_weekend), _HALVED_EACH_HOUR)
    return 0.3 * on_any_day + choices.matching(lambda at: at.is_weekend, _HALVED_EACH_HOUR)


def repeat_previous(choices: Choices) -> Floats:
    """Gives the previous item the user's own rate of repeating, and always ranks it first."""
    own, user = choices.own, choices.user
    repeats = own.by_user(own.weight * (own.contexts.previous == own.pair))
    rate = (repeats / own.by_user(own.weight).clip(1e-300))[user]
    best = np.append(np.maximum.reduceat(own.share, own.pair_start[:-2]), 0)[user]
    return np.where(
        choices.is_previous,
        choices.spread(np.maximum(rate, 1.2 * (1 - rate) * best).clip(1e-3)),
        choices.spread(1 - rate + 1e-3) * choices.shares,
    )


def markov_model(choices: Choices) -> Floats:
    """Counts what followed the previous item, smoothed by the user's shares. It is `mm`."""
    return choices.matching(lambda at: at.previous) + 2 * choices.shares


def travel_time_model(choices: Choices) -> Floats:
    """Weighs the user's destinations by the time taken from the previous one. It is `pred`."""
    own = choices.own
    stayed = own.contexts.previous == own.pair
    staying, moving = (
        choices.spread(
            (choices.by_question(choices.matching(lambda at: at.gap, weight=weight)) + 0.2)
            / (own.by_user(weight)[choices.user] + 1)
        )
        for weight in (own.weight * stayed, own.weight * ~stayed)
    )
    usual = np.where(choices.is_previous, staying, moving)
    alike = choices.matching(lambda at: 8 * at.previous + at.gap)
    trips = (alike + 2 * usual) / (choices.matching(lambda at: at.previous) + 2)
    return np.asarray(own.total[choices.pair] * trips)
