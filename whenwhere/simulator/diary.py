"""Diaries: what everyone really did, as stays and trips that follow one another without a break."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from whenwhere.base.arrays import Floats, Ints
from whenwhere.simulator.city import City
from whenwhere.simulator.clock import DAY_S, HOUR_S, MINUTE_S, timeline_key
from whenwhere.simulator.people import Activity, People
from whenwhere.simulator.plans import Stays, draw_plans, everyone_at_home
from whenwhere.simulator.travel import (
    is_walked,
    position_on_the_way_m,
    street_distance_m,
    trip_duration_s,
)

# Longer simulations are made in periods, to bound the memory that they take.
PERIOD_DAYS = 28
MAX_LATENESS_S = 20 * MINUTE_S
SHORTEST_HOME_STAY_S = 30 * MINUTE_S
SHORTEST_TRIP_M = 200
SOONEST_RETURN_S = 6 * HOUR_S  # to the same place


@dataclass(frozen=True)
class Diary:
    """Holds the true stays and trips of a batch of people over one period.

    It covers each person from `from_s` until `until_s`. These fall where a visit ends, so that no
    event is cut in two between periods. The other arrays have a row per event, by person and time,
    and include the events just outside the period.
    """

    from_s: Ints
    until_s: Ints
    person: Ints
    activity: Ints
    start_s: Ints
    end_s: Ints
    origin_m: Floats
    destination_m: Floats  # of a stay: the same as its origin

    def event_at(self, person: Ints, time_s: Ints) -> Ints:
        """Returns the row of the stay or trip that each person is in at each time."""
        starts = timeline_key(self.person, self.start_s)
        return np.searchsorted(starts, timeline_key(person, time_s), side="right") - 1

    def activity_at(self, person: Ints, time_s: Ints) -> Ints:
        """Returns the `Activity` of each person at each time."""
        return self.activity[self.event_at(person, time_s)]

    def position_at_m(self, person: Ints, time_s: Ints) -> Floats:
        """Returns where each person is at each time. A trip follows streets at a steady speed."""
        event = self.event_at(person, time_s)
        progress = (time_s - self.start_s[event]) / (self.end_s[event] - self.start_s[event])
        return position_on_the_way_m(self.origin_m[event], self.destination_m[event], progress)

    def draw_moments(self, per_day: Floats, random: Generator) -> tuple[Ints, Ints]:
        """Draws the persons and times, in order, of something that happens `per_day` at random."""
        counts = random.poisson(per_day * (self.until_s - self.from_s) / DAY_S)
        person = np.repeat(np.arange(len(counts)), counts)
        time_s = random.integers(self.from_s[person], self.until_s[person])
        return person, time_s[np.argsort(timeline_key(person, time_s))]


def draw_diaries(people: People, days: int, city: City, random: Generator) -> Iterator[Diary]:
    """Yields a diary of the people's stays and trips for each period of up to `PERIOD_DAYS`."""
    latest = everyone_at_home(people, day=-1)
    for first_day in range(0, days, PERIOD_DAYS):
        period = range(first_day, min(first_day + PERIOD_DAYS, days))
        plans = draw_plans(people, period, city, random)
        if period.stop == days:
            plans = Stays.in_order(plans, everyone_at_home(people, day=days + 2))
        plans = plans[plans.start_s > latest.end_s[plans.person]]
        stays = _add_home_stays(_settle_clashes(Stays.in_order(latest, plans), people), people)
        from_s = latest.end_s
        latest = stays[np.append(np.diff(stays.person) > 0, True)]
        yield _add_trips(
            stays, people, from_s.clip(0, days * DAY_S), latest.end_s.clip(0, days * DAY_S)
        )


def _trip_s(origin_m: Floats, destination_m: Floats, visits: Stays, people: People) -> Ints:
    """Returns how long each trip to or from a visit takes, in the traffic of that visit."""
    usual_s = trip_duration_s(origin_m, destination_m, people.longest_walk_m[visits.person])
    return (usual_s * visits.traffic).astype(np.int64)


def _settle_clashes(visits: Stays, people: People) -> Stays:
    """Drops the lesser of two visits while the second cannot be reached in time."""
    while True:
        first, second = visits[:-1], visits[1:]
        arrival_s = first.end_s + _trip_s(first.position_m, second.position_m, second, people)
        is_same_place = street_distance_m(first.position_m, second.position_m) < SHORTEST_TRIP_M
        slack_s = second.start_s - arrival_s
        clashes = slack_s < np.where(is_same_place, SOONEST_RETURN_S, -MAX_LATENESS_S)
        clash = np.flatnonzero(clashes & (first.person == second.person))
        if not len(clash):
            return visits
        # A person's first visit belongs to the period before, and has already happened.
        has_happened = np.diff(visits.person, prepend=-1)[clash] > 0
        keeps_first = has_happened | (first.activity[clash] <= second.activity[clash])
        visits = visits[np.delete(np.arange(len(visits.person)), clash + keeps_first)]


def _add_home_stays(visits: Stays, people: People) -> Stays:
    """Sends people home between visits or, where that is not worth it, straight to the next."""
    first, second = visits[:-1], visits[1:]
    home_m = people.home_m[first.person]
    at_home = Stays(
        person=first.person,
        activity=np.full(len(home_m), Activity.HOME),
        position_m=home_m,
        start_s=first.end_s + _trip_s(first.position_m, home_m, first, people),
        end_s=second.start_s - _trip_s(home_m, second.position_m, second, people),
        traffic=first.traffic,
    )
    is_same_person = first.person == second.person
    is_worth_it = at_home.end_s - at_home.start_s >= SHORTEST_HOME_STAY_S
    arrival_s = first.end_s + _trip_s(first.position_m, second.position_m, second, people)
    start_s = np.where(is_same_person & ~is_worth_it, arrival_s, second.start_s)
    return Stays.in_order(
        visits[:1], replace(second, start_s=start_s), at_home[is_same_person & is_worth_it]
    )


def _add_trips(stays: Stays, people: People, from_s: Ints, until_s: Ints) -> Diary:
    """Returns a diary of the stays, with a walk or a ride between each two of a person's."""
    left = np.flatnonzero(np.diff(stays.person) == 0)
    origin, destination = stays[left], stays[left + 1]
    walked = is_walked(
        origin.position_m, destination.position_m, people.longest_walk_m[origin.person]
    )
    mode = np.where(walked, Activity.WALK, Activity.VEHICLE)
    return Diary(
        from_s=from_s,
        until_s=until_s,
        person=np.insert(stays.person, left + 1, origin.person),
        activity=np.insert(stays.activity, left + 1, mode),
        start_s=np.insert(stays.start_s, left + 1, origin.end_s),
        end_s=np.insert(stays.end_s, left + 1, destination.start_s),
        origin_m=np.insert(stays.position_m, left + 1, origin.position_m, axis=0),
        destination_m=np.insert(stays.position_m, left + 1, destination.position_m, axis=0),
    )
