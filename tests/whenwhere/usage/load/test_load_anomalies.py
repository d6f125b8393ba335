import datetime as dt

import polars as pl
import pytest

from tests.whenwhere.usage.load.towers import as_load, at, during, network, scaled
from whenwhere.usage.load import anomalies
from whenwhere.usage.load.anomalies import find_anomalies, name_latest

TOWER = pl.col("tower")


def spans(rows, bin_minutes=60, zone="UTC"):
    found = find_anomalies(as_load(rows), bin_minutes, zone)
    hours = (pl.col("end_time") - pl.col("start_time")).dt.total_hours()
    return found.select("location_id", "kind", "local_start_time", hours).rows()


@pytest.mark.parametrize(
    "kind",
    [
        {"days": 1},
        {"days": 3},
        {"days": 8},
        {"days": 28, "mean": 0.2, "bin_minutes": 30, "towers": 100},
        {"days": 28, "mean": 0.02, "towers": 3},
        {"days": 28, "bin_minutes": 1440},
        {"days": 21, "holidays": [9]},
        {"days": 35, "zone": "Europe/Rome"},
        {"days": 35, "zone": "Europe/Rome", "start": dt.datetime(2024, 9, 30)},
    ],
    ids=str,
)
def test_ordinary_load_has_no_anomalies(kind):
    assert spans(network(**kind), kind.get("bin_minutes", 60), kind.get("zone", "UTC")) == []


def test_each_drop_and_surge_is_one_span_and_the_largest_is_first():
    outage = (TOWER == 2) & during(at(9, 12), at(9, 18))
    ordinary = network(14)
    rows = scaled(scaled(ordinary, outage, 0), (TOWER == 5) & during(at(3, 19), at(3, 22)), 8)
    assert spans(rows) == [("t5", "surge", at(3, 19), 3), ("t2", "drop", at(9, 12), 6)]
    drop = find_anomalies(as_load(rows), 60, "UTC").row(1, named=True)
    assert drop["observed"] == 0
    assert drop["expected"] == pytest.approx(ordinary.filter(outage)["truth"].sum(), rel=0.1)


def test_ten_towers_that_fail_together_are_not_the_feed():
    rows = scaled(network(14, towers=60), (TOWER < 10) & during(at(9, 12), at(9, 18)), 0)
    assert sorted(spans(rows)) == [(f"t{tower}", "drop", at(9, 12), 6) for tower in range(10)]


def test_silences_too_slight_alone_are_found_together():
    is_busy = (TOWER < 20) & (TOWER % 2 == 0)
    rows = pl.concat(
        [network(14, 20, 0.5).filter(is_busy), network(14, 100, 0.25).filter(~is_busy)]
    )
    is_afternoon = during(at(9, 11), at(9, 17))
    assert spans(scaled(rows, (TOWER == 0) & is_afternoon, 0)) == []
    found = spans(scaled(rows, is_busy & is_afternoon, 0))
    assert {f"t{tower}" for tower in range(0, 20, 2)} <= {span[0] for span in found}
    assert {span[1] for span in found} == {"drop"}
    assert all(abs(span[2] - at(9, 11)) <= dt.timedelta(hours=2) for span in found)


@pytest.mark.parametrize("mean", [0.5, 100])
@pytest.mark.parametrize(("towers", "factor"), [(100, 0), (50, 0), (100, 2)])
def test_a_missing_or_doubled_file_is_one_finding(mean, towers, factor):
    rows = scaled(network(14, 100, mean), (towers > TOWER) & during(at(9), at(10)), factor)
    ((location, kind, start, hours),) = spans(rows)
    assert (location, kind) == (None, "feed")
    assert abs(start - at(9)) <= dt.timedelta(hours=2)
    assert hours == pytest.approx(24, abs=2)


def test_a_new_tower_is_no_anomaly_and_a_retired_one_is_a_single_drop():
    rows = scaled(network(28), (TOWER == 0) & during(at(0), at(15)), 0)
    rows = scaled(rows, (TOWER == 1) & during(at(10), at(28)), 0)
    assert spans(rows) == [("t1", "drop", at(10), 5 * 24)]


def test_a_weekly_market_is_usual():
    is_market = (pl.col("local_time").dt.weekday() == 2) & (pl.col("local_time").dt.hour() == 9)
    assert spans(scaled(network(28), (TOWER == 1) & is_market, 6)) == []


def test_a_span_of_a_long_log_is_whole_wherever_it_falls():
    rows = scaled(network(100, towers=4), (TOWER == 1) & during(at(41, 20), at(42, 9)), 0)
    assert spans(rows) == [("t1", "drop", at(41, 20), 13)]


@pytest.mark.parametrize(("day", "is_named"), [(11, False), (13, True)])
def test_only_the_last_day_is_warned_of(day, is_named):
    load = as_load(scaled(network(14), (TOWER == 1) & during(at(day, 12), at(day, 18)), 0))
    warning = "the log's last day has 1 drop, which load_anomalies lists"
    assert name_latest(find_anomalies(load, 60, "UTC"), load) == (warning if is_named else None)


@pytest.mark.parametrize("is_open", [pl.col("hour").is_between(8, 18), pl.col("hour") % 2 == 0])
def test_hours_that_are_always_empty_are_usual(is_open):
    rows = network(14, towers=300, mean=5000).with_columns(hour=pl.col("local_time").dt.hour())
    assert spans(rows.filter(is_open)) == []


def test_totals_with_no_count_are_judged_by_their_bytes():
    rows = scaled(network(14), (TOWER == 2) & during(at(9, 12), at(9, 18)), 0)
    load = as_load(rows).with_columns(bytes=pl.col("uses") * 10**9, uses=pl.lit(None, pl.Int64))
    found = find_anomalies(load, 60, "UTC").select("location_id", "measure", "local_start_time")
    assert found.rows() == [("t2", "bytes", at(9, 12))]


def test_passing_over_the_thinnest_locations_loses_no_span(monkeypatch):
    """Two hundred towers each have one burst of up to 15 uses, beside a busy network."""
    burst = (pl.col("bin_start").rank("dense") == 1 + TOWER % 48) * (TOWER % 16)
    rows = network(2, towers=240).with_columns(
        uses=pl.when(TOWER < 40).then("uses").otherwise(burst)
    )
    rows = pl.concat([rows, network(20, towers=40, start=at(2))])
    found = spans(rows)
    monkeypatch.setattr(anomalies, "_MIN_USES", 0)
    assert spans(rows) == found
