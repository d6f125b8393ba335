"""The shares that a release's one-way statistics point to.

Where the noise wins, an estimate falls back on a fixed guess at how people use phones.
"""

import numpy as np
from scipy.spatial import KDTree

from whenwhere.base.arrays import Floats
from whenwhere.privacy.core.release import Listing
from whenwhere.privacy.traces.contributions import listed_points_m
from whenwhere.privacy.traces.denoising import rake, shrink
from whenwhere.privacy.traces.release import (
    ACTIVE_DAY_EDGES,
    DAY_SIZE_EDGES,
    EVENNESS_CLASSES,
    EVENNESS_LEVELS,
    GAP_EDGES_MINUTES,
    MOBILITY_LEVELS,
    RANKS,
    RECORD_EDGES,
    STEP_EDGES_M,
    Release,
)
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.records import SIDES, Side

_USUAL_RECORDS, _USUAL_EVENNESS = 40, 0.45
_USUAL_DAY_SIZE, _USUAL_MOBILITY = 6, 0.3
_USUAL_KINDS = np.array([0.45, 0.5, 0.05])
_SIGNIFICANT_SIGMAS = 3
_MOST_MOVES = 0.9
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


def active_days(release: Release, most: int) -> float:
    """Estimates the geometric mean of users' days with a record, or gives NaN if it is unknown."""
    sigmas = release.sigmas("active_days", len(ACTIVE_DAY_EDGES))
    middles = np.append((ACTIVE_DAY_EDGES[:-1] + ACTIVE_DAY_EDGES[1:] - 1) / 2, np.inf)
    sigmas, middles = (
        sigmas[most >= ACTIVE_DAY_EDGES],
        np.minimum(middles, most)[most >= ACTIVE_DAY_EDGES],
    )
    if sigmas.sum() < _SIGNIFICANT_SIGMAS * np.sqrt(len(sigmas)):
        return np.nan
    users = shrink(sigmas, np.ones(len(sigmas)), power=0.5)
    return float(np.exp(np.average(np.log(middles), weights=users)))


def gaps(release: Release) -> Floats:
    """Estimates the shares of gaps within a day, by `GAP_EDGES_MINUTES` and by stay or move."""
    sigmas = release.sigmas("gaps", len(GAP_EDGES_MINUTES), 2)
    is_possible = np.append(GAP_EDGES_MINUTES[1:] > release.terms.bin_minutes, True)
    return _shares(shrink(sigmas, np.outer(is_possible, [1 - _USUAL_MOBILITY, _USUAL_MOBILITY])))


def mean_move_m(release: Release) -> float:
    """Estimates the mean length of a move, or gives NaN if it is unknown."""
    sigmas = release.sigmas("move_lengths", len(STEP_EDGES_M))
    clear = np.flatnonzero(sigmas > _SIGNIFICANT_SIGMAS)
    if len(clear) == 0:
        return np.nan
    # A trace of noise at hundreds of kilometres would outweigh all real moves. So the lengths end
    # where they first fade into the noise, once most moves are counted.
    most = clear[np.searchsorted(np.cumsum(sigmas[clear]), _MOST_MOVES * sigmas[clear].sum())]
    end = most + np.argmax(np.append(sigmas[most:], 0) < 1)
    return float(np.average(STEP_EDGES_M[:end] * 2**0.25, weights=sigmas[:end].clip(0)))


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
    """Estimates the shares of records by kind of people, rank of location, type of day and slot.

    Releases that measured no commuting have one kind of people.
    """
    sigmas = release.statistics["hours"].sigmas
    sigmas = sigmas.reshape(-1, *sigmas.shape[-3:])
    kinds, slots = len(sigmas), sigmas.shape[-1]
    hour = (np.arange(slots) + 0.5) * 24 / slots
    awake = 1 - 0.9 * _gaussian(hour, 3.5, 2.5)
    by_slot = shrink(sigmas.sum(axis=(0, 1, 2)) / np.sqrt(2 * RANKS * kinds), awake, power=0.5)
    usual = np.multiply.outer(_USUAL_KINDS[:kinds], np.outer([3, 1, 2], [5, 2]))
    by_row = shrink(sigmas.sum(axis=3) / np.sqrt(slots), usual)
    # A row is pulled towards its own neighbouring hours, and the power keeps empty hours empty.
    around = (np.roll(sigmas, 1, axis=3) + np.roll(sigmas, -1, axis=3)) / np.sqrt(2)
    counts = shrink(sigmas, shrink(around, by_row[..., None] * by_slot), power=0.5)
    return _shares(
        rake(counts.reshape(-1, slots), _shares(by_row).ravel(), _shares(by_slot))
    ).reshape(counts.shape)


def kinds(release: Release) -> Floats:
    """Estimates the shares of users by level of evenness of locations and kind of people."""
    if "kinds" not in release.statistics:
        return np.full((EVENNESS_LEVELS, 1), 1 / EVENNESS_LEVELS)
    sigmas, levels = release.sigmas("kinds"), _shares(evenness(release, "location").sum(axis=0))
    # Each level counts as far as it has users, so that the empty ones add no noise.
    overall = shrink(levels @ sigmas / np.linalg.norm(levels), _USUAL_KINDS)
    return _shares(shrink(sigmas, np.outer(levels, overall), power=0.5))


def departures(release: Release, rank_times: Floats) -> Floats:
    """Estimates the rate of moves by kind of people, rank left, rank reached and pattern.

    It is a multiple of that kind's usual rate. `rank_times` has the shares of records.
    """
    of_kind = rank_times / rank_times.sum(axis=(1, 2), keepdims=True)
    is_possible = 1 - np.diag([1, 1, 0])[:, :, None]
    reached = of_kind / of_kind.sum(axis=1, keepdims=True)
    guess = rank_times[:, :, None] * (reached[:, None] + 1 / RANKS) * is_possible + 1e-15
    sigmas = release.sigmas("departures", *guess.shape)
    by_way = shrink(sigmas.sum(axis=3) / np.sqrt(guess.shape[3]), guess.sum(axis=3))
    moves = shrink(sigmas, guess * (by_way / guess.sum(axis=3))[..., None])
    return np.asarray(moves / moves.sum(axis=(1, 2, 3), keepdims=True) / of_kind[:, :, None])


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
