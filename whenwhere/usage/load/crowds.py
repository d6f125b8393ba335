"""Finds the crowds of a stadium or a market, which would otherwise pass for a location's noise.

A crowd that comes in over two thirds of weeks is usual. Any other must not shape the usual load.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_opening

from whenwhere.base.arrays import Flags, Ints
from whenwhere.usage.load.spans import DROP_FACTOR
from whenwhere.usage.load.usual import Loads, daily_level, median_of_known, or_zero
from whenwhere.usage.load.week import Week

# A crowd is so many times the load without it.
_CROWD_FACTOR = 2.2
# In median deviations. A crowd that is seen once must stand out more than one that is repeated.
_WEEKLY_EXCESS, _OCCASIONAL_EXCESS = 3, 6
# The standard deviation of the root of a Poisson count.
_MIN_DEVIATION = 0.5


class Crowds(NamedTuple):
    """Marks the times at which some locations have a crowd."""

    is_weekly: Flags
    """Locations × 7 weekdays × slots."""
    is_occasional: Flags
    """Locations × days × slots."""


def usual_burst(sample: Loads, week: Week) -> float:
    """Returns the size of a use at the burstier of some locations, as `find_crowds` measures it."""
    roots, quiet = _roots_and_quiet(sample, week)
    bursts = _bursts(roots, np.abs(roots - quiet[:, week.like]))
    return (
        float(np.quantile(bursts[bursts >= 0], 0.75, method="lower")) if (bursts >= 0).any() else 0
    )


def find_crowds(load: Loads, week: Week, network_burst: float) -> Crowds:
    """Finds the bins of locations × days × slots that lie far above the quiet days of their kind.

    It uses only quantiles, which the crowds themselves do not move.
    """
    roots, quiet = _roots_and_quiet(load, week)
    gaps = np.abs(roots - quiet[:, week.like])
    bursts = _bursts(roots, gaps)
    # Where crowds are nearly all the load, only other locations can tell what a burst is.
    is_idle = (roots == 0).sum(axis=(1, 2)) > (roots > 0).sum(axis=(1, 2))
    bursts[is_idle] = np.minimum(bursts[is_idle], network_burst)
    deviation = np.fmax(np.fmax(median_of_known(gaps, axis=1), bursts), _MIN_DEVIATION)

    def ceiling(base: Loads, excess: float) -> Loads:
        return np.asarray(np.maximum(base * _CROWD_FACTOR**0.5, base + excess * deviation))

    is_ordinary = week.like == week.weekdays
    regular = _lower_thirds(roots[:, is_ordinary], week.weekdays[is_ordinary], 7)
    is_occasional = roots > ceiling(np.fmax(quiet, regular), _OCCASIONAL_EXCESS)[:, week.like]
    is_weekly = regular > ceiling(quiet, _WEEKLY_EXCESS)
    return Crowds(is_weekly, is_occasional & ~is_weekly[:, week.weekdays])


def _roots_and_quiet(load: Loads, week: Week) -> tuple[Loads, Loads]:
    """Returns the root of the load at a level of 1, and that of a quiet day for each weekday."""
    roots = np.sqrt(load / daily_level(load, week))
    roots[_is_down(load)] = np.nan
    return roots, _lower_thirds(roots, week.is_day_off, 2)[:, week.is_weekend.astype(np.int64)]


def _is_down(load: Loads) -> Flags:
    """Marks the days of outages, beside which a location's usual load would look like a crowd.

    They are all but silent, or low for longer than a weekend.
    """
    known = (~np.isnan(load)).sum(axis=2)
    means = or_zero(load).sum(axis=2) / np.where(known > 0, known, np.nan)
    usual = median_of_known(means, axis=1)
    is_long_low = binary_opening(means * _CROWD_FACTOR < usual, np.ones((1, 3), bool))
    return np.asarray(is_long_low | (means < DROP_FACTOR * usual))


def _lower_thirds(values: Loads, groups: Ints, count: int) -> Loads:
    """Returns what over two thirds of each group's days reach, or NaN if under two are known."""
    thirds = np.full((len(values), count, values.shape[2]), np.nan, values.dtype)
    for group in set(groups):
        ordered = np.sort(values[:, groups == group], axis=1)
        known = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
        third = np.take_along_axis(ordered, np.maximum(known - 1, 0) // 3, axis=1)
        thirds[:, [group]] = np.where(known > 1, third, np.nan)
    return thirds


def _bursts(roots: Loads, gaps: Loads) -> Loads:
    """Returns each location's median gap in the bins with a use. That of all bins may be zero."""
    return median_of_known(np.where(roots > 0, gaps, np.nan).reshape(len(roots), 1, -1), axis=2)
