import datetime as dt

import numpy as np
import polars as pl
import pytest

import whenwhere as ww
from tests.support import ask, build, write_project
from tests.whenwhere.usage.load.towers import MONDAY, network
from whenwhere.usage.load.outlook import outlook_of_peaks

DAY = (pl.col("local_date") - MONDAY.date()).dt.total_days()
FIRST = pl.col("location_id") == "0"


def peaks(weeks, growth=0.0, noise=0.1, mean=400, towers=60):
    """Each tower's daily peaks, which grow by the share `growth` in a week."""
    random, days = np.random.default_rng(3), np.arange(7 * weeks)
    means = mean * np.exp(growth * days / 7 + random.normal(0, noise, (towers, len(days))))
    dates = np.tile(np.datetime64(MONDAY.date()) + days, towers)
    ids = np.arange(towers).repeat(len(days)).astype(str)
    uses = random.poisson(means).ravel()
    rows = pl.DataFrame({"location_id": ids, "local_date": dates, "uses": uses})
    return rows.with_columns(bytes=pl.lit(None, pl.Int64), users=pl.lit(None, pl.Int64))


def outlook(rows, days, listed=None):
    return outlook_of_peaks(rows.filter(days > DAY, pl.col("uses") > 0).lazy(), listed)


def beside_truth(rows, days):
    week = pl.col("local_date").dt.truncate("1w")
    truth = rows.group_by("location_id", week_start=week).agg(true=pl.max("uses"))
    return outlook(rows, days).join(truth, ["location_id", "week_start"])


@pytest.mark.parametrize("growth", [0, 0.015, -0.01])
def test_a_trend_is_followed_and_the_bound_is_passed_about_one_week_in_ten(growth):
    both = beside_truth(peaks(40, growth), 26 * 7 + 3)
    assert both.height == 60 * 13
    last = both.filter(week_start=pl.max("week_start"))
    assert (last["peak"] / last["true"]).median() == pytest.approx(1, abs=0.08)
    assert 0.02 < (both["true"] > both["peak_high"]).mean() < 0.2


@pytest.mark.parametrize(("days", "first_monday"), [(1, 7), (3, 7), (7, 7), (8, 14), (20, 21)])
def test_a_short_log_has_13_weeks_from_the_next_monday(days, first_monday):
    both = beside_truth(peaks(17), days)
    mondays = [MONDAY.date() + dt.timedelta(first_monday + 7 * week) for week in range(13)]
    assert both.filter(FIRST)["week_start"].sort().to_list() == mondays
    assert (both["peak"] / both["true"]).median() == pytest.approx(1, abs=0.15)
    assert (both["true"] > both["peak_high"]).mean() < 0.2


@pytest.mark.parametrize(
    ("where", "factor"),
    [
        pytest.param(FIRST & (DAY < 130), 0, id="new"),
        pytest.param(FIRST & (DAY < 138), 0, id="two days old"),
        pytest.param(FIRST & DAY.is_between(120, 134), 0, id="an outage"),
        pytest.param(FIRST & (DAY == 137), 20, id="one surge"),
        pytest.param(DAY.is_between(110, 138), 0, id="a month of missing files"),
    ],
)
def test_a_flaw_in_the_history_does_not_move_the_peak(where, factor):
    rows = peaks(20, noise=0.03)
    flawed = rows.with_columns(uses=pl.col("uses") * pl.when(where).then(factor).otherwise(1))
    said, clean = (outlook(days, 140).filter(FIRST)["peak"].to_list() for days in (flawed, rows))
    assert said == pytest.approx(clean, rel=0.12)


def test_a_retired_tower_has_no_peak_and_is_later_left_out():
    rows = peaks(20).filter(~FIRST | (DAY < 70))
    assert outlook(rows, 80).filter(FIRST)["peak_high"].to_list() == [0] * 13
    assert outlook(rows, 140).filter(FIRST).is_empty()


@pytest.mark.parametrize("every_days", [14, 28])
def test_the_bound_holds_a_crowd_that_comes_every_few_weeks(every_days):
    factor = pl.when(FIRST & (DAY % every_days == 5)).then(10).otherwise(1)
    rows = peaks(20, noise=0.03).with_columns(uses=pl.col("uses") * factor)
    assert outlook(rows, 140).filter(FIRST)["peak_high"].is_between(3600, 6000).all()


def test_either_measure_can_be_over_its_capacity():
    rows = peaks(4, towers=5).with_columns(bytes=pl.when(~FIRST).then(pl.col("uses") * 1000))
    listed = pl.DataFrame(
        [("0", 9000, 1), ("1", 300, None), ("2", 9000, 300_000), ("3", None, 9_000_000)],
        ["location_id", "capacity", "capacity_bytes"],
        orient="row",
    )
    said = outlook(rows, 28, listed).filter(week_start=pl.min("week_start"))
    assert said["is_over"].to_list() == [False, True, True, False, None]
    assert said["peak_bytes"][0] is None
    assert said["peak_bytes"][1] == pytest.approx(said["peak"][1] * 1000, rel=0.02)


@pytest.mark.usefixtures("without_dagster")
def test_a_project_and_a_frame_give_the_same_outlook(tmp_path):
    rows = network(15, towers=2).select("location_id", time="local_time", count="uses")
    towers = pl.DataFrame({"location_id": ["t0", "t1"], "capacity": [250, 900]})
    settings = 'timezone = "UTC"\n[usage]\npath = "load.csv"\nlocations = "towers.csv"\n'
    files = {"load": rows.write_csv(), "towers": towers.write_csv()}
    build(write_project(tmp_path, settings + "bin_minutes = 60", **files), "load_outlook")
    said = ww.LoadForecast.fit(rows, "UTC", bin_minutes=60, locations=towers).outlook
    assert said.equals(ask(tmp_path, "from load_outlook order by all"))
    # The offices have 300 uses in their busiest hour, and the homes 200.
    assert said["is_over"].to_list() == [True] * 13 + [False] * 13


@pytest.mark.parametrize(
    ("columns", "message"),
    [({}, "neither"), ({"capacity": "many"}, "numbers"), ({"capacity": [1, 2]}, "several rows")],
)
def test_unusable_capacities_are_named(columns, message):
    log = pl.DataFrame({"time": [MONDAY], "location_id": "hall"})
    with pytest.raises(ww.UserError, match=message):
        ww.LoadForecast.fit(log, "UTC", locations=pl.DataFrame({"location_id": "hall", **columns}))
