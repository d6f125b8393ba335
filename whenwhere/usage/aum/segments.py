"""Groups users by their mix of patterns, by k-means on the square roots of their shares.

The segments go on from the last ones, until a fresh grouping is clearly better.
"""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, pairwise_distances_argmin, silhouette_score
from threadpoolctl import threadpool_limits

from whenwhere.arrays import Floats, Ints
from whenwhere.database import scan
from whenwhere.shards import user_keys
from whenwhere.usage.aum.carried import Carried, next_free_id, next_version, write_part
from whenwhere.usage.aum.matching import count_shared, match_ids
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.aum.names import unique_name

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
    rows = positions_in(users["user_id"], user_patterns["user_id"]).astype(np.int32)
    columns = positions_in(patterns["pattern_id"], user_patterns["pattern_id"]).astype(np.int32)
    shape = users.height, patterns.height
    shares = sparse.csr_array((user_patterns["share"].to_numpy(), (rows, columns)), shape)

    earlier = pl.Series(np.full(users.height, -1))
    if last is not None:
        joined = users.join(last, on="user_id", how="left", maintain_order="left")
        earlier = joined["segment_id"].fill_null(-1)
    roots = shares.sqrt()
    # With several threads, sums would be added in no fixed order.
    with threadpool_limits(1):
        centres = _centres(roots[:_SAMPLED_USERS].toarray(), earlier.to_numpy()[:_SAMPLED_USERS])
        nearest = pairwise_distances_argmin(roots, centres)
    groups, group = np.unique(nearest, return_inverse=True)
    old_ids = earlier.filter(earlier >= 0).unique().sort().to_numpy()
    ids = match_ids(count_shared(groups, old_ids, pl.Series(nearest), earlier), old_ids, next_id)
    named = pl.DataFrame({"segment_id": ids, "name": _names(shares, group, patterns["name"])})
    return users.hstack(named.with_columns(unique_name("segment_id"))[group])


def _centres(roots: Floats, earlier: Ints) -> Floats:
    distances = pairwise_distances(roots)

    def silhouette(model: KMeans) -> float:
        if not 1 < len(set(model.labels_)) < len(roots):
            return -1.0
        return float(silhouette_score(distances, model.labels_, metric="precomputed"))

    distinct = len(np.unique(roots, axis=0))
    most = max(min(_MOST_SEGMENTS, len(roots) // _USERS_PER_SEGMENT, distinct), 1)
    counts = range(min(2, most), most + 1)
    fresh = (KMeans(count, n_init=3, tol=0, random_state=0).fit(roots) for count in counts)
    best = max(fresh, key=silhouette)
    start = [roots[earlier == segment].mean(axis=0) for segment in np.unique(earlier[earlier >= 0])]
    if 0 < len(start) <= distinct:
        continued = KMeans(len(start), init=np.array(start), n_init=1, tol=0).fit(roots)
        if silhouette(best) < silhouette(continued) + _CLEAR_GAIN:
            best = continued
    return np.asarray(best.cluster_centers_)


def _names(shares: sparse.csr_array, group: Ints, pattern_names: pl.Series) -> list[str]:
    """After the pattern whose share in the segment most exceeds its share among all users."""
    if not group.any():
        return ["everyone"]
    means = np.array([shares[group == number].mean(axis=0) for number in range(group.max() + 1)])
    return [
        f"often {name}"
        for name in pattern_names.gather((means - shares.mean(axis=0)).argmax(axis=1))
    ]
