"""Section 4.2, Algorithm 1: events of one state that recur at the same time of day."""

import math

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints, run_offsets
from whenwhere.base.kernels import kernel
from whenwhere.base.ordering import require_sorted
from whenwhere.lifelog.routines.spans import NONE, Spans, shift_minutes


def assign_by_paper(timed: pl.DataFrame, lambda_minutes: float, cluster_orphans: bool) -> Ints:
    """Returns each event's routine number, or `NONE`, by the paper's Algorithm 1.

    Without `cluster_orphans`, only consecutive days are compared. `timed` must be sorted by
    `user_id` and `event_id`.
    """
    require_sorted(timed, "user_id", "event_id")
    spans = Spans.of(timed, timed["state"].rank("dense"))
    user_start = run_offsets(timed["user_id"].rle().struct.field("len").to_numpy())
    start_days = timed["start_days"].to_numpy(writable=True)
    return _assign(user_start, spans, start_days, lambda_minutes, cluster_orphans)


@kernel
def _gap_minutes(spans: Spans, at: int, others: Spans, other: int) -> float:
    """Returns the larger shift between two spans' ends. Up to λ, they are similar (equation 2)."""
    if spans.kind[at] != others.kind[other]:
        return math.inf
    start, end = shift_minutes(spans, at, others, other)
    return max(abs(start), abs(end))


@kernel
def _partner(
    spans: Spans,
    start_days: Floats,
    routine: Ints,
    event: int,
    stop: int,
    max_days: float,
    lambda_minutes: float,
) -> int:
    """Returns the most similar event with no routine on the first later day with one, or `NONE`.

    Days are counted from the event's start, so 23:55 and 00:05 a day later are a day apart.
    """
    partner, partner_gap = NONE, lambda_minutes
    for other in range(event + 1, stop):
        days = round(start_days[other] - start_days[event])
        if days > max_days:
            break
        if days > 0 and routine[other] == NONE:
            gap = _gap_minutes(spans, event, spans, other)
            if gap <= partner_gap:
                partner, partner_gap, max_days = other, gap, days
    return partner


@kernel
def _similar_routine(
    spans: Spans, event: int, bounds: Spans, first: int, stop: int, lambda_minutes: float
) -> int:
    """Returns the nearest routine within λ, or else a new one, `stop` (the paper's existsSim)."""
    nearest, nearest_gap = stop, lambda_minutes
    for candidate in range(first, stop):
        gap = _gap_minutes(spans, event, bounds, candidate)
        if gap <= nearest_gap:
            nearest, nearest_gap = candidate, gap
    return nearest


@kernel
def _assign(
    user_start: Ints,
    spans: Spans,
    start_days: Floats,
    lambda_minutes: float,
    cluster_orphans: bool,
) -> Ints:
    """Runs Algorithm 1 on each user's events, and returns each event's routine number or `NONE`."""
    events = len(start_days)
    routine = np.full(events, NONE)
    bounds = Spans(np.empty(events, np.int64), np.empty(events), np.empty(events))
    routines = 0
    for user in range(len(user_start) - 1):
        start, stop, first_routine = user_start[user], user_start[user + 1], routines
        # Lines 1 to 12 pair consecutive days; lines 14 to 23 pair the orphans across any days.
        for max_days in np.array([1.0, math.inf])[: 2 if cluster_orphans else 1]:
            for event in start + np.flatnonzero(routine[start:stop] == NONE):
                partner = _partner(
                    spans, start_days, routine, event, stop, max_days, lambda_minutes
                )
                if partner == NONE:
                    continue
                if routine[event] == NONE:
                    routine[event] = _similar_routine(
                        spans, event, bounds, first_routine, routines, lambda_minutes
                    )
                    routines = max(routines, routine[event] + 1)
                joined = routine[partner] = routine[event]
                # The moving λ: the routine's bounds become the average of its latest pair's.
                start_shift, end_shift = shift_minutes(spans, event, spans, partner)
                bounds.kind[joined] = spans.kind[event]
                bounds.start_minute[joined] = spans.start_minute[event] + start_shift / 2
                bounds.end_minute[joined] = spans.end_minute[event] + end_shift / 2
    return routine
