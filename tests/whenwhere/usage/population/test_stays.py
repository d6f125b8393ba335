"""Stays and trips, in logs whose every half hour is written out or planted."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.whenwhere.usage.population.written_logs import (
    MONDAY,
    SILENT_DAY,
    day,
    log_of,
    stays_in,
    stays_of,
)
from whenwhere.base.database import query
from whenwhere.geography.calendars import PLAIN_WEEK

FLIPPING = "ab" * 24
WORKDAY = day(h=(6.5, 7.5, 18.5, 22), w=(9, 12, 16.5))
ALL_DAY = "x" * 48


def trips(stays, user="ann"):
    own = stays.filter(user_id=user).drop_nulls("origin_id")
    return (own["origin_id"] + own["location_id"]).to_list()


def where(stays, days, hour, user="ann"):
    clock = MONDAY + dt.timedelta(days=days, hours=hour)
    is_then = (pl.col("local_start") <= clock) & (clock < pl.col("local_end"))
    return "".join(stays.filter(is_then, user_id=user)["location_id"])


@pytest.mark.parametrize("km", [None, {"a": 0, "b": 0.9, "w": 8}])
def test_a_commute_is_counted_at_its_hours_and_the_flips_at_home_are_not(km):
    stays = stays_of(km, ann=("ab" * 9 + "w" * 16 + "ba" * 7) * 6)
    tables = {"usage_stays": stays, "swapped_days": PLAIN_WEEK.swapped_days()}
    home = where(stays, 0, 3)
    assert sorted(query("usage/hourly_flows", tables).rows()) == [
        (home, "w", "weekday", 9, 5, 1),
        (home, "w", "weekend", 9, 1, 1),
        ("w", home, "weekday", 17, 5, 1),
        ("w", home, "weekend", 17, 1, 1),
    ]


def test_the_routine_fills_a_silent_night_and_a_silent_working_day():
    week = WORKDAY * 5 + day(h=(9, 12, 15, 20)) * 2
    stays = stays_of(ann=week * 2 + WORKDAY + day(w=(12,)) + day(h=(7.5, 22)) + WORKDAY * 2)
    assert [where(stays, 15, hour) for hour in (3, 10, 23)] == ["h", "w", "h"]
    assert where(stays, 16, 12) == "w"
    assert trips(stays) == ["hw", "wh"] * 15


def test_a_daily_errand_of_one_half_hour_is_two_trips():
    stays = stays_of({"a": 0, "s": 5}, ann=("a" * 20 + "s" + "a" * 27) * 3)
    assert trips(stays) == ["as", "sa"] * 3


def test_towers_on_the_way_are_passed_and_split_no_trip():
    stays = stays_of({"a": 0, "b": 9, "c": 18, "d": 27}, ann="a" * 12 + "bc" + "d" * 12)
    assert trips(stays) == ["ad"]
    assert stays.filter("is_passing")["location_id"].to_list() == ["b", "c"]


def test_long_runs_that_come_by_chance_are_seldom_trips():
    stays = stays_of(ann="".join(np.random.default_rng(0).choice([*"abc"], 1000)))
    assert len(trips(stays)) < 20  # of some 670 changes


def test_far_towers_are_one_place_only_if_nobody_could_travel_so_fast():
    far = {"a": 0, "b": 30}
    assert trips(stays_of(far, ann="aabb" * 12)) == (["ab", "ba"] * 12)[:-1]
    assert trips(stays_of(far, minutes=2, ann=FLIPPING * 15)) == []


def test_a_long_silence_is_an_absence_but_a_trip_still_spans_it():
    stays = stays_of(ann="a" * 96 + SILENT_DAY * 4 + "b" * 96, bob=ALL_DAY * 8)
    assert [where(stays, days, 12) for days in range(8)] == ["a", "a", "", "", "", "", "b", "b"]
    assert trips(stays) == ["ab"]


def test_missing_files_are_nobodys_absence():
    evening = day(a=(8, 9, 10, 12, 15, 20))
    stays = stays_of(ann=evening * 2 + SILENT_DAY * 6 + evening * 2)
    assert [where(stays, 1, 23), where(stays, 4, 12), where(stays, 8, 1)] == ["a", "", "a"]


def test_a_visitor_is_not_kept_on_to_the_ends_of_the_log():
    stays = stays_of(ann=SILENT_DAY + day(m=(11, 15)) + SILENT_DAY, bob=ALL_DAY * 3)
    assert stays.filter(user_id="ann").select("local_start", "local_end").rows() == [
        (dt.datetime(2024, 1, 2, 11), dt.datetime(2024, 1, 2, 15, 30))
    ]


def test_a_commuter_from_outside_the_network_does_not_sleep_at_work():
    stays = stays_of(ann=day(w=(9, 11, 14, 17)) * 5, bob=ALL_DAY * 5)
    assert (where(stays, 2, 4), where(stays, 2, 13)) == ("", "w")


def test_a_session_holds_its_user_until_they_are_seen_elsewhere():
    log = log_of(ann=day(a=(1,), b=(20, 21)))
    ends = pl.when(location_id="a").then(pl.col("time") + dt.timedelta(hours=22))
    stays = stays_in(log.with_columns(end_time=ends))
    assert stays.select("location_id", "sightings").rows() == [("a", 38), ("b", 2)]


def test_machines_have_no_stays():
    stays = stays_in(log_of(ann=ALL_DAY, meter=ALL_DAY), machines=pl.Series(["meter"]))
    assert stays["user_id"].to_list() == ["ann"]


@pytest.fixture(scope="module")
def planted():
    """Forty people go to work at their own hours for 35 days, and are seen in a fifth of them."""
    rng = np.random.default_rng(1)
    starts = rng.integers(12, 44, (40, 1)) + rng.integers(-1, 2, (40, 35))
    truth = np.full((40, 36 * 48), "h")
    for user, date in np.ndindex(starts.shape):
        if date % 7 < 5:
            truth[user, date * 48 + starts[user, date] :][:17] = "w"
    truth = truth[:, : 35 * 48]
    seen = np.where((truth == "h") & (rng.random(truth.shape) < 0.2), "n", truth)
    seen[rng.random(truth.shape) > 0.2] = "."
    return truth, log_of(**{f"u{user:02}": "".join(row) for user, row in enumerate(seen)})


KM = {"h": 0, "n": 0.8, "w": 6}


def test_sparse_rows_give_the_planted_hours_and_trips(planted):
    truth, log = planted
    stays = stays_in(log, KM).sort("user_id", "local_start")
    half_hours = (stays["local_end"] - stays["local_start"]).dt.total_minutes() // 30
    at_work = np.repeat(stays["location_id"] == "w", half_hours).reshape(truth.shape)
    assert (at_work == (truth == "w")).mean() > 0.96
    assert stays["origin_id"].count() == pytest.approx((truth[:, 1:] != truth[:, :-1]).sum(), 0.03)


def test_stays_depend_on_neither_other_users_nor_the_order_of_rows(planted):
    _, log = planted
    ends = log_of(other=ALL_DAY * 35)
    alone = pl.concat([log.filter(user_id="u07").reverse(), ends])
    found = [stays_in(rows, KM).filter(user_id="u07") for rows in (pl.concat([log, ends]), alone)]
    assert_frame_equal(*found)


def test_a_record_takes_the_location_of_its_stay():
    log = log_of(ann="aaaaaabaaaaa" + "w" * 4)
    tables = {
        "records": log.with_columns(bin_start="time"),
        "usage_stays": stays_in(log, {"a": 0, "b": 0.3, "w": 9}),
    }
    located = query("usage/record_locations", tables, bin_minutes=30)
    assert "".join(located["location_id"]) == "a" * 12 + "w" * 4
    assert located["is_flip"].arg_true().to_list() == [6]
    assert located["origin_id"].to_list() == [None] * 12 + ["a"] + [None] * 3
