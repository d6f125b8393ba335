"""Homes, workplaces, and the counts by zone that rest on them."""

import datetime as dt
import functools

import polars as pl
import pytest

from tests.whenwhere.usage.population.written_logs import SILENT_DAY, dates_of, day, stays_of
from whenwhere.resources.compute import Threads
from whenwhere.usage.network.shard_totals import add_up_shards
from whenwhere.usage.population import counts
from whenwhere.usage.population.homes import latest_homes, month_periods, monthly_homes

JANUARY, FEBRUARY = dt.date(2024, 1, 1), dt.date(2024, 2, 1)


def places(stays):
    homes = latest_homes(stays.lazy(), dates_of(stays))
    return {
        row[0]: row[1:] for row in homes["user_id", "home_location_id", "work_location_id"].rows()
    }


def test_who_lives_and_works_where():
    stays = stays_of(
        by_day=("h" * 18 + "w" * 16 + "h" * 14) * 30,
        by_night=("w" * 13 + "h" * 31 + "w" * 4) * 30,
        at_home="h" * 48 * 30,
        guest=SILENT_DAY * 20 + "g" * 48 * 3,
        mover="o" * 48 * 20 + "n" * 48 * 10,
        on_holiday="h" * 48 * 23 + "g" * 48 * 7,
    )
    assert places(stays) == {
        "by_day": ("h", "w"),
        "by_night": ("h", "w"),
        "at_home": ("h", None),
        "guest": (None, None),
        "mover": ("n", None),
        "on_holiday": ("h", None),
    }


def test_an_id_of_one_date_has_no_home_even_in_a_short_log():
    stays = stays_of(brief="a" * 48, lasting="a" * 96)
    assert places(stays) == {"brief": (None, None), "lasting": ("a", None)}


def test_short_months_borrow_days_and_whole_ones_do_not():
    dates = pl.date_range(dt.date(2024, 1, 29), dt.date(2024, 3, 2), eager=True).to_list()
    assert [(f"{a:%b %d}", f"{b:%b %d}") for a, b in month_periods(dates).values()] == [
        ("Jan 29", "Feb 25"),
        ("Feb 01", "Feb 29"),
        ("Feb 04", "Mar 02"),
    ]


@pytest.fixture
def add_up(tmp_path):
    return functools.partial(add_up_shards, compute=Threads(), scratch=tmp_path / "sums")


def weighed(stays, **populations):
    dates = dates_of(stays)
    periods = month_periods(dates).items()
    homes = pl.concat(monthly_homes(stays.lazy(), dates, *period) for period in periods).lazy()
    stated = pl.DataFrame(
        [*populations.items()], {"zone_id": pl.String, "population": pl.Float64}, orient="row"
    )
    census = counts.Census.of(counts.count_residents(homes), stated)
    return [census.weigh_stays(stays.lazy(), homes)], [census.weigh_homes(homes)]


def test_counts_are_scaled_by_the_home_zone_and_a_guest_is_one_person(add_up):
    stays, _ = weighed(
        stays_of(
            ann=("n" * 18 + "s" * 16 + "n" * 14) * 14,
            bob="n" * 48 * 14,
            cat="s" * 48 * 14,
            guest=SILENT_DAY * 4 + "." * 30 + "s" * 40,
        ),
        n=100,
        s=7,
    )
    date = {"local_date": dt.date(2024, 1, 6)}
    presence = counts.count_presence(stays, add_up, "UTC").filter(**date)
    assert presence.filter(pl.col("local_hour").is_in([8, 9, 11])).drop(date).rows() == [
        ("n", 8, 2, 100),
        ("n", 9, 1, 50),
        ("n", 11, 1, 50),
        ("s", 8, 2, 8),
        ("s", 9, 3, 58),
        ("s", 11, 2, 57),
    ]
    assert counts.count_trips(stays, add_up).filter(**date).drop(date).rows() == [
        ("n", "s", 9, 50, 1),
        ("s", "n", 17, 50, 1),
    ]
    visitors = counts.count_visitors(stays, add_up).filter(**date)
    assert visitors["zone_id", "home_zone_id", "people", "overnight"].rows() == [
        ("s", None, 1, 1),
        ("s", "n", 50, 0),
    ]


def test_ids_that_last_a_day_give_no_visitors(add_up):
    stays, _ = weighed(stays_of(**{f"id{n}": SILENT_DAY * n + day(a=(1, 22)) for n in range(9)}))
    assert counts.count_visitors(stays, add_up).is_empty()
    assert counts.count_presence(stays, add_up, "UTC").height >= 9 * 21


def test_nobody_is_present_in_an_hour_that_the_clocks_skip(add_up):
    stays, _ = weighed(stays_of(ann=SILENT_DAY * 89 + "a" * 96))
    presence = counts.count_presence(stays, add_up, "Europe/Paris")
    hours = presence.filter(local_date=dt.date(2024, 3, 31))["local_hour"]
    assert hours.to_list() == [0, 1, *range(3, 24)]


def test_only_a_move_of_house_is_a_relocation(add_up):
    def days(home_hours):
        return "o" * 2 * home_hours + "n" * 2 * (24 - home_hours)

    stays = stays_of(
        {"o": 0, "p": 0.6, "n": 12},
        mover=day(o=(1, 23)) * 35 + day(n=(1, 23)) * 25,
        stayer=day(o=(1, 23)) * 60,
        next_tower=day(o=(1, 23)) * 31 + day(p=(1, 23)) * 29,
        long_shifts=days(14) * 31 + days(10) * 29,
    )
    _, homes = weighed(stays, o=40)
    assert homes[0].filter(month=JANUARY).collect()["location_id"].to_list() == ["o"] * 4
    assert counts.count_relocations(homes, add_up).rows() == [(FEBRUARY, "o", "n", 10, 1)]
