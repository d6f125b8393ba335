"""Groups users by their mix of patterns, with k-means.

Users share only a pattern's time, so two patterns of the same hours are alike: which of them a
user holds is chance. Mixes are therefore compared by the hours of the week that they add up to.
The segments go on from the last ones, until a fresh grouping is clearly better.
"""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.shards import user_keys
from whenwhere.usage.aum.matching import count_shared, match_ids
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.aum.names import part_of_day, unique_name

_SAMPLED_USERS = 2000
_USERS_AT_ONCE = 100_000
_MAX_SEGMENTS = 8
_STARTS = 3
_USERS_PER_SEGMENT = 10  # at least, on average
_CLEAR_GAIN = 0.05  # in the silhouette, which runs from -1 to 1


def segment_users(
    user_patterns: pl.DataFrame,
    patterns: pl.DataFrame,
    last: pl.DataFrame | None = None,
    next_id: int = 0,
) -> pl.DataFrame:
    """Groups users by their patterns' hours, and returns the table `user_segments`.

    `last` has users' earlier `segment_id`, and new ids start at `next_id`.
    """
    users = user_patterns.select(pl.col("user_id").unique())
    # In this order the first users are a random sample, and nearly the same one each night.
    users = users.sort(user_keys(users["user_id"]), "user_id")
    user_patterns = user_patterns.sort("pattern_id")  # so that sums have a fixed order
    rows = positions_in(users["user_id"], user_patterns["user_id"]).astype(np.int32)
    columns = positions_in(patterns["pattern_id"], user_patterns["pattern_id"]).astype(np.int32)
    shape = users.height, patterns.height
    shares = sparse.csr_array((user_patterns["share"].to_numpy(), (rows, columns)), shape)

    earlier = pl.Series(np.full(users.height, -1))
    if last is not None:
        joined = users.join(last, on="user_id", how="left", maintain_order="left")
        earlier = joined["segment_id"].fill_null(-1)
    hours = _hours_of(patterns)

    def roots(first: int, count: int) -> Floats:
        """Returns the roots of these users' hours, so that distances are Hellinger's."""
        return np.asarray(np.sqrt(shares[first : first + count] @ hours))

    with threadpool_limits(1):  # with several threads, sums may be added in another order
        grouping = _best_grouping(roots(0, _SAMPLED_USERS), earlier.to_numpy()[:_SAMPLED_USERS])
        firsts = range(0, users.height, _USERS_AT_ONCE)
        centre = np.concatenate([grouping.predict(roots(at, _USERS_AT_ONCE)) for at in firsts])
    groups, group = np.unique(centre, return_inverse=True)
    old_ids = earlier.filter(earlier >= 0).unique().sort().to_numpy()
    ids = match_ids(count_shared(groups, old_ids, pl.Series(centre), earlier), old_ids, next_id)
    totals = np.array([(group == number) @ shares for number in range(len(groups))])
    named = pl.DataFrame({"segment_id": ids, "name": _name_segments(totals @ hours)})
    return users.hstack(named.with_columns(unique_name("segment_id"))[group])


def _hours_of(patterns: pl.DataFrame) -> Floats:
    """Returns each pattern's share in each hour of the day, or of weekdays and then weekends."""
    mean, spread = (patterns[name].to_numpy()[:, None] for name in ("mean_hour", "spread_hours"))
    hours = softmax(-((((np.arange(24) + 0.5 - mean + 12) % 24 - 12) / spread) ** 2) / 2, axis=1)
    if patterns["weekend_share"].has_nulls():
        return np.asarray(hours)
    weekend = patterns["weekend_share"].to_numpy()[:, None]
    return np.hstack([hours * (1 - weekend), hours * weekend])


def _best_grouping(roots: Floats, earlier: Ints) -> KMeans:
    """Fits k-means for each count and from the earlier segments, and picks by the silhouette."""
    distinct = len(np.unique(roots.round(6), axis=0))
    most = max(min(_MAX_SEGMENTS, len(roots) // _USERS_PER_SEGMENT, distinct), 1)
    counts = range(min(2, most), most + 1)
    choices = [KMeans(count, n_init=_STARTS, random_state=0).fit(roots) for count in counts]
    start = [roots[earlier == segment].mean(axis=0) for segment in np.unique(earlier[earlier >= 0])]
    if 0 < len(start) <= distinct:
        choices.append(KMeans(len(start), init=np.array(start)).fit(roots))
    distances = pairwise_distances(roots)
    scores = np.array([_silhouette(distances, choice.labels_) for choice in choices])
    # The last segments stay unless they are clearly worse. Otherwise more segments tell more.
    margins = np.where(np.arange(len(choices)) < len(counts), _CLEAR_GAIN / 2, _CLEAR_GAIN)
    return choices[int(np.flatnonzero(scores >= scores.max() - margins)[-1])]


def _silhouette(distances: Floats, groups: Ints) -> float:
    """Returns the mean silhouette, or the worst one if there is one group or no pair."""
    if not 1 < len(np.unique(groups)) < len(groups):
        return -1.0
    return float(silhouette_score(distances, groups, metric="precomputed"))


def _name_segments(hours: Floats) -> list[str]:
    """Names each segment after the part of the week in which it most exceeds all users.

    `hours` is [segment, hour], added over the segment's users.
    """
    if len(hours) == 1:
        return ["everyone"]
    days = ["weekday ", "weekend "] if hours.shape[1] > 24 else [""]
    parts, part = np.unique(
        [day + part_of_day(hour) for day in days for hour in range(24)], return_inverse=True
    )
    usual, *own = (np.sqrt(np.bincount(part, row) / row.sum()) for row in (hours.sum(0), *hours))
    return [f"more on {parts[(roots - usual).argmax()]}" for roots in own]
