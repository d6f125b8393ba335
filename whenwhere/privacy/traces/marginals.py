"""The shares that a release's one-way statistics point to.

Where the noise wins, an estimate falls back on a fixed guess at how people use phones.
"""

import numpy as np
from scipy.spatial import KDTree

from whenwhere.base.arrays import Floats
from whenwhere.privacy.core.release import Listing
from whenwhere.privacy.traces.contributions import listed_points_m
from whenwhere.privacy.traces.denoising import shrink
from whenwhere.privacy.traces.release import (
    DAY_SIZE_EDGES,
    EVENNESS_CLASSES,
    EVENNESS_LEVELS,
    GAP_EDGES_MINUTES,
    MOBILITY_LEVELS,
    RANKS,
    RECORD_EDGES,
    Release,
)
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.records import SIDES, Side

_USUAL_RECORDS, _USUAL_EVENNESS = 40, 0.45
_USUAL_DAY_SIZE, _USUAL_MOBILITY = 6, 0.3
_SIGNIFICANT_SIGMAS = 3
_NEIGHBOURS, _BUSY_SIGMAS = 12, 30


def records(release: Release) -> Floats:
    """Estimates the shares of users by bucket of `RECORD_EDGES`."""
    guess = _gaussian(np.log(RECORD_EDGES), np.log(_USUAL_RECORDS), 0.9)
    return _shares(shrink(release.statistics["records"].sigmas, guess))


def evenness(release: Release, side: Side) -> Floats:
    """Estimates, within each class of activity, the shares of users by level of evenness."""
    sigmas = release.statistics[f"{side}_evenness"].sigmas
    guess = _gaussian((np.arange(EVENNESS_LEVELS) + 0.5) / EVENNESS_LEVELS, _USUAL_EVENNESS, 0.15)
    counts = shrink(sigmas, np.tile(guess, (len(sigmas), 1)))
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def day_sizes(release: Release) -> Floats:
    """Estimates, within each class of activity, the shares of days by `DAY_SIZE_EDGES`."""
    if "day_sizes" not in release.statistics:
        # The smallest days assume nothing: records then spread over as many dates as there are.
        return np.ones((len(release.cells.activity_edges), 1))
    sigmas = release.statistics["day_sizes"].sigmas
    is_possible = MINUTES_PER_DAY // release.terms.bin_minutes >= DAY_SIZE_EDGES
    guess = _gaussian(np.log(DAY_SIZE_EDGES), np.log(_USUAL_DAY_SIZE), 0.8)[is_possible]
    return _within_classes(sigmas[:, is_possible], guess)


def gaps(release: Release) -> Floats:
    """Estimates the shares of gaps within a day, by `GAP_EDGES_MINUTES` and by stay or move."""
    sigmas = release.sigmas("gaps", len(GAP_EDGES_MINUTES), 2)
    is_possible = np.append(GAP_EDGES_MINUTES[1:] > release.terms.bin_minutes, True)
    return _shares(shrink(sigmas, np.outer(is_possible, [1 - _USUAL_MOBILITY, _USUAL_MOBILITY])))


def mobility(release: Release) -> Floats:
    """Estimates, by class of evenness, the shares of users by how many of their steps are moves."""
    sigmas = release.sigmas("mobility", EVENNESS_CLASSES, MOBILITY_LEVELS)
    guess = _gaussian((np.arange(MOBILITY_LEVELS) + 0.5) / MOBILITY_LEVELS, _USUAL_MOBILITY, 0.15)
    return _within_classes(sigmas, guess)


def _within_classes(sigmas: Floats, guess: Floats) -> Floats:
    """Estimates each row's shares, pulled towards those of all rows together."""
    overall = shrink(sigmas.sum(axis=0) / np.sqrt(len(sigmas)), guess)
    counts = shrink(sigmas, np.tile(overall, (len(sigmas), 1)))
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def hours(release: Release) -> Floats:
    """Estimates the shares of records by rank of location, type of day, and slot of the day."""
    sigmas = release.statistics["hours"].sigmas
    hour = (np.arange(sigmas.shape[2]) + 0.5) * 24 / sigmas.shape[2]
    awake = 1 - 0.9 * _gaussian(hour, 3.5, 2.5)
    by_slot = shrink(sigmas.sum(axis=(0, 1)) / np.sqrt(2 * RANKS), awake)
    by_kind = shrink(sigmas.sum(axis=2) / np.sqrt(len(hour)), np.outer([3, 1, 2], [5, 2]))
    return _shares(shrink(sigmas, by_kind[:, :, None] * by_slot))


def days(release: Release) -> Floats:
    """Estimates the shares of records by date. Empty ends of the first and last month get none."""
    sigmas = release.statistics["days"].sigmas
    counts = shrink(sigmas, np.ones(len(sigmas)))
    # The run of days that best stands above a third of the usual day.
    usual = (counts**2).sum() / counts.sum()
    gains = np.append(0, np.cumsum(sigmas - min(usual / 3, _SIGNIFICANT_SIGMAS / 2)))
    end = int(np.argmax(gains - np.minimum.accumulate(gains)))
    start = int(np.argmin(gains[: end + 1]))
    if usual > _SIGNIFICANT_SIGMAS and end > start:
        is_outside = (np.arange(len(counts)) < start) | (np.arange(len(counts)) >= end)
        counts[is_outside & (sigmas < 2 * _SIGNIFICANT_SIGMAS)] = 0
    return _shares(counts)


def item_sigmas(release: Release, side: str) -> Floats:
    """Estimates the count of each listed location or app, in standard deviations of the noise."""
    sigmas = release.statistics[f"{side}s"].sigmas
    if not len(sigmas):
        return sigmas
    alone = shrink(sigmas, np.ones(len(sigmas)))
    return _among_neighbours(sigmas, alone, release.cells.listings[side])


def _among_neighbours(sigmas: Floats, alone: Floats, listing: Listing) -> Floats:
    """Estimates locations' counts again, taking a thinly used one to be like those around it."""
    points = listed_points_m(listing)[:-1]
    placed = np.flatnonzero(np.isfinite(points[:, 0]))
    if len(placed) <= _NEIGHBOURS:
        return alone
    near = placed[KDTree(points[placed]).query(points[placed], _NEIGHBOURS + 1)[1]]
    weights = (near != placed[:, None]) / (np.arange(_NEIGHBOURS + 1) + 2)
    # A sum of noisy counts, unlike one of estimates, is near zero where nobody goes.
    around = (np.minimum(sigmas[near], _BUSY_SIGMAS) * weights).sum(axis=1)
    noise = np.linalg.norm(weights, axis=1)
    guess = alone.copy()
    guess[placed] = shrink(around / noise, np.ones(len(placed)), power=0.5) * noise
    guess[placed] *= alone[placed].sum() / guess[placed].sum()
    return shrink(sigmas, guess, power=0.5)


def items(release: Release, side: Side) -> Floats:
    """Estimates the shares of records by listed location or app, and last at `OTHER`."""
    counts = item_sigmas(release, side)
    if not len(counts):
        return np.ones(1)
    cells = np.moveaxis(release.statistics["others"].sigmas, SIDES.index(side), 0).reshape(2, -1)
    listed, other = cells.sum(axis=1) / np.sqrt(cells.shape[1])
    share = other / (other + max(listed, 1)) if other > _SIGNIFICANT_SIGMAS else 0.0
    return np.append(_shares(counts) * (1 - share), share)


def _gaussian(values: Floats, centre: float, spread: float) -> Floats:
    """Returns a bell curve of height 1 at these values."""
    return np.exp(-(((values - centre) / spread) ** 2) / 2)


def _shares(counts: Floats) -> Floats:
    """Scales counts to add up to 1."""
    return counts / float(counts.sum())
