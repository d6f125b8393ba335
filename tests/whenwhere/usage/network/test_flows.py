"""Flips, moves, homes and workplaces, in logs whose every half hour is written out."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from whenwhere.base.database import query
from whenwhere.geography.calendars import PLAIN_WEEK
from whenwhere.resources.compute import Threads
from whenwhere.usage.network.flows import find_neighbours, locate_records

MONDAY = dt.datetime(2024, 1, 1)
FLIPPING = "ab" * 24


@pytest.fixture
def locate(tmp_path):
    """Each letter is the tower of one row, and a dot is a silence. `km` places the towers."""

    def locate(km=None, minutes=30, **towers_by_user):
        rows = [
            (user, MONDAY + dt.timedelta(minutes=minutes * slot), tower)
            for user, towers in towers_by_user.items()
            for slot, tower in enumerate(towers)
            if tower != "."
        ]
        log = pl.DataFrame(rows, ["user_id", "local_time", "location_id"], orient="row")
        log = log.with_columns(time=pl.col("local_time").dt.replace_time_zone("UTC"), count=1)
        shards = [tmp_path / f"{user}.parquet" for user in towers_by_user]
        for shard in shards:
            log.filter(user_id=shard.stem).write_parquet(shard)
        locations = pl.DataFrame(
            [(tower, north_km / 111.2, 0.0) for tower, north_km in (km or {}).items()],
            {"location_id": pl.String, "latitude": pl.Float64, "longitude": pl.Float64},
            orient="row",
        )
        neighbours = find_neighbours(shards, locations, Threads(), tmp_path / "scratch")
        return locate_records(log.with_columns(bin_start="time"), neighbours, 30)

    return locate


PLAIN_DAYS = {"swapped_days": PLAIN_WEEK.swapped_days()}


def moves(located, user="ann"):
    own = located.filter(user_id=user).drop_nulls("origin_id")
    return (own["origin_id"] + own["location_id"]).to_list()


@pytest.mark.parametrize("km", [None, {"a": 0, "b": 0.9, "w": 8}])
def test_a_commute_is_counted_at_its_hours_and_the_flips_at_home_are_not(locate, km):
    located = locate(km, ann=("ab" * 9 + "w" * 16 + "ba" * 7) * 6)
    flows = query("usage/hourly_flows", {"record_locations": located, **PLAIN_DAYS})
    assert sorted(flows.rows()) == [
        ("a", "w", "weekday", 9, 5, 1),
        ("a", "w", "weekend", 9, 1, 1),
        ("w", "a", "weekday", 17, 5, 1),
        ("w", "a", "weekend", 17, 1, 1),
    ]


def test_a_daily_errand_of_one_record_is_two_moves(locate):
    assert moves(locate(ann=("ab" * 10 + "s" + "ab" * 13 + "a") * 3)) == ["as", "sa"] * 3


def test_between_neighbours_that_others_reveal_only_a_change_that_lasts_is_a_move(locate):
    located = locate(bob=FLIPPING, ann="aaaaaabaaaaaa" + "bbbbbbabbbbbb" + "aaaaaa")
    assert moves(located) == ["ab", "ba"]
    assert located.filter(user_id="ann")["is_flip"].sum() == 2


def test_a_trip_through_a_chain_of_neighbours_is_not_lost(locate):
    others = {"bob": FLIPPING, "cat": "bc" * 9, "dan": "cd" * 9}
    assert moves(locate(ann="aaaaaabcdddddd", **others)) == ["ad"]


def test_long_runs_that_come_by_chance_are_seldom_moves(locate):
    located = locate(ann="".join(np.random.default_rng(0).choice([*"abc"], 1000)))
    assert len(moves(located)) < 20  # of some 670 changes


def test_far_towers_are_neighbours_only_if_nobody_could_travel_so_fast(locate):
    far = {"a": 0, "b": 9}
    assert len(moves(locate(far, ann=FLIPPING))) == 47
    assert moves(locate(far, minutes=2, ann=FLIPPING)) == []


def test_close_towers_are_neighbours_in_a_sparse_log(locate):
    sparse = "a....b...." * 5
    assert moves(locate({"a": 0, "b": 0.2}, ann=sparse)) == []
    assert len(moves(locate(ann=sparse))) == 9


def test_homes_and_workplaces_need_evidence(locate):
    working_day = "ab" * 9 + "w" * 16 + "ab" * 7
    located = locate(
        ann=working_day * 3,
        at_home=FLIPPING * 3,
        passing="." * 20 + "w" * 10,
        weekender="." * 48 * 5 + working_day * 2,
    )
    places = query("usage/home_and_work", {"record_locations": located, **PLAIN_DAYS})
    assert places.rows() == [
        ("ann", "a", 4, "w", 3),
        ("at_home", "a", 4, None, None),
        ("passing", None, None, None, None),
        ("weekender", "a", 3, None, None),
    ]
    population = query("usage/location_population", {"home_and_work": places})
    assert population.rows() == [("a", 3, 0), ("w", 0, 1)]
