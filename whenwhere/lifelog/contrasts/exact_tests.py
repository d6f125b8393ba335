"""Many one-sided exact tests of 2 by 2 tables, corrected as one family."""

import numpy as np

from whenwhere.base.arrays import Floats, Ints

# P-values are tallied in steps of 1%, down to about 1e-43.
_STEPS_PER_LOG, _STEPS = 100, 10_000


class Family:
    """Runs exact tests, and applies Bonferroni's correction for discrete tests to all of them.

    A corrected p-value is the number of the family's tests that would reach it by chance. A test of
    a rare action can reach few small p-values, or none, and so costs the others little or nothing.
    """

    def __init__(self) -> None:
        self._chances = np.zeros(_STEPS + 1)

    def test(self, hits: Ints, totals: Ints, inside: int, outside: int, log_odds: Floats) -> Floats:
        """Adds tests to the family, and returns their p-values before Bonferroni's correction.

        Each is the chance of so many `hits`, or more, of `totals` in a group of `inside` events.
        The null is Fisher's noncentral hypergeometric distribution with these odds ratios. At a
        ratio of 1 this is Fisher's exact test.
        """
        counts = np.arange(min(totals.max(), inside), -1, -1)
        rest = totals[:, None] - counts
        log_ways = _log_choose(inside)[counts] + _log_choose(outside)[rest.clip(0, outside)]
        is_possible = (rest >= 0) & (rest <= outside)
        log_weights = np.where(is_possible, log_ways + log_odds[:, None] * counts, -np.inf)
        chances = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        chances /= chances.sum(axis=1, keepdims=True)
        tails = chances.cumsum(axis=1)
        self._chances += np.bincount(_step(tails[is_possible]), chances[is_possible], _STEPS + 1)
        return np.asarray(tails[np.arange(len(hits)), counts[0] - hits])

    def corrected(self, p_values: Floats) -> Floats:
        """Returns the p-values after Bonferroni's correction for all the tests made so far."""
        return np.asarray(self._chances[::-1].cumsum()[::-1][_step(p_values)])


def _step(p_values: Floats) -> Ints:
    """Returns the bin, on a logarithmic scale, in which each p-value is tallied."""
    steps = -_STEPS_PER_LOG * np.log(p_values + np.finfo(float).tiny)
    return np.asarray(steps.clip(0, _STEPS).astype(np.int64))


def _log_choose(size: int) -> Floats:
    """Returns the logarithm of `size` choose k, for each k from 0 to `size`."""
    log_factorials = np.log(np.arange(size + 1).clip(1)).cumsum()
    return np.asarray(log_factorials[-1] - log_factorials - log_factorials[::-1])
