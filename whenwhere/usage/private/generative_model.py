"""The model that invented people are drawn from, estimated from a release alone.

As in the app usage model, patterns in time are shared, and each person has their own places and
apps.
"""

from typing import NamedTuple, Self

import numpy as np

from whenwhere.arrays import Floats, Ints, run_offsets, sums_by
from whenwhere.usage.private import marginals
from whenwhere.usage.private.denoising import joint_shares
from whenwhere.usage.private.location_pairs import zones_and_pairs
from whenwhere.usage.private.release import Release

_FITTING_ROUNDS = 10
_HIGHEST_RANK_FACTOR = 3


class GroupedItems(NamedTuple):
    """The items of each group, to be drawn by their shares."""

    start: Ints
    item: Ints
    cumulative: Floats

    @classmethod
    def of(cls, group: Ints, shares: Floats) -> Self:
        """Sorts the items by group, and accumulates their shares in that order."""
        order = np.argsort(group, kind="stable")
        return cls(run_offsets(np.bincount(group)), order, np.append(0, np.cumsum(shares[order])))


class LocationModel(NamedTuple):
    """A person draws a main zone, zones near it, and then a location within each."""

    main_zone: Floats  # cumulative
    other_zone: Floats  # cumulative, by the main location's zone
    locations: GroupedItems  # by zone


class AppModel(NamedTuple):
    """A person keeps a favourite app wherever the location's own shares of apps allow it."""

    favourite: Floats  # cumulative, over groups of apps
    keeping: Floats  # its chance, by group of locations and of apps
    substitute: Floats  # cumulative, by group of locations
    apps: GroupedItems  # by group


class TimeFactors(NamedTuple):
    """A pattern's weight for a record is the product of three factors."""

    by_location: Floats
    by_app: Floats
    by_rank: Floats
    moment: Floats  # cumulative over type of day and slot, by rank and pattern
    date: Floats  # cumulative, by type of day


class GenerativeModel(NamedTuple):
    """These are all the distributions that a person is drawn from, as arrays for a kernel."""

    location_group: Ints
    app_group: Ints
    locations: LocationModel
    apps: AppModel
    times: TimeFactors

    @classmethod
    def of(cls, release: Release) -> Self:
        """Denoises the release's statistics. It reads no real data, and so spends no budget."""
        locations, apps = marginals.items(release, "location"), marginals.items(release, "app")
        location_group, app_group = (np.array(release.cells.groups[s]) for s in ("location", "app"))
        margins = sums_by(location_group, locations), sums_by(app_group, apps)
        uses = joint_shares(release.statistics["location_apps"].sigmas, *margins)
        zone, pairs = zones_and_pairs(release, locations)
        local = uses / (margins[0][:, None] + 1e-300)
        return cls(
            location_group,
            app_group,
            LocationModel(
                cumulative(pairs.sum(axis=1)), cumulative(pairs), GroupedItems.of(zone, locations)
            ),
            AppModel(
                cumulative(margins[1]),
                local / (margins[1] + 1e-300),
                cumulative(np.maximum(local - margins[1], 0) + 1e-12 * local),
                GroupedItems.of(app_group, apps),
            ),
            _time_factors(release, uses),
        )


def cumulative(shares: Floats) -> Floats:
    """Accumulates shares along the last axis, scaled to end at 1."""
    sums = np.cumsum(shares, axis=-1)
    return np.divide(sums, sums[..., -1:], out=np.ones_like(sums), where=sums[..., -1:] > 0)


def _time_factors(release: Release, uses: Floats) -> TimeFactors:
    is_weekend = np.array([date.weekday() > 4 for date in release.cells.dates])
    days = marginals.days(release) * np.array([~is_weekend, is_weekend])
    hours = marginals.hours(release)
    hours *= (days.sum(axis=1) / hours.sum(axis=(0, 2)))[:, None]
    in_pattern = np.equal.outer(
        np.unique(release.cells.pattern_of_slot), release.cells.pattern_of_slot
    )
    rank_times = hours.sum(axis=1) @ in_pattern.T
    location_times, app_times = (
        joint_shares(release.statistics[f"{side}_times"].sigmas, margin, rank_times.sum(axis=0))
        for side, margin in (("location", uses.sum(axis=1)), ("app", uses.sum(axis=0)))
    )
    moments = (hours[:, None] * in_pattern[:, None]).reshape(*rank_times.shape, -1)
    factors = _factors(uses, location_times, app_times, rank_times)
    return TimeFactors(*factors, cumulative(moments), cumulative(days))


def _factors(
    uses: Floats, location_times: Floats, app_times: Floats, rank_times: Floats
) -> tuple[Floats, Floats, Floats]:
    """Proportional fitting, so that patterns meet all three tables at once.

    A person's locations are ranked at random, though a real office may be nobody's main one. So the
    rank only tilts the hours, and the location and the app have the last word.
    """
    by_location, by_app = np.ones_like(location_times), np.ones_like(app_times)
    by_rank = np.ones_like(rank_times)

    def fitted() -> tuple[Floats, Floats, Floats]:
        """The three tables, as the factors now give them."""
        ranked = by_location * by_rank[:, None]
        scale = rank_times.sum(axis=1)[:, None, None] * uses / (ranked @ by_app.T + 1e-300)
        of_ranks = ranked * (scale @ by_app)
        return of_ranks.sum(axis=0), by_app * (scale.mT @ ranked).sum(axis=0), of_ranks.sum(axis=1)

    for _ in range(_FITTING_ROUNDS):
        by_rank *= (rank_times + 1e-30) / (fitted()[2] + 1e-30)
        np.clip(by_rank, 1 / _HIGHEST_RANK_FACTOR, _HIGHEST_RANK_FACTOR, out=by_rank)
        by_location *= (location_times + 1e-30) / (fitted()[0] + 1e-30)
        by_app *= (app_times + 1e-30) / (fitted()[1] + 1e-30)
    return by_location, by_app, by_rank
