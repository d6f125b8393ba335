"""The candidates and features for a question that gives a previous record or the other side."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.base.kernels import allocation_free
from whenwhere.usage.predict.candidates import (
    BY_RECORDS_AWAY,
    Candidates,
    Windows,
    context_weight,
    list_candidates,
    negligible_to_zero,
    numbered,
    scale_counts,
)
from whenwhere.usage.predict.history import DAY_OFF, HistoryRows, Questions
from whenwhere.usage.predict.population import ContextWeights, Population
from whenwhere.usage.records import SIDES, Side

# Each feature, and the parts of the model that it needs. The first are weighted counts of the
# user's own rows. The names are those of `predictor_weights` and of saved weights.
_OWN = {
    "own": (),
    "latest": ("recency",),
    "recent": ("recency",),
    "hour": ("time",),
    "hour and day type": ("time",),
    "hour and weekday": ("time",),
    "known": ("known",),
    "known and hour": ("known", "time"),
    "known and recent": ("known", "recency"),
    "after previous": ("previous",),
    "after previous and known": ("previous", "known"),
    "after previous and hour": ("previous", "time"),
    "after other previous": ("previous",),
    "hour and recent": ("time", "recency"),
    "known and same hour": ("known", "time"),
    "known and weekday": ("known", "time"),
    "known and latest": ("known", "recency"),
    "after previous and a like gap": ("previous",),
    "after both previous and known": ("previous", "known"),
}
_OTHER = {
    "is own": (),
    "popularity": ("population",),
    "popularity given known": ("population", "known"),
    "known given item": ("population", "known"),
    "own known given item": ("known",),
    "popularity after previous": ("population", "previous"),
    "popularity at hour": ("population", "time"),
    "is previous": ("previous",),
    "is previous and soon": ("previous",),
    "is previous and known unchanged": ("previous", "known"),
    "is the rest": (),
    "has known": ("known",),
    "has previous": ("previous",),
    "gap": ("previous",),
    "known unchanged": ("previous", "known"),
    "loyalty": ("population",),
    "staleness": ("recency",),
    "known history": ("known",),
}
FEATURES = {**_OWN, **{f"{name} share": parts for name, parts in _OWN.items()}, **_OTHER}
_COUNTS = len(_OWN)
_COUNT, _COLUMN = numbered(_OWN), numbered(FEATURES)
# Of a question's known items, this many suggest candidates, and this many are looked up.
_KNOWN_SUGGESTING, _KNOWN_LOOKED_UP = 2, 4
_ONE_WAY = np.exp(-0.5 * (np.arange(24 * 12 + 1) / 12 / 1.2) ** 2)
_CLOSENESS = negligible_to_zero(_ONE_WAY + _ONE_WAY[::-1])  # by twelfths of an hour apart


class _Context(NamedTuple):
    """Holds what each question gives, besides who and when."""

    previous: Ints
    other_previous: Ints
    gap_h: Floats
    known_start: Ints
    known_item: Ints


def find_candidates(
    rows: HistoryRows,
    questions: Questions,
    side: int,
    populations: Mapping[Side, Population],
    known_until_h: Floats | None = None,
) -> Iterator[Candidates]:
    """Yields the questions' candidates and features in blocks. Each overwrites the one before.

    A question sees only the rows before its `known_until_h`.
    """
    population, previous = populations[SIDES[side]], questions.previous[side]
    known_start, known_item = questions.known.indptr, questions.known.indices
    context = _Context(
        previous,
        questions.previous[1 - side],
        questions.gap_h,
        known_start.astype(np.int64),
        known_item.astype(np.int64),
    )
    suggested = [previous[:, None], _heaviest(population.by_previous, previous)]
    for rank in range(_KNOWN_SUGGESTING):
        entry = np.where(rank < np.diff(known_start), known_start[:-1] + rank, -1)
        suggested.append(_heaviest(population.by_known, np.append(known_item, -1)[entry]))
    windows = Windows.of_questions(rows, questions, known_until_h)
    slot_of = np.empty(len(population.share), np.int64)
    is_known = np.zeros(len(population.by_known.total), np.bool_)
    for first, block in list_candidates(rows, windows, side, population, suggested, _COLUMN):
        _count_own(rows, side, windows, context, first, block, slot_of, is_known)
        _fill_features(
            windows.staleness_h,
            context,
            first,
            block,
            population.share,
            population.item_weight,
            population.by_known,
            population.by_previous,
        )
        scale_counts(block, _COUNTS)
        yield block


def _heaviest(lookup: ContextWeights, contexts: Ints) -> Ints:
    """Returns the items of most weight in each context, or -1 where the context is -1."""
    return np.where(contexts[:, None] >= 0, lookup.heaviest[contexts], -1)


@allocation_free
def _count_own(
    rows: HistoryRows,
    side: int,
    windows: Windows,
    context: _Context,
    first: int,
    block: Candidates,
    slot_of: Ints,
    is_known: Flags,
) -> None:
    """Adds the rows of each question's window to the first features of their items."""
    counts, known_item = block.features, context.known_item
    for at in range(len(block.rest_share)):
        question = first + at
        for slot in range(block.start[at], block.start[at + 1] - 1):
            slot_of[block.item[slot]] = slot
        entries = range(context.known_start[question], context.known_start[question + 1])
        for entry in entries:
            is_known[known_item[entry]] = True
        hour, weekday = windows.hour[question], windows.weekday[question]
        previous, other_previous = context.previous[question], context.other_previous[question]
        gap_h, nearest = context.gap_h[question], rows.record[windows.nearest[question]]
        for row in range(windows.low[question], windows.high[question]):
            own, weight = counts[slot_of[rows.item[side, row]]], rows.weight[row]
            away, apart_h = abs(nearest - rows.record[row]), abs(rows.hour[row] - hour)
            latest, recent = weight * BY_RECORDS_AWAY[away, 0], weight * BY_RECORDS_AWAY[away, 1]
            closeness = _CLOSENESS[int(apart_h * 12)]
            at_hour, is_same_day = weight * closeness, rows.weekday[row] == weekday
            known = is_known[rows.item[1 - side, row]]
            follows_other = rows.previous[1 - side, row] == other_previous
            own[_COUNT.own] += weight
            own[_COUNT.latest] += latest
            own[_COUNT.recent] += recent
            own[_COUNT.hour] += at_hour
            is_same_type = (rows.weekday[row] >= DAY_OFF) == (weekday >= DAY_OFF)
            own[_COUNT.hour_and_day_type] += at_hour * is_same_type
            own[_COUNT.hour_and_weekday] += at_hour * is_same_day
            own[_COUNT.hour_and_recent] += recent * closeness
            own[_COUNT.after_other_previous] += weight * (follows_other & (other_previous >= 0))
            if known:
                own[_COUNT.known] += weight
                own[_COUNT.known_and_hour] += at_hour
                own[_COUNT.known_and_recent] += recent
                own[_COUNT.known_and_same_hour] += weight * (apart_h == 0)
                own[_COUNT.known_and_weekday] += weight * is_same_day
                own[_COUNT.known_and_latest] += latest
            if previous >= 0 and rows.previous[side, row] == previous:
                own[_COUNT.after_previous] += weight
                own[_COUNT.after_previous_and_known] += weight * known
                own[_COUNT.after_previous_and_hour] += at_hour
                if gap_h >= 0:
                    ratio = (rows.gap_h[row] + 1) / (gap_h + 1)
                    likeness = min(ratio, 1 / ratio)
                    own[_COUNT.after_previous_and_a_like_gap] += weight * likeness * likeness
                    own[_COUNT.after_both_previous_and_known] += weight * (known & follows_other)
        for entry in entries:
            is_known[known_item[entry]] = False


@allocation_free
def _fill_features(
    staleness_h: Floats,
    context: _Context,
    first: int,
    block: Candidates,
    shares: Floats,
    item_weights: Floats,
    by_known: ContextWeights,
    by_previous: ContextWeights,
) -> None:
    """Fills in the features other than the counts, each of a size near 1."""
    for at in range(len(block.rest_share)):
        question, slots = first + at, range(block.start[at], block.start[at + 1])
        previous, gap_h = context.previous[question], context.gap_h[question]
        low, high = context.known_start[question], context.known_start[question + 1]
        looked_up, is_unchanged, known_total = min(high - low, _KNOWN_LOOKED_UP), False, 0.0
        for entry in range(low, high):
            is_unchanged |= context.known_item[entry] == context.other_previous[question]
        for slot in slots:
            known_total += block.features[slot, _COUNT.known]
        gap, staleness = math.log(2 + gap_h) / 3, math.log(1 + staleness_h[question] / 24) / 3
        known_history, rest_given_known = math.log(1 + known_total) / 2, 1.0
        for slot in slots:
            row, item = block.features[slot], block.item[slot]
            given_known = max(rest_given_known, 1e-9)
            if item >= 0:
                own, own_known = row[_COUNT.own], row[_COUNT.known]
                # A user outside the population's sample is added to it.
                item_weight = max(item_weights[item], math.sqrt(own + 0.0))
                given_known = explains = 0.0
                for entry in range(low, low + looked_up):
                    known = context.known_item[entry]
                    weight = max(
                        context_weight(by_known, known, item), math.sqrt(own_known / (high - low))
                    )
                    given_known += (
                        (weight + 0.5 * shares[item]) / (by_known.total[known] + 0.5) / looked_up
                    )
                    explains += weight / (item_weight + 0.5)
                rest_given_known -= given_known
                row[_COLUMN.is_own] = own > 0
                row[_COLUMN.known_given_item] = math.log(1 + 100 * explains) / 2
                row[_COLUMN.own_known_given_item] = 2 * own_known / (own + 0.5)
                if previous >= 0:
                    row[_COLUMN.popularity_after_previous] = (
                        math.log(1 + 3 * context_weight(by_previous, previous, item)) / 2
                    )
                if item == previous:
                    row[_COLUMN.is_previous] = 1.0
                    row[_COLUMN.is_previous_and_soon] = 2 * math.exp(-gap_h / 3) * (gap_h >= 0)
                    row[_COLUMN.is_previous_and_known_unchanged] = is_unchanged
            row[_COLUMN.popularity_given_known] = (
                math.log(given_known) / 3 + 2 if looked_up else row[_COLUMN.popularity]
            )
            row[_COLUMN.has_known] = looked_up > 0
            row[_COLUMN.has_previous] = previous >= 0
            row[_COLUMN.gap] = gap
            row[_COLUMN.known_unchanged] = is_unchanged
            row[_COLUMN.staleness] = staleness
            row[_COLUMN.known_history] = known_history
