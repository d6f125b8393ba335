"""The default routines: events at one place, or on one route, that recur at a time of day.

A routine grows from the event with most similar ones, day by day in both directions. Its usual
start and end follow its members, so it can drift, but it cannot chain through the whole day.
"""

import numba
import numpy as np
import polars as pl

from whenwhere.arrays import Flags, Floats, Ints, run_offsets
from whenwhere.kernels import allocation_free
from whenwhere.lifelog.routines.spans import NONE, Spans, shift_minutes, whole_days
from whenwhere.ordering import require_sorted
from whenwhere.settings import MINUTES_PER_DAY

_SLACK = 0.2  # of its length, by which an event's ends may differ beyond λ
_DRIFT_RATE = 0.2  # of each new member's shift, by which the usual times move
_NEARBY_DAYS, _LAPSED_DAYS, _RAREST_DAYS = 21, 120, 15
_CLEAR_SPREADS = 4
_DISTANCE_RATIO, _DISTANCE_SLACK_M = 2, 500  # by which a trip may differ from its routine's median
_MOST_DISTANCES = 3  # of routines on one route at one time of day
_SHORT_LOG_DAYS = 21  # in which something weekly happens only twice
_KEY = ("user_id", "state", "place_id", "origin_place_id", "destination_place_id")


def assign_by_recurrence(timed: pl.DataFrame, lambda_minutes: float) -> Ints:
    """Each event's routine. `timed` must be sorted by `user_id` and `event_id`."""
    require_sorted(timed, "user_id", "event_id")
    state, days = pl.col("state"), pl.col("start_days")
    events = (
        timed.with_row_index("row")
        .with_columns(
            *(
                (state.shift(step).over("user_id").fill_null("unknown") == "unknown").alias(name)
                for name, step in (("starts_unseen", 1), ("ends_unseen", -1))
            ),
            fewest=2 + (days.max() - days.min() > _SHORT_LOG_DAYS).over("user_id"),
        )
        .filter((state == "stationary") | ((state == "moving") & _has_route()))
        .sort(*_KEY, "row")
    )
    members, strays = _of_one_distance(_grow(events, lambda_minutes))
    for _ in range(_MOST_DISTANCES - 1):
        others, strays = _of_one_distance(_grow(strays, lambda_minutes))
        members = pl.concat([members, others])
    for end in ("start", "end", "start"):
        members = _split(members, end, lambda_minutes)
    routine = np.full(timed.height, NONE)
    routine[members["row"].to_numpy()] = members["routine"].to_numpy()
    return routine


def _has_route() -> pl.Expr:
    """Whether enough is known of a trip to say that another went the same way."""
    ends = pl.sum_horizontal(pl.col("origin_place_id", "destination_place_id").is_not_null())
    has_no_places = pl.col("place_id").is_null().all().over("user_id")
    return (ends == 2) | ((ends == 1) & pl.col("distance_m").is_not_null()) | has_no_places


def _grow(events: pl.DataFrame, lambda_minutes: float) -> pl.DataFrame:
    """The events that recur, each with a number for its `routine`."""
    kind = events.select(pl.struct(_KEY).rle_id()).to_series()
    seeds = _find(
        run_offsets(np.bincount(kind.to_numpy())),
        Spans.of(events, kind),
        events["start_days"].to_numpy(writable=True),
        events.select("starts_unseen", "ends_unseen").to_numpy(order="c", writable=True),
        events["fewest"].cast(pl.Int64).to_numpy(writable=True),
        lambda_minutes,
    )
    return events.with_columns(routine=seeds).filter(pl.col("routine") != NONE)


def _of_one_distance(members: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Parts the members from the trips that are far longer or shorter than their routine's."""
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
    members = members.with_columns(shift=pl.when(~pl.col(f"{end}s_unseen")).then(turned.round()))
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


@numba.njit(cache=True, nogil=True)
def _find(
    kind_start: Ints,
    spans: Spans,
    days: Floats,
    is_unseen: Flags,
    fewest: Ints,
    slack_minutes: float,
) -> Ints:
    """A routine is known by the position of its seed."""
    routine, density = np.full(len(days), NONE), np.zeros(len(days))
    is_free, members = np.zeros(len(days), np.bool_), np.empty(len(days), np.int64)
    usual = Spans(np.zeros(1, np.int64), np.zeros(1), np.zeros(1))
    for kind in range(len(kind_start) - 1):
        first, end = kind_start[kind], kind_start[kind + 1]
        # Events that a gap has cut short come second: they join one, or else start their own.
        for takes_cut in (False, True):
            for at in range(first, end):
                is_cut = is_unseen[at, 0] or is_unseen[at, 1]
                if takes_cut and is_cut:
                    routine[at] = _enclosing_routine(
                        spans, days, is_unseen, routine, at, first, end, slack_minutes
                    )
                is_free[at] = routine[at] == NONE and (takes_cut or not is_cut)
            for at in range(first, end):
                density[at] = is_free[at] and _centre(
                    spans, days, is_free, at, first, end, usual, slack_minutes
                )
            for seed in first + np.argsort(-density[first:end], kind="mergesort"):
                if not is_free[seed] or density[seed] <= 1:
                    continue
                members[0], count = seed, 1
                for stop in (end, first - 1):
                    _centre(spans, days, is_free, seed, first, end, usual, slack_minutes)
                    count = _follow(
                        spans, days, is_free, usual, members, count, stop, slack_minutes
                    )
                if _recurs(days, members, count, fewest[seed]):
                    for member in members[:count]:
                        routine[member], is_free[member] = seed, False
    return routine


@allocation_free
def _tolerance(spans: Spans, at: int, slack_minutes: float) -> float:
    return slack_minutes + _SLACK * float(spans.end_minute[at] - spans.start_minute[at])


@allocation_free
def _centre(
    spans: Spans,
    days: Floats,
    is_free: Flags,
    at: int,
    first: int,
    end: int,
    usual: Spans,
    slack_minutes: float,
) -> float:
    """Sets `usual` to the mean of an event's similar events, and returns their weighted count."""
    density, start_sum, end_sum = 1.0, 0.0, 0.0
    for step, stop in ((1, end), (-1, first - 1)):
        for other in range(at + step, stop, step):
            if abs(days[other] - days[at]) > _NEARBY_DAYS:
                break
            start_shift, end_shift = shift_minutes(spans, at, spans, other)
            miss = max(abs(start_shift), abs(end_shift)) / _tolerance(spans, at, slack_minutes)
            if is_free[other] and miss <= 1 and abs(days[other] - days[at]) > 0.5:
                similarity = 1 - miss**2 / 2
                density += similarity
                start_sum, end_sum = (
                    start_sum + similarity * start_shift,
                    end_sum + similarity * end_shift,
                )
    usual.start_minute[0] = spans.start_minute[at] + start_sum / density
    usual.end_minute[0] = spans.end_minute[at] + end_sum / density
    return density


@allocation_free
def _follow(
    spans: Spans,
    days: Floats,
    is_free: Flags,
    usual: Spans,
    members: Ints,
    count: int,
    stop: int,
    slack_minutes: float,
) -> int:
    """Adds the best event of each day from the seed, `members[0]`, towards `stop`."""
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


@allocation_free
def _recurs(days: Floats, members: Ints, count: int, fewest: int) -> bool:
    """Rare events may join a routine, but cannot make one. Members lead away from the seed."""
    seed, close = members[0], 0
    for at in range(1, count):
        before = seed if members[at] < seed < members[at - 1] else members[at - 1]
        close += abs(days[members[at]] - days[before]) <= _RAREST_DAYS
    return bool(close >= max(fewest - 1, (count - 1) / 4))


@allocation_free
def _enclosing_routine(
    spans: Spans,
    days: Floats,
    is_unseen: Flags,
    routine: Ints,
    at: int,
    first: int,
    end: int,
    slack_minutes: float,
) -> int:
    """The routine of the whole event nearby that a cut one could best be a part of."""
    enclosing, least_miss = NONE, 1.0
    for step, stop in ((1, end), (-1, first - 1)):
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
