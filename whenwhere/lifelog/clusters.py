"""Section 4.2, Algorithm 1: events of one state that recur at the same time of day."""

import math
from typing import NamedTuple

import numba
import numpy as np
import polars as pl

from whenwhere.arrays import Floats, Ints, run_offsets
from whenwhere.settings import MINUTES_PER_DAY

_NONE = -1


class _Spans(NamedTuple):
    """Events, or the moving bounds of clusters. An end lies past 24:00 if it is on a later day."""

    state: Ints
    start_minute: Floats
    end_minute: Floats


def cluster_events(
    events: pl.DataFrame, lambda_minutes: float = 30.0, *, cluster_orphans: bool = True
) -> pl.DataFrame:
    """`event_clusters`. Without `cluster_orphans`, only consecutive days are compared."""
    midnight = pl.col("local_start_time").dt.truncate("1d")
    events = events.sort("user_id", "event_id").with_columns(
        start_minute=(pl.col("local_start_time") - midnight).dt.total_seconds() / 60,
        end_minute=(pl.col("local_end_time") - midnight).dt.total_seconds() / 60,
    )
    spans = _Spans(
        events["state"].rank("dense").cast(pl.Int64).to_numpy(writable=True),
        events["start_minute"].to_numpy(writable=True),
        events["end_minute"].to_numpy(writable=True),
    )
    day = events["local_start_time"].dt.date().cast(pl.Int64).to_numpy()
    start_days = day + spans.start_minute / MINUTES_PER_DAY
    user_start = run_offsets(
        events.group_by("user_id", maintain_order=True).len()["len"].to_numpy()
    )
    cluster = _cluster(user_start, spans, start_days, float(lambda_minutes), cluster_orphans)
    return _summarise(events.with_columns(cluster=cluster).filter(pl.col("cluster") != _NONE))


def _summarise(members: pl.DataFrame) -> pl.DataFrame:
    def mean_hour(column: str) -> pl.Expr:
        angle = pl.col(column) * (2 * math.pi / MINUTES_PER_DAY)
        hour = pl.arctan2(angle.sin().mean(), angle.cos().mean()) * (24 / (2 * math.pi))
        return (hour.round(4) % 24).round(4)

    return (
        members.group_by("user_id", "cluster")
        .agg(
            pl.col("state").first(),
            start_hour=mean_hour("start_minute"),
            end_hour=mean_hour("end_minute"),
            duration_minutes=pl.col("duration_minutes").mean().round(4),
            place_id=pl.col("place_id").drop_nulls().mode().min(),
            events=pl.len(),
            event_ids=pl.col("event_id").sort(),
        )
        .sort("user_id", "events", "cluster", descending=[False, True, False])
        .with_columns(cluster_id=pl.int_range(pl.len()).over("user_id"))
    )


@numba.njit(cache=True, nogil=True)
def _shift_minutes(spans: _Spans, at: int, others: _Spans, other: int) -> tuple[float, float]:
    """How much later the other starts and ends, the short way round the clock."""
    start = others.start_minute[other] - spans.start_minute[at]
    whole_days = round(start / MINUTES_PER_DAY) * MINUTES_PER_DAY
    return start - whole_days, others.end_minute[other] - spans.end_minute[at] - whole_days


@numba.njit(cache=True, nogil=True)
def _gap_minutes(spans: _Spans, at: int, others: _Spans, other: int) -> float:
    """Equation 2: two spans are similar if this is at most λ."""
    if spans.state[at] != others.state[other]:
        return math.inf
    start, end = _shift_minutes(spans, at, others, other)
    return max(abs(start), abs(end))


@numba.njit(cache=True, nogil=True)
def _partner(
    spans: _Spans,
    start_days: Floats,
    cluster: Ints,
    event: int,
    stop: int,
    max_days: float,
    lambda_minutes: float,
) -> int:
    """The most similar free event on the first later day that has one.

    Days are counted from the event's start, so 23:55 and 00:05 a day later are a day apart.
    """
    partner, partner_gap = _NONE, lambda_minutes
    for other in range(event + 1, stop):
        days = round(start_days[other] - start_days[event])
        if days > max_days:
            break
        if days > 0 and cluster[other] == _NONE:
            gap = _gap_minutes(spans, event, spans, other)
            if gap <= partner_gap:
                partner, partner_gap, max_days = other, gap, days
    return partner


@numba.njit(cache=True, nogil=True)
def _similar_cluster(
    spans: _Spans, event: int, bounds: _Spans, first: int, stop: int, lambda_minutes: float
) -> int:
    """The paper's existsSim: the nearest cluster within λ, or else the next new one, `stop`."""
    nearest, nearest_gap = stop, lambda_minutes
    for candidate in range(first, stop):
        gap = _gap_minutes(spans, event, bounds, candidate)
        if gap <= nearest_gap:
            nearest, nearest_gap = candidate, gap
    return nearest


@numba.njit(cache=True, nogil=True)
def _cluster(
    user_start: Ints,
    spans: _Spans,
    start_days: Floats,
    lambda_minutes: float,
    cluster_orphans: bool,
) -> Ints:
    events = len(start_days)
    cluster = np.full(events, _NONE)
    bounds = _Spans(np.empty(events, np.int64), np.empty(events), np.empty(events))
    clusters = 0
    for user in range(len(user_start) - 1):
        start, stop, first_cluster = user_start[user], user_start[user + 1], clusters
        # Lines 1 to 12 pair consecutive days; lines 14 to 23 pair the orphans across any days.
        for max_days in np.array([1.0, math.inf])[: 2 if cluster_orphans else 1]:
            for event in start + np.flatnonzero(cluster[start:stop] == _NONE):
                partner = _partner(
                    spans, start_days, cluster, event, stop, max_days, lambda_minutes
                )
                if partner == _NONE:
                    continue
                if cluster[event] == _NONE:
                    cluster[event] = _similar_cluster(
                        spans, event, bounds, first_cluster, clusters, lambda_minutes
                    )
                    clusters = max(clusters, cluster[event] + 1)
                joined = cluster[partner] = cluster[event]
                # The moving λ: the cluster's bounds become the average of its latest pair's.
                start_shift, end_shift = _shift_minutes(spans, event, spans, partner)
                bounds.state[joined] = spans.state[event]
                bounds.start_minute[joined] = spans.start_minute[event] + start_shift / 2
                bounds.end_minute[joined] = spans.end_minute[event] + end_shift / 2
    return cluster
