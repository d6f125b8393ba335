"""The model that invented people are drawn from, estimated from a release alone.

As in the app usage model, patterns in time are shared, and each person has their own places and
apps.
"""

from typing import NamedTuple, Self

import numpy as np

from whenwhere.base.arrays import Floats, Ints, run_offsets, sums_by
from whenwhere.privacy.traces import marginals
from whenwhere.privacy.traces.denoising import joint_shares
from whenwhere.privacy.traces.location_pairs import LocationPairs
from whenwhere.privacy.traces.release import (
    EVENNESS_LEVELS,
    RANKS,
    RECORD_EDGES,
    Release,
    bucket_of,
)
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.predict.blas import one_blas_thread

_FITTING_ROUNDS = 10
_MIN_MEAN_TILT = 0.5  # or an app that noise put at a location would crowd out the others there
_SUREST_SHORTNESS = 5  # so that a few pairs do not set the bar for a direct move
_ALIKE_HOURS = 1.5
_USUAL_USERS = 0.95
_IDLE_DATE_SHARE = 0.05  # of the busiest date's records
_IDLE_BIN_SHARE = 0.01  # of the busiest bin's records


class GroupedItems(NamedTuple):
    """Holds the items of each group, to be drawn by their shares."""

    start: Ints
    item: Ints
    cumulative: Floats

    @classmethod
    def of(cls, group: Ints, shares: Floats) -> Self:
        """Sorts the items by group, and accumulates their shares in that order."""
        order = np.argsort(group, kind="stable")
        return cls(run_offsets(np.bincount(group)), order, np.append(0, np.cumsum(shares[order])))


class LocationModel(NamedTuple):
    """Holds where people live, which places they go to from there, and by which way."""

    zone: Ints  # of each location
    locations: GroupedItems  # by zone
    home: Floats  # cumulative, over locations
    from_home: Floats  # cumulative over zones, by the home's zone
    move: Floats  # cumulative over zones, by the zone that is left
    closeness: Floats  # how much likelier than by chance a move joins two zones
    direct: Floats  # the chance that the way between two zones takes a single move
    tilt: Floats  # a location's share in each pattern and then at each rank, over its usual share
    highest_tilt: Floats
    rank_weights: Floats  # they make the ranks of all people together have their released shares
    move_log_odds: Floats  # by bucket of the gap, against those of any step


class AppModel(NamedTuple):
    """Holds which apps are used, by location and by time.

    A person keeps a favourite app wherever the location's own shares of apps allow it.
    """

    location_group: Ints
    favourite: Floats  # cumulative, over groups of apps
    keeping: Floats  # its chance, by group of locations and of apps
    substitute: Floats  # cumulative, by group of locations
    tilt: Floats  # by group of apps and pattern
    highest_tilt: Floats
    apps: GroupedItems  # by group


class DayModel(NamedTuple):
    """Holds on which dates, and in which bins of the day, people have their records."""

    date_share: Floats
    day_number: Ints  # of each date, counted from the first
    day_type: Ints  # of each date: 1 on a day off
    sizes: Floats  # cumulative over buckets of records a day, by class of activity
    bins: Floats  # shares by rank of location, type of day and bin
    pattern: Ints  # by type of day and bin
    max_days: int  # of a person: the dates on which phones are used much at all
    max_records: int  # in a day: the bins in which phones are used at all

    def rank_times(self) -> Floats:
        """Returns the shares of records by rank of location and pattern of time."""
        return np.array([sums_by(self.pattern, rank) for rank in self.bins])


class GenerativeModel(NamedTuple):
    """Holds all the distributions that a person is drawn from, as arrays for a kernel."""

    days: DayModel
    locations: LocationModel
    apps: AppModel | None

    @classmethod
    @one_blas_thread()
    def of(cls, release: Release) -> Self:
        """Estimates the model from a release. It reads no real data, and so spends no budget."""
        days = _day_model(release)
        rank_times = days.rank_times()
        shares = marginals.items(release, "location")
        likeness = _pattern_likeness(days)
        location_times = joint_shares(
            release.statistics["location_times"].sigmas,
            sums_by(np.array(release.cells.groups["location"]), shares),
            rank_times.sum(axis=0),
            likeness,
        )
        return cls(
            days,
            _location_model(release, shares, location_times, rank_times),
            _app_model(release, location_times, likeness) if release.terms.has_apps else None,
        )


def cumulative(shares: Floats) -> Floats:
    """Accumulates shares along the last axis, scaled to end at 1."""
    sums = np.cumsum(shares, axis=-1)
    return np.divide(sums, sums[..., -1:], out=np.ones_like(sums), where=sums[..., -1:] > 0)


def _day_model(release: Release) -> DayModel:
    """Estimates from a release on which dates and in which bins people have records."""
    dates = np.array(release.cells.dates, "M8[D]")
    days_off = release.cells.days_off
    is_off = (
        ~np.is_busday(dates) if days_off is None else np.isin(dates, np.array(days_off, "M8[D]"))
    )
    day_type, date_share = is_off.astype(np.int64), marginals.days(release)
    hours = marginals.hours(release)
    hours *= (sums_by(day_type, date_share, 2) / hours.sum(axis=(0, 2)))[:, None]
    hours += 1e-15  # the dates may lack one type of day
    slot = np.arange(0, MINUTES_PER_DAY, release.terms.bin_minutes) // release.terms.slot_minutes
    by_bin = hours.sum(axis=(0, 1))[slot]
    return DayModel(
        date_share,
        (dates - dates[0]).astype(np.int64),
        day_type,
        cumulative(marginals.day_sizes(release)),
        np.ascontiguousarray(hours[:, :, slot] / hours[:, :, slot].sum()),
        np.ascontiguousarray(np.resize(release.cells.pattern_of_slot, hours.shape[1:])[:, slot]),
        int((date_share > _IDLE_DATE_SHARE * date_share.max()).sum()),
        int((by_bin > _IDLE_BIN_SHARE * by_bin.max()).sum()),
    )


def _pattern_likeness(days: DayModel) -> Floats:
    """Returns how alike each two patterns are, by their hours apart, on whichever type of day."""
    angle = np.linspace(0, 2 * np.pi, days.pattern.shape[1], endpoint=False)
    shares = days.bins.sum(axis=0)
    middle = np.arctan2(*(sums_by(days.pattern, shares * axis(angle)) for axis in (np.sin, np.cos)))
    hours_apart = np.arccos(np.cos(middle[:, None] - middle)) * 12 / np.pi
    return np.asarray(np.exp(-hours_apart / _ALIKE_HOURS))


def _location_model(
    release: Release, shares: Floats, location_times: Floats, rank_times: Floats
) -> LocationModel:
    """Estimates where people live and go, from a release and its denoised shares.

    Given the time, a location says nothing of its rank. So homes lie where the nights are.
    """
    in_patterns = _conditional(location_times) / location_times.sum(axis=0)
    at_ranks = in_patterns @ _conditional(rank_times)[: RANKS - 1].T
    tilt = np.hstack([in_patterns, at_ranks])[release.cells.groups["location"]] + 1e-12
    zone, from_home, moves = LocationPairs.of(release, shares)
    # A way is the more surely one move, the more it is like moves and unlike trips from home.
    shortness = (_conditional(moves) + 1e-12) / (_conditional(from_home) + 1e-12)
    gaps = marginals.gaps(release)[:-1]
    return LocationModel(
        zone,
        GroupedItems.of(zone, shares),
        cumulative(shares * tilt[:, -2]),
        cumulative(from_home),
        cumulative(moves),
        _conditional(moves) / (moves.sum(axis=0) + 1e-300),
        shortness / np.average(np.minimum(shortness, _SUREST_SHORTNESS), weights=moves + 1e-300),
        tilt,
        tilt.max(axis=0),
        _rank_weights(release, rank_times.sum(axis=1)),
        np.log(gaps[:, 1] / gaps[:, 0] * gaps[:, 0].sum() / gaps[:, 1].sum()),
    )


def _rank_weights(release: Release, wanted: Floats) -> Floats:
    """Returns weights by rank of location that rake all people's ranks to the `wanted` shares."""
    activity = bucket_of(RECORD_EDGES, release.cells.activity_edges)
    users = marginals.records(release)
    # Noise in the buckets of the very active would outweigh everyone else.
    records = users * RECORD_EDGES * (np.cumsum(users) - users < _USUAL_USERS)
    people = (records[:, None] * marginals.evenness(release, "location")[activity]).ravel()
    entropy = np.outer(np.log(RECORD_EDGES), (np.arange(EVENNESS_LEVELS) + 0.5) / EVENNESS_LEVELS)
    ranks, weights = lomax_ranks(likely_spread(entropy.ravel())), np.ones(RANKS)
    for _ in range(_FITTING_ROUNDS):
        weights *= wanted / (people / people.sum() @ _conditional(ranks * weights))
    return weights


def likely_spread(entropy: Floats) -> Floats:
    """Estimates the spread at which Lomax variates have this entropy, in nats."""
    return np.asarray(np.expm1(entropy) / 2 + 0.01)


def lomax_ranks(spread: Floats) -> Floats:
    """Returns, for each spread, the chances that a Lomax variate is 0, 1, or more."""
    past_home, past_second = (1 + 1 / spread) ** -2, (1 + 2 / spread) ** -2
    return np.column_stack([1 - past_home, past_home - past_second, past_second])


def _app_model(release: Release, location_times: Floats, likeness: Floats) -> AppModel:
    """Fits the use of apps to their tables by location and by pattern at once, by raking."""
    apps, group = marginals.items(release, "app"), np.array(release.cells.groups["app"])
    shares = sums_by(group, apps)
    places, patterns = location_times.sum(axis=1), location_times.sum(axis=0)
    uses = joint_shares(release.sigmas("location_apps", len(places), len(shares)), places, shares)
    app_times = joint_shares(
        release.sigmas("app_times", len(shares), len(patterns)), shares, patterns, likeness
    )
    local, tilt = uses, np.ones_like(app_times)
    for _ in range(_FITTING_ROUNDS):
        tilt = app_times / (local.T @ (location_times / (local @ tilt + 1e-300)) + 1e-300)
        tilt = tilt / (tilt @ patterns + 1e-300)[:, None] + 1e-12
        mean_tilt = _conditional(location_times) / (local @ tilt + 1e-300) @ tilt.T
        local = _conditional(uses / np.maximum(mean_tilt, _MIN_MEAN_TILT))
    favourite = places @ local
    return AppModel(
        np.array(release.cells.groups["location"]),
        cumulative(favourite),
        local / (favourite + 1e-300),
        cumulative(np.maximum(local - favourite, 0) + 1e-12 * local),
        tilt,
        tilt.max(axis=0),
        GroupedItems.of(group, apps),
    )


def _conditional(shares: Floats) -> Floats:
    """Scales each row of shares to add up to 1."""
    return np.asarray(shares / (shares.sum(axis=1, keepdims=True) + 1e-300))
