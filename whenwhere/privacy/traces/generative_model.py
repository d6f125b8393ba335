"""The model that invented people are drawn from, estimated from a release alone.

As in the app usage model, patterns in time are shared, and each person has their own places and
apps.
"""

from typing import NamedTuple, Self

import numpy as np

from whenwhere.base.arrays import Floats, Ints, run_offsets, sums_by
from whenwhere.privacy.traces import marginals
from whenwhere.privacy.traces.commutes import Commutes
from whenwhere.privacy.traces.denoising import joint_shares, rake
from whenwhere.privacy.traces.location_pairs import LocationPairs, tides
from whenwhere.privacy.traces.release import (
    EVENNESS_LEVELS,
    RECORD_EDGES,
    TIDE_EDGES_HOURS,
    Release,
    bucket_of,
)
from whenwhere.settings import MINUTES_PER_DAY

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
    home: Floats  # cumulative over locations, for those without a workplace and those with one
    to_second: Floats  # cumulative over zones, for each of the two and by the home's zone
    seconds: tuple[GroupedItems, ...]  # by zone, for each of the two
    night_share: Floats  # of those who work at each location
    from_home: Floats  # cumulative over zones, by the home's zone
    move: Floats  # cumulative over zones, by part of the day and the zone that is left
    closeness: Floats  # how much likelier than by chance a move joins two zones
    distance_m: Floats  # between zones, or NaN without a position
    direct: Floats  # the chance that the way between two zones takes a single move
    tilt: Floats  # a location's share in each pattern, over its usual share
    highest_tilt: Floats
    rank_weights: Floats  # they give the ranks of each kind of people their released shares
    wishes: Floats  # by kind, rank and pattern: corrections to the wish to be there
    departures: Floats  # by kind, rank left, rank reached and pattern, over the kind's usual rate
    move_log_odds: Floats  # by bucket of the gap, against those of any step
    restlessness: float = 1.0  # a correction to the share of steps that people mean to be moves


class AppModel(NamedTuple):
    """Holds which apps are used, by location and by time.

    A person keeps a favourite app wherever the location's own shares of apps allow it.
    """

    location_group: Ints
    favourite: Floats  # cumulative, over groups of apps
    keeping: Floats  # its chance, by group of locations and of apps
    substitute: Floats  # cumulative, by group of locations
    tilt: Floats  # by group of apps and time
    highest_tilt: Floats
    apps: GroupedItems  # by group
    time: Ints  # by type of day and bin


class DayModel(NamedTuple):
    """Holds on which dates, and in which bins of the day, people have their records."""

    date_share: Floats
    day_number: Ints  # of each date, counted from the first
    day_type: Ints  # of each date: 1 on a day off
    sizes: Floats  # cumulative over buckets of records a day, by class of activity
    bins: Floats  # shares by kind of people, rank of location, type of day and bin
    pattern: Ints  # by type of day and bin
    tide: Ints  # the part of the day of each bin
    max_days: int  # of a person: the dates on which phones are used much at all
    max_records: int  # in a day: the bins in which phones are used at all
    fullness: float = 1.0  # a correction to the sizes of days, where they decide how many there are

    def rank_times(self) -> Floats:
        """Returns the shares of records by kind of people, rank of location and pattern."""
        return np.array([[sums_by(self.pattern, rank) for rank in kind] for kind in self.bins])


class GenerativeModel(NamedTuple):
    """Holds all the distributions that a person is drawn from, as arrays for a kernel."""

    days: DayModel
    locations: LocationModel
    apps: AppModel | None

    @classmethod
    def of(cls, release: Release) -> Self:
        """Estimates the model from a release. It reads no real data, and so spends no budget."""
        days = _day_model(release)
        rank_times = days.rank_times()
        shares = marginals.items(release, "location")
        tilt = _location_tilt(release, shares, days)
        group, patterns = np.array(release.cells.groups["location"]), rank_times.sum(axis=(0, 1))
        location_times = _sum_rows(group, shares[:, None] * tilt * patterns)
        near = LocationPairs.of(release, shares)
        return cls(
            days,
            _location_model(release, near, shares, tilt, rank_times),
            _app_model(release, location_times, days) if release.terms.has_apps else None,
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
    hours *= (sums_by(day_type, date_share, 2) / hours.sum(axis=(0, 1, 3)))[:, None]
    hours += 1e-15  # the dates may lack one type of day
    slot = np.arange(0, MINUTES_PER_DAY, release.terms.bin_minutes) // release.terms.slot_minutes
    by_bin = hours.sum(axis=(0, 1, 2))[slot]
    return DayModel(
        date_share,
        (dates - dates[0]).astype(np.int64),
        day_type,
        cumulative(marginals.day_sizes(release)),
        np.ascontiguousarray(hours[..., slot] / hours[..., slot].sum()),
        np.ascontiguousarray(np.resize(release.cells.pattern_of_slot, hours.shape[2:])[:, slot]),
        bucket_of(slot * release.terms.slot_minutes / 60, TIDE_EDGES_HOURS),
        int((date_share > _IDLE_DATE_SHARE * date_share.max()).sum()),
        int((by_bin > _IDLE_BIN_SHARE * by_bin.max()).sum()),
    )


def _likeness(days: DayModel, column: Ints) -> Floats:
    """Returns how alike each two columns are, by their hours apart, given each bin's column."""
    angle = np.linspace(0, 2 * np.pi, days.pattern.shape[1], endpoint=False)
    shares = days.bins.sum(axis=(0, 1))
    middle = np.arctan2(*(sums_by(column, shares * axis(angle)) for axis in (np.sin, np.cos)))
    hours_apart = np.arccos(np.cos(middle[:, None] - middle)) * 12 / np.pi
    return np.asarray(np.exp(-hours_apart / _ALIKE_HOURS))


def _location_tilt(release: Release, shares: Floats, days: DayModel) -> Floats:
    """Estimates each location's share in each pattern over its usual share, coarse to fine.

    A location whose own hours do not clear the noise has those of its area.
    """
    patterns, likeness = days.rank_times().sum(axis=(0, 1)), _likeness(days, days.pattern)
    tilt, cells = np.ones((len(shares), len(patterns))), release.cells
    for name, of_location in (
        ("area_times", cells.commute_areas),
        ("location_times", cells.groups["location"]),
    ):
        if name in release.statistics:
            row = np.array(of_location)
            guess = _sum_rows(row, shares[:, None] * tilt * patterns) + 1e-300
            found = joint_shares(
                release.sigmas(name), sums_by(row, shares), patterns, likeness, guess
            )
            tilt = tilt * (found / guess)[row] + 1e-12
    return tilt


def _sum_rows(group: Ints, table: Floats) -> Floats:
    """Adds up the rows of each group."""
    return np.column_stack([sums_by(group, column) for column in table.T])


def _location_model(
    release: Release,
    near: LocationPairs,
    shares: Floats,
    tilt: Floats,
    rank_times: Floats,
) -> LocationModel:
    """Estimates where people live and go, from a release and its denoised shares.

    The first guess is that homes lie where the nights are, and workplaces where the days are.
    """
    hours = np.array([rank_times[0], rank_times[1:].sum(axis=0) + 1e-15])
    guesses = (_conditional(shares * (_conditional(hours[:, rank]) @ tilt.T)) for rank in range(2))
    commutes = Commutes.of(release, near, *guesses)
    zone, from_home, moves, distance_m = near
    closeness = _conditional(moves) / (moves.sum(axis=0) + 1e-300)
    # A way is the more surely one move, the more it is like moves and unlike trips from home.
    shortness = (_conditional(moves) + 1e-12) / (_conditional(from_home) + 1e-12)
    gaps = marginals.gaps(release)[:-1]
    return LocationModel(
        zone,
        GroupedItems.of(zone, shares),
        cumulative(commutes.homes),
        cumulative(commutes.pairs),
        tuple(GroupedItems.of(zone, seconds) for seconds in commutes.seconds),
        commutes.night_share,
        cumulative(from_home),
        cumulative(tides(release, near, shares)),
        closeness,
        np.full_like(moves, np.nan)
        if distance_m is None
        else np.pad(distance_m, (0, 1), constant_values=np.nan),
        shortness / np.average(np.minimum(shortness, _SUREST_SHORTNESS), weights=moves + 1e-300),
        tilt,
        tilt.max(axis=0),
        _rank_weights(release, _conditional(rank_times.sum(axis=2))),
        np.ones_like(rank_times),
        marginals.departures(release, rank_times),
        np.log(gaps[:, 1] / gaps[:, 0] * gaps[:, 0].sum() / gaps[:, 1].sum()),
    )


def _rank_weights(release: Release, wanted: Floats) -> Floats:
    """Returns weights by kind and rank that rake each kind's ranks to the `wanted` shares."""
    activity = bucket_of(RECORD_EDGES, release.cells.activity_edges)
    users = marginals.records(release)
    # Noise in the buckets of the very active would outweigh everyone else.
    records = users * RECORD_EDGES * (np.cumsum(users) - users < _USUAL_USERS)
    people = records[:, None] * marginals.evenness(release, "location")[activity]
    people = _conditional(
        (people[..., None] * _conditional(marginals.kinds(release))).reshape(-1, len(wanted)).T
    )
    entropy = np.outer(np.log(RECORD_EDGES), (np.arange(EVENNESS_LEVELS) + 0.5) / EVENNESS_LEVELS)
    spread, weights = likely_spread(entropy.ravel()), np.ones_like(wanted)
    ranks = lomax_ranks(spread, np.arange(len(wanted))[:, None])
    for _ in range(_FITTING_ROUNDS):
        found = ranks * weights[:, None]
        found *= (people / found.sum(axis=2))[..., None]
        weights *= wanted / (found.sum(axis=1) + 1e-300)
    return weights


def likely_spread(entropy: Floats) -> Floats:
    """Estimates the spread at which Lomax variates have this entropy, in nats."""
    return np.asarray(np.expm1(entropy) / 2 + 0.01)


def lomax_ranks(spread: Floats, kind: Ints) -> Floats:
    """Returns, for each spread, the chances that a Lomax variate is 0, 1, or more.

    A kind of people who have a workplace split the first two evenly: they go there at any spread.
    """
    past_home, past_second = (1 + 1 / spread) ** -2, (1 + 2 / spread) ** -2
    home = np.where(kind > 0, (1 - past_second) / 2, 1 - past_home)
    return np.stack(np.broadcast_arrays(home, 1 - past_second - home, past_second), axis=-1)


def _app_model(release: Release, location_times: Floats, days: DayModel) -> AppModel:
    """Fits the use of apps to their tables by location and by time at once, by raking."""
    apps, group = marginals.items(release, "app"), np.array(release.cells.groups["app"])
    shares = sums_by(group, apps)
    slot = np.arange(0, MINUTES_PER_DAY, release.terms.bin_minutes) // release.terms.slot_minutes
    time = np.array([slot, slot + slot[-1] + 1])
    app_times = _app_times(release, shares, days, time)
    location_times = _by_time(location_times, days, days.pattern, time)
    places, times = location_times.sum(axis=1), location_times.sum(axis=0)
    uses = joint_shares(
        release.sigmas("location_apps", len(places), len(shares)),
        places,
        shares,
        emphasis=release.cells.emphasis("location_apps"),
    )
    local, tilt = uses, np.ones_like(app_times)
    for _ in range(_FITTING_ROUNDS):
        tilt = app_times / (local.T @ (location_times / (local @ tilt + 1e-300)) + 1e-300)
        # Noise may ask for an app at an idle hour whose places lack it. That hour's tilts would
        # then grow without end, and outweigh all the app's others.
        tilt /= shares @ tilt + 1e-300
        tilt = tilt / (tilt @ times + 1e-300)[:, None] + 1e-12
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
        time,
    )


def _app_times(release: Release, shares: Floats, days: DayModel, time: Ints) -> Floats:
    """Estimates the shares of records by group of apps and `time`: a type of day and a slot."""
    bins = days.bins.sum(axis=(0, 1))

    def estimate(name: str, column: Ints, likeness: Floats | None) -> Floats:
        columns = sums_by(column, bins)
        sigmas = release.sigmas(name, len(shares), len(columns))
        table = joint_shares(sigmas, shares, columns, likeness, None, release.cells.emphasis(name))
        return _by_time(table, days, column, time)

    if "app_times" in release.statistics:  # as earlier versions counted them
        return estimate("app_times", days.pattern, _likeness(days, days.pattern))
    day_type, slot = np.divmod(time, time[1, 0])
    both = estimate("app_hours", slot, _likeness(days, slot)) * estimate("app_days", day_type, None)
    return rake(both, shares, sums_by(time, bins))


def _by_time(table: Floats, days: DayModel, column: Ints, time: Ints) -> Floats:
    """Divides each column of a table among its times, given each bin's `column` and `time`."""
    of_time, shares = np.zeros(time.max() + 1, np.int64), sums_by(time, days.bins.sum(axis=(0, 1)))
    of_time[time] = column
    return np.asarray(table[:, of_time] * shares / sums_by(of_time, shares)[of_time])


def _conditional(shares: Floats) -> Floats:
    """Scales each row of shares to add up to 1."""
    return np.asarray(shares / (shares.sum(axis=1, keepdims=True) + 1e-300))
