"""The candidates and features for a question that gives only who and when."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free
from whenwhere.usage.predict.candidates import (
    BY_RECORDS_AWAY,
    Candidates,
    Hours,
    Windows,
    lift_at_hour,
    list_candidates,
    negligible_to_zero,
    numbered,
    scale_counts,
)
from whenwhere.usage.predict.history import DAY_OFF, HistoryRows, Questions
from whenwhere.usage.predict.population import Population
from whenwhere.usage.records import SIDES, Side

# Weighted counts of the user's own rows.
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
_COUNTS = len(_COUNTED)
_STEPS_PER_HOUR = 12
_APART_H = np.minimum(*(np.arange(24 * _STEPS_PER_HOUR + 1)[::way] for way in (1, -1))) / 12
# [steps apart, width]: how much a row counts for the bin, the hour and the part of the day.
_CLOSENESS = negligible_to_zero(
    np.exp(-0.5 * (_APART_H[:, None] / np.array([0.35, 1.2, 3.5])) ** 2)
)
# How much a row counts for each of these is exp(-days / scale), and nothing after 16 times that.
_LAST_DAYS, _LAST_WEEKS, _FADED = 2.5, 14.0, 16


def find_day_ahead_candidates(
    rows: HistoryRows,
    questions: Questions,
    side: int,
    populations: Mapping[Side, Population],
    known_until_h: Floats | None = None,
) -> Iterator[Candidates]:
    """Yields candidates in blocks, for questions about known users that give only the time.

    Each block overwrites the one before. A question sees only the rows before its `known_until_h`.
    """
    population, other = populations[SIDES[side]], populations[SIDES[1 - side]]
    windows = Windows.of_questions(rows, questions, known_until_h)
    slot_of = np.empty(len(population.share), np.int64)
    other_hours = Hours.of(other)
    for first, block in list_candidates(rows, windows, side, population, [], _COLUMN):
        last_used = np.full((len(block.item), 2), np.inf)
        _count_own(rows, side, windows, first, block, other_hours, slot_of, last_used)
        _fill_features(windows, first, block, population.share, last_used)
        scale_counts(block, _COUNTS)
        yield block


@allocation_free
def _count_own(
    rows: HistoryRows,
    side: int,
    windows: Windows,
    first: int,
    block: Candidates,
    other_hours: Hours,
    slot_of: Ints,
    last_used: Floats,
) -> None:
    """Adds the rows of each question's window to the first features of their items.

    `last_used` gets the midnight of each candidate's last row, and the days to its nearest.
    """
    for at in range(len(block.rest_share)):
        question = first + at
        for slot in range(block.start[at], block.start[at + 1] - 1):
            slot_of[block.item[slot]] = slot
        hour, weekday = windows.hour[question], windows.weekday[question]
        period, nearest = windows.period[question], windows.nearest[question]
        record, days, last_days, last_weeks = np.int64(-1), 0.0, 0.0, 0.0
        for row in range(windows.low[question], windows.high[question]):
            slot, other = slot_of[rows.item[side, row]], rows.item[1 - side, row]
            own, weight = block.features[slot], rows.weight[row]
            if rows.record[row] != record:
                record, days = rows.record[row], abs(rows.time_h[nearest] - rows.time_h[row]) / 24
                last_days = math.exp(-days / _LAST_DAYS) if days < _FADED * _LAST_DAYS else 0.0
                last_weeks = math.exp(-days / _LAST_WEEKS) if days < _FADED * _LAST_WEEKS else 0.0
            suits_hour = weight * lift_at_hour(other_hours, period, other)
            away = abs(rows.record[nearest] - record)
            apart = int(abs(rows.hour[row] - hour) * _STEPS_PER_HOUR + 0.5)
            in_bin, in_hour = weight * _CLOSENESS[apart, 0], weight * _CLOSENESS[apart, 1]
            own[_COUNT.own] += weight
            own[_COUNT.latest] += weight * BY_RECORDS_AWAY[away, 0]
            own[_COUNT.recent] += weight * BY_RECORDS_AWAY[away, 1]
            own[_COUNT.last_days] += weight * last_days
            own[_COUNT.bin] += in_bin
            own[_COUNT.hour] += in_hour
            own[_COUNT.hour_and_last_days] += in_hour * last_days
            own[_COUNT.hour_and_last_weeks] += in_hour * last_weeks
            own[_COUNT.other_side_suits_hour] += suits_hour
            own[_COUNT.other_side_suits_hour_lately] += suits_hour * last_weeks
            if (rows.weekday[row] >= DAY_OFF) == (weekday >= DAY_OFF):
                own[_COUNT.day_type] += weight
                own[_COUNT.bin_and_day_type] += in_bin
                own[_COUNT.hour_and_day_type] += in_hour
                own[_COUNT.hour_and_day_type_and_last_weeks] += in_hour * last_weeks
                own[_COUNT.part_of_day_and_day_type] += weight * _CLOSENESS[apart, 2]
                if rows.weekday[row] == weekday:
                    own[_COUNT.weekday] += weight
                    own[_COUNT.hour_and_weekday] += in_hour
            midnight_h = rows.time_h[row] - rows.hour[row]
            own[_COLUMN.days_used] += abs(midnight_h - last_used[slot, 0]) > 12
            last_used[slot, 0], last_used[slot, 1] = midnight_h, min(last_used[slot, 1], days)
        soon = math.exp(-windows.staleness_h[question] / 8)
        block.features[slot_of[rows.item[side, nearest]], _COLUMN.is_last_and_soon] = 2 * soon


@allocation_free
def _fill_features(
    windows: Windows, first: int, block: Candidates, shares: Floats, last_used: Floats
) -> None:
    """Fills in the features other than the counts, each of a size near 1."""
    for at in range(len(block.rest_share)):
        question, slots = first + at, range(block.start[at], block.start[at + 1])
        total = recent = at_hour = on_like_days = days_used = used_once = 0.0
        for slot in slots:
            row = block.features[slot]
            total += row[_COUNT.own]
            recent += row[_COUNT.recent]
            at_hour += row[_COUNT.hour]
            on_like_days += row[_COUNT.hour_and_day_type]
            days_used += row[_COLUMN.days_used]
            used_once += row[_COLUMN.days_used] == 1
        novelty = (used_once + 0.5) / (days_used + 2)
        staleness = math.log(1 + windows.staleness_h[question] / 24) / 2
        history, history_at_hour = math.log(1 + total) / 4, math.log(1 + on_like_days) / 3
        for slot in slots:
            row, item = block.features[slot], block.item[slot]
            share = shares[item] if item >= 0 else max(block.rest_share[at], 1e-9)
            # Each count is smoothed by the broader one before it.
            habit = (row[_COUNT.recent] + 4 * row[_COUNT.own] / total) / (recent + 4)
            habit = (row[_COUNT.hour] + 4 * habit) / (at_hour + 4)
            habit = (row[_COUNT.hour_and_day_type] + 4 * habit) / (on_like_days + 4)
            row[_COLUMN.habit] = math.log((1 - novelty) * habit + novelty * share) / 2 + 2
            row[_COLUMN.staleness] = staleness
            row[_COLUMN.history] = history
            row[_COLUMN.history_at_hour] = history_at_hour
            row[_COLUMN.novelty] = 2 * novelty
            row[_COLUMN.is_weekend] = windows.weekday[question] >= DAY_OFF
            if row[_COLUMN.days_used] > 0:
                row[_COLUMN.is_own] = 1.0
                row[_COLUMN.days_used] = math.log(row[_COLUMN.days_used]) / 2
                row[_COLUMN.days_since_used] = math.log(1 + last_used[slot, 1]) / 3
