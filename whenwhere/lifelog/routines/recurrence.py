"""The default routines: events at one place, or on one route, that recur at a time of day.

A routine grows from the event with most similar ones, day by day in both directions. Its usual
start and end follow its members, so it can drift, but it cannot chain through the whole day.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays, run_offsets
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.base.ordering import require_sorted
from whenwhere.lifelog.routines.spans import NONE, Spans, shift_minutes, whole_days
from whenwhere.settings import MINUTES_PER_DAY

_SLACK = 0.2  # of its length, by which an event's ends may differ beyond λ
_DRIFT_RATE = 0.2  # of each new member's shift, by which the usual times move
_NEARBY_DAYS, _LAPSED_DAYS, _RAREST_DAYS = 21, 120, 15
_CLEAR_SPREADS = 4
_DISTANCE_RATIO, _DISTANCE_SLACK_M = 2, 500  # by which a trip may differ from its routine's median
_MAX_DISTANCES = 3  # of routines on one route at one time of day
_SHORT_LOG_DAYS = 21  # in which something weekly happens only twice
_KEY = ("user_id", "state", "place_id", "origin_place_id", "destination_place_id")


class _Events(NamedTuple):
    spans: Spans
    days: Floats
    first: Ints  # of the rows of each event's kind
    end: Ints
    slack_minutes: float


def assign_by_recurrence(timed: pl.DataFrame, lambda_minutes: float) -> Ints:
    """Returns each event's routine, or `NONE`. `timed` is sorted by `user_id` and `event_id`."""
    require_sorted(timed, "user_id", "event_id")
    state, days = pl.col("state"), pl.col("start_days")
    events = (
        timed.with_row_index("row")
        .with_columns(fewest=2 + (days.max() - days.min() > _SHORT_LOG_DAYS).over("user_id"))
        .filter((state == "stationary") | ((state == "moving") & _has_route()))
        .sort(*_KEY, "row")
    )
    members, strays = _split_by_distance(_recurring_events(events, lambda_minutes))
    for _ in range(_MAX_DISTANCES - 1):
        others, strays = _split_by_distance(_recurring_events(strays, lambda_minutes))
        members = pl.concat([members, others])
    for end in ("start", "end", "start"):
        members = _split(members, end, lambda_minutes)
    routine = np.full(timed.height, NONE)
    routine[members["row"].to_numpy()] = members["routine"].to_numpy()
    return routine


def _has_route() -> pl.Expr:
    """Returns whether enough is known of a trip to say that another went the same way."""
    ends = pl.sum_horizontal(pl.col("origin_place_id", "destination_place_id").is_not_null())
    has_no_places = pl.col("place_id").is_null().all().over("user_id")
    return (ends == 2) | ((ends == 1) & pl.col("distance_m").is_not_null()) | has_no_places


def _recurring_events(rows: pl.DataFrame, lambda_minutes: float) -> pl.DataFrame:
    """Returns the events that recur, each with a `routine`: the row of the seed it grew from."""
    spans = Spans.of(rows, rows.select(pl.struct(_KEY).rle_id()).to_series())
    days, fewest = arrays(rows.cast({"fewest": pl.Int64}), "start_days", "fewest")
    is_unseen = ~rows.select("starts_seen", "ends_seen").to_numpy(order="c")
    routine, density = np.full(len(days), NONE), np.zeros(len(days))
    offsets, members = run_offsets(np.bincount(spans.kind)), np.empty_like(routine)
    usual = Spans(np.zeros(1, np.int64), np.zeros(1), np.zeros(1))
    events = _Events(spans, days, offsets[spans.kind], offsets[spans.kind + 1], lambda_minutes)
    is_cut = is_unseen.any(axis=1)
    # Events that a gap has cut short come second: they join one, or else start their own.
    for takes_cut in (False, True):
        if takes_cut:
            _join_enclosing(events, is_unseen, routine)
        is_free = (routine == NONE) & (takes_cut | ~is_cut)
        _fill_densities(events, is_free, usual, density)
        seeds = np.argsort(-density, kind="stable")[: np.count_nonzero(density > 1)]
        _grow_seeds(events, seeds, fewest, is_free, usual, members, routine)
    return rows.with_columns(routine=routine).filter(pl.col("routine") != NONE)


def _split_by_distance(members: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the members of about their routine's distance, and those far longer or shorter."""
    padded_m = pl.col("distance_m") + _DISTANCE_SLACK_M
    ratio = padded_m / padded_m.quantile(0.5, "lower").over("routine")
    is_alike = ratio.is_between(1 / _DISTANCE_RATIO, _DISTANCE_RATIO).fill_null(True)
    alike = members.filter(is_alike).filter(pl.len().over("routine") >= pl.col("fewest"))
    # Seeds are numbered afresh in each round, and rows are not.
    alike = alike.with_columns(routine=pl.col("row").min().over("routine").cast(pl.Int64))
    return alike, members.filter(~is_alike)


def _split(members: pl.DataFrame, end: str, lambda_minutes: float) -> pl.DataFrame:
    """Halves each routine whose starts, or ends, fall in two tight groups more than λ apart."""
    minute, shift, half_day = pl.col(f"{end}_minute"), pl.col("shift"), MINUTES_PER_DAY / 2
    turned = (minute - minute.first().over("routine") + half_day) % MINUTES_PER_DAY
    members = members.with_columns(shift=pl.when(f"{end}s_seen").then(turned.round()))
    early = pl.int_range(1, pl.len() + 1)
    late, gap = pl.len() - early, shift.shift(-1) - shift
    between = shift.cum_sum() ** 2 / early + (shift.sum() - shift.cum_sum()) ** 2 / late
    spread = (((shift**2).sum() - between).clip(0) / pl.len()).sqrt()
    is_cut = (gap > lambda_minutes) & (gap > _CLEAR_SPREADS * spread)
    is_cut &= pl.min_horizontal(early, late) >= pl.col("fewest")
    cuts = (
        members.drop_nulls("shift")
        .sort("routine", "shift")
        .group_by("routine")
        .agg(cut=shift.filter(is_cut).first(), middle=shift.median())
    )
    is_late = (shift.fill_null(pl.col("middle")) > pl.col("cut")).fill_null(False)
    members = members.join(cuts, on="routine", how="left", maintain_order="left")
    return members.with_columns(routine=2 * pl.col("routine") + is_late).drop("cut", "middle")


@allocation_free
def _fill_densities(events: _Events, is_free: Flags, usual: Spans, density: Floats) -> None:
    """Writes for each event with no routine the weighted count of its similar events."""
    for at in range(len(density)):
        density[at] = _centre(events, is_free, at, usual) if is_free[at] else 0.0


@allocation_free
def _grow_seeds(
    events: _Events,
    seeds: Ints,
    fewest: Ints,
    is_free: Flags,
    usual: Spans,
    members: Ints,
    routine: Ints,
) -> None:
    """Grows a routine from each seed in turn, and writes it into `routine` if its members recur."""
    for seed in seeds:
        if not is_free[seed]:
            continue
        members[0], count = seed, 1
        for stop in (events.end[seed], events.first[seed] - 1):
            _centre(events, is_free, seed, usual)
            count = _add_members(events, is_free, usual, members, count, stop)
        if _recurs(events.days, members, count, fewest[seed]):
            for at in range(count):
                routine[members[at]], is_free[members[at]] = seed, False


@inlined
def _tolerance(spans: Spans, at: int, slack_minutes: float) -> float:
    """Returns the minutes by which another event's start or end may differ from this span's."""
    return slack_minutes + _SLACK * float(spans.end_minute[at] - spans.start_minute[at])


@inlined
def _centre(events: _Events, is_free: Flags, at: int, usual: Spans) -> float:
    """Sets `usual` to the mean of an event's similar events, and returns their weighted count."""
    spans, days, first, end, slack_minutes = events
    density, start_sum, end_sum = 1.0, 0.0, 0.0
    for step, stop in ((1, end[at]), (-1, first[at] - 1)):
        for other in range(at + step, stop, step):
            if abs(days[other] - days[at]) > _NEARBY_DAYS:
                break
            start_shift, end_shift = shift_minutes(spans, at, spans, other)
            miss = max(abs(start_shift), abs(end_shift)) / _tolerance(spans, at, slack_minutes)
            if is_free[other] and miss <= 1 and abs(days[other] - days[at]) > 0.5:
                similarity = 1 - miss * miss / 2
                density += similarity
                start_sum, end_sum = (
                    start_sum + similarity * start_shift,
                    end_sum + similarity * end_shift,
                )
    usual.start_minute[0] = spans.start_minute[at] + start_sum / density
    usual.end_minute[0] = spans.end_minute[at] + end_sum / density
    return density


@inlined
def _add_members(
    events: _Events, is_free: Flags, usual: Spans, members: Ints, count: int, stop: int
) -> int:
    """Adds to `members` the best event of each day from the seed towards `stop`, and counts them.

    The seed is `members[0]`.
    """
    spans, days, _, _, slack_minutes = events
    latest, latest_miss, step = members[0], -1.0, 1 if stop > members[0] else -1
    for at in range(members[0] + step, stop, step):
        days_on = abs(days[at] - days[latest])
        if days_on > _LAPSED_DAYS:
            break
        start_shift, end_shift = shift_minutes(usual, 0, spans, at)
        miss = max(abs(start_shift), abs(end_shift)) / _tolerance(usual, 0, slack_minutes)
        if is_free[at] and miss <= 1 and (days_on > 0.5 or miss < latest_miss):
            count += days_on > 0.5
            members[count - 1], latest, latest_miss = at, at, miss
            usual.start_minute[0] += _DRIFT_RATE * start_shift
            usual.end_minute[0] += _DRIFT_RATE * end_shift
    return count


@inlined
def _recurs(days: Floats, members: Ints, count: int, fewest: int) -> bool:
    """Returns whether enough members follow each other closely enough to make a routine.

    Rare events may join a routine, but cannot make one. Members lead away from the seed.
    """
    seed, close = members[0], 0
    for at in range(1, count):
        before = seed if members[at] < seed < members[at - 1] else members[at - 1]
        close += abs(days[members[at]] - days[before]) <= _RAREST_DAYS
    return bool(close >= max(fewest - 1, (count - 1) / 4))


@allocation_free
def _join_enclosing(events: _Events, is_unseen: Flags, routine: Ints) -> None:
    """Puts each event that a gap has cut short into the routine that it could be a part of."""
    for at in range(len(routine)):
        if is_unseen[at, 0] or is_unseen[at, 1]:
            routine[at] = _enclosing_routine(events, is_unseen, routine, at)


@inlined
def _enclosing_routine(events: _Events, is_unseen: Flags, routine: Ints, at: int) -> int:
    """Returns the routine of the whole event nearby that a cut one could best be a part of."""
    spans, days, first, end, slack_minutes = events
    enclosing, least_miss = NONE, 1.0
    for step, stop in ((1, end[at]), (-1, first[at] - 1)):
        for other in range(at + step, stop, step):
            if abs(days[other] - days[at]) > _NEARBY_DAYS:
                break
            if routine[other] == NONE or is_unseen[other, 0] or is_unseen[other, 1]:
                continue
            start = spans.start_minute[at] - spans.start_minute[other]
            finish = spans.end_minute[at] - spans.end_minute[other]
            turns = whole_days((start + finish) / 2)
            start, finish = start - turns, finish - turns
            # A part may start later and end earlier, at a small price.
            start_miss = max(-start, start / 50 if is_unseen[at, 0] else start)
            end_miss = max(finish, -finish / 50 if is_unseen[at, 1] else -finish)
            miss = max(start_miss, end_miss) / _tolerance(spans, other, slack_minutes)
            if miss < least_miss:
                enclosing, least_miss = routine[other], miss
    return enclosing
