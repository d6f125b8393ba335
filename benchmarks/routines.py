"""The second paper's evaluation of clusters and contrasts (5.2 and 5.3), as Markdown.

Usage: python benchmarks/routines.py DIR, where `contrast_sets` is built. A simulated project is
also scored against its planted routines.
"""

import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist
from scipy.stats import chi2_contingency, entropy
from scipy.stats.contingency import odds_ratio
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.metrics import pair_confusion_matrix

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.database import scan
from whenwhere.lifelog.contrasts.paper_contrasts import contrast_events
from whenwhere.lifelog.routines.spans import on_the_clock
from whenwhere.lifelog.routines.summary import find_routines, with_routines
from whenwhere.resources.project import Project
from whenwhere.tables.lifelog import EVENTS, LIFELOG_ACTIONS

Clusterer = Callable[[pl.DataFrame], Ints]
MINUTES_PER_RADIAN = 1440 / (2 * np.pi)


def features(events: pl.DataFrame) -> Floats:
    """In minutes: start and end round the clock, and half a day between the two states."""
    angles = events.select("start_minute", "end_minute").to_numpy() / MINUTES_PER_RADIAN
    clock = np.hstack([np.cos(angles), np.sin(angles)]) * MINUTES_PER_RADIAN
    return np.column_stack([clock, 720 * (events["state"] == "moving").to_numpy()])


def ours(**options: object) -> Clusterer:
    """Our own `find_routines` with these options, called as the baselines are."""

    def cluster(events: pl.DataFrame) -> Ints:
        members = with_routines(events, find_routines(events, **options))
        return members["cluster_id"].fill_null(-1).to_numpy()

    return cluster


def per_user(make: Callable[[int], object]) -> Clusterer:
    """Fits a scikit-learn model to each user. `make` is given their number of events."""

    def cluster(events: pl.DataFrame) -> Ints:
        users = events.partition_by("user_id", maintain_order=True)
        return np.concatenate([make(len(own)).fit_predict(features(own)) for own in users])

    return cluster


# The baselines' parameters are the paper's. Its eps of 5 is in steps of 5 minutes.
CLUSTERERS = {
    "Default": ours(),
    "Paper": ours(method="paper"),
    "Paper, no orphan pass": ours(method="paper", cluster_orphans=False),
    "k-means": per_user(lambda size: KMeans(min(9, size), random_state=0)),
    "DBSCAN": per_user(lambda _: DBSCAN(25, min_samples=3)),
    "Hierarchical": per_user(lambda size: AgglomerativeClustering(min(8, size))),
    **{f"Default, λ = {minutes}": ours(lambda_minutes=minutes) for minutes in (15, 60, 90)},
    **{f"Paper, λ = {m}": ours(method="paper", lambda_minutes=m) for m in (15, 60, 90)},
}


def quality(own: pl.DataFrame) -> tuple[float, float, float]:
    """Dunn's index, the entropy of places and routes in a cluster, and within over between."""
    distance = pdist(features(own))
    is_within = pdist(own.select(pl.col("cluster").cast(float)).to_numpy()) == 0
    within, between = distance[is_within], distance[~is_within]
    where = pl.struct("place_id", "origin_place_id", "destination_place_id")
    mixes = own.group_by("cluster").agg(where.unique_counts().alias("counts"))["counts"].to_list()
    mixed = np.average([entropy(counts) for counts in mixes], weights=[*map(sum, mixes)])
    return between.min() / within.max(), mixed, within.mean() / between.mean()


def planted_f1(events: pl.DataFrame) -> float:
    """Over pairs of one user's events. An event in no routine is a cluster of its own."""
    alone = -1 - pl.int_range(pl.len())
    events = events.with_columns(
        truth=pl.col("routine").rank("dense").cast(int).fill_null(alone),
        cluster=pl.when(pl.col("cluster") >= 0).then("cluster").otherwise(alone),
    )
    pairs = sum(
        pair_confusion_matrix(own["truth"], own["cluster"])
        for own in events.partition_by("user_id")
    )
    return 2 * pairs[1, 1] / (2 * pairs[1, 1] + pairs[0, 1] + pairs[1, 0])


def compare_clusterers(events: pl.DataFrame) -> None:
    """Prints a table of each method's quality, time and memory."""
    print("| Method | Clustered | Dunn | Entropy | Within / between | Planted F1 | Time | Memory |")
    for name, clusterer in CLUSTERERS.items():
        clusterer(events.head(50))
        started = time.perf_counter()
        cluster = clusterer(events)
        seconds = time.perf_counter() - started
        tracemalloc.start()
        clusterer(events)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        known = events.with_columns(cluster=cluster).filter(pl.col("state") != "unknown")
        members = known.filter(pl.col("cluster") >= 0)
        users = members.filter(pl.col("cluster").n_unique().over("user_id") > 1)
        dunn, mixed, ratio = np.mean(
            [quality(own) for own in users.partition_by("user_id")], axis=0
        )
        f1 = f"{planted_f1(known):.2f}" if "routine" in known else ""
        print(
            f"| {name} | {len(members) / len(known):.0%} | {dunn:.3f} | {mixed:.2f} | {ratio:.3f} "
            f"| {f1} | {seconds:.2f} s | {peak_bytes / 1e6:.1f} MB |"
        )


def describe_contrasts(events: pl.DataFrame, actions: pl.LazyFrame) -> None:
    """Prints how many events contrast at each ω, and if that depends on their hour and length."""
    routines = find_routines(events)
    members = with_routines(events, routines).drop_nulls("cluster_id")
    found = {
        omega: contrast_events(actions, events, routines, omega, "paper") for omega in range(1, 6)
    }
    shares = ", ".join(f"{len(rows) / len(members):.0%}" for rows in found.values())
    print(f"\nEvents that contrast, at ω = 1 to 5: {shares}")
    marked = members.join(
        found[3].select("user_id", "event_id", contrasts=True),
        on=["user_id", "event_id"],
        how="left",
    ).filter(pl.col("duration_minutes") < 16 * 60)

    def counts(group: pl.Expr) -> Ints:
        hits = pl.col("contrasts").count()
        table = marked.group_by(group.alias("group")).agg(hits, rest=pl.len() - hits)
        return table.sort("group").drop("group").to_numpy().astype(int)

    by_third = counts(pl.col("start_minute") // 480)
    test = chi2_contingency(by_third)
    print(f"At ω = 3, by third of the day: {(by_third[:, 0] / by_third.sum(axis=1)).round(2)}")
    print(f"χ² = {test.statistic:.1f}, p = {test.pvalue:.1g}")
    odds = odds_ratio(counts(pl.col("duration_minutes") >= 180)).statistic
    print(f"Odds of contrasting, under three hours against longer: {odds:.2f}")


if __name__ == "__main__":
    project = Project(Path(sys.argv[1]))
    events = on_the_clock(project.warehouse.scan(EVENTS).collect())
    if truth := sorted(project.folder.glob("truth/diary/*")):
        middle = pl.col("start_time") + (pl.col("end_time") - pl.col("start_time")) / 2
        start = pl.col("start_time").cast(events.schema["start_time"]).alias("middle")
        planted = scan(truth).select("user_id", "routine", start).sort("middle").collect()
        events = events.with_columns(middle=middle).sort("middle")
        events = events.join_asof(planted, on="middle", by="user_id", check_sortedness=False)
    events = events.sort("user_id", "event_id")
    compare_clusterers(events)
    describe_contrasts(events, project.warehouse.read_by_user(LIFELOG_ACTIONS, None).lazy())
