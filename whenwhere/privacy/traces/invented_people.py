"""Invents people from a release. Each is the same in any shard, for one seed and release."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints, run_offsets
from whenwhere.base.database import query
from whenwhere.base.kernels import allocation_free
from whenwhere.base.randomness import keyed_uniform, keyed_uniforms, stream_of
from whenwhere.base.shards import Shard
from whenwhere.privacy.core.release import OTHER
from whenwhere.privacy.traces import marginals
from whenwhere.privacy.traces.days import draw_days, fit_bursts
from whenwhere.privacy.traces.generative_model import (
    AppModel,
    GenerativeModel,
    cumulative,
    likely_spread,
)
from whenwhere.privacy.traces.itineraries import draw_locations, draw_regular_places
from whenwhere.privacy.traces.release import (
    EVENNESS_CLASSES,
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
_SEARCH_STEPS, _CLOSE_ENOUGH_NATS = 9, 0.03


def invented_ids(release: Release, numbers: Ints) -> pl.Series:
    """Names people, numbered from 0, as `invented-001` and on, padded so that the ids sort."""
    return "invented-" + pl.Series(numbers + 1).cast(pl.String).str.zfill(len(str(release.people)))


class Traits(NamedTuple):
    """Holds what sets each invented person apart, before their days are drawn."""

    activity: Ints  # its class
    location_entropy: Floats
    app_entropy: Floats
    mobility: Floats  # the share of their steps that are moves


class InventedPeople:
    """Draws the private traces of one release, which may be handed out."""

    def __init__(self, release: Release, seed: int) -> None:
        self.release, self.model = release, GenerativeModel.of(release)
        self._levels = {
            side: cumulative(marginals.evenness(release, side)) for side in sides_of(release.terms)
        }
        self._burst_bins = fit_bursts(release, self.model.days)
        self._mobility = cumulative(marginals.mobility(release))
        self._max_records = self.model.days.max_days * self.model.days.max_records
        possible = RECORD_EDGES[:-1] <= self._max_records
        self._buckets = cumulative(marginals.records(release)[:-1] * possible)
        # Noise differs between releases, so their people are unrelated.
        self._seed = seed + abs(release.statistics["users"].values[0])

    def batches(self, shard: Shard | None = None) -> Iterator[pl.DataFrame]:
        """Yields the traces of everyone, or of a shard's share, in order, in one batch or more."""
        number, total = shard or (0, 1)
        numbers = np.arange(number, self.release.people, total)
        return map(self.traces, np.array_split(numbers, len(numbers) // _BATCH_PEOPLE + 1))

    def traces(self, numbers: Ints) -> pl.DataFrame:
        """Returns the rows of `synthetic_traces` for these people, who are numbered from 0."""
        terms, cells = self.release.terms, self.release.cells
        draw = functools.partial(keyed_uniforms, numbers, np.ones_like(numbers), self._seed)
        records = self._records(draw("bucket"), draw("records"))
        activity = bucket_of(records, cells.activity_edges)
        evenness = {
            side: _level(levels[activity], draw(f"{side} level"), draw(side))
            for side, levels in self._levels.items()
        }
        by_evenness = self._mobility[(evenness["location"] * EVENNESS_CLASSES).astype(np.int64)]
        traits = Traits(
            activity,
            evenness["location"] * np.log(records),
            evenness.get("app", 0) * np.log(records),
            _level(by_evenness, draw("mobility level"), draw("mobility")),
        )
        keys = stream_of(self._seed, "people") ^ numbers.astype(np.uint64)
        day, bin_, location, app = _invent(
            self.model, keys, run_offsets(records), traits, self._burst_bins
        )
        # One for each person, so that two records are never closer in time than their bins.
        within_bin = np.repeat(draw("second"), records)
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

    def _records(self, which_bucket: Floats, within_bucket: Floats) -> Ints:
        """Draws each person's number of records, from two uniform numbers each."""
        bucket = np.searchsorted(self._buckets, which_bucket)
        low = RECORD_EDGES[bucket]
        high = np.minimum(RECORD_EDGES[bucket + 1], self._max_records + 1)
        return np.asarray(low * (high / low) ** within_bucket, np.int64)


def _level(levels: Floats, which: Floats, within: Floats) -> Floats:
    """Draws numbers between 0 and 1, each from a row of cumulative shares of equal intervals."""
    return np.asarray(((levels < which[:, None]).sum(axis=1) + within) / levels.shape[1])


def _invent(
    model: GenerativeModel, keys: Ints, start: Ints, traits: Traits, burst_bins: float
) -> tuple[Ints, Ints, Ints, Ints]:
    """Draws each row's day, bin, location and app. `start` has each person's first row."""
    days, places, apps = model
    regular = draw_regular_places(model, keys)
    likely = regular.tilts_at(places, likely_spread(traits.location_entropy))
    day, bin_ = draw_days(days, keys, start, traits.activity, burst_bins, likely)
    pattern = days.pattern[days.day_type[day], bin_]

    def fill_locations(people: Ints, spread: Floats, location: Ints) -> None:
        """Fills in these people's locations, at these spreads over their places."""
        own = regular._replace(tilts=regular.tilts_at(places, spread))
        draw_locations(
            days, places, people, keys, start, own, spread, traits.mobility, day, bin_, location
        )

    location = _with_entropy(fill_locations, traits.location_entropy, start, len(places.zone))
    if apps is None:
        return day, bin_, location, np.zeros_like(location)
    fill_apps = functools.partial(_draw_apps, apps, keys, start, pattern, location)
    app = _with_entropy(fill_apps, traits.app_entropy, start, len(apps.apps.item))
    return day, bin_, location, app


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
    patterns: Ints,
    location: Ints,
    people: Ints,
    spread: Floats,
    app: Ints,
) -> None:
    """Fills in these people's apps, given each row's location and pattern of time."""
    for person in people:
        key = keys[person]
        for row in range(start[person], start[person + 1]):
            rank = lomax(keyed_uniform(key, APP_RANK, row - start[person]), spread[person])
            place, pattern = model.location_group[location[row]], patterns[row]
            arrival, best, winner, chosen = 0.0, np.inf, rank * CANDIDATES, 0
            for number in range(rank * CANDIDATES, (rank + 1) * CANDIDATES):
                arrival -= np.log(keyed_uniform(key, APP_RACE, number))
                if arrival > best * model.highest_tilt[pattern]:
                    break
                group = pick(model.favourite, keyed_uniform(key, FAVOURITE, number))
                if keyed_uniform(key, KEEP, number) > model.keeping[place, group]:
                    group = pick(model.substitute[place], keyed_uniform(key, SUBSTITUTE, number))
                if arrival < best * model.tilt[group, pattern]:
                    best, winner, chosen = arrival / model.tilt[group, pattern], number, group
            app[row] = draw_item(model.apps, chosen, keyed_uniform(key, APP, winner))
