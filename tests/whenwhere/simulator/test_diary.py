from datetime import timedelta

import polars as pl
import pytest

DURATION_S = (pl.col("end_time") - pl.col("start_time")).dt.total_seconds()


@pytest.mark.parametrize(("users", "days"), [(1, 1), (60, 57)])
def test_stays_and_trips_take_turns_from_the_first_midnight_to_the_last(simulated, users, days):
    result = simulated(users=users, days=days, only="usage")
    people = (
        result.truth("diary")
        .sort("user_id", "start_time")
        .group_by("user_id")
        .agg(
            unbroken=(pl.col("start_time") == pl.col("end_time").shift()).all(),
            take_turns=(pl.col("state") != pl.col("state").shift()).all(),
            last_a_while=(DURATION_S > 0).all(),
            from_midnight=result.local("start_time").min().dt.time() == pl.time(0),
            whole=pl.col("end_time").max() - pl.col("start_time").min() == timedelta(days=days),
        )
    )
    assert len(people) == users
    assert people.filter(~pl.all_horizontal(pl.exclude("user_id"))).is_empty()


@pytest.mark.parametrize("place", ["home", "work", "gym"])
def test_stays_are_at_the_persons_own_places(city, place):
    stays = city.truth("diary").filter(activity=place)
    stays = stays.join(city.truth("people.parquet"), on="user_id")
    distance_m = city.distance_m(f"{place}_latitude", f"{place}_longitude")
    assert stays.select(distance_m).to_series().unique().to_list() == [0]


def test_trips_take_as_long_as_their_distance_and_mode_need(city):
    trips = (
        city.truth("diary")
        .with_columns(
            pl.col("latitude", "longitude").shift(1).over("user_id"),
            pl.col("latitude", "longitude").shift(-1).over("user_id").name.suffix("_true"),
        )
        .filter(state="moving")
        .with_columns(distance_m=city.distance_m(), duration_s=DURATION_S)
        .with_columns(km_per_h=3.6 * pl.col("distance_m") / pl.col("duration_s"))
    )
    walks, rides = trips.filter(activity="walk"), trips.filter(activity="vehicle")
    assert 1 < walks["km_per_h"].min() < walks["km_per_h"].max() < 6
    assert 6 < rides["km_per_h"].min() < rides["km_per_h"].max() < 40
    assert rides.select(pl.corr("distance_m", "duration_s")).item() > 0.9


def test_only_shift_workers_work_at_weekends(city):
    work = city.truth("diary").filter(pl.col("activity").is_in(["work", "school"]))
    work = work.join(city.truth("people.parquet"), on="user_id")
    at_weekends = work.filter(city.local("start_time").dt.weekday() >= 6)
    assert set(at_weekends["job"]) == {"early_shift", "late_shift", "night_shift"}
    assert "none" not in work["job"]


def test_the_gym_is_on_two_fixed_weekdays(town):
    visits = town.truth("diary").filter(routine="gym")
    seen = visits.group_by("user_id").agg(town.local("start_time").dt.weekday().unique().sort())
    planted = town.truth("people.parquet").filter(pl.col("gym_weekdays").list.len() == 2)
    assert dict(seen.rows()) == dict(planted.select("user_id", "gym_weekdays").rows())


def test_usual_times_differ_between_people_more_than_between_days(city):
    office = city.truth("people.parquet").filter(job="office")
    work = city.truth("diary").filter(routine="work").join(office, on="user_id")
    minute = city.local("start_time").dt.time().cast(pl.Int64) / 60e9
    arrivals = work.group_by("user_id").agg(usual=minute.mean(), jitter=minute.std())
    assert 2 < arrivals["jitter"].median() < 10
    assert arrivals["usual"].std() > 25


def test_outings_and_their_trips_belong_to_no_routine(city):
    is_outing = pl.col("activity") == "outing"
    near = city.truth("diary").filter(is_outing | is_outing.shift(1) | is_outing.shift(-1))
    assert len(near) > 1_000
    assert near.filter(is_outing | (pl.col("state") == "moving"))["routine"].is_null().all()


def test_a_routine_keeps_its_times(town):
    events = town.truth("diary").drop_nulls("routine")
    routines = events.group_by("user_id", "routine").agg(spread_s=DURATION_S.std())
    assert {"work", "home_to_work", "home_between_work_and_work"} <= set(routines["routine"])
    assert routines["spread_s"].max() < 45 * 60
