"""Where a person's other locations lie, given their main one. Every location keeps its share."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from whenwhere.arrays import Floats, Ints, sums_by
from whenwhere.usage.private.contributions import listed_points_m
from whenwhere.usage.private.denoising import rake, shrink
from whenwhere.usage.private.release import DISTANCE_EDGES_M, Release

_MOST_ZONES = 1000
_USUAL_DISTANCE_M = 3000
_TWO_STEP_WEIGHT = 0.2
_FITTING_ROUNDS = 8


def zones_and_pairs(release: Release, location_shares: Floats) -> tuple[Ints, Floats]:
    """Each location's zone, and the joint shares of the zones of a main location and another."""
    sigmas = release.statistics["nearness"].sigmas
    if size := release.cells.paired_groups:
        zone = np.minimum(release.cells.groups["location"], size - 1)
        shares = sums_by(zone, location_shares)
        # Nearness goes both ways, so the table and its mirror image are two looks at one thing.
        pairs = shrink((sigmas + sigmas.T) / np.sqrt(2), np.outer(shares, shares), power=0.5)
        # Two homes with one office are near each other, though nobody has both.
        two_steps = pairs @ (pairs / pairs.sum(axis=1, keepdims=True))
        return zone, rake(pairs + _TWO_STEP_WEIGHT * two_steps, shares, shares)
    points = listed_points_m(release.cells.listings["location"])
    zone, distance_m = _zones(points, location_shares)
    return zone, _pairs_at_distances(sums_by(zone, location_shares), distance_m, sigmas)


def _zones(points: Floats, shares: Floats) -> tuple[Ints, Floats]:
    """Locations join the nearest of the busiest. Those with no position make the last zone."""
    placed = np.flatnonzero(np.isfinite(points[:, 0]))
    busiest = placed[np.argsort(-shares[placed], kind="stable")[:_MOST_ZONES]]
    centres = np.unique(points[busiest], axis=0)
    tree = KDTree(centres)
    zone = np.full(len(points), len(centres))
    zone[placed] = tree.query(points[placed])[1]
    distance_m = cdist(centres, centres)
    if len(centres) > 1:
        # Another location in the same zone is not at the same spot.
        np.fill_diagonal(distance_m, np.partition(distance_m, 1)[:, 1])
    return zone, distance_m


def _pairs_at_distances(shares: Floats, distance_m: Floats, sigmas: Floats) -> Floats:
    """Independent pairs, reweighted by distance until they have the released distances."""
    bucket = np.searchsorted(DISTANCE_EDGES_M[1:], distance_m, side="right")
    pairs = np.outer(shares, shares)
    placed = np.s_[:-1, :-1]
    decay = (1 + distance_m / _USUAL_DISTANCE_M) ** -3
    wanted = shrink(sigmas, sums_by(bucket, pairs[placed] * decay, len(sigmas)))
    for _ in range(_FITTING_ROUNDS):
        found = sums_by(bucket, pairs[placed], len(sigmas))
        factor = wanted / wanted.sum() * found.sum() / (found + 1e-300)
        pairs[placed] *= np.clip(factor, 1e-3, 30)[bucket]
        pairs = rake(pairs, shares, shares)
    return pairs
