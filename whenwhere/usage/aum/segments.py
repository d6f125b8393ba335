"""Groups users by their kind, and splits each kind by its places, apps and hours with k-means.

The segments go on from the last ones, until a fresh grouping is clearly better.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.shards import user_keys
from whenwhere.usage.aum.habits import ROOT_STEPS, Habits
from whenwhere.usage.aum.matching import count_shared, match_ids
from whenwhere.usage.aum.names import unique_name
from whenwhere.usage.aum.whereabouts import PersonKind

_SAMPLED_USERS = 2000
_USERS_AT_ONCE = 50_000
_MAX_PARTS = 8  # of all users; a smaller group has its share of them
_STARTS = 3
_USERS_PER_SEGMENT = 10  # at least, on average
# These two are silhouettes, which run from -1 to 1.
_DISTINCT = 0.35
_CLEAR_GAIN = 0.05
# Any two users count as this far apart, so that slight differences, however neat, split nothing.
_MIN_DISTANCE = 0.2
_NEARLY_ALL = 0.9
_UNSETTLED = (PersonKind.VISITORS, PersonKind.SELDOM_SEEN)


class _Group(NamedTuple):
    """Holds some users of one kind, by their rows, and what marks them among that kind."""

    kind: str
    rows: Ints
    marks: tuple[str, ...] = ()


def segment_users(
    habits: Habits, last: pl.DataFrame | None = None, next_id: int = 0
) -> pl.DataFrame:
    """Groups users by their habits, and returns the table `user_segments`.

    `last` has users' earlier `segment_id`, and new ids start at `next_id`.
    """
    # In this order the first users are a random sample, and nearly the same one each night.
    users = habits.users.sort(user_keys(habits.users["user_id"]), "user_id")
    earlier = pl.Series(np.full(users.height, -1))
    if last is not None:
        joined = users.select("user_id").join(last, on="user_id", how="left", maintain_order="left")
        earlier = joined["segment_id"].fill_null(-1)
    with threadpool_limits(1):  # with several threads, sums may be added in another order
        groups = _find_groups(Habits(users, habits.words), earlier.to_numpy())
    numbers = np.zeros(users.height, np.int64)
    for number, group in enumerate(groups):
        numbers[group.rows] = number
    old_ids = earlier.filter(earlier >= 0).unique().sort().to_numpy()
    shared = count_shared(np.arange(len(groups)), old_ids, pl.Series(numbers), earlier)
    names = [", ".join(filter(None, (g.kind, *g.marks))) or "everyone" for g in groups]
    named = pl.DataFrame({"segment_id": match_ids(shared, old_ids, next_id), "name": names})
    return users.select("user_id").hstack(named.with_columns(unique_name("segment_id"))[numbers])


def _find_groups(habits: Habits, earlier: Ints) -> list[_Group]:
    """Returns the kinds of people, each split by whichever habits set some of it apart."""
    kinds = habits.users["kind"]
    # A log with no other users is too short or too thin to tell who visits.
    if len(kinds) < 2 * _USERS_PER_SEGMENT or kinds.is_in(_UNSETTLED).all():
        groups = [_Group("", np.arange(len(kinds)))]
    else:
        groups = [_Group(k, (kinds == k).arg_true().to_numpy()) for k in kinds.unique().sort()]
    for habit in ("places", "apps", "hours"):
        if habit in habits.words:
            groups = [part for group in groups for part in _split(group, habits, habit, earlier)]
    return groups


def _split(group: _Group, habits: Habits, habit: str, earlier: Ints) -> list[_Group]:
    """Returns the distinct parts of a group in one habit, or else the group itself."""
    # When such users are in the network is an accident of the dates.
    if habit == "places" and group.kind in ("", *_UNSETTLED):
        return [group]

    def roots(first: int, count: int) -> Floats:
        steps = habits.users[habit].gather(group.rows[first : first + count])
        return np.asarray(steps.to_numpy() / ROOT_STEPS)

    size, sample = len(group.rows), roots(0, _SAMPLED_USERS)
    most = min(math.ceil(_MAX_PARTS * size / len(earlier)), size // _USERS_PER_SEGMENT)
    # Where nothing else tells users apart, slices of a range are better than nothing.
    is_untold = size >= _NEARLY_ALL * len(earlier) or group.kind == PersonKind.SELDOM_SEEN
    least = -1 if habit == "hours" and is_untold else _DISTINCT
    last = _own_segments(earlier, group.rows)[:_SAMPLED_USERS]
    if (grouping := _best_grouping(sample, last, most, least)) is None:
        return [group]
    firsts = range(0, size, _USERS_AT_ONCE)
    part = np.concatenate([grouping.predict(roots(at, _USERS_AT_ONCE)) for at in firsts])
    numbers = np.unique(part)
    totals = np.array([(sample[part[: len(sample)] == n] ** 2).sum(axis=0) for n in numbers])
    return [
        _Group(group.kind, group.rows[part == number], (*group.marks, mark))
        for number, mark in zip(numbers, _name_parts(totals, habits.words[habit]), strict=True)
    ]


def _own_segments(earlier: Ints, rows: Ints) -> Ints:
    """Returns these users' earlier segments, with -1 for one whose users are mostly elsewhere."""
    segments, number, sizes = np.unique(earlier, return_inverse=True, return_counts=True)
    is_own = 2 * np.bincount(number[rows], minlength=len(segments)) > sizes
    return np.where(is_own, segments, -1)[number[rows]]


def _best_grouping(roots: Floats, earlier: Ints, most: int, least: float) -> KMeans | None:
    """Fits k-means for each count and from the earlier segments, and picks by the silhouette.

    No split at all, which is None, counts as a silhouette of `least`.
    """
    distinct = len(np.unique(roots, axis=0))
    counts = range(2, min(most, distinct) + 1)
    choices = [KMeans(count, n_init=_STARTS, random_state=0).fit(roots) for count in counts]
    start = [roots[earlier == segment].mean(axis=0) for segment in np.unique(earlier[earlier >= 0])]
    if goes_on := 1 < len(start) <= distinct:
        choices.append(KMeans(len(start), init=np.array(start)).fit(roots))
    if not choices:
        return None
    distances = np.hypot(pairwise_distances(roots), _MIN_DISTANCE)
    np.fill_diagonal(distances, 0)
    scores = np.array([_silhouette(distances, choice.labels_) for choice in choices])
    # The last segments stay unless they are clearly worse. Otherwise more segments tell more.
    if goes_on and scores[-1] >= max(scores.max(), least) - _CLEAR_GAIN:
        return choices[-1]
    if scores.max() <= least + _CLEAR_GAIN * (len(start) == 1):
        return None
    return choices[int(np.flatnonzero(scores >= scores.max() - _CLEAR_GAIN / 2)[-1])]


def _silhouette(distances: Floats, groups: Ints) -> float:
    """Returns the mean silhouette, or the worst one if there is one group or no pair."""
    if not 1 < len(np.unique(groups)) < len(groups):
        return -1.0
    return float(silhouette_score(distances, groups, metric="precomputed"))


def _name_parts(totals: Floats, words: list[str]) -> list[str]:
    """Names each part after a share in which it exceeds the group, and no two after the same.

    `totals` is [part, share], added over the part's users.
    """
    distinct, position = np.unique(words, return_inverse=True)
    amounts = totals @ np.eye(len(distinct))[position]
    shares = amounts / amounts.sum(axis=1, keepdims=True).clip(min=1e-9)
    excess = shares - amounts.sum(axis=0) / amounts.sum()
    parts, own = linear_sum_assignment(np.sqrt(excess.clip(min=0)), maximize=True)
    chosen = excess.argmax(axis=1)
    # A part with nothing of its own keeps a true name, which gets its id.
    chosen[parts] = np.where(excess[parts, own] > 0, own, chosen[parts])
    return [f"more {word}" for word in distinct[chosen]]
