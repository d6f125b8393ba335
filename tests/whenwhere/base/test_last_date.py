"""Each log is written as stretches of (first day, days, clocks on each, rows of each clock)."""

import datetime as dt
import itertools
from collections import Counter

import numpy as np
import pytest

import whenwhere as ww
from tests.support import ask, build, write_project
from tests.whenwhere.inputs.staged import HEADER, USAGE, Staged
from whenwhere.base.last_date import Day, first_of_last_days, last_date
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project

START = dt.date(2021, 1, 1)
TODAY = (dt.date.today() - START).days


def date(day):
    return START + dt.timedelta(day)


def log(*stretches):
    clocks, rows = Counter(), Counter()
    for first, days, count, rows_each in stretches:
        for day in range(first, first + days):
            clocks[day] += count
            rows[day] += count * rows_each
    return {date(day): Day(clocks[day], rows[day]) for day in sorted(clocks)}


def kept(days, keep_days):
    return (first_of_last_days(days, keep_days) - START).days, (last_date(days) - START).days


@pytest.mark.parametrize(("phones", "wrong"), [(6, 1), (6, 2), (40, 5), (6000, 3), (6000, 60)])
def test_a_few_clocks_that_are_ahead_decide_nothing(phones, wrong):
    for ahead, nights, rows in itertools.product([1, 7, 30, 365], [1, 5, 100], [1, 24, 10**6]):
        right = (0, 100 - nights, wrong, 24), (0, 100, phones - wrong, 24)
        assert kept(log(*right, (100 - nights + ahead, nights, wrong, rows)), 30) == (70, 99)


def test_thin_dates_before_a_young_crowd_lend_wrong_clocks_no_weight():
    """The thin dates are a pilot's, or those of clocks that are behind."""
    rng = np.random.default_rng(0)
    for _ in range(300):
        nights, phones = int(rng.integers(1, 5)), int(rng.choice([20, 50, 500]))
        thin = [(400 - int(day), 1, 1, 24) for day in rng.choice(rng.choice([9, 399]), 8, False)]
        wrong = 400 + int(rng.choice([7, 30, 365])), nights, int(rng.integers(1, 4)), 24
        assert last_date(log(*thin, (400, nights, phones, 24), wrong)) == date(399 + nights)


@pytest.mark.parametrize(
    ("stretches", "first", "last"),
    [
        pytest.param([(0, 40, 6, 24), (140, 1, 5, 24)], 111, 140, id="a feed resumes"),
        pytest.param([(0, 40, 6000, 24), (40, 2, 900, 9)], 12, 41, id="a quiet weekend"),
        pytest.param([(0, 40, 6, 24), (40, 9, 4, 24), (49, 9, 3, 24)], 28, 57, id="some drop out"),
        pytest.param([(0, 40, 6, 24), (40, 399, 1, 24)], 10, 39, id="one was left, or is ahead"),
        pytest.param([(0, 40, 6, 24), (40, 400, 1, 24)], 410, 439, id="one was left for good"),
        pytest.param([(0, 400, 19, 24), (365, 400, 1, 24)], 370, 399, id="always a year ahead"),
        pytest.param([(0, 40, 6000, 24), (40, 900, 60, 24)], 10, 39, id="a crowd's tail"),
        pytest.param([(0, 40, 10**5, 24), (40, 200, 5000, 24)], 210, 239, id="a feed shrinks"),
        pytest.param([(0, 40, 1, 24), (40, 1, 2, 24), (41, 1, 1, 24)], 12, 41, id="a new phone"),
        pytest.param([(0, 40, 9, 24), (35, 1, 200, 24)], 10, 39, id="one busy date"),
        pytest.param([(0, 40, 50, 24), (46, 9, 40, 1)], 10, 39, id="totals of a wrong phone"),
        pytest.param([(0, 40, 1, 24), (404, 2, 1, 999)], 10, 39, id="one person jumps"),
        # Whether it was a pause or a wrong clock, 10 days have passed, and 20 older ones stay.
        pytest.param([(0, 40, 1, 24), (404, 10, 1, 24)], 20, 413, id="and goes on"),
        pytest.param([(0, 40, 1, 24), (404, 30, 1, 24)], 404, 433, id="and on"),
        pytest.param([(day, 1, 1, 24) for day in range(0, 141, 7)], 111, 140, id="weekly walks"),
        pytest.param([(TODAY - 9, 9, 6, 24), (TODAY, 60, 1, 24)], TODAY - 30, TODAY - 1, id="live"),
    ],
)
def test_where_a_log_ends_and_what_30_days_keep(stretches, first, last):
    assert kept(log(*stretches), 30) == (first, last)


@pytest.mark.parametrize(
    ("stretches", "last"),
    [
        ([(-70, 40, 6, 24), (-30, 31, 1, 24)], -31),
        ([(-71, 40, 6, 24), (-31, 32, 1, 24)], 0),
        ([(-105, 40, 2, 9), (-65, 20, 1, 9), (-39, 40, 1, 9)], 0),
    ],
)
def test_one_who_is_left_at_present_is_the_log_after_a_month(stretches, last):
    until_today = [(TODAY + first, *rest) for first, *rest in stretches]
    assert last_date(log(*until_today)) == date(TODAY + last)


def test_a_steady_log_loses_a_date_each_night_and_none_twice():
    rng = np.random.default_rng(0)
    for phones in (1, 2, 20, 5000):
        days = {}
        for night in range(60):
            clocks = max(1, round(phones * rng.uniform(0.8, 1)))
            days[date(night)] = Day(clocks, clocks * int(rng.integers(5, 50)))
            first = first_of_last_days(days, 5)
            days = {day: counts for day, counts in days.items() if day >= first}
            assert first == first_of_last_days(days, 5) == date(night - 4)


def rows(users, days, hours=range(0, 24, 4)):
    return "".join(
        f"u{user},{date(day)} {hour:02}:00,t{user},a\n"
        for user, day, hour in itertools.product(users, days, hours)
    )


def test_a_phone_counts_once_however_many_files_and_rows_it_has(tmp_path):
    hourly = {f"log{hour}": HEADER + rows([1], [400], [hour]) * 200 for hour in range(8)}
    settings = "keep_days = 5\n" + USAGE
    Staged(tmp_path, settings, log=HEADER + rows(range(6), range(6), [9]))
    (tmp_path / "log.csv").unlink()
    staged = Staged(tmp_path, settings, **hourly)
    assert sorted(set(staged.rows["local_date"])) == [*map(date, [1, 2, 3, 4, 5, 400])]


def test_a_run_says_when_the_last_date_is_left_far_behind(tmp_path, without_dagster):
    text = HEADER + rows(range(6), range(3)) + rows([1], range(100, 133))
    warnings = run(Project(write_project(tmp_path, USAGE, log=text)), ["usage_days"]).warnings
    assert any("taken to be 2021-01-03, since the 33 dates after it" in w for w in warnings)


SETTINGS = """timezone = "UTC"
shards = 2
[usage]
path = "usage*.csv"
[usage.aum]
sweeps = 2
[[lifelog.sources]]
path = "usage*.csv"
sensor = "app"
columns = { value = "app_id" }
"""
ENDS = """select
    (select max(local_date) from predictions), (select max(local_time)::date from load_forecast),
    (select max(local_date) from compliance), (select count(*) from load_anomalies)"""
TABLES = ("prediction_history", "load_forecast", "load_anomalies", "compliance")


@pytest.mark.usefixtures("without_dagster")
def test_every_table_ends_with_the_many(tmp_path):
    def night(day, *files):
        text = HEADER + "".join(files)
        build(write_project(tmp_path, SETTINGS, **{f"usage{day}": text}), *TABLES)
        return ask(tmp_path, ENDS).row(0)

    hours = range(24)
    first = rows(range(5), range(10), hours), rows([5], [16, 17, 374], hours)
    assert night(9, *first) == (date(10), date(16), date(9), 0)
    frame = ask(tmp_path, "select user_id, time, location_id from usage_log")
    assert ww.LoadForecast.fit(frame, "UTC").forecast.equals(ask(tmp_path, "from load_forecast"))
    # The wrong clock has now written on each of the coming dates.
    second = rows(range(5), [10], hours), rows([5], range(11, 16))
    assert night(10, *second)[:2] == (date(11), date(17))
    night(11, rows(range(5), [11], hours))
    scored = ask(tmp_path, "select distinct local_date, records from prediction_history")
    assert sorted(scored.rows()) == [(date(10), 5 * 24), (date(11), 5 * 24)]
