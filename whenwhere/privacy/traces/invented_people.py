"""Invents people from a release. Each is the same in any shard, for one seed and release."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, run_offsets
from whenwhere.base.blas import one_blas_thread
from whenwhere.base.database import query
from whenwhere.base.kernels import allocation_free
from whenwhere.base.randomness import keyed_uniform, keyed_uniforms, stream_of
from whenwhere.base.shards import Shard
from whenwhere.privacy.core.release import OTHER
from whenwhere.privacy.traces import marginals
from whenwhere.privacy.traces.calibration import Targets, corrected
from whenwhere.privacy.traces.days import draw_days, fit_bursts
from whenwhere.privacy.traces.generative_model import (
    AppModel,
    GenerativeModel,
    cumulative,
    likely_spread,
)
from whenwhere.privacy.traces.itineraries import Itineraries, draw_locations, draw_regular_places
from whenwhere.privacy.traces.release import (
    EVENNESS_CLASSES,
    EVENNESS_LEVELS,
    RECORD_EDGES,
    Release,
    bucket_of,
    sides_of,
)
from whenwhere.privacy.traces.sampling import (
    APP,
    APP_RACE,
    APP_RANK,
    CANDIDATES,
    FAVOURITE,
    KEEP,
    SUBSTITUTE,
    draw_item,
    lomax,
    measure_entropy,
    pick,
)
from whenwhere.usage.records import NO_APP

_BATCH_PEOPLE = 4000
_TRIAL_PEOPLE, _TRIAL_RECORDS, _TRIAL_ROUNDS = 2000, 50_000, 4
_SEARCH_STEPS, _CLOSE_ENOUGH_NATS = 9, 0.03


def invented_ids(release: Release, numbers: Ints) -> pl.Series:
    """Names people, numbered from 0, as `invented-001` and on, padded so that the ids sort."""
    return "invented-" + pl.Series(numbers + 1).cast(pl.String).str.zfill(len(str(release.people)))


class Traits(NamedTuple):
    """Holds what sets each invented person apart, before their days are drawn."""

    activity: Ints  # its class
    has_work: Flags
    location_entropy: Floats
    app_entropy: Floats
    mobility: Floats  # the share of their steps that are moves


class InventedPeople:
    """Draws the private traces of one release, which may be handed out."""

    @one_blas_thread()
    def __init__(self, release: Release, seed: int) -> None:
        self.release, self.model = release, GenerativeModel.of(release)
        self._levels = {
            side: cumulative(marginals.evenness(release, side)) for side in sides_of(release.terms)
        }
        self._burst_bins = fit_bursts(release, self.model.days)
        self._without_work = cumulative(marginals.kinds(release))[:, 0]
        self._mobility = cumulative(marginals.mobility(release))
        self._max_records = self.model.days.max_days * self.model.days.max_records
        possible = RECORD_EDGES[:-1] <= self._max_records
        self._buckets = cumulative(marginals.records(release)[:-1] * possible)
        # Noise differs between releases, so their people are unrelated.
        self._seed = seed + abs(release.statistics["users"].values[0])
        self._calibrate()

    def batches(self, shard: Shard | None = None) -> Iterator[pl.DataFrame]:
        """Yields the traces of everyone, or of a shard's share, in order, in one batch or more."""
        number, total = shard or (0, 1)
        numbers = np.arange(number, self.release.people, total)
        return map(self.traces, np.array_split(numbers, len(numbers) // _BATCH_PEOPLE + 1))

    def traces(self, numbers: Ints) -> pl.DataFrame:
        """Returns the rows of `synthetic_traces` for these people, who are numbered from 0."""
        terms, cells = self.release.terms, self.release.cells
        keys, records, traits = self._people(numbers)
        rows = _itineraries(self.model, keys, records, traits, self._burst_bins)
        _, _, day, bin_, location = rows
        app = _apps(self.model, keys, run_offsets(records), traits, rows)
        # One for each person, so that two records are never closer in time than their bins.
        within_bin = np.repeat(
            keyed_uniforms(numbers, np.ones_like(numbers), self._seed, "second"), records
        )
        ids = invented_ids(self.release, numbers)
        apps = [*cells.listings["app"].ids, OTHER] if terms.has_apps else [NO_APP]
        drawn = pl.DataFrame(
            {
                "user_id": ids.gather(np.repeat(np.arange(len(ids)), records)),
                "local_date": pl.Series(cells.dates).gather(day),
                "second": ((bin_ + within_bin) * terms.bin_minutes * 60).astype(np.int64),
                "location_id": pl.Series([*cells.listings["location"].ids, OTHER]).gather(location),
                "app_id": pl.Series(apps).gather(app),
            }
        )
        return query("usage/time_traces", {"drawn": drawn}, timezone=terms.timezone)

    def _calibrate(self) -> None:
        """Corrects the model by trials, on as many of the first people as have enough records."""
        numbers = np.arange(min(self.release.people, _TRIAL_PEOPLE))
        enough = np.searchsorted(np.cumsum(self._people(numbers)[1]), _TRIAL_RECORDS) + 1
        people = self._people(numbers[:enough])
        targets = Targets.of(self.release, self.model)
        for _ in range(_TRIAL_ROUNDS):
            trial = _itineraries(self.model, *people, self._burst_bins)
            self.model = corrected(self.model, targets, trial)

    def _people(self, numbers: Ints) -> tuple[Ints, Ints, Traits]:
        """Draws these people's random keys, numbers of records, and traits."""
        draw = functools.partial(keyed_uniforms, numbers, np.ones_like(numbers), self._seed)
        records = self._records(draw("bucket"), draw("records"))
        activity = bucket_of(records, self.release.cells.activity_edges)
        evenness = {
            side: _level(levels[activity], draw(f"{side} level"), draw(side))
            for side, levels in self._levels.items()
        }
        by_evenness = self._mobility[(evenness["location"] * EVENNESS_CLASSES).astype(np.int64)]
        without_work = self._without_work[(evenness["location"] * EVENNESS_LEVELS).astype(np.int64)]
        traits = Traits(
            activity,
            draw("work") > without_work,
            evenness["location"] * np.log(records),
            evenness.get("app", 0) * np.log(records),
            _level(by_evenness, draw("mobility level"), draw("mobility")),
        )
        keys = stream_of(self._seed, "people") ^ numbers.astype(np.uint64)
        return keys, records, traits

    def _records(self, which_bucket: Floats, within_bucket: Floats) -> Ints:
        """Draws each person's number of records, from two uniform numbers each."""
        bucket = np.searchsorted(self._buckets, which_bucket)
        low = RECORD_EDGES[bucket]
        high = np.minimum(RECORD_EDGES[bucket + 1], self._max_records + 1)
        return np.asarray(low * (high / low) ** within_bucket, np.int64)


def _level(levels: Floats, which: Floats, within: Floats) -> Floats:
    """Draws numbers between 0 and 1, each from a row of cumulative shares of equal intervals."""
    return np.asarray(((levels < which[:, None]).sum(axis=1) + within) / levels.shape[1])


def _itineraries(
    model: GenerativeModel, keys: Ints, records: Ints, traits: Traits, burst_bins: float
) -> Itineraries:
    """Draws the day, bin and location of each of these people's records."""
    days, places, start = model.days, model.locations, run_offsets(records)
    regular = draw_regular_places(model, keys, traits.has_work)
    likely = regular.tilts_at(places, likely_spread(traits.location_entropy))
    day, bin_ = draw_days(days, keys, start, traits.activity, regular.kind, burst_bins, likely)

    def fill_locations(people: Ints, spread: Floats, location: Ints) -> None:
        """Fills in these people's locations, at these spreads over their places."""
        own = regular._replace(tilts=regular.tilts_at(places, spread))
        draw_locations(
            days, places, people, keys, start, own, spread, traits.mobility, day, bin_, location
        )

    location = _with_entropy(fill_locations, traits.location_entropy, start, len(places.zone))
    return Itineraries(regular, np.repeat(np.arange(len(keys)), records), day, bin_, location)


def _apps(
    model: GenerativeModel, keys: Ints, start: Ints, traits: Traits, rows: Itineraries
) -> Ints:
    """Draws each row's app, or gives 0 if there are none. `start` has each person's first row."""
    if model.apps is None:
        return np.zeros_like(rows.location)
    time = model.apps.time[model.days.day_type[rows.day], rows.bin_]
    fill = functools.partial(_draw_apps, model.apps, keys, start, time, rows.location)
    return _with_entropy(fill, traits.app_entropy, start, len(model.apps.apps.item))


def _with_entropy(
    fill: Callable[[Ints, Floats, Ints], None], wanted: Floats, start: Ints, size: int
) -> Ints:
    """Draws each row's item, of `size` items, so that each person has the `wanted` entropy.

    A person's own items are ranked from the most used. `fill` draws some people's rows at a given
    spread over those ranks, and that spread is searched for.
    """
    items, counts = np.empty(start[-1], np.int64), np.zeros(size, np.int64)
    people, nats, best = np.arange(len(wanted)), np.empty(len(wanted)), np.zeros(len(wanted))
    low, high, best_miss = best - 5, np.log(20.0 * np.diff(start)), best + np.inf
    for _ in range(_SEARCH_STEPS):
        middle = (low + high) / 2
        fill(people, np.exp(middle), items)
        measure_entropy(people, start, items, counts, nats)
        miss = np.abs(nats - wanted)
        people = people[miss[people] >= _CLOSE_ENOUGH_NATS]
        best, best_miss = np.where(miss < best_miss, middle, best), np.minimum(miss, best_miss)
        low, high = np.where(nats < wanted, (middle, high), (low, middle))
    fill(people, np.exp(best), items)
    return items


@allocation_free
def _draw_apps(
    model: AppModel,
    keys: Ints,
    start: Ints,
    times: Ints,
    location: Ints,
    people: Ints,
    spread: Floats,
    app: Ints,
) -> None:
    """Fills in these people's apps, given each row's location and time."""
    for person in people:
        key = keys[person]
        for row in range(start[person], start[person + 1]):
            rank = lomax(keyed_uniform(key, APP_RANK, row - start[person]), spread[person])
            place, time = model.location_group[location[row]], times[row]
            arrival, best, winner, chosen = 0.0, np.inf, rank * CANDIDATES, 0
            for number in range(rank * CANDIDATES, (rank + 1) * CANDIDATES):
                arrival -= np.log(keyed_uniform(key, APP_RACE, number))
                if arrival > best * model.highest_tilt[time]:
                    break
                group = pick(model.favourite, keyed_uniform(key, FAVOURITE, number))
                if keyed_uniform(key, KEEP, number) > model.keeping[place, group]:
                    group = pick(model.substitute[place], keyed_uniform(key, SUBSTITUTE, number))
                if arrival < best * model.tilt[group, time]:
                    best, winner, chosen = arrival / model.tilt[group, time], number, group
            app[row] = draw_item(model.apps, chosen, keyed_uniform(key, APP, winner))
