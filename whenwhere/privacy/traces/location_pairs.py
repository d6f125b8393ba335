"""Which locations go together: a home with a person's other places, and the two ends of a move."""

from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from whenwhere.base.arrays import Floats, Ints, sums_by
from whenwhere.privacy.traces.contributions import listed_points_m, pair_number
from whenwhere.privacy.traces.denoising import rake, scaled_to, shrink
from whenwhere.privacy.traces.release import (
    DISTANCE_EDGES_M,
    STEP_EDGES_M,
    TIDE_EDGES_HOURS,
    Release,
    bucket_of,
)

_MAX_ZONES = 1000
_USUAL_DISTANCE_M = 3000
_TWO_STEP_WEIGHT = 0.2
_FITTING_ROUNDS, _RAKINGS_PER_ROUND = 8, 10


class LocationPairs(NamedTuple):
    """Holds joint shares of two zones. A zone is a busy location with the quiet ones around it."""

    zone: Ints  # of each location
    from_home: Floats
    moves: Floats
    distance_m: Floats | None  # between the zones that have a position, if any has

    @classmethod
    def of(cls, release: Release, location_shares: Floats) -> Self:
        """Estimates the shares, by distance where positions are public, and else by pairs alone."""
        sigmas = release.statistics["nearness"].sigmas
        distance_m = None
        if size := release.cells.paired_groups:
            zone = np.minimum(release.cells.groups["location"], size - 1)
            shares = sums_by(zone, location_shares)
            # Nearness goes both ways, so the table and its mirror image are two looks at one thing.
            pairs = shrink((sigmas + sigmas.T) / np.sqrt(2), np.outer(shares, shares), power=0.5)
            # Two homes with one office are near each other, though nobody has both.
            two_steps = pairs @ (pairs / pairs.sum(axis=1, keepdims=True))
            from_home = rake(pairs + _TWO_STEP_WEIGHT * two_steps, shares, shares)
            moves = without_stays(from_home, zone, location_shares)
        else:
            points = listed_points_m(release.cells.listings["location"])
            zone, distance_m = _zones(points, location_shares)
            if release.terms.towers_have_districts:
                # A district and its towers share one position, so they were counted as 0 m apart.
                np.fill_diagonal(distance_m, 0)
            shares = sums_by(zone, location_shares)
            guess = np.outer(shares, shares)
            decay = (1 + distance_m / _USUAL_DISTANCE_M) ** -3
            guess[:-1, :-1] *= decay / np.average(decay, weights=guess[:-1, :-1])
            from_home = at_distances(guess, shares, shares, distance_m, DISTANCE_EDGES_M, sigmas)
            moves = at_distances(
                without_stays(from_home, zone, location_shares),
                shares,
                shares,
                distance_m,
                STEP_EDGES_M,
                release.sigmas("move_lengths", len(STEP_EDGES_M)),
            )
        return cls(
            zone, from_home, _between_areas(moves, zone, location_shares, release), distance_m
        )


def tides(release: Release, near: LocationPairs, location_shares: Floats) -> Floats:
    """Estimates the shares of moves by part of the day, zone left and zone reached."""
    moves = np.tile(near.moves, (len(TIDE_EDGES_HOURS), 1, 1))
    if "tides" in release.statistics:
        area = areas_of_zones(np.array(release.cells.commute_areas), near.zone, location_shares)
        is_between = area[:, None] != area
        for shares, sigmas in zip(moves, release.sigmas("tides"), strict=True):
            pair = (area[:, None] * len(sigmas) + area)[is_between]
            shares[is_between] = scaled_to(shares[is_between], pair, sigmas.ravel())
    return moves


def areas_of(points: Floats, shares: Floats, most: int) -> Ints:
    """Clusters locations into areas that are smaller where use is denser, by weighted k-means.

    Those with no position make one more area, the last.
    """
    placed = np.flatnonzero(np.isfinite(points[:, 0]))
    placed = placed[np.argsort(-shares[placed], kind="stable")]
    weights, positions = np.sqrt(shares[placed]), points[placed]
    seeds = np.searchsorted(np.cumsum(weights), np.arange(most) / most * weights.sum())
    centres = positions[np.unique(seeds) if len(placed) > most else slice(None)]
    for _ in range(_FITTING_ROUNDS):
        nearest = np.unique(KDTree(centres).query(positions)[1], return_inverse=True)[1]
        sums = np.array([sums_by(nearest, weights * axis) for axis in positions.T])
        centres = (sums / sums_by(nearest, weights)).T
    area = np.full(len(points), len(centres))
    area[placed] = nearest
    return area


def _zones(points: Floats, shares: Floats) -> tuple[Ints, Floats]:
    """Returns each location's zone, and the metres between zones.

    Locations join the nearest of the busiest. Those with no position make one more zone, the last.
    """
    placed = np.flatnonzero(np.isfinite(points[:, 0]))
    busiest = placed[np.argsort(-shares[placed], kind="stable")[:_MAX_ZONES]]
    centres = np.unique(points[busiest], axis=0)
    tree = KDTree(centres)
    zone = np.full(len(points), len(centres))
    zone[placed] = tree.query(points[placed])[1]
    distance_m = cdist(centres, centres)
    if len(centres) > 1:
        # Another location in the same zone is not at the same spot.
        np.fill_diagonal(distance_m, np.partition(distance_m, 1)[:, 1])
    return zone, distance_m


def without_stays(pairs: Floats, zone: Ints, location_shares: Floats) -> Floats:
    """Takes out the pairs of a location with itself. `OTHER` is many locations, so it stays in."""
    alike = sums_by(zone[:-1], location_shares[:-1] ** 2, len(pairs))
    stays = np.minimum(alike / (sums_by(zone, location_shares) ** 2 + 1e-300), 1 - 1e-6)
    return pairs - np.diag(pairs.diagonal() * stays)


def at_distances(
    guess: Floats,
    rows: Floats,
    columns: Floats,
    distance_m: Floats,
    edges_m: Floats,
    sigmas: Floats,
) -> Floats:
    """Reweights pairs until they have the released distances, and these sums."""
    # One more bucket holds the zone with no position.
    bucket = bucket_of(distance_m, edges_m)
    bucket, pairs = np.pad(bucket, (0, 1), constant_values=len(sigmas)), guess
    wanted = shrink(sigmas, sums_by(bucket, pairs)[:-1])
    for _ in range(_FITTING_ROUNDS):
        found = sums_by(bucket, pairs)[:-1]
        factor = np.clip(wanted / wanted.sum() * found.sum() / (found + 1e-300), 1e-3, 30)
        pairs = rake(pairs * np.append(factor, 1)[bucket], rows, columns, _RAKINGS_PER_ROUND)
    return pairs


def areas_of_zones(area: Ints, zone: Ints, location_shares: Floats) -> Ints:
    """Returns the area of each zone's busiest location."""
    of_zone, busiest_last = (
        np.zeros(zone.max() + 1, np.int64),
        np.argsort(location_shares, kind="stable"),
    )
    of_zone[zone[busiest_last]] = area[busiest_last]
    return of_zone


def _between_areas(moves: Floats, zone: Ints, location_shares: Floats, release: Release) -> Floats:
    """Adjusts the guessed moves to those counted, which reflect roads, rivers and railways."""
    areas = np.array(release.cells.areas or np.zeros_like(zone))
    size, area = int(areas.max()) + 1, areas_of_zones(areas, zone, location_shares)
    pair, pairs = pair_number(area[:, None], area), size * (size - 1) // 2
    is_between = area[:, None] != area
    if not pairs or not is_between.any():
        return moves
    guess = sums_by(pair[is_between], moves[is_between], pairs) + 1e-300
    counted = shrink(release.sigmas("moves", pairs), guess, power=0.5)
    adjusted = moves.copy()
    adjusted[is_between] *= (counted / counted.sum() * guess.sum() / guess)[pair[is_between]]
    return adjusted
