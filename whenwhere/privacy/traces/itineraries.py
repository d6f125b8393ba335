"""Where an invented person is at each of their records.

The clock says whether they want to be at home, at their second place, or elsewhere. After a long
gap they are there. From one record to a close one they stay, or make one move, towards that place
if they are not there yet. Draws are keyed on the person and the place, so people keep their routes.
Someone with a workplace leaves home about once a day.
"""

from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.base.randomness import keyed_uniform
from whenwhere.privacy.traces import sampling
from whenwhere.privacy.traces.generative_model import (
    DayModel,
    GenerativeModel,
    LocationModel,
    lomax_ranks,
)
from whenwhere.privacy.traces.release import GAP_EDGES_MINUTES, RANKS
from whenwhere.privacy.traces.sampling import CANDIDATES, draw_item, lomax, pick
from whenwhere.settings import MINUTES_PER_DAY

_PLAN_MINUTES = 360  # how long a person keeps to a plan, on average, unless the clock ends it
_HABIT_SHARE = 0.7  # of plans, in which the choice between the second place and others is the usual
_RESTLESS_LOG_ODDS = 1.0  # of a move: added when a person wants to be elsewhere, and else taken off
_PUNCTUAL_LOG_ODDS = 2.0  # at least, for someone who is due at home or at their second place
_CATCH_UP_LOG_ODDS = 0.5  # added for each move that a person is short of their own share
_MAX_MOBILITY = 0.99
_DETOUR_POWER = 4  # a stop that makes a way a fifth longer is half as likely
_NOWHERE, _FIRST = sampling.constants(-1, 1)
_GAP_EDGES = GAP_EDGES_MINUTES.astype(np.float64)
_LONGEST_STEP_MINUTES = _GAP_EDGES[-1]


class RegularPlaces(NamedTuple):
    """Holds each person's home and second place, and when they are there."""

    kind: Ints  # of `KINDS`
    home: Ints
    second: Ints  # the workplace, of a kind that has one
    tilts: Floats  # by person, rank and pattern; they make each rank's `DayModel.bins` add up to 1

    def tilts_at(self, places: LocationModel, spread: Floats) -> Floats:
        """Returns the tilts, times each person's use of their home, second place and the rest."""
        uses = lomax_ranks(spread, self.kind) * places.rank_weights[self.kind]
        return self.tilts * uses[:, :, None]


class Itineraries(NamedTuple):
    """Holds some invented people, and the person, day, bin and location of each of their rows."""

    regular: RegularPlaces
    person: Ints
    day: Ints
    bin_: Ints
    location: Ints


def draw_regular_places(model: GenerativeModel, keys: Ints, has_work: Flags) -> RegularPlaces:
    """Draws each person's home and second place, and their hours at each.

    The hours at each are those of its rank, tilted by the location's own.
    """
    regular, kind = np.empty((RANKS - 1, len(keys)), np.int64), has_work.astype(np.int64)
    _draw_regular_places(model.locations, keys, kind, *regular)
    rank_times = model.days.rank_times()[kind]
    tilts = np.ones_like(rank_times)
    tilts[:, :-1] = model.locations.tilt[regular.T]
    tilts /= (tilts * rank_times).sum(axis=2, keepdims=True)
    return RegularPlaces(kind, regular[0], regular[1], tilts)


@allocation_free
def _draw_regular_places(
    places: LocationModel, keys: Ints, kind: Ints, home: Ints, second: Ints
) -> None:
    """Fills in each person's `home` and `second` place, and takes a night worker's `kind` to 2."""
    for person in range(len(keys)):
        key, works = keys[person], kind[person]
        home[person] = pick(places.home[works], keyed_uniform(key, sampling.HOME, _FIRST))
        zones = places.to_second[works, places.zone[home[person]]]
        for number in range(CANDIDATES):
            zone = pick(zones, keyed_uniform(key, sampling.SECOND_ZONE, number))
            within = keyed_uniform(key, sampling.SECOND, number)
            second[person] = draw_item(places.seconds[works], zone, within)
            # The last location is `OTHER`, which stands for many.
            if second[person] != home[person] or home[person] == len(places.zone) - 1:
                break
        if (
            works
            and keyed_uniform(key, sampling.SHIFT, _FIRST) < places.night_share[second[person]]
        ):
            kind[person] += 1


@allocation_free
def draw_locations(
    days: DayModel,
    places: LocationModel,
    people: Ints,
    keys: Ints,
    start: Ints,
    regular: RegularPlaces,
    spreads: Floats,
    mobilities: Floats,
    day: Ints,
    bin_: Ints,
    location: Ints,
) -> None:
    """Fills in these people's locations. A wider spread takes more of them to rarer places.

    The tilts of `regular` must be those at these spreads.
    """
    for person in people:
        key, spread = keys[person], spreads[person]
        mobility = min(mobilities[person] * places.restlessness, _MAX_MOBILITY)
        home, second = regular.home[person], regular.second[person]
        kind, tilts = regular.kind[person], regular.tilts[person]
        bins, wishes, departures = days.bins[kind], places.wishes[kind], places.departures[kind]
        here, before, plan, owed_moves = home, -np.inf, _FIRST, 0.0
        for row in range(start[person + 1] - start[person]):
            date, each = day[start[person] + row], bin_[start[person] + row]
            now = (days.day_number[date] + each / days.pattern.shape[1]) * MINUTES_PER_DAY
            gap, before, day_type = now - before, now, days.day_type[date]
            pattern = days.pattern[day_type, each]
            if keyed_uniform(key, sampling.RESTART, row) > np.exp(-gap / _PLAN_MINUTES):
                plan = row + 1
            at_home = tilts[0, pattern] * wishes[0, pattern] * bins[0, day_type, each]
            at_second = tilts[1, pattern] * wishes[1, pattern] * bins[1, day_type, each]
            away = at_second + tilts[2, pattern] * wishes[2, pattern] * bins[2, day_type, each]
            is_usual = not kind and keyed_uniform(key, sampling.HABIT, plan) < _HABIT_SHARE
            errand = _FIRST if is_usual and gap < MINUTES_PER_DAY else plan
            goal, outing = _NOWHERE, date if kind else plan
            if keyed_uniform(key, sampling.AWAY, outing) * (at_home + away) < at_home:
                goal = home
            elif keyed_uniform(key, sampling.ERRAND, errand) * away < at_second:
                goal = second

            moves = places.move[days.tide[each]]
            is_at_regular_place = here in (home, second)
            if gap < _LONGEST_STEP_MINUTES:
                bucket = pick(_GAP_EDGES, gap) - 1
                rates = departures[0 if here == home else 1 if here == second else 2, :, pattern]
                odds = mobility / (1 - mobility) * rates[2]
                log_odds = np.log(odds) + places.move_log_odds[bucket]
                if goal != _NOWHERE or is_at_regular_place:
                    log_odds += -_RESTLESS_LOG_ODDS if here == goal else _RESTLESS_LOG_ODDS
                catch_up = _CATCH_UP_LOG_ODDS * owed_moves
                if goal not in (_NOWHERE, here):
                    log_odds, catch_up = max(log_odds, _PUNCTUAL_LOG_ODDS), catch_up / 2
                owed_moves += mobility
                if keyed_uniform(key, sampling.MOVE, row) * (1 + np.exp(-log_odds - catch_up)) < 1:
                    which = lomax(keyed_uniform(key, sampling.WHICH, row), spread)
                    straight = rates[0 if goal == home else 1]
                    straight /= straight + rates[2]
                    here = _move(places, key, moves, here, goal, which, pattern, straight)
                    owed_moves -= 1
            elif goal != _NOWHERE:
                here = goal
            elif gap < _PLAN_MINUTES and (plan > row or is_at_regular_place):
                which = lomax(keyed_uniform(key, sampling.WHICH, row), spread)
                here = _move(places, key, moves, here, goal, which, pattern, 0.0)
            elif plan > row or is_at_regular_place:
                which = 1 + lomax(keyed_uniform(key, sampling.WHICH, plan), spread + 2)
                shares = places.from_home[places.zone[home]]
                here = _draw_place(places, key, which, shares, pattern, _NOWHERE)
            location[start[person] + row] = here


@inlined
def _move(
    places: LocationModel,
    key: np.uint64,
    moves: Floats,
    here: int,
    goal: int,
    which: int,
    pattern: int,
    straight: float,
) -> int:
    """Returns the next location towards the goal or, with none, the person's `which`th way on.

    `straight` is the least chance that the goal is reached in this one move.
    """
    zone, count = places.zone[here], len(places.zone)
    if goal in (_NOWHERE, here):
        number = -1 - here - count * which
        return _draw_place(places, key, number, moves[zone], pattern, here)
    way = min(here, goal) * count + max(here, goal)
    direct = max(straight, places.direct[zone, places.zone[goal]])
    if keyed_uniform(key, sampling.DIRECT, way) < direct:
        return goal
    total, stop = 0.0, goal
    for number in range(way * CANDIDATES, (way + 1) * CANDIDATES):
        through = pick(moves[zone], keyed_uniform(key, sampling.ZONE, number))
        candidate = draw_item(
            places.locations, through, keyed_uniform(key, sampling.LOCATION, number)
        )
        weight = _on_the_way(places, zone, through, places.zone[goal]) * (candidate != here)
        total += weight
        if keyed_uniform(key, sampling.RACE, number) * total < weight:
            stop = candidate
    return stop


@inlined
def _on_the_way(places: LocationModel, start: int, through: int, end: int) -> float:
    """Weighs a zone as a stop on a way: by the progress that it makes, if positions are known."""
    whole_m, left_m = places.distance_m[start, end], places.distance_m[through, end]
    if np.isnan(whole_m + left_m):
        return float(places.closeness[through, end])
    straightness = whole_m / (places.distance_m[start, through] + left_m + 1)
    return float(max(whole_m - left_m, 0) * straightness**_DETOUR_POWER)


@inlined
def _draw_place(
    places: LocationModel, key: np.uint64, which: int, zones: Floats, pattern: int, avoided: int
) -> int:
    """Draws a person's `which`th location, by cumulative shares of zones and a pattern's tilt."""
    arrival, best, winner = 0.0, np.inf, avoided
    for number in range(which * CANDIDATES, (which + 1) * CANDIDATES):
        arrival -= np.log(keyed_uniform(key, sampling.RACE, number))
        if arrival > best * places.highest_tilt[pattern]:
            break
        zone = pick(zones, keyed_uniform(key, sampling.ZONE, number))
        candidate = draw_item(places.locations, zone, keyed_uniform(key, sampling.LOCATION, number))
        if candidate != avoided and arrival < best * places.tilt[candidate, pattern]:
            best, winner = arrival / places.tilt[candidate, pattern], candidate
    return winner
