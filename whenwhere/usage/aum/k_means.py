"""K-means and the silhouette, for a few thousand points. Importing scikit-learn takes longer."""

import math

import numpy as np

from whenwhere.base.arrays import Floats, Ints

_STARTS = 3
_TRIAL_STEPS = 8
_MOST_STEPS = 300


def nearest(points: Floats, centres: Floats) -> Ints:
    """The number of each point's nearest centre."""
    return np.asarray(((centres**2).sum(axis=1) / 2 - points @ centres.T).argmin(axis=1))


def settle(points: Floats, centres: Floats, steps: int = _MOST_STEPS) -> Floats:
    """Lloyd's algorithm, until no point moves. A centre without points stays where it is."""
    for _ in range(steps):
        members = nearest(points, centres) == np.arange(len(centres))[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        moved = np.where(sizes > 0, members.astype(float) @ points / np.maximum(sizes, 1), centres)
        if np.array_equal(moved, centres):
            break
        centres = moved
    return centres


def k_means(points: Floats, count: int) -> Floats:
    """The centres that the most promising of a few seeded starts settles on."""
    rng = np.random.default_rng(0)
    starts = [settle(points, _spread_out(points, count, rng), _TRIAL_STEPS) for _ in range(_STARTS)]
    return settle(points, min(starts, key=lambda start: _squares(start, points).min(axis=0).sum()))


def silhouettes(points: Floats, groupings: list[Ints]) -> Floats:
    """Rousseeuw's mean silhouette of each grouping, or -1 if it has one group or no pair."""
    memberships = [group == np.unique(group)[:, None] for group in groupings]
    members = np.vstack(memberships).astype(float)
    pieces = np.array_split(points, len(points) // 64 + 1)  # small enough to stay in the cache
    summed = np.vstack([np.sqrt(_squares(piece, points)) @ members.T for piece in pieces]).T
    scores = []
    for is_member in memberships:
        sums, summed = np.split(summed, [len(is_member)])
        sizes = is_member.sum(axis=1, keepdims=True)
        if not 1 < len(sizes) < len(points):
            scores.append(-1.0)
            continue
        within = (is_member * sums / np.maximum(sizes - 1, 1)).sum(axis=0)
        between = np.where(is_member, np.inf, sums / sizes).min(axis=0)
        score = (between - within) / np.maximum(np.maximum(within, between), 1e-12)
        scores.append(float((score * (is_member & (sizes > 1)).any(axis=0)).mean()))
    return np.array(scores)


def _squares(some: Floats, points: Floats) -> Floats:
    """[one of some, point]: their squared distance."""
    lengths = np.einsum("ij,ij->i", some, some)[:, None] + np.einsum("ij,ij->i", points, points)
    return np.asarray(np.maximum(lengths - (2 * some) @ points.T, 0))


def _spread_out(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Greedy k-means++: of a few points that are far from the centres, the best becomes one."""
    chosen = [rng.integers(len(points))]
    left = _squares(points[chosen], points)[0]
    for _ in range(count - 1):
        targets = rng.random(2 + int(math.log(count))) * left.sum()
        tried = np.searchsorted(np.cumsum(left[:-1]), targets)
        outcomes = np.minimum(left, _squares(points[tried], points))
        best = outcomes.sum(axis=1).argmin()
        chosen.append(tried[best])
        left = outcomes[best]
    return points[chosen]
