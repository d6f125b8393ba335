"""Phone use: people pick up the phone, open an app or a few, and each app makes some requests."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from whenwhere.base.arrays import Flags, Floats, Ints, expand_runs, run_offsets
from whenwhere.simulator.apps import APPS_PER_CATEGORY, CATEGORIES, Situation
from whenwhere.simulator.clock import DAY_S, HOUR_S
from whenwhere.simulator.diary import Diary
from whenwhere.simulator.draws import draw_columns, draw_skewed
from whenwhere.simulator.gaps import Gaps
from whenwhere.simulator.people import Activity, People

AWAKE_S = 16.5 * HOUR_S
EVENING_AFTER_WAKING_S = 11 * HOUR_S
LIE_IN_S = 1.25 * HOUR_S
REQUESTS_PER_PICKUP = 5
APP_SWITCH_CHANCE = 0.35
SITUATIONS = {
    Activity.HOME: Situation.HOME_BY_DAY,
    Activity.WORK: Situation.WORK,
    Activity.SCHOOL: Situation.SCHOOL,
    Activity.GYM: Situation.GYM,
    Activity.SHOPPING: Situation.SHOPPING,
    Activity.PARK: Situation.OUT,
    Activity.CAFE: Situation.OUT,
    Activity.OUTING: Situation.OUT,
    Activity.WALK: Situation.TRIP,
    Activity.VEHICLE: Situation.TRIP,
}
# How readily the phone is picked up, where 1 is a person's `pickups_per_day`.
READINESS = {
    Situation.ASLEEP: 0.09,
    Situation.HOME_BY_DAY: 1.1,
    Situation.HOME_IN_THE_EVENING: 1.7,
    Situation.WORK: 1.1,
    Situation.SCHOOL: 1.0,
    Situation.TRIP: 2.1,
    Situation.GYM: 0.9,
    Situation.SHOPPING: 1.3,
    Situation.OUT: 1.3,
}


@dataclass(frozen=True)
class Requests:
    """Holds a row for each time that an app uses the network."""

    person: Ints
    time_s: Ints
    app: Ints
    opens_app: Flags


@dataclass(frozen=True)
class Phones:
    """Holds a batch's phones over one period: who carries them, where, and when they are off."""

    people: People
    diary: Diary
    gaps: Gaps

    def are_recording(self, person: Ints, time_s: Ints) -> Flags:
        """Returns whether each time lies within the period, and outside the phone's gaps."""
        in_period = (self.diary.from_s[person] <= time_s) & (time_s < self.diary.until_s[person])
        return in_period & ~self.gaps.cover(person, time_s)

    def situation_at(self, person: Ints, time_s: Ints) -> Ints:
        """Returns each person's `Situation`, which at home depends on the time since they woke."""
        activity = self.diary.activity_at(person, time_s)
        is_day_off = ~self.people.weekday_routine.on_weekday[person, time_s // DAY_S % 7]
        since_waking_s = (time_s - self.people.wake_s[person] - is_day_off * LIE_IN_S) % DAY_S
        at_home = activity == Activity.HOME
        situation = np.array([SITUATIONS[kind] for kind in Activity])[activity]
        is_evening = since_waking_s > EVENING_AFTER_WAKING_S
        situation[at_home & is_evening] = Situation.HOME_IN_THE_EVENING
        situation[at_home & (since_waking_s > AWAKE_S)] = Situation.ASLEEP
        return situation

    def draw_pickups(self, per_day: Floats, random: Generator) -> tuple[Ints, Ints]:
        """Draws persons and times of pickups, in order: at the top rate, thinned by situation."""
        readiness = np.array([READINESS[kind] for kind in Situation])
        person, time_s = self.diary.draw_moments(per_day * readiness.max(), random)
        chance = readiness[self.situation_at(person, time_s)] / readiness.max()
        happens = (random.random(len(person)) < chance) & self.are_recording(person, time_s)
        return person[happens], time_s[happens]


def draw_requests(phones: Phones, random: Generator) -> Requests:
    """Draws a burst of requests for each pickup of a phone, some of which switch to another app."""
    person, pickup_s = phones.draw_pickups(phones.people.pickups_per_day, random)
    lengths = random.geometric(1 / REQUESTS_PER_PICKUP, len(person))
    pickup, number_in_pickup = expand_runs(np.zeros_like(lengths), lengths)
    waited_s = (1 + draw_skewed(45, 1.2, len(pickup), random).astype(np.int64)).cumsum()
    time_s = pickup_s[pickup] + waited_s - waited_s[run_offsets(lengths)[pickup]]
    opens_app = (number_in_pickup == 0) | (random.random(len(pickup)) < APP_SWITCH_CHANCE)

    recorded = phones.are_recording(person[pickup], time_s)
    person, time_s, opens_app = person[pickup][recorded], time_s[recorded], opens_app[recorded]
    opened = _draw_apps(phones, person[opens_app], time_s[opens_app], random)
    return Requests(person, time_s, opened[opens_app.cumsum() - 1], opens_app)


def _draw_apps(phones: Phones, person: Ints, time_s: Ints, random: Generator) -> Ints:
    """Draws the app that is opened: a category by the situation, then one of the person's in it."""
    weights = phones.people.category_weights.reshape(-1, len(CATEGORIES))
    rows = person * len(Situation) + phones.situation_at(person, time_s)
    category = draw_columns(weights, rows, random)
    preference = np.minimum(random.geometric(0.57, len(person)), APPS_PER_CATEGORY) - 1
    return np.asarray(phones.people.installed_apps[person, category, preference])
