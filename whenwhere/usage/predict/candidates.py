"""The candidates for each question, and the ranker's features of each."""

import math
from collections import namedtuple
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from whenwhere.arrays import Flags, Floats, Ints
from whenwhere.kernels import allocation_free
from whenwhere.usage.predict.history import HistoryRows, Questions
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
# This many of a user's rows, those nearest in time, are looked at.
WINDOW_ROWS = 2000
_KNOWN_LOOKED_UP = 4


def numbered(names: Collection[str]) -> Any:  # noqa: ANN401
    """Gives each name's position as an attribute, which a kernel compiles to a constant."""
    fields = [name.replace(" ", "_") for name in names]
    return namedtuple("Positions", fields)(*range(len(fields)))


_COUNT, _COLUMN = numbered(_OWN), numbered(FEATURES)
_LOG_COLUMNS = np.array([list(FEATURES).index(name) for name in _OWN])
_SHARE_COLUMNS = np.array([list(FEATURES).index(f"{name} share") for name in _OWN])


class Candidates(NamedTuple):
    """Question q has the candidates `start[q] : start[q + 1]`. Its last, item -1, is the rest."""

    start: Ints
    item: Ints
    features: NDArray[np.float32]  # [candidate, feature]
    rest_share: Floats  # [question]: the population's share of the items that are not candidates


class _QuestionArrays(NamedTuple):
    user: Ints
    time_h: Floats
    hour: Floats
    weekday: Ints
    previous: Ints
    gap_h: Floats
    known_start: Ints
    known_item: Ints


def find_candidates(
    rows: HistoryRows,
    questions: Questions,
    side: int,
    populations: Mapping[Side, Population],
    buffer: NDArray[np.float32],
) -> Candidates:
    """Lists the candidates of as many of the first questions as `buffer` holds.

    Their features are written to the start of `buffer`, and are not copied.
    """
    arrays = questions._asdict()
    known = arrays.pop("known")
    asked = _QuestionArrays(
        **arrays,
        known_start=known.indptr.astype(np.int64),
        known_item=known.indices.astype(np.int64),
    )
    return Candidates(*_gather(rows, asked, side, populations[SIDES[side]], buffer))


@allocation_free
def context_weight(lookup: ContextWeights, context: int, item: int) -> float:
    """Looks up an item's weight in a context, which is 0 if it has none."""
    low, high = lookup.start[context], lookup.start[context + 1]
    while low < high:
        middle = (low + high) // 2
        if lookup.item[middle] == item:
            return float(lookup.weight[middle])
        low, high = (middle + 1, high) if lookup.item[middle] < item else (low, middle)
    return 0.0


@numba.njit(cache=True, nogil=True)
def _gather(
    rows: HistoryRows,
    asked: _QuestionArrays,
    side: int,
    population: Population,
    features: NDArray[np.float32],
) -> tuple[Ints, Ints, NDArray[np.float32], Floats]:
    questions, items = len(asked.user), len(population.share)
    start, rest_share = np.zeros(questions + 1, np.int64), np.empty(questions)
    most = min(items, WINDOW_ROWS + 200) + 1
    item = np.empty(len(features), np.int64)
    slot_of, counts = np.full(items, -1), np.zeros((most, _COUNTS))
    is_known = np.zeros(len(population.by_known.total), np.bool_)
    decay = np.exp(-np.arange(WINDOW_ROWS + 1) / np.array([[8.0], [80.0]]))
    closeness = np.exp(-0.5 * (np.arange(24 * 12 + 1) / 12 / 1.2) ** 2)
    closeness = closeness + closeness[::-1]

    for question in range(questions):
        first = start[question]
        if first + most > len(item):
            start, rest_share = start[: question + 1], rest_share[:question]
            break
        known = asked.known_item[asked.known_start[question] : asked.known_start[question + 1]]
        is_known[known] = True
        own_items = item[first:]
        size, staleness_h = _count_own(
            rows,
            asked,
            question,
            side,
            is_known,
            decay,
            closeness,
            slot_of,
            own_items,
            counts,
        )
        previous = asked.previous[side, question]
        if previous >= 0:
            size = add_candidates(
                asked.previous[side, question : question + 1], slot_of, own_items, size
            )
            size = add_candidates(
                population.by_previous.heaviest[previous], slot_of, own_items, size
            )
        for context in known[:2]:
            size = add_candidates(population.by_known.heaviest[context], slot_of, own_items, size)
        size = add_candidates(population.commonest, slot_of, own_items, size)
        own_items[size] = -1
        start[question + 1] = first + size + 1
        rest_share[question] = _fill_features(
            asked,
            question,
            side,
            known,
            staleness_h,
            population,
            own_items[: size + 1],
            counts,
            features[first:],
        )
        is_known[known] = False
        slot_of[own_items[:size]] = -1
        counts[:size] = 0.0
    return start, item[: start[-1]], features[: start[-1]], rest_share


@numba.njit(cache=True, nogil=True)
def add_candidates(items: Ints, slot_of: Ints, candidates: Ints, size: int) -> int:
    """Appends the items that have no slot yet to `size` candidates, and returns their number."""
    for item in items:
        if item >= 0 and slot_of[item] < 0:
            slot_of[item], candidates[size] = size, item
            size += 1
    return size


@numba.njit(cache=True, nogil=True)
def _count_own(
    rows: HistoryRows,
    asked: _QuestionArrays,
    question: int,
    side: int,
    is_known: Flags,
    decay: Floats,
    closeness: Floats,
    slot_of: Ints,
    candidates: Ints,
    counts: Floats,
) -> tuple[int, float]:
    """Makes the user's items candidates. Returns how many, and the hours to their nearest row."""
    user, time_h = asked.user[question], asked.time_h[question]
    if user < 0:
        return 0, 0.0
    low, high = rows.user_start[user], rows.user_start[user + 1]
    nearest = min(low + np.searchsorted(rows.time_h[low:high], time_h), high - 1)
    low = max(low, min(nearest - WINDOW_ROWS // 2, high - WINDOW_ROWS))
    high = min(high, low + WINDOW_ROWS)

    size, hour, weekday = 0, asked.hour[question], asked.weekday[question]
    gap_h = asked.gap_h[question]
    previous, other_previous = asked.previous[side, question], asked.previous[1 - side, question]
    for row in range(low, high):
        item, weight = rows.item[side, row], rows.weight[row]
        if slot_of[item] < 0:
            slot_of[item], candidates[size] = size, item
            size += 1
        slot, records_away = slot_of[item], abs(rows.record[nearest] - rows.record[row])
        at_hour = weight * closeness[int(abs(rows.hour[row] - hour) * 12)]
        recent, known = weight * decay[1, records_away], is_known[rows.item[1 - side, row]]
        follows = previous >= 0 and rows.previous[side, row] == previous
        counts[slot, _COUNT.own] += weight
        counts[slot, _COUNT.latest] += weight * decay[0, records_away]
        counts[slot, _COUNT.recent] += recent
        counts[slot, _COUNT.hour] += at_hour
        counts[slot, _COUNT.hour_and_day_type] += at_hour * (
            (rows.weekday[row] > 4) == (weekday > 4)
        )
        counts[slot, _COUNT.hour_and_weekday] += at_hour * (rows.weekday[row] == weekday)
        counts[slot, _COUNT.known] += known * weight
        counts[slot, _COUNT.known_and_hour] += known * at_hour
        counts[slot, _COUNT.known_and_recent] += known * recent
        counts[slot, _COUNT.after_previous] += follows * weight
        counts[slot, _COUNT.after_previous_and_known] += (follows and known) * weight
        counts[slot, _COUNT.after_previous_and_hour] += follows * at_hour
        counts[slot, _COUNT.after_other_previous] += (
            other_previous >= 0 and rows.previous[1 - side, row] == other_previous
        ) * weight
        counts[slot, _COUNT.hour_and_recent] += at_hour * decay[1, records_away]
        counts[slot, _COUNT.known_and_same_hour] += known * weight * (rows.hour[row] == hour)
        counts[slot, _COUNT.known_and_weekday] += known * weight * (rows.weekday[row] == weekday)
        counts[slot, _COUNT.known_and_latest] += known * weight * decay[0, records_away]
        if follows and gap_h >= 0:
            shorter, longer = min(rows.gap_h[row], gap_h), max(rows.gap_h[row], gap_h)
            counts[slot, _COUNT.after_previous_and_a_like_gap] += (
                weight * ((shorter + 1) / (longer + 1)) ** 2
            )
            counts[slot, _COUNT.after_both_previous_and_known] += (
                known * weight * (rows.previous[1 - side, row] == other_previous)
            )
    return size, abs(rows.time_h[nearest] - time_h)


@numba.njit(cache=True, nogil=True)
def _fill_features(
    asked: _QuestionArrays,
    question: int,
    side: int,
    known: Ints,
    staleness_h: float,
    population: Population,
    candidates: Ints,
    counts: Floats,
    features: NDArray[np.float32],
) -> float:
    """Fills in the features, each of a size near 1. Returns the population's share of the rest."""
    totals = counts[: len(candidates)].sum(axis=0)
    previous, gap_h = asked.previous[side, question], asked.gap_h[question]
    is_unchanged = (known == asked.previous[1 - side, question]).any()
    soon = math.exp(-gap_h / 3) if gap_h >= 0 else 0.0
    period = int(asked.hour[question]) + 24 * (asked.weekday[question] > 4)
    by_known = population.by_known
    contexts = known[:_KNOWN_LOOKED_UP]
    rest_share = rest_given_known = 1.0
    for slot, item in enumerate(candidates):
        row = features[slot]
        row[:] = 0.0
        for at in range(_COUNTS):
            if counts[slot, at] > 1e-3:
                row[_LOG_COLUMNS[at]] = math.log(np.float32(1 + 3 * counts[slot, at])) / 2
                row[_SHARE_COLUMNS[at]] = 2 * counts[slot, at] / (totals[at] + 0.5)
        share, given_known = max(rest_share, 1e-9), max(rest_given_known, 1e-9)
        if item >= 0:
            share, own, own_known = (
                population.share[item],
                counts[slot, _COUNT.own],
                counts[slot, _COUNT.known],
            )
            # A user outside the population's sample is added to it.
            item_weight = max(population.item_weight[item], math.sqrt(own))
            given_known = explains = 0.0
            for context in contexts:
                weight = max(
                    context_weight(by_known, context, item), math.sqrt(own_known / len(known))
                )
                given_known += (
                    (weight + 0.5 * share) / (by_known.total[context] + 0.5) / len(contexts)
                )
                explains += weight / (item_weight + 0.5)
            rest_share, rest_given_known = rest_share - share, rest_given_known - given_known
            row[_COLUMN.is_own] = own > 0
            row[_COLUMN.loyalty] = population.loyalty[item]
            row[_COLUMN.known_given_item] = math.log(1 + 100 * explains) / 2
            row[_COLUMN.own_known_given_item] = 2 * own_known / (own + 0.5)
            if previous >= 0:
                row[_COLUMN.popularity_after_previous] = (
                    math.log(1 + 3 * context_weight(population.by_previous, previous, item)) / 2
                )
            usual = share * population.by_hour.total[period]
            row[_COLUMN.popularity_at_hour] = math.log(
                (context_weight(population.by_hour, period, item) + 2) / (usual + 2)
            )
            if item == previous:
                row[_COLUMN.is_previous] = 1.0
                row[_COLUMN.is_previous_and_soon] = 2 * soon
                row[_COLUMN.is_previous_and_known_unchanged] = is_unchanged
        row[_COLUMN.popularity] = math.log(share) / 3 + 2
        row[_COLUMN.popularity_given_known] = (
            math.log(given_known) / 3 + 2 if len(known) else row[_COLUMN.popularity]
        )
        row[_COLUMN.is_the_rest] = item < 0
        row[_COLUMN.has_known] = len(known) > 0
        row[_COLUMN.has_previous] = previous >= 0
        row[_COLUMN.gap] = math.log(2 + gap_h) / 3
        row[_COLUMN.known_unchanged] = is_unchanged
        row[_COLUMN.staleness] = math.log(1 + staleness_h / 24) / 3
        row[_COLUMN.known_history] = math.log(1 + totals[_COUNT.known]) / 2
    return max(rest_share, 0.0)
