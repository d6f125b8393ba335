"""Invents people from a release. Each is the same in any shard, for one seed and release."""

import functools
from collections.abc import Iterator

import numba
import numpy as np
import polars as pl

from whenwhere.arrays import Floats, Ints, run_offsets
from whenwhere.database import query
from whenwhere.kernels import allocation_free
from whenwhere.randomness import keyed_uniform, keyed_uniforms, stream_of
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.shards import Shard
from whenwhere.usage.private import marginals
from whenwhere.usage.private.generative_model import (
    AppModel,
    GenerativeModel,
    GroupedItems,
    LocationModel,
    cumulative,
)
from whenwhere.usage.private.release import EVENNESS_LEVELS, OTHER, RANKS, RECORD_EDGES, Release
from whenwhere.usage.records import SIDES, Side

_BATCH_PEOPLE = 4000
_SEARCH_STEPS = 9
_HOURS_BLUR_SHARE = 0.5  # the share of a day's activity over which a location's hours are blurred
# Each person's random numbers, by what they decide.
_ZONE, _LOCATION, _LOCATION_RANK, _APP_RANK, _FAVOURITE, _KEEP, _SUBSTITUTE, _APP = range(8)
_PHASE, _BLUR, _MOMENT, _DATE = range(8, 12)


def invented_ids(release: Release, numbers: Ints) -> pl.Series:
    """Names people, numbered from 0, as `invented-001` and on, padded so that the ids sort."""
    return "invented-" + pl.Series(numbers + 1).cast(pl.String).str.zfill(len(str(release.people)))


class InventedPeople:
    """It draws the private traces of one release, which may be handed out."""

    def __init__(self, release: Release, seed: int) -> None:
        self.release, self.model = release, GenerativeModel.of(release)
        self._levels = {side: cumulative(marginals.evenness(release, side)) for side in SIDES}
        days = np.count_nonzero(marginals.days(release))
        self._most_records = days * MINUTES_PER_DAY // release.terms.bin_minutes
        possible = RECORD_EDGES[:-1] <= self._most_records
        self._buckets = cumulative(marginals.records(release)[:-1] * possible)
        # Noise differs between releases, so their people are unrelated.
        self._seed = seed + abs(release.statistics["users"].values[0])

    def batches(self, shard: Shard | None = None) -> Iterator[pl.DataFrame]:
        """Everyone in order, or a shard's share of them. There is always a first batch."""
        number, total = shard or (0, 1)
        numbers = np.arange(number, self.release.people, total)
        return map(self.traces, np.array_split(numbers, len(numbers) // _BATCH_PEOPLE + 1))

    def traces(self, numbers: Ints) -> pl.DataFrame:
        """The rows of `synthetic_traces` for these people, who are numbered from 0."""
        terms, cells = self.release.terms, self.release.cells
        draw = functools.partial(keyed_uniforms, numbers, np.ones_like(numbers), self._seed)
        records = self._records(draw("bucket"), draw("records"))
        of_locations, of_apps = [
            self._evenness(side, records, draw(f"{side} level"), draw(side)) * np.log(records)
            for side in SIDES
        ]
        stream = stream_of(self._seed, "people")
        start = run_offsets(records)
        location, app, day, slot = _invent(
            self.model, numbers, start, of_locations, of_apps, stream
        )
        within_slot = keyed_uniforms(numbers, records, self._seed, "second")
        ids = invented_ids(self.release, numbers)
        drawn = pl.DataFrame(
            {
                "user_id": ids.gather(np.repeat(np.arange(len(ids)), records)),
                "local_date": pl.Series(cells.dates).gather(day),
                "second": ((slot + within_slot) * terms.slot_minutes * 60).astype(np.int64),
                "location_id": pl.Series([*cells.listings["location"].ids, OTHER]).gather(location),
                "app_id": pl.Series([*cells.listings["app"].ids, OTHER]).gather(app),
            }
        )
        return query("usage/time_traces", {"drawn": drawn}, timezone=terms.timezone)

    def _records(self, which_bucket: Floats, within_bucket: Floats) -> Ints:
        bucket = np.searchsorted(self._buckets, which_bucket)
        low, high = (
            RECORD_EDGES[bucket],
            np.minimum(RECORD_EDGES[bucket + 1], self._most_records + 1),
        )
        return np.asarray(low * (high / low) ** within_bucket, np.int64)

    def _evenness(self, side: Side, records: Ints, which_level: Floats, within: Floats) -> Floats:
        activity = np.searchsorted(self.release.cells.activity_edges[1:], records, side="right")
        levels = self._levels[side][activity]
        return np.asarray(((levels < which_level[:, None]).sum(axis=1) + within) / EVENNESS_LEVELS)


@numba.njit(cache=True, nogil=True)
def _invent(
    model: GenerativeModel,
    numbers: Ints,
    start: Ints,
    location_entropy: Floats,
    app_entropy: Floats,
    stream: np.uint64,
) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's location, app, day and slot.

    A person's own locations and apps are ranked from the most used. How widely the
    rows are spread over them is searched for, until the person has the entropy they drew.
    """
    location_rank, location, app, day, slot = np.empty((5, start[-1]), np.int64)
    counts = np.zeros(max(len(model.location_group), len(model.app_group)), np.int64)
    for person in range(len(numbers)):
        key, rows = stream ^ np.uint64(numbers[person]), slice(start[person], start[person + 1])
        for side in range(2):
            wanted = (location_entropy[person], app_entropy[person])[side]
            low, high = -5.0, np.log(20.0 * len(location_rank[rows]))
            best, best_miss = 0.0, np.inf
            for step in range(_SEARCH_STEPS + 1):
                log_spread = (low + high) / 2 if step < _SEARCH_STEPS else best
                if side == 0:
                    _draw_locations(
                        model.locations,
                        key,
                        np.exp(log_spread),
                        location_rank[rows],
                        location[rows],
                    )
                else:
                    groups = model.location_group[location[rows]]
                    _draw_apps(model.apps, key, np.exp(log_spread), groups, app[rows])
                miss = _entropy(app[rows] if side else location[rows], counts) - wanted
                if abs(miss) < best_miss:
                    best, best_miss = log_spread, abs(miss)
                low, high = (log_spread, high) if miss < 0 else (low, log_spread)
        _draw_times(
            model, key, location_rank[rows], location[rows], app[rows], day[rows], slot[rows]
        )
    return location, app, day, slot


@allocation_free
def _draw_locations(
    model: LocationModel, key: np.uint64, spread: float, location_rank: Ints, location: Ints
) -> None:
    main_zone = _pick(model.main_zone, keyed_uniform(key, _ZONE, 0))
    for row in range(len(location_rank)):
        location_rank[row] = _lomax(
            (row + keyed_uniform(key, _LOCATION_RANK, row)) / len(location_rank), spread
        )
        if row and location_rank[row] == location_rank[row - 1]:
            location[row] = location[row - 1]
            continue
        zone = main_zone
        if location_rank[row]:
            zone = _pick(model.other_zone[main_zone], keyed_uniform(key, _ZONE, location_rank[row]))
        location[row] = _draw_item(
            model.locations, zone, keyed_uniform(key, _LOCATION, location_rank[row])
        )


@allocation_free
def _draw_apps(
    model: AppModel, key: np.uint64, spread: float, location_group: Ints, app: Ints
) -> None:
    for row in range(len(app)):
        app_rank = _lomax(keyed_uniform(key, _APP_RANK, row), spread)
        group = _pick(model.favourite, keyed_uniform(key, _FAVOURITE, app_rank))
        if keyed_uniform(key, _KEEP, app_rank) > model.keeping[location_group[row], group]:
            substitutes = model.substitute[location_group[row]]
            group = _pick(substitutes, keyed_uniform(key, _SUBSTITUTE, app_rank))
        app[row] = _draw_item(model.apps, group, keyed_uniform(key, _APP, app_rank))


@numba.njit(cache=True, nogil=True)
def _draw_times(
    model: GenerativeModel,
    key: np.uint64,
    location_rank: Ints,
    location: Ints,
    app: Ints,
    day: Ints,
    slot: Ints,
) -> None:
    """Rows come in the order of their locations, so each location gets its own part of the day."""
    times, phase = model.times, keyed_uniform(key, _PHASE, 0)
    slots = times.moment.shape[2] // 2
    weights = np.empty(times.by_rank.shape[1])
    for row in range(len(location_rank)):
        rank, total = min(location_rank[row], RANKS - 1), 0.0
        for pattern in range(len(weights)):
            total += (
                times.by_location[model.location_group[location[row]], pattern]
                * times.by_app[model.app_group[app[row]], pattern]
                * times.by_rank[rank, pattern]
            )
            weights[pattern] = total
        along_day = (
            phase + row / len(location_rank) + _HOURS_BLUR_SHARE * keyed_uniform(key, _BLUR, row)
        )
        pattern = _pick(weights, along_day % 1 * total)
        moment = _pick(times.moment[rank, pattern], keyed_uniform(key, _MOMENT, row))
        slot[row] = moment % slots
        day[row] = _pick(times.date[moment // slots], keyed_uniform(key, _DATE, row))


@allocation_free
def _lomax(uniform: float, spread: float) -> int:
    """A Lomax variate: a few numbers take most draws, and a long tail takes the rest."""
    return int(spread * ((1 - uniform + 1e-12) ** -0.5 - 1))


@allocation_free
def _pick(cumulative_shares: Floats, uniform: float) -> int:
    low, high = 0, len(cumulative_shares) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative_shares[middle] <= uniform else (low, middle)
    return low


@allocation_free
def _draw_item(grouped: GroupedItems, group: int, uniform: float) -> int:
    first, end = grouped.start[group], grouped.start[group + 1]
    before, after = grouped.cumulative[first], grouped.cumulative[end]
    along = before + uniform * (after - before)
    return int(grouped.item[first + _pick(grouped.cumulative[first + 1 : end + 1], along)])


@allocation_free
def _entropy(items: Ints, counts: Ints) -> float:
    """`counts` is all zero before and after."""
    for item in items:
        counts[item] += 1
    entropy = 0.0
    for item in items:
        if counts[item]:
            entropy -= counts[item] / len(items) * np.log(counts[item] / len(items))
            counts[item] = 0
    return entropy
