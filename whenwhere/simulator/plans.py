"""The visits that people mean to make, before clashes are settled and trips added."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.random import Generator

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.simulator.city import City
from whenwhere.simulator.clock import DAY_S, HOUR_S, MINUTE_S, timeline_key
from whenwhere.simulator.draws import draw_skewed
from whenwhere.simulator.people import Activity, People, Routine

OUTING_VENUES = ("bar", "cinema", "library", "museum", "restaurant", "housing")
SHORTEST_VISIT_S = 35 * MINUTE_S


@dataclass(frozen=True)
class Stays:
    """Holds stretches of time that people spend at one place. Each array has a row per stay."""

    person: Ints
    activity: Ints
    position_m: Floats
    start_s: Ints
    end_s: Ints
    traffic: Floats  # stretches the trips to and from the stay; 1 is usual

    def __getitem__(self, rows: Ints | Flags | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def in_order(cls, *parts: Self) -> Self:
        """Returns the stays of all the parts together, sorted by person and start."""
        names = [field.name for field in fields(cls)]
        stays = cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))
        return stays[np.argsort(timeline_key(stays.person, stays.start_s), kind="stable")]


def everyone_at_home(people: People, day: int) -> Stays:
    """Returns a moment at home for everyone, on a day outside the diary, to open or close it."""
    count = len(people)
    time_s = np.full(count, day * DAY_S)
    activity = np.full(count, Activity.HOME)
    return Stays(np.arange(count), activity, people.home_m, time_s, time_s, np.ones(count))


def draw_plans(people: People, days: range, city: City, random: Generator) -> Stays:
    """Draws the visits of everyone's weekly routines, and some outings. They may still clash."""
    routines = (people.weekday_routine, people.gym, *people.days_off_routines)
    return Stays.in_order(
        *(_draw_routine_visits(routine, people, days, random) for routine in routines),
        _draw_outings(people, days, city, random),
    )


def _draw_routine_visits(routine: Routine, people: People, days: range, random: Generator) -> Stays:
    is_due = routine.on_weekday[:, np.array(days) % 7]
    person, day = np.nonzero(is_due & (random.random(is_due.shape) < routine.attendance))
    usual_start_s = (days.start + day) * DAY_S + routine.start_s[person]
    start_s = random.normal(usual_start_s, people.jitter_s[person])
    end_s = random.normal(usual_start_s + routine.duration_s[person], people.jitter_s[person])
    return _visits(
        person, routine.activity[person], routine.position_m[person], start_s, end_s, random
    )


def _draw_outings(people: People, days: range, city: City, random: Generator) -> Stays:
    """Draws one-off visits: on some evenings after work, and at any waking hour of free days."""
    work = people.weekday_routine
    is_busy = work.on_weekday[:, np.array(days) % 7] & (work.activity != Activity.CAFE)[:, None]
    work_end_s = work.start_s + work.duration_s
    evening_chance = np.where(work_end_s < 20 * HOUR_S, 0.15, 0)[:, None]
    person, day = np.nonzero(random.random(is_busy.shape) < np.where(is_busy, evening_chance, 0.5))
    count = len(person)

    start_s = np.where(
        is_busy[person, day],
        work_end_s[person] + random.uniform(1, 3, count) * HOUR_S,
        people.wake_s[person] + random.uniform(3, 12, count) * HOUR_S,
    )
    start_s += (days.start + day) * DAY_S
    end_s = start_s + draw_skewed(1.7, 0.35, count, random).clip(max=4) * HOUR_S
    venue = random.integers(len(OUTING_VENUES), size=count)
    position_m = np.empty((count, 2))
    for index, category in enumerate(OUTING_VENUES):
        home_m = people.home_m[person[venue == index]]
        position_m[venue == index] = city.draw_venues_m(category, home_m, city.radius_m / 2, random)
    return _visits(person, np.full(count, Activity.OUTING), position_m, start_s, end_s, random)


def _visits(
    person: Ints,
    activity: Ints,
    position_m: Floats,
    start_s: Floats,
    end_s: Floats,
    random: Generator,
) -> Stays:
    """Returns visits as `Stays` that last at least `SHORTEST_VISIT_S`, each with random traffic."""
    end_s = np.maximum(end_s, start_s + SHORTEST_VISIT_S)
    traffic = random.uniform(0.9, 1.1, len(person))
    return Stays(
        person, activity, position_m, start_s.astype(np.int64), end_s.astype(np.int64), traffic
    )
