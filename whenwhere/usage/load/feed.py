"""Tells a fault of the feed, such as a missing file, from outages of single locations."""

import numpy as np

from whenwhere.base.arrays import Flags
from whenwhere.usage.load.spans import evidence, in_spans
from whenwhere.usage.load.usual import TINY, Loads, fit_usual, or_zero
from whenwhere.usage.load.week import Week

# So many locations may fall silent together without a doubt about the feed.
_LOCAL_FAULT_LOCATIONS = 10
# What a fault is taken to leave of the uses, and of the locations with any use.
_FEWER_USES, _MORE_USES, _FEWER_LOCATIONS = 0.45, 2.4, 0.6


def feed_faults(totals: Loads, sample: Loads, locations: int, week: Week) -> Flags:
    """Flags the cells in which much of the network's load is missing, or is there twice.

    `totals` has the network's uses and its active locations, and `sample` some locations' uses.
    """
    # Here busy locations weigh little more than others, so that their outage stays their own.
    sample = or_zero(sample)
    means = sample.mean(axis=1, keepdims=True)
    weights = 1 / (means + np.median(means) + TINY)
    evened = np.where(np.isnan(totals[0]), np.nan, (sample * weights).sum(axis=0) / weights.mean())
    series = np.vstack([evened, totals]).astype(np.float32)
    is_fault = np.zeros(len(evened), bool)
    for _ in range(2):
        ordinary = np.where(is_fault, np.nan, series).reshape(len(series), len(week.like), -1)
        usual = fit_usual(ordinary, week)
        expected, noise = usual.expected(week), usual.drop_dispersions(week)
        ratios = [_fewer_locations(series[2], expected[2], noise[2], locations)]
        if locations > _LOCAL_FAULT_LOCATIONS:
            ratios += [
                evidence(series[:2], expected[:2], noise[:2], factor).min(axis=0)
                for factor in (_FEWER_USES, _MORE_USES)
            ]
        is_fault = np.asarray(in_spans(np.stack(ratios)).any(axis=0))
    return is_fault


def _fewer_locations(active: Loads, usual: Loads, noise: Loads, locations: int) -> Loads:
    """Returns each cell's log-likelihood ratio that too few locations are active.

    That of an empty cell is how unlikely all are to be silent.
    """
    silence = -locations * np.log1p(-np.minimum(usual / locations, 0.99))
    fewer = evidence(active + _LOCAL_FAULT_LOCATIONS, usual, noise, _FEWER_LOCATIONS)
    return np.where(active == 0, np.minimum(silence, 5 * usual / noise), fewer)
