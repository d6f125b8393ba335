"""Groups users by their mix of patterns, with k-means.

Users share only a pattern's time, so two patterns of the same hours are alike: which of them a
user holds is chance. Mixes are therefore compared by the hours of the week that they add up to.
The segments go on from the last ones, until a fresh grouping is clearly better.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import softmax
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from whenwhere.arrays import Floats, Ints
from whenwhere.database import scan
from whenwhere.shards import user_keys
from whenwhere.usage.aum.carried import Carried, next_free_id, next_version, write_part
from whenwhere.usage.aum.matching import count_shared, match_ids
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.aum.names import part_of_day, unique_name

_SAMPLED_USERS = 2000
_MOST_SEGMENTS = 8
_USERS_PER_SEGMENT = 10  # at least, on average
_CLEAR_GAIN = 0.05  # in the silhouette, which runs from -1 to 1


def segment_night(
    user_patterns: pl.DataFrame, patterns: pl.DataFrame, carried_folder: Path
) -> pl.DataFrame:
    """`user_segments`, going on from the carried ones and handing these on."""
    carried = Carried.load(carried_folder, "segments")
    last = scan(carried.parts).collect() if carried else None
    segments = segment_users(user_patterns, patterns, last, next_free_id(carried_folder))
    with next_version(
        carried_folder, 1, {}, int(segments["segment_id"].to_numpy().max())
    ) as version:
        write_part(version, 0, segments.drop("name"))
    return segments


def segment_users(
    user_patterns: pl.DataFrame,
    patterns: pl.DataFrame,
    last: pl.DataFrame | None = None,
    next_id: int = 0,
) -> pl.DataFrame:
    """`user_segments`. `last` has users' earlier `segment_id`, and new ids start at `next_id`."""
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
    hours = shares @ _hours_of(patterns)
    roots = np.sqrt(hours)  # so that distances are Hellinger's
    centres = _centres(roots[:_SAMPLED_USERS], earlier.to_numpy()[:_SAMPLED_USERS])
    nearest = np.argmin([((roots - centre) ** 2).sum(axis=1) for centre in centres], axis=0)
    groups, group = np.unique(nearest, return_inverse=True)
    old_ids = earlier.filter(earlier >= 0).unique().sort().to_numpy()
    ids = match_ids(count_shared(groups, old_ids, pl.Series(nearest), earlier), old_ids, next_id)
    named = pl.DataFrame({"segment_id": ids, "name": _names(hours, group)})
    return users.hstack(named.with_columns(unique_name("segment_id"))[group])


def _hours_of(patterns: pl.DataFrame) -> Floats:
    """[pattern, hour]: its share in each hour of the day, or of weekdays and then the weekend."""
    mean, spread = (patterns[name].to_numpy()[:, None] for name in ("mean_hour", "spread_hours"))
    hours = softmax(-((((np.arange(24) + 0.5 - mean + 12) % 24 - 12) / spread) ** 2) / 2, axis=1)
    if patterns["weekend_share"].has_nulls():
        return np.asarray(hours)
    weekend = patterns["weekend_share"].to_numpy()[:, None]
    return np.hstack([hours * (1 - weekend), hours * weekend])


def _centres(roots: Floats, earlier: Ints) -> Floats:
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances, silhouette_score

    def silhouette(model: KMeans) -> float:
        if not 1 < len(set(model.labels_)) < len(roots):
            return -1.0
        return float(silhouette_score(distances, model.labels_, metric="precomputed"))

    distinct = len(np.unique(roots.round(6), axis=0))
    most = max(min(_MOST_SEGMENTS, len(roots) // _USERS_PER_SEGMENT, distinct), 1)
    start = [roots[earlier == segment].mean(axis=0) for segment in np.unique(earlier[earlier >= 0])]
    # With several threads, sums would be added in no fixed order.
    with threadpool_limits(1):
        distances = pairwise_distances(roots)
        counts = range(min(2, most), most + 1)
        models = [KMeans(count, n_init=3, tol=0, random_state=0).fit(roots) for count in counts]
        if 0 < len(start) <= distinct:
            models.append(KMeans(len(start), init=np.array(start), n_init=1, tol=0).fit(roots))
        scores = np.array([*map(silhouette, models)])
    # The last segments stay unless they are clearly worse. Otherwise more segments tell more.
    margins = np.where(np.arange(len(models)) < len(counts), _CLEAR_GAIN / 2, _CLEAR_GAIN)
    return np.asarray(models[np.flatnonzero(scores >= scores.max() - margins)[-1]].cluster_centers_)


def _names(hours: Floats, group: Ints) -> list[str]:
    """After the part of the week whose share in a segment is furthest above all users'."""
    if not group.any():
        return ["everyone"]
    days = ["weekday ", "weekend "] if hours.shape[1] > 24 else [""]
    parts, part = np.unique(
        [day + part_of_day(hour) for day in days for hour in range(24)], return_inverse=True
    )
    usual = np.bincount(part, hours.mean(axis=0))
    names = []
    for number in range(group.max() + 1):
        own = np.bincount(part, hours[group == number].mean(axis=0))
        names.append(f"more on {parts[(np.sqrt(own) - np.sqrt(usual)).argmax()]}")
    return names
