"""The candidates and features for a question that gives only who and when."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from whenwhere.arrays import Floats, Ints
from whenwhere.kernels import allocation_free
from whenwhere.usage.predict.candidates import (
    WINDOW_ROWS,
    Candidates,
    add_candidates,
    context_weight,
    numbered,
)
from whenwhere.usage.predict.history import HistoryRows, Questions
from whenwhere.usage.predict.population import Population
from whenwhere.usage.records import SIDES, Side

# Weighted counts of the user's own rows. The first four are the same at any time of day.
_COUNTED = (
    "own",
    "latest",
    "recent",
    "last days",
    "day type",
    "weekday",
    "bin",
    "bin and day type",
    "hour",
    "hour and day type",
    "hour and weekday",
    "hour and last days",
    "hour and last weeks",
    "hour and day type and last weeks",
    "part of day and day type",
    "other side suits hour",
    "other side suits hour lately",
)
_OTHER = (
    "habit",
    "is own",
    "is the rest",
    "popularity",
    "popularity at hour",
    "loyalty",
    "days used",
    "days since used",
    "is last and soon",
    "staleness",
    "history",
    "history at hour",
    "novelty",
    "is weekend",
)
DAY_AHEAD_FEATURES = (*_COUNTED, *(f"{name} share" for name in _COUNTED), *_OTHER)
_COUNT, _COLUMN = numbered(_COUNTED), numbered(DAY_AHEAD_FEATURES)
_COUNTS, _TIMELESS = len(_COUNTED), 4
_STEPS_PER_HOUR = 12
_APART_H = np.minimum(*(np.arange(24 * _STEPS_PER_HOUR + 1)[::way] for way in (1, -1))) / 12
# [steps apart, width]: how much a row counts for the bin, the hour and the part of the day.
_CLOSENESS = np.exp(-0.5 * (_APART_H[:, None] / np.array([0.35, 1.2, 3.5])) ** 2)


class _Own(NamedTuple):
    """What a user's rows say whatever the time of day, so that their questions can share it."""

    item: Ints  # [slot]
    slot: Ints  # [row]
    other_item: Ints  # the distinct items of the other side
    other_slot: Ints  # [row]: its position among those
    fading: Floats  # [row, last days or last weeks]
    counts: Floats  # [slot, count]
    days_used: Floats  # [slot]
    unused_days: Floats  # [slot]


def find_day_ahead_candidates(
    rows: HistoryRows,
    questions: Questions,
    side: int,
    populations: Mapping[Side, Population],
    buffer: NDArray[np.float32],
    known_until_h: Floats | None = None,
) -> Candidates:
    """As `find_candidates`, for known users. A question sees only rows before `known_until_h`."""
    if known_until_h is None:
        known_until_h = np.full(len(questions.user), np.inf)
    when = questions.time_h, questions.hour, questions.weekday
    population, other = populations[SIDES[side]], populations[SIDES[1 - side]]
    return Candidates(
        *_gather(rows, questions.user, *when, known_until_h, side, population, other, buffer)
    )


@numba.njit(cache=True, nogil=True)
def _gather(
    rows: HistoryRows,
    user: Ints,
    time_h: Floats,
    hour: Floats,
    weekday: Ints,
    known_until_h: Floats,
    side: int,
    population: Population,
    other: Population,
    features: NDArray[np.float32],
) -> tuple[Ints, Ints, NDArray[np.float32], Floats]:
    start, rest_share = np.zeros(len(user) + 1, np.int64), np.empty(len(user))
    item, slot_of = np.empty(len(features), np.int64), np.full(len(population.share), -1)
    seen, own = (0, 0, 0), _read_own(rows, 0, 0, 0, side, population.commonest, slot_of)
    for at in range(len(user)):
        low, high = rows.user_start[user[at]], rows.user_start[user[at] + 1]
        high = low + max(np.searchsorted(rows.time_h[low:high], known_until_h[at]), 1)
        nearest = min(low + np.searchsorted(rows.time_h[low:high], time_h[at]), high - 1)
        low = max(low, min(nearest - WINDOW_ROWS // 2, high - WINDOW_ROWS))
        high = min(high, low + WINDOW_ROWS)
        if (low, high, nearest) != seen:
            seen = low, high, nearest
            own = _read_own(rows, low, high, nearest, side, population.commonest, slot_of)
        first, stop = start[at], start[at] + len(own.item)
        if stop > len(item):
            start, rest_share = start[: at + 1], rest_share[:at]
            break
        start[at + 1] = stop
        item[first:stop] = own.item
        period = int(hour[at]) + 24 * (weekday[at] > 4)
        suits = np.array([_lift(other, period, known) for known in own.other_item])
        _count_at(rows, low, hour[at], weekday[at], suits, own)
        staleness_h = abs(time_h[at] - rows.time_h[nearest])
        rest_share[at] = _fill_features(
            own, hour[at], weekday[at], staleness_h, population, features[first:stop]
        )
        features[first + own.slot[nearest - low], _COLUMN.is_last_and_soon] = 2 * math.exp(
            -staleness_h / 8
        )
    return start, item[: start[-1]], features[: start[-1]], rest_share


@allocation_free
def _lift(population: Population, period: int, item: int) -> float:
    """How many times commoner than usual an item is at this hour and type of day."""
    usual = population.share[item] * population.by_hour.total[period]
    return float((context_weight(population.by_hour, period, item) + 2) / (usual + 2))


@numba.njit(cache=True, nogil=True)
def _read_own(
    rows: HistoryRows, low: int, high: int, nearest: int, side: int, commonest: Ints, slot_of: Ints
) -> _Own:
    item = np.empty(high - low + len(commonest) + 1, np.int64)
    size = add_candidates(rows.item[side, low:high], slot_of, item, 0)
    size = add_candidates(commonest, slot_of, item, size)
    slot = slot_of[rows.item[side, low:high]]
    slot_of[item[:size]] = -1
    item[size] = -1
    size += 1
    fading, counts = np.empty((high - low, 2)), np.zeros((size, _COUNTS))
    days_used, unused_days, used_h = np.zeros(size), np.full(size, np.inf), np.full(size, -np.inf)
    for row in range(low, high):
        at, weight = slot[row - low], rows.weight[row]
        days = abs(rows.time_h[nearest] - rows.time_h[row]) / 24
        records = abs(rows.record[nearest] - rows.record[row])
        fading[row - low, 0], fading[row - low, 1] = math.exp(-days / 2.5), math.exp(-days / 14)
        counts[at, _COUNT.own] += weight
        counts[at, _COUNT.latest] += weight * math.exp(-records / 8)
        counts[at, _COUNT.recent] += weight * math.exp(-records / 80)
        counts[at, _COUNT.last_days] += weight * fading[row - low, 0]
        midnight_h = rows.time_h[row] - rows.hour[row]
        days_used[at] += midnight_h > used_h[at] + 12
        used_h[at], unused_days[at] = midnight_h, min(unused_days[at], days)
    other_item = np.unique(rows.item[1 - side, low:high])
    other_slot = np.searchsorted(other_item, rows.item[1 - side, low:high])
    return _Own(item[:size], slot, other_item, other_slot, fading, counts, days_used, unused_days)


@numba.njit(cache=True, nogil=True)
def _count_at(
    rows: HistoryRows, low: int, hour: float, weekday: int, suits: Floats, own: _Own
) -> None:
    counts, slots, other_slots, fading = own.counts, own.slot, own.other_slot, own.fading
    hours, weekdays, weights = rows.hour[low:], rows.weekday[low:], rows.weight[low:]
    counts[:, _TIMELESS:] = 0.0
    for row in range(len(slots)):
        at, weight = slots[row], weights[row]
        apart = int(abs(hours[row] - hour) * _STEPS_PER_HOUR + 0.5)
        in_bin, in_hour = weight * _CLOSENESS[apart, 0], weight * _CLOSENESS[apart, 1]
        counts[at, _COUNT.bin] += in_bin
        counts[at, _COUNT.hour] += in_hour
        counts[at, _COUNT.hour_and_last_days] += in_hour * fading[row, 0]
        counts[at, _COUNT.hour_and_last_weeks] += in_hour * fading[row, 1]
        suited = weight * suits[other_slots[row]]
        counts[at, _COUNT.other_side_suits_hour] += suited
        counts[at, _COUNT.other_side_suits_hour_lately] += suited * fading[row, 1]
        if (weekdays[row] > 4) == (weekday > 4):
            counts[at, _COUNT.day_type] += weight
            counts[at, _COUNT.bin_and_day_type] += in_bin
            counts[at, _COUNT.hour_and_day_type] += in_hour
            counts[at, _COUNT.hour_and_day_type_and_last_weeks] += in_hour * fading[row, 1]
            counts[at, _COUNT.part_of_day_and_day_type] += weight * _CLOSENESS[apart, 2]
            if weekdays[row] == weekday:
                counts[at, _COUNT.weekday] += weight
                counts[at, _COUNT.hour_and_weekday] += in_hour


@numba.njit(cache=True, nogil=True)
def _fill_features(
    own: _Own,
    hour: float,
    weekday: int,
    staleness_h: float,
    population: Population,
    features: NDArray[np.float32],
) -> float:
    """Fills in the features, each of a size near 1. Returns the population's share of the rest."""
    counts, totals = own.counts, own.counts.sum(axis=0)
    period = int(hour) + 24 * (weekday > 4)
    novelty = ((own.days_used == 1).sum() + 0.5) / (own.days_used.sum() + 2)
    features[:] = 0.0
    features[:, _COLUMN.staleness] = math.log(1 + staleness_h / 24) / 2
    features[:, _COLUMN.history] = math.log(1 + totals[_COUNT.own]) / 4
    features[:, _COLUMN.history_at_hour] = math.log(1 + totals[_COUNT.hour_and_day_type]) / 3
    features[:, _COLUMN.novelty] = 2 * novelty
    features[:, _COLUMN.is_weekend] = weekday > 4
    rest_share = 1.0
    for slot, item in enumerate(own.item):
        share = population.share[item] if item >= 0 else max(rest_share, 1e-9)
        # Each count is smoothed by the broader one before it.
        habit = counts[slot, _COUNT.own] / totals[_COUNT.own]
        for at in (_COUNT.recent, _COUNT.hour, _COUNT.hour_and_day_type):
            habit = (counts[slot, at] + 4 * habit) / (totals[at] + 4)
        features[slot, _COLUMN.habit] = math.log((1 - novelty) * habit + novelty * share) / 2 + 2
        features[slot, _COLUMN.popularity] = math.log(share) / 3 + 2
        if item < 0:
            features[slot, _COLUMN.is_the_rest] = 1.0
            continue
        rest_share -= share
        features[slot, _COLUMN.loyalty] = population.loyalty[item]
        features[slot, _COLUMN.popularity_at_hour] = math.log(_lift(population, period, item))
        if own.days_used[slot]:
            features[slot, _COLUMN.is_own] = 1.0
            features[slot, _COLUMN.days_used] = math.log(own.days_used[slot]) / 2
            features[slot, _COLUMN.days_since_used] = math.log(1 + own.unused_days[slot]) / 3
            for at in range(_COUNTS):
                if counts[slot, at] > 1e-3:
                    features[slot, at] = math.log(np.float32(1 + 3 * counts[slot, at])) / 2
                    features[slot, _COUNTS + at] = 2 * counts[slot, at] / (totals[at] + 0.5)
    return max(rest_share, 0.0)
