"""An invented person's days: when they have records, and where they are at each.

The clock says whether they want to be at home, at their second place, or elsewhere. After a long
gap they are there. From one record to a close one they stay, or make one move, towards that place
if they are not there yet. Draws are keyed on the person and the place, so people keep their routes.
"""

from typing import NamedTuple

import numba
import numpy as np

from whenwhere.arrays import Floats, Ints
from whenwhere.kernels import allocation_free
from whenwhere.randomness import keyed_uniform
from whenwhere.settings import MINUTES_PER_DAY
from whenwhere.usage.private import marginals, sampling
from whenwhere.usage.private.generative_model import (
    DayModel,
    GenerativeModel,
    LocationModel,
    cumulative,
    lomax_ranks,
)
from whenwhere.usage.private.release import (
    DAY_SIZE_EDGES,
    GAP_EDGES_MINUTES,
    RANKS,
    RECORD_EDGES,
    Release,
)
from whenwhere.usage.private.sampling import CANDIDATES, draw_item, lomax, pick

_PLAN_MINUTES = 360  # how long a person keeps to a plan, on average, unless the clock ends it
_HABIT_SHARE = 0.7  # of plans, in which the choice between the second place and others is the usual
_RESTLESS_LOG_ODDS = 1.0  # of a move: added when a person wants to be elsewhere, and else taken off
_PUNCTUAL_LOG_ODDS = 2.0  # at least, for someone who is due at home or at their second place
_CATCH_UP_LOG_ODDS = 0.5  # added for each move that a person is short of their own share
_NOWHERE = -1
_TRIAL_PEOPLE, _TRIAL_DAYS, _TRIAL_ROUNDS = 200, 4, 6


class RegularPlaces(NamedTuple):
    """A person's home and second place, and when they are there."""

    home: int
    second: int
    times: Floats  # for each rank of location, its shares by type of day and bin


@numba.njit(cache=True, nogil=True)
def draw_regular_places(model: GenerativeModel, key: np.uint64) -> RegularPlaces:
    """The hours at each are those of its rank, tilted by the location's own."""
    places, times = model.locations, model.days.bins.copy()
    home = pick(places.home, keyed_uniform(key, sampling.HOME, 0))
    shares = places.from_home[places.zone[home]]
    second = _draw_place(places, key, 0, shares, places.tilt.shape[1] - 1, _NOWHERE)
    for rank in range(RANKS):
        total = 0.0
        for day_type, bin_ in np.ndindex(times.shape[1:]):
            if rank < RANKS - 1:
                tilt = places.tilt[second if rank else home, model.days.pattern[day_type, bin_]]
                times[rank, day_type, bin_] *= tilt
            total += times[rank, day_type, bin_]
        for day_type, bin_ in np.ndindex(times.shape[1:]):
            times[rank, day_type, bin_] /= total
    return RegularPlaces(home, second, times)


@allocation_free
def rank_shares(places: LocationModel, spread: float) -> tuple[float, float, float]:
    """A person's use of their home, their second place and the rest, in proportion."""
    (home, second, others), weights = lomax_ranks(spread), places.rank_weights
    return home * weights[0], second * weights[1], others * weights[2]


def fit_bursts(release: Release, model: DayModel) -> float:
    """Finds by trials the `burst_bins` at which a day's records have the released gaps."""
    gaps, edges = marginals.gaps(release).sum(axis=1), release.cells.activity_edges
    wanted, users = gaps @ np.arange(len(gaps)), cumulative(marginals.records(release))
    records = RECORD_EDGES[np.searchsorted(users, (np.arange(_TRIAL_PEOPLE) + 0.5) / _TRIAL_PEOPLE)]
    most = min(_TRIAL_DAYS, model.most_days) * model.most_records
    low, high = 0.0, np.log(model.pattern.shape[1] / 4 + 1)
    for _ in range(_TRIAL_ROUNDS):
        middle, found = (low + high) / 2, np.full(len(gaps), 1e-9)
        for person, count in enumerate(records):
            day, bin_ = np.empty((2, min(count, most)), np.int64)
            key, activity = np.uint64(person), int(np.searchsorted(edges[1:], count, side="right"))
            draw_days(model, key, activity, np.exp(middle), model.bins, (1.0, 1.0, 1.0), day, bin_)
            minutes = np.diff(bin_)[np.diff(day) == 0] * release.terms.bin_minutes
            bucket = np.searchsorted(GAP_EDGES_MINUTES[1:], minutes, side="right")
            found += np.bincount(bucket, minlength=len(gaps)) * count / len(day)
        is_loose = np.average(np.arange(len(gaps)), weights=found) > wanted
        low, high = (middle, high) if is_loose else (low, middle)
    return float(np.exp(low))


@numba.njit(cache=True, nogil=True)
def draw_days(
    model: DayModel,
    key: np.uint64,
    activity: int,
    burst_bins: float,
    times: Floats,
    ranks: tuple[float, float, float],
    day: Ints,
    bin_: Ints,
) -> None:
    """Fills in the day and the bin of each record, in the order of time. No bin is used twice."""
    records, bins, most = len(day), times.shape[2], model.most_records
    sizes = _draw_day_sizes(model, key, activity, records)
    dates = _draw_distinct(model.date_share, len(sizes), key, sampling.DATE, 0, 1.0)
    shares, left = np.empty(bins), 0.0
    for number in range(len(dates)):
        # Someone who is seen on most dates can show the quiet ones only by fewer records.
        sizes[number] *= model.date_share[dates[number]] ** (len(dates) / len(model.date_share))
        left += sizes[number]
    row = 0
    for number in range(len(dates)):
        date, later = dates[number], len(dates) - number - 1
        size = int((records - row) * sizes[number] / left + 0.5)
        size = min(max(size, 1, records - row - later * most), most, records - row - later)
        left -= sizes[number]
        for each in range(bins):
            shares[each] = 0
            for rank in range(RANKS):
                shares[each] += ranks[rank] * times[rank, model.day_type[date], each]
        for each in _draw_distinct(shares, size, key, sampling.BIN, date * bins, burst_bins):
            day[row], bin_[row] = date, each
            row += 1


@numba.njit(cache=True, nogil=True)
def _draw_day_sizes(model: DayModel, key: np.uint64, activity: int, records: int) -> Floats:
    """Draws days until they hold about that many records, or the dates run out."""
    sizes, days, total = np.empty(min(records, model.most_days)), 0, 0
    while days < len(sizes):
        bucket = pick(model.sizes[activity], keyed_uniform(key, sampling.DAY_SIZE, days))
        low, high = DAY_SIZE_EDGES[bucket], DAY_SIZE_EDGES[bucket + 1]
        size = int(low + (high - low) * keyed_uniform(key, sampling.WITHIN_SIZE, days))
        size = min(size, model.most_records)
        if total + size / 2 > records and days * model.most_records >= records:
            break
        sizes[days], days, total = size, days + 1, total + size
    return sizes[:days]


@numba.njit(cache=True, nogil=True)
def _draw_distinct(
    shares: Floats, size: int, key: np.uint64, purpose: int, first: int, run: float
) -> Ints:
    """Draws that many cells in ascending order, each with a chance close to `size` × its share.

    Neighbouring cells share their luck, in runs of mean length `run`.
    """
    arrivals, scale, wait = np.empty(len(shares)), size / shares.sum(), 0.0
    for cell in range(len(shares)):
        if not cell or size == 1 or keyed_uniform(key, sampling.BURST, first + cell) * run < 1:
            wait = -np.log(keyed_uniform(key, purpose, first + cell))
        arrivals[cell] = wait / (1e-300 - np.log1p(-min(shares[cell] * scale, 0.99)))
    last = arrivals.min() if size == 1 else np.sort(arrivals)[size - 1]
    return np.flatnonzero(arrivals <= last)[:size]


@allocation_free
def draw_locations(
    model: GenerativeModel,
    key: np.uint64,
    regular: RegularPlaces,
    spread: float,
    mobility: float,
    day: Ints,
    bin_: Ints,
    location: Ints,
) -> None:
    """Fills in each record's location. A wider `spread` takes more of them to rarer places."""
    days, places, ranks = model.days, model.locations, rank_shares(model.locations, spread)
    here, before, plan, owed_moves = regular.home, -np.inf, 0, 0.0
    for row in range(len(location)):
        now = (days.day_number[day[row]] + bin_[row] / days.pattern.shape[1]) * MINUTES_PER_DAY
        gap, before, day_type = now - before, now, days.day_type[day[row]]
        pattern = days.pattern[day_type, bin_[row]]
        if keyed_uniform(key, sampling.RESTART, row) > np.exp(-gap / _PLAN_MINUTES):
            plan = row + 1
        times = regular.times[:, day_type, bin_[row]]
        home, second, others = ranks[0] * times[0], ranks[1] * times[1], ranks[2] * times[2]
        is_usual = gap < MINUTES_PER_DAY and keyed_uniform(key, sampling.HABIT, plan) < _HABIT_SHARE
        goal = _NOWHERE
        if keyed_uniform(key, sampling.AWAY, plan) * (home + second + others) < home:
            goal = regular.home
        elif (
            keyed_uniform(key, sampling.ERRAND, 0 if is_usual else plan) * (second + others)
            < second
        ):
            goal = regular.second

        if gap < GAP_EDGES_MINUTES[-1]:
            bucket = pick(GAP_EDGES_MINUTES, gap) - 1
            log_odds = np.log(mobility / (1 - mobility)) + places.move_log_odds[bucket]
            if goal != _NOWHERE or here in (regular.home, regular.second):
                log_odds += -_RESTLESS_LOG_ODDS if here == goal else _RESTLESS_LOG_ODDS
            catch_up = _CATCH_UP_LOG_ODDS * owed_moves
            if goal not in (_NOWHERE, here):
                log_odds, catch_up = max(log_odds, _PUNCTUAL_LOG_ODDS), catch_up / 2
            owed_moves += mobility
            if keyed_uniform(key, sampling.MOVE, row) * (1 + np.exp(-log_odds - catch_up)) < 1:
                which = lomax(keyed_uniform(key, sampling.WHICH, row), spread)
                here = _move(places, key, here, goal, which, pattern)
                owed_moves -= 1
        elif goal != _NOWHERE:
            here = goal
        elif plan > row or here in (regular.home, regular.second):
            which = 1 + lomax(keyed_uniform(key, sampling.WHICH, plan), spread + 2)
            shares = places.from_home[places.zone[regular.home]]
            here = _draw_place(places, key, which, shares, pattern, _NOWHERE)
        location[row] = here


@allocation_free
def _move(
    places: LocationModel, key: np.uint64, here: int, goal: int, which: int, pattern: int
) -> int:
    """Goes towards the goal. With none to go to, it takes the person's `which`th way from here."""
    zone, count = places.zone[here], len(places.zone)
    if goal in (_NOWHERE, here):
        number = -1 - here - count * which
        return _draw_place(places, key, number, places.move[zone], pattern, here)
    way = min(here, goal) * count + max(here, goal)
    if keyed_uniform(key, sampling.DIRECT, way) < places.direct[zone, places.zone[goal]]:
        return goal
    total, stop = 0.0, goal
    for number in range(way * CANDIDATES, (way + 1) * CANDIDATES):
        through = pick(places.move[zone], keyed_uniform(key, sampling.ZONE, number))
        candidate = draw_item(
            places.locations, through, keyed_uniform(key, sampling.LOCATION, number)
        )
        weight = places.closeness[through, places.zone[goal]] * (candidate != here)
        total += weight
        if keyed_uniform(key, sampling.RACE, number) * total < weight:
            stop = candidate
    return stop


@numba.njit(cache=True, nogil=True)
def _draw_place(
    places: LocationModel, key: np.uint64, which: int, zones: Floats, column: int, avoided: int
) -> int:
    """The person's `which`th draw from these cumulative shares of zones, with a column's tilt."""
    arrival, best, winner = 0.0, np.inf, avoided
    for number in range(which * CANDIDATES, (which + 1) * CANDIDATES):
        arrival -= np.log(keyed_uniform(key, sampling.RACE, number))
        if arrival > best * places.highest_tilt[column]:
            break
        zone = pick(zones, keyed_uniform(key, sampling.ZONE, number))
        candidate = draw_item(places.locations, zone, keyed_uniform(key, sampling.LOCATION, number))
        if candidate != avoided and arrival < best * places.tilt[candidate, column]:
            best, winner = arrival / places.tilt[candidate, column], candidate
    return winner
