"""Venues and calendars, in the forecast and in the anomalies."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.usage.load.towers import as_load, at, during, network, scaled
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.usage.load.anomalies import find_anomalies
from whenwhere.usage.load.forecast import forecast_load
from whenwhere.usage.load.scores import score_forecast


def with_hall(days, open_days, idle, crowd=500, bin_minutes=60):
    """The tower t0 serves a hall, which is full from 19:00 to 21:00 on some days."""
    rows = network(days, towers=12, bin_minutes=bin_minutes)
    is_full = pl.any_horizontal(during(at(day, 19), at(day, 21)) for day in open_days)
    hall = pl.when(is_full).then(crowd).otherwise(idle)
    rows = rows.with_columns(truth=pl.when(tower=0).then(hall).otherwise("truth"))
    return rows.with_columns(uses=np.random.default_rng(1).poisson(rows["truth"].to_numpy()))


def found_and_forecast(rows, days, bin_minutes=60, calendar=PLAIN_WEEK):
    past = as_load(rows.filter(during(at(0), at(days))))
    found = find_anomalies(past, bin_minutes, "UTC", calendar)
    said = forecast_load(past, bin_minutes, "UTC", calendar).collect()
    both = said.join(rows.select("location_id", "bin_start", "truth"), ["location_id", "bin_start"])
    return found.select("location_id", "kind", "local_start_time").sort(pl.all()).rows(), both


@pytest.mark.parametrize(
    ("weekdays", "idle", "crowd", "bin_minutes"),
    [((6,), 2, 500, 60), ((1, 4), 20, 120, 30), ((0,), 0, 200, 15), ((2, 5), 0.2, 4000, 60)],
)
def test_a_weekly_crowd_is_forecast_and_is_no_anomaly(weekdays, idle, crowd, bin_minutes):
    open_days = [day for day in range(49) if day % 7 in weekdays]
    rows = with_hall(49, open_days, idle, crowd, bin_minutes)
    found, both = found_and_forecast(rows, 42, bin_minutes)
    hall = both.filter(location_id="t0")
    assert found == []
    assert hall["uses"].to_list() == pytest.approx(hall["truth"].to_list(), rel=0.2, abs=1)


@pytest.mark.parametrize(
    ("open_days", "idle"), [([17], 0.1), ([6, 20, 34], 8), ([3, 17, 31], 0), ([2, 5, 13, 30], 40)]
)
def test_any_other_crowd_is_a_surge_and_is_not_forecast(open_days, idle):
    found, both = found_and_forecast(with_hall(42, open_days, idle), 35)
    assert found == [("t0", "surge", at(day, 19)) for day in open_days]
    assert both.filter(location_id="t0")["uses"].max() < 1.5 * idle + 1


def test_the_days_without_a_midweek_crowd_are_no_holidays():
    hall = with_hall(49, range(2, 49, 7), idle=5, crowd=4000).filter(tower=0)
    others = (
        network(49, 12)
        .filter(pl.col("tower") > 0)
        .with_columns(uses=pl.lit(40, hall["uses"].dtype))
    )
    _, both = found_and_forecast(pl.concat([hall, others]), 42)
    said = both.filter(location_id="t0")
    assert said["uses"].to_list() == pytest.approx(said["truth"].to_list(), rel=0.2, abs=2)


def test_a_weekly_crowd_that_stays_away_is_a_drop_unless_on_a_holiday():
    rows = with_hall(49, [2, 9, 16, 30, 37, 44], idle=3)
    found, both = found_and_forecast(rows, 42)
    assert found == [("t0", "drop", at(23, 19))]
    assert both.filter(location_id="t0")["uses"].max() == pytest.approx(500, rel=0.1)
    rows = pl.concat(
        [rows.filter(tower=0), network(49, 12, holidays=[23]).filter(pl.col("tower") > 0)]
    )
    assert found_and_forecast(rows, 42, calendar=Calendar(days_off=(at(23).date(),)))[0] == []


@pytest.mark.parametrize(("first", "last", "factor"), [(12, 14, 0), (10, 14, 0.2)])
def test_the_weekends_around_an_outage_are_no_crowds(first, last, factor):
    rows = scaled(network(24), (pl.col("tower") == 1) & during(at(first), at(last)), factor)
    assert "surge" not in find_anomalies(as_load(rows), 60, "UTC")["kind"]


def quiet_on(is_off):
    rows = network(35, towers=12).with_columns(truth=pl.when(is_off).then(40).otherwise(200))
    return rows.with_columns(uses=np.random.default_rng(2).poisson(rows["truth"].to_numpy()))


def test_days_off_follow_the_calendar():
    """Egypt rests on Friday and Saturday. A holiday here changes only the size of the load."""
    clock = pl.col("local_time").dt
    holidays, worked = (at(8).date(), at(23).date(), at(29).date()), (at(12).date(),)
    is_off = clock.weekday().is_in([5, 6]) | clock.date().is_in(holidays)
    rows = quiet_on(is_off & ~clock.date().is_in(worked))
    calendar = Calendar("EG", holidays, worked)
    found, both = found_and_forecast(rows, 28, calendar=calendar)
    assert found == []
    assert both["uses"].to_list() == pytest.approx(both["truth"].to_list(), rel=0.2)
    assert found_and_forecast(rows, 28)[0] != []
    # On the holiday, the error is only that of Poisson counts with a mean of 40.
    scores = score_forecast(as_load(rows), 60, "UTC", calendar).filter(days_ahead=2)
    assert scores["error"].item() == pytest.approx(40**0.5, rel=0.15)


def test_a_log_of_days_forecasts_a_weekend_of_one_day():
    """The log runs from Friday to Monday, and Iran rests only on Friday."""
    start = dt.datetime(2024, 10, 4)
    rows = network(11, towers=12, start=start)
    truth = pl.when(pl.col("local_time").dt.weekday() == 5).then(40).otherwise(200)
    past = rows.with_columns(uses=truth).filter(pl.col("local_time") < start + dt.timedelta(4))
    said = forecast_load(as_load(past), 60, "UTC", Calendar("IR")).collect()
    assert said["uses"].to_list() == pytest.approx(
        said.select(truth).to_series().to_list(), rel=0.1
    )
