"""What was planted, as tables to compare results with."""

import numpy as np
import polars as pl

from whenwhere.simulator.city import DISTRICTS, City, in_degrees
from whenwhere.simulator.clock import DAY_S, instants
from whenwhere.simulator.people import JOBS, WEEKDAYS, Activity, People
from whenwhere.simulator.phone_use import Phones


def towers(city: City) -> pl.DataFrame:
    """Returns each tower's position, and the kind of district that it stands in."""
    district = pl.Series(list(DISTRICTS)).gather(city.district_at(city.towers_m))
    return pl.DataFrame(
        {"location_id": city.tower_ids, **in_degrees(city.towers_m), "district": district}
    )


def population(people: People) -> pl.DataFrame:
    """Returns a row for each person, with their job, places, weekdays and sensors."""
    work, gym = people.weekday_routine, people.gym
    has_work = (work.activity != Activity.CAFE)[:, None]
    has_gym = gym.on_weekday.any(axis=1, keepdims=True)

    def weekday_lists(weekdays: pl.Series) -> pl.Series:
        return weekdays.arr.to_list().list.filter(pl.element() > 0)

    return pl.DataFrame(
        {
            "user_id": people.user_ids,
            "job": pl.Series(list(JOBS)).gather(people.job),
            **in_degrees(people.home_m, "home_"),
            **in_degrees(np.where(has_work, work.position_m, np.nan), "work_"),
            **in_degrees(np.where(has_gym, gym.position_m, np.nan), "gym_"),
            "work_weekdays": weekday_lists(
                pl.Series((WEEKDAYS + 1) * (work.on_weekday & has_work))
            ),
            "gym_weekdays": weekday_lists(pl.Series((WEEKDAYS + 1) * gym.on_weekday)),
            **{f"has_{sensor}": has for sensor, has in people.has_sensor.items()},
        }
    )


def events(phones: Phones) -> pl.DataFrame:
    """Returns the true stays and trips, cut to the period, each with its planted routine if any."""
    diary = phones.diary
    is_trip = diary.activity >= Activity.WALK
    start_s = np.maximum(diary.start_s, diary.from_s[diary.person])
    end_s = np.minimum(diary.end_s, diary.until_s[diary.person])
    is_usual_length = (end_s - start_s == diary.end_s - diary.start_s) & (end_s - start_s < DAY_S)
    return (
        pl.DataFrame(
            {
                "user_id": phones.people.user_ids.gather(diary.person),
                "state": pl.Series(["stationary", "moving"]).gather(is_trip.astype(np.int64)),
                "activity": pl.Series(kind.name.lower() for kind in Activity).gather(
                    diary.activity
                ),
                "start_time": instants(start_s),
                "end_time": instants(end_s),
                **in_degrees(np.where(is_trip[:, None], np.nan, diary.origin_m)),
            }
        )
        .with_columns(routine=pl.when(pl.Series(is_usual_length)).then(_routine_name()))
        .filter(start_s < end_s)
    )


def gaps(phones: Phones) -> pl.DataFrame:
    """Returns the spans in which each phone was off, and recorded nothing."""
    return pl.DataFrame(
        {
            "user_id": phones.people.user_ids.gather(phones.gaps.person),
            "start_time": instants(phones.gaps.start_s),
            "end_time": instants(phones.gaps.end_s),
        }
    )


def _routine_name() -> pl.Expr:
    """Returns the name of each event's planted routine, or null for an outing and what adjoins it.

    Trips and home stays are named by what lies either side, which is what sets their times.
    """
    stay = pl.when(pl.col("activity") != "outing").then("activity")
    return (
        pl.when(pl.col("state") == "moving")
        .then(stay.shift(1) + "_to_" + stay.shift(-1))
        .when(stay == "home")
        .then("home_between_" + stay.shift(2) + "_and_" + stay.shift(-2))
        .otherwise(stay)
    )
