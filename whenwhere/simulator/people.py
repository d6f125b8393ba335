"""People: where they live, what they do each week and what their phones are like."""

from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
import polars as pl
from numpy.random import Generator

from whenwhere.base.arrays import Flags, Floats, Ints
from whenwhere.simulator.apps import AppStore, draw_category_weights
from whenwhere.simulator.city import City
from whenwhere.simulator.clock import HOUR_S, MINUTE_S
from whenwhere.simulator.draws import draw_skewed
from whenwhere.simulator.travel import trip_duration_s

# The first few people have an office job, a gym and every sensor, to serve as examples.
EXAMPLE_PEOPLE = 3
WEEKDAYS = np.arange(7)
SATURDAY = 5
SENSOR_SHARES = {
    "location": 0.96,
    "wifi": 0.9,
    "cell": 0.9,
    "app": 0.95,
    "call": 0.9,
    "sms": 0.9,
    "activity": 0.8,
}


class Activity(IntEnum):
    """An activity is what a stay or trip is for. Where plans clash, the first listed is kept."""

    HOME = 0
    WORK = auto()
    SCHOOL = auto()
    GYM = auto()
    SHOPPING = auto()
    PARK = auto()
    CAFE = auto()
    OUTING = auto()
    WALK = auto()
    VEHICLE = auto()


@dataclass(frozen=True)
class Job:
    """Describes what fills five days of a person's week: where they go, when and for how long."""

    share: float
    activity: Activity
    venue: str
    distance: float  # from home, as a share of the city's radius
    wake_h: float
    start_h: float
    duration_h: float
    in_shifts: bool = False


JOBS = {
    "office": Job(0.42, Activity.WORK, "office", 0.5, 7, 9, 8.5),
    "retail": Job(0.10, Activity.WORK, "shop", 0.35, 8, 10, 8),
    "student": Job(0.15, Activity.SCHOOL, "school", 0.2, 6.5, 8, 7.5),
    "early_shift": Job(0.05, Activity.WORK, "factory", 0.4, 4.5, 6, 8, in_shifts=True),
    "late_shift": Job(0.05, Activity.WORK, "warehouse", 0.4, 8.5, 14, 8, in_shifts=True),
    "night_shift": Job(0.04, Activity.WORK, "hospital", 0.4, 14.5, 22, 8, in_shifts=True),
    "none": Job(0.19, Activity.CAFE, "cafe", 0.1, 7.5, 10.5, 1.25),
}


@dataclass(frozen=True)
class Routine:
    """Holds a visit that recurs every week. Each array has a row per person."""

    activity: Ints
    on_weekday: Flags  # seven columns, from Monday
    position_m: Floats
    start_s: Floats  # since midnight
    duration_s: Floats
    attendance: float


@dataclass(frozen=True)
class People:
    """Holds the homes, habits and phones of a batch of people. Each array has a row per person."""

    user_ids: pl.Series
    job: Ints
    home_m: Floats
    wake_s: Floats  # since midnight, on a working day
    jitter_s: Floats
    longest_walk_m: Floats
    weekday_routine: Routine
    gym: Routine
    days_off_routines: tuple[Routine, Routine]
    pickups_per_day: Floats
    gaps_per_day: Floats
    installed_apps: Ints
    category_weights: Floats
    has_sensor: dict[str, Flags]

    def __len__(self) -> int:
        return len(self.user_ids)


def draw_people(numbers: range, city: City, store: AppStore, random: Generator) -> People:
    """Draws the people with these numbers, which count from 0 over the whole population."""
    count = len(numbers)
    is_example = np.array(numbers) < EXAMPLE_PEOPLE
    job = random.choice(len(JOBS), count, p=[kind.share for kind in JOBS.values()])
    job[is_example] = list(JOBS).index("office")
    home_m = city.draw_homes_m(count, random)
    longest_walk_m = random.uniform(900, 1_800, count)

    lateness_s = random.normal(0, 35 * MINUTE_S, count)
    wake_s = _job_field(job, "wake_h") * HOUR_S + lateness_s
    first_day_off = np.where(_job_field(job, "in_shifts"), random.integers(7, size=count), SATURDAY)
    days_since_work = (WEEKDAYS - first_day_off[:, None]) % 7
    weekday_routine = Routine(
        activity=_job_field(job, "activity").astype(np.int64),
        on_weekday=days_since_work >= 2,
        position_m=_draw_workplaces_m(job, home_m, city, random),
        start_s=_job_field(job, "start_h") * HOUR_S + lateness_s,
        duration_s=_job_field(job, "duration_h") * HOUR_S * random.uniform(0.93, 1.07, count),
        attendance=0.97,
    )

    def day_off_routine(activity: Activity, venue: str, day: int, distance_m: float) -> Routine:
        return Routine(
            activity=np.full(count, activity),
            on_weekday=(days_since_work == day) & (random.random((count, 1)) < 0.8),
            position_m=city.draw_venues_m(venue, home_m, distance_m, random),
            start_s=wake_s + random.uniform(3, 7, count) * HOUR_S,
            duration_s=random.uniform(1, 2.5, count) * HOUR_S,
            attendance=0.85,
        )

    goes_to_gym = is_example | (random.random(count) < 0.45)
    gym_m = city.draw_venues_m("gym", home_m, 1_800, random)
    return People(
        user_ids="u" + (pl.Series(numbers) + 1).cast(pl.String).str.zfill(6),
        job=job,
        home_m=home_m,
        wake_s=wake_s,
        jitter_s=random.uniform(3, 9, count) * MINUTE_S,
        longest_walk_m=longest_walk_m,
        weekday_routine=weekday_routine,
        gym=_draw_gym_routine(goes_to_gym, gym_m, weekday_routine, longest_walk_m, random),
        days_off_routines=(
            day_off_routine(Activity.SHOPPING, "shop", day=0, distance_m=2_000),
            day_off_routine(Activity.PARK, "park", day=1, distance_m=4_000),
        ),
        pickups_per_day=np.where(is_example, 40, draw_skewed(17, 1, count, random).clip(max=500)),
        gaps_per_day=draw_skewed(0.25, 0.7, count, random),
        installed_apps=store.draw_installed(count, random),
        category_weights=draw_category_weights(count, random),
        has_sensor={
            sensor: is_example | (random.random(count) < share)
            for sensor, share in SENSOR_SHARES.items()
        },
    )


def _job_field(job: Ints, field: str) -> Floats:
    """Returns one field of `Job` for each person's job."""
    return np.array([getattr(kind, field) for kind in JOBS.values()], dtype=np.float64)[job]


def _draw_workplaces_m(job: Ints, home_m: Floats, city: City, random: Generator) -> Floats:
    workplace_m = np.empty_like(home_m)
    for index, kind in enumerate(JOBS.values()):
        distance_m = kind.distance * city.radius_m
        holders = job == index
        workplace_m[holders] = city.draw_venues_m(kind.venue, home_m[holders], distance_m, random)
    return workplace_m


def _draw_gym_routine(
    goes: Flags, gym_m: Floats, work: Routine, longest_walk_m: Floats, random: Generator
) -> Routine:
    """Draws two weekly gym visits: right after work or, for late starters, well before it."""
    count = len(goes)
    first_day = random.integers(0, 3, (count, 1))
    second_day = random.integers(first_day + 2, SATURDAY)
    trip_s = trip_duration_s(work.position_m, gym_m, longest_walk_m)
    after_work_s = work.start_s + work.duration_s + trip_s + 10 * MINUTE_S
    return Routine(
        activity=np.full(count, Activity.GYM),
        on_weekday=goes[:, None] & ((first_day == WEEKDAYS) | (second_day == WEEKDAYS)),
        position_m=gym_m,
        start_s=np.where(work.start_s < 12 * HOUR_S, after_work_s, work.start_s - 3.5 * HOUR_S),
        duration_s=random.uniform(60, 90, count) * MINUTE_S,
        attendance=0.95,
    )
