import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.usage.load.towers import as_load, at, during, network, scaled
from whenwhere.base.errors import UserError
from whenwhere.usage.load import grid
from whenwhere.usage.load.forecast import forecast_load
from whenwhere.usage.load.scores import score_forecast

TOWER = pl.col("tower")
IS_NIGHT = pl.col("local_time").dt.hour() < 6


def beside_truth(rows, cut, past=None, bin_minutes=60, zone="UTC"):
    past = (rows if past is None else past).filter(pl.col("local_time") < cut)
    said = forecast_load(as_load(past), bin_minutes, zone).collect().rename({"uses": "said"})
    return said.join(rows, on=["location_id", "bin_start"], validate="1:1")


def error(both):
    return (both["said"] - both["truth"]).abs().sum() / both["truth"].sum()


def coverage(both):
    return both.select(pl.col("uses").is_between("uses_low", "uses_high").mean()).item()


@pytest.mark.parametrize("bin_minutes", [10, 60, 180, 1440])
def test_the_week_after_the_log_is_forecast_with_honest_intervals(bin_minutes):
    both = beside_truth(network(35, bin_minutes=bin_minutes), at(28), bin_minutes=bin_minutes)
    assert both.height == 20 * 7 * 1440 // bin_minutes
    assert error(both) < 0.05
    assert 0.72 < coverage(both) < 0.88


def test_thin_counts_keep_their_mean_and_shape():
    both = beside_truth(network(35, mean=0.2, bin_minutes=30), at(28), bin_minutes=30)
    assert both["said"].sum() == pytest.approx(both["truth"].sum(), rel=0.1)
    assert error(both) < 0.3
    assert coverage(both) > 0.8
    assert both["uses_high"].mean() < 1.5


@pytest.mark.parametrize("days", [1, 3])
def test_a_short_log_forecasts_the_next_workday(days):
    both = beside_truth(network(days + 1), at(days))
    assert both.height == 20 * 24
    assert error(both) < 0.1
    assert coverage(both) > 0.72


@pytest.mark.parametrize(
    ("where", "factor"),
    [
        pytest.param(during(at(26), at(27, 20)), 0, id="missing files"),
        pytest.param(during(at(27), at(28)), 0.5, id="half of the last file"),
        pytest.param(during(at(27, 8), at(28)) & (TOWER < 3), 0, id="an outage at the end"),
        pytest.param(during(at(12), at(22)) & (TOWER < 3), 0, id="a long outage"),
        pytest.param(during(at(25, 12), at(25, 20)) & (TOWER < 3), 30, id="a surge"),
        pytest.param(during(at(0), at(20)) & (TOWER < 3), 0, id="new towers"),
    ],
)
def test_a_flaw_in_the_history_does_not_reach_the_forecast(where, factor):
    rows = network(35)
    both = beside_truth(rows, at(28), scaled(rows, where, factor))
    assert error(both.filter(TOWER < 3)) < 0.08


def test_holidays_are_not_taken_for_workdays():
    assert error(beside_truth(network(21, holidays=[7, 11]), at(14))) < 0.06


def test_a_last_day_that_is_partly_there_is_finished():
    rows = network(29)
    both = beside_truth(rows, at(21, 11), scaled(rows, during(at(21, 10), at(22)), 0.2))
    assert (both["local_time"].min(), both["local_time"].max()) == (at(21, 11), at(28, 23))
    assert error(both) < 0.05


def test_a_retired_tower_stays_silent_and_a_lasting_rise_is_followed():
    rows = scaled(network(35), (TOWER == 0) & during(at(20), at(35)), 0)
    both = beside_truth(scaled(rows, (TOWER == 1) & during(at(23), at(35)), 3), at(28))
    assert both.filter(tower=0)["uses_high"].max() == 0
    risen = both.filter(tower=1)
    assert risen["said"].sum() == pytest.approx(risen["uses"].sum(), rel=0.2)


@pytest.mark.parametrize(("month", "day", "hours"), [(3, 4, 167), (9, 30, 169)])
@pytest.mark.parametrize("days", [21, 28])
def test_profiles_follow_the_wall_clock(month, day, hours, days):
    start, zone = dt.datetime(2024, month, day), "Europe/Rome"
    rows = network(days + 7, zone=zone, start=start)
    both = beside_truth(rows, start + dt.timedelta(days), zone=zone)
    assert both.height == 20 * (hours if days == 21 else 168)
    assert error(both) < 0.05


def test_bytes_and_users_are_forecast_where_the_log_has_them():
    rows = network(14).with_columns(bytes=pl.when(TOWER > 0).then(pl.col("uses") * 10**9))
    said = forecast_load(as_load(rows), 60, "UTC").collect()
    assert said["users"].count() == said.filter(location_id="t0")["bytes"].count() == 0
    rest = said.filter(pl.col("location_id") != "t0")
    assert rest["bytes"].sum() == pytest.approx(rest["uses"].sum() * 10**9, rel=0.01)


def test_the_size_of_a_block_changes_nothing(monkeypatch):
    load = as_load(network(10, towers=5))
    whole = forecast_load(load, 60, "UTC").collect()
    monkeypatch.setattr(grid, "_CELLS_AT_ONCE", 500)
    assert forecast_load(load, 60, "UTC").collect()["uses"].to_list() == pytest.approx(
        whole["uses"].to_list(), rel=1e-3
    )


def test_the_backtest_equals_one_worked_from_the_forecast():
    rows = network(21)
    week_before = rows.select("tower", pl.col("bin_start").dt.offset_by("7d"), naive="uses")
    day = beside_truth(rows, at(14)).join(week_before, on=["tower", "bin_start"])
    day = day.filter(during(at(15), at(16)))
    score = score_forecast(as_load(rows), 60, "UTC").filter(days_ahead=2).row(0, named=True)
    assert score["bins"] == 20 * 24
    ours, naive = (((day[name] - day["uses"]) ** 2).mean() ** 0.5 for name in ("said", "naive"))
    assert score["error"] == pytest.approx(ours, rel=1e-3)
    assert score["last_week_error"] == pytest.approx(naive)
    assert score["relative_error"] == pytest.approx(ours / naive, rel=1e-3)
    assert score["coverage"] == pytest.approx(coverage(day))


def test_a_right_forecast_of_mostly_empty_bins_scores_better_than_last_week():
    rows = network(28)
    rows = rows.with_columns(uses=np.random.default_rng(0).poisson(0.1, len(rows)))
    scores = score_forecast(as_load(rows), 60, "UTC").filter(measure="uses")
    # Last week has the noise of two draws, and the true rate that of one.
    assert scores["relative_error"].mean() == pytest.approx(0.5**0.5, abs=0.05)


def test_a_log_with_no_last_week_has_no_scores():
    assert score_forecast(as_load(network(7)), 60, "UTC").is_empty()


def test_totals_with_no_count_and_stated_zeros_are_forecast():
    rows = scaled(network(14), TOWER == 0, 0).rename({"uses": "bytes"})
    nothing = pl.lit(None, pl.Int64)
    said = forecast_load(rows.lazy().with_columns(uses=nothing, users=nothing), 60, "UTC").collect()
    assert said["uses"].count() == said.filter(location_id="t0")["bytes_high"].max() == 0
    assert said["bytes"].sum() == pytest.approx(rows["bytes"].sum() / 2, rel=0.03)


def test_a_forecast_too_large_to_store_is_refused_at_once():
    rows = pl.DataFrame({"location_id": range(25_000)}).cast(str)
    with pytest.raises(
        UserError, match=r"25,000 locations in bins of 1 minutes.*Raise bin_minutes"
    ):
        forecast_load(as_load(rows.with_columns(local_time=at(0), uses=1)), 1, "UTC")


def by_day_only(towers, mean):
    """Five weeks in which the hours before 06:00 have a twentieth of the others' load."""
    rows = network(35, towers).with_columns(truth=pl.when(IS_NIGHT).then(0.05).otherwise(1) * mean)
    return rows.with_columns(uses=np.random.default_rng(0).poisson(rows["truth"].to_numpy()))


def test_thin_towers_add_up_to_the_quiet_nights_of_their_network():
    nights = beside_truth(by_day_only(200, mean=0.02), at(28)).filter(IS_NIGHT)
    assert nights["said"].sum() < 3 * nights["truth"].sum()


def test_a_tower_that_lives_by_night_keeps_its_own_shape():
    uses = pl.when(TOWER == 0).then(5 * IS_NIGHT).otherwise("uses")
    rows = by_day_only(50, mean=0.1).with_columns(uses=uses, truth=uses)
    assert error(beside_truth(rows, at(28)).filter(tower=0)) < 0.1


def test_one_late_visit_is_no_new_tower():
    rows = network(35, towers=3)
    visit = pl.when(TOWER == 0).then(during(at(27, 20), at(27, 21))).otherwise("uses")
    assert beside_truth(rows.with_columns(uses=visit), at(28)).filter(tower=0)["said"].sum() < 2
