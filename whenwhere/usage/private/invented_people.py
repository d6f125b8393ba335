"""Invents people from a release. Each is the same in any shard, for one seed and release."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numba
import numpy as np
import polars as pl

from whenwhere.arrays import Floats, Ints, run_offsets
from whenwhere.database import query
from whenwhere.kernels import allocation_free
from whenwhere.randomness import keyed_uniform, keyed_uniforms, stream_of
from whenwhere.shards import Shard
from whenwhere.usage.private import marginals
from whenwhere.usage.private.generative_model import (
    AppModel,
    GenerativeModel,
    cumulative,
    likely_spread,
)
from whenwhere.usage.private.itineraries import (
    draw_days,
    draw_locations,
    draw_regular_places,
    fit_bursts,
    rank_shares,
)
from whenwhere.usage.private.release import EVENNESS_CLASSES, OTHER, RECORD_EDGES, Release
from whenwhere.usage.private.sampling import (
    APP,
    APP_RACE,
    APP_RANK,
    CANDIDATES,
    FAVOURITE,
    KEEP,
    SUBSTITUTE,
    draw_item,
    entropy,
    lomax,
    pick,
)
from whenwhere.usage.records import SIDES

_BATCH_PEOPLE = 4000
_SEARCH_STEPS, _CLOSE_ENOUGH_NATS = 9, 0.03


def invented_ids(release: Release, numbers: Ints) -> pl.Series:
    """Names people, numbered from 0, as `invented-001` and on, padded so that the ids sort."""
    return "invented-" + pl.Series(numbers + 1).cast(pl.String).str.zfill(len(str(release.people)))


class Traits(NamedTuple):
    """What sets each person apart, before their days are drawn."""

    activity: Ints  # its class
    location_entropy: Floats
    app_entropy: Floats
    mobility: Floats  # the share of their steps that are moves


class InventedPeople:
    """It draws the private traces of one release, which may be handed out."""

    def __init__(self, release: Release, seed: int) -> None:
        self.release, self.model = release, GenerativeModel.of(release)
        self._levels = {side: cumulative(marginals.evenness(release, side)) for side in SIDES}
        self._burst_bins = fit_bursts(release, self.model.days)
        self._mobility = cumulative(marginals.mobility(release))
        self._most_records = self.model.days.most_days * self.model.days.most_records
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
        activity = np.searchsorted(cells.activity_edges[1:], records, side="right")
        of_locations, of_apps = (
            _level(self._levels[side][activity], draw(f"{side} level"), draw(side))
            for side in SIDES
        )
        by_evenness = self._mobility[(of_locations * EVENNESS_CLASSES).astype(np.int64)]
        traits = Traits(
            activity,
            of_locations * np.log(records),
            of_apps * np.log(records),
            _level(by_evenness, draw("mobility level"), draw("mobility")),
        )
        stream = stream_of(self._seed, "people")
        day, bin_, location, app = _invent(
            self.model, numbers, run_offsets(records), traits, self._burst_bins, stream
        )
        # One for each person, so that two records are never closer in time than their bins.
        within_bin = np.repeat(draw("second"), records)
        ids = invented_ids(self.release, numbers)
        drawn = pl.DataFrame(
            {
                "user_id": ids.gather(np.repeat(np.arange(len(ids)), records)),
                "local_date": pl.Series(cells.dates).gather(day),
                "second": ((bin_ + within_bin) * terms.bin_minutes * 60).astype(np.int64),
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


def _level(levels: Floats, which: Floats, within: Floats) -> Floats:
    """Draws numbers between 0 and 1, each from a row of cumulative shares of equal intervals."""
    return np.asarray(((levels < which[:, None]).sum(axis=1) + within) / levels.shape[1])


@numba.njit(cache=True, nogil=True)
def _invent(
    model: GenerativeModel,
    numbers: Ints,
    start: Ints,
    traits: Traits,
    burst_bins: float,
    stream: np.uint64,
) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's day, bin, location and app.

    A person's own locations and apps are ranked from the most used. How widely the
    rows are spread over them is searched for, until the person has the entropy they drew.
    """
    days, bins, locations, apps = np.empty((4, start[-1]), np.int64)
    counts = np.zeros(max(len(model.locations.zone), len(model.apps.apps.item)), np.int64)
    for person in range(len(numbers)):
        key, rows = stream ^ np.uint64(numbers[person]), slice(start[person], start[person + 1])
        day, bin_, location, app = days[rows], bins[rows], locations[rows], apps[rows]
        regular = draw_regular_places(model, key)
        likely = rank_shares(model.locations, likely_spread(traits.location_entropy[person]))
        draw_days(
            model.days, key, traits.activity[person], burst_bins, regular.times, likely, day, bin_
        )
        pattern = np.empty_like(day)
        for row in range(len(day)):
            pattern[row] = model.days.pattern[model.days.day_type[day[row]], bin_[row]]
        for side in range(2):
            wanted = (traits.location_entropy[person], traits.app_entropy[person])[side]
            low, high = -5.0, np.log(20.0 * len(day))
            best, best_miss = 0.0, np.inf
            for step in range(_SEARCH_STEPS + 1):
                log_spread = (low + high) / 2 if step < _SEARCH_STEPS else best
                spread, mobility = np.exp(log_spread), traits.mobility[person]
                if side == 0:
                    draw_locations(model, key, regular, spread, mobility, day, bin_, location)
                else:
                    _draw_apps(model.apps, key, spread, pattern, location, app)
                miss = entropy(app if side else location, counts) - wanted
                if abs(miss) < _CLOSE_ENOUGH_NATS:
                    break
                if abs(miss) < best_miss:
                    best, best_miss = log_spread, abs(miss)
                low, high = (log_spread, high) if miss < 0 else (low, log_spread)
    return days, bins, locations, apps


@allocation_free
def _draw_apps(
    model: AppModel,
    key: np.uint64,
    spread: float,
    patterns: Ints,
    location: Ints,
    app: Ints,
) -> None:
    for row in range(len(app)):
        first = lomax(keyed_uniform(key, APP_RANK, row), spread) * CANDIDATES
        place, pattern = model.location_group[location[row]], patterns[row]
        arrival, best, winner, winning_group = 0.0, np.inf, first, 0
        for number in range(first, first + CANDIDATES):
            arrival -= np.log(keyed_uniform(key, APP_RACE, number))
            if arrival > best * model.highest_tilt[pattern]:
                break
            group = pick(model.favourite, keyed_uniform(key, FAVOURITE, number))
            if keyed_uniform(key, KEEP, number) > model.keeping[place, group]:
                group = pick(model.substitute[place], keyed_uniform(key, SUBSTITUTE, number))
            if arrival < best * model.tilt[group, pattern]:
                best, winner, winning_group = arrival / model.tilt[group, pattern], number, group
        app[row] = draw_item(model.apps, winning_group, keyed_uniform(key, APP, winner))
