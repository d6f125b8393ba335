import polars as pl
import pytest
import vl_convert

import whenwhere as ww
from tests.whenwhere.usage.load.towers import at, during, network, scaled
from whenwhere.report import load_charts


def test_totals_give_a_forecast_scores_anomalies_and_their_charts():
    rows = scaled(network(14), (pl.col("tower") == 1) & during(at(9, 12), at(9, 18)), 0)
    totals = rows.select("location_id", time="local_time", count="uses")
    model = ww.LoadForecast.fit(totals.to_pandas(), "Asia/Tokyo", bin_minutes=60)
    assert model.forecast["uses"].sum() == pytest.approx(rows["truth"].sum() / 2, rel=0.03)
    assert model.forecast["users"].count() == 0
    assert model.scores["days_ahead"].to_list() == [*range(1, 8)]
    assert model.anomalies.select("location_id", "local_start_time").rows() == [("t1", at(9, 12))]
    charts = load_charts.coming_week(model.forecast.lazy()), load_charts.backtest(model.scores)
    week, backtest = (vl_convert.vegalite_to_svg(chart.with_rows()) for chart in charts)
    assert "Mon 18 Mar" in week
    assert "Days ahead" in backtest
    assert "t1" not in load_charts.largest_anomalies(model.anomalies).rows.write_json()


def test_a_coming_holiday_is_forecast_as_a_day_off():
    totals = network(14, towers=1).select("location_id", time="local_time", count="uses")
    closed = pl.DataFrame({"date": [at(16).date()]})
    forecast = ww.LoadForecast.fit(totals, "UTC", bin_minutes=60, calendar=closed).forecast
    at_one = forecast.filter(pl.col("local_time").dt.hour() == 13)["uses"]
    assert at_one.to_list() == pytest.approx([300, 300, 70, 300, 300, 70, 70], rel=0.2)


def test_users_are_counted_once_in_a_bin():
    rows = [(user, at(day, 9), "hall") for day in range(7) for user in "aabbbc"]
    log = pl.DataFrame(rows, ["user_id", "time", "location_id"], orient="row")
    forecast = ww.LoadForecast.fit(log, "UTC", bin_minutes=1440).forecast
    assert forecast.select("uses", "users").row(0) == pytest.approx((6, 3), rel=0.01)


@pytest.mark.parametrize(
    ("columns", "bin_minutes", "message"),
    [({}, 7, "bin_minutes"), ({"uses": 5}, 60, "Rename"), ({"count": 0}, 60, "no uses")],
)
def test_a_mistake_is_named(columns, bin_minutes, message):
    log = pl.DataFrame({"time": [at(0)], "location_id": "hall", **columns})
    with pytest.raises(ww.UserError, match=message):
        ww.LoadForecast.fit(log, "UTC", bin_minutes=bin_minutes)


def test_hourly_totals_are_not_put_in_half_hours():
    totals = network(2).select("location_id", time="local_time", count="uses")
    with pytest.raises(ww.UserError, match="every 60 minutes"):
        ww.LoadForecast.fit(totals, "UTC")
