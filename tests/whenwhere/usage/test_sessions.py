import datetime as dt
from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from tests.support import ask, assert_same_tables, build, fitted, planted_records, write_project
from whenwhere import UsagePredictor
from whenwhere.base.database import query
from whenwhere.geography.timezones import on_the_wall
from whenwhere.usage.aum.personal_traces import synthesise
from whenwhere.usage.predict.forecast import Forecast
from whenwhere.usage.records import bin_records
from whenwhere.usage.sessions import spread_sessions, with_later_bins


def load_of(log, bin_minutes, zone):
    log = log.with_columns(local_time=on_the_wall(log["time"], zone), app_id=pl.lit(""), count=1)
    later = spread_sessions(log.lazy(), bin_minutes, zone)
    rows = with_later_bins(bin_records(log, bin_minutes, zone).lazy(), later.lazy())
    return query("usage/location_load", {"usage_records": rows.collect()})


@pytest.mark.parametrize(
    ("zone", "first", "bin_minutes"),
    [
        ("Europe/Paris", "2024-10-26", 30),
        ("Europe/Paris", "2024-10-26", 120),
        ("Europe/Paris", "2024-03-30", 45),
        ("Asia/Kathmandu", "2024-01-01", 1440),
    ],
)
def test_sessions_give_what_walking_through_their_minutes_does(zone, first, bin_minutes):
    rng, midnight = np.random.default_rng(3), dt.datetime.fromisoformat(f"{first}T00:00Z")
    rows, users, traffic = [], {}, Counter()
    for _ in range(40):
        user, start, minutes = f"u{rng.integers(9)}", rng.integers(2400), rng.integers(1, 500)
        times = [midnight + dt.timedelta(minutes=int(start + m)) for m in range(minutes + 1)]
        rows.append((user, times[0], times[-1], "a", 7 * minutes))
        for time in times[:-1]:
            clock = time.astimezone(ZoneInfo(zone))
            slot = (clock.hour * 60 + clock.minute) // bin_minutes
            key = clock.date(), slot, clock.fold if bin_minutes <= 60 else 0
            users.setdefault(key, set()).add(user)
            traffic[key] += 7
    log = pl.DataFrame(rows, ["user_id", "time", "end_time", "location_id", "bytes"], orient="row")
    load = load_of(log, bin_minutes, zone)
    assert sorted(load["users", "bytes"].rows()) == sorted(
        (len(users[key]), traffic[key]) for key in users
    )
    assert load["uses"].sum() == 40


def test_bytes_that_do_not_divide_still_add_up():
    start = dt.datetime(2024, 1, 1, 0, 0, 1, tzinfo=dt.UTC)
    log = pl.DataFrame({"location_id": ["a", "b", "c"], "bytes": [2, 10**15 - 1, None]})
    log = log.with_columns(user_id=pl.lit("u"), time=start, end_time=start + dt.timedelta(hours=7))
    load = load_of(log, 30, "UTC").group_by("location_id").agg(pl.len(), pl.sum("bytes"))
    assert sorted(load.rows()) == [("a", 15, 2), ("b", 15, 10**15 - 1), ("c", 15, 0)]


@pytest.mark.usefixtures("without_dagster")
def test_nights_of_sessions_give_what_one_build_does(tmp_path):
    settings = 'timezone = "Asia/Tokyo"\nshards = 2\n[usage]\npath = "*.csv"\nbin_minutes = 720\n'
    nights = {
        "c.csv": ["v,2024-05-04 01:00,,b,1", "w,2024-05-04 02:00,2024-05-04 20:00,,9"],
        "a.csv": ["u,2024-05-01 18:00,2024-05-04 06:00,a,100"],
        "b.csv": ["v,2024-05-02 23:00,2024-05-03 01:00,a,6"],
    }
    files = {
        name: "\n".join(["user_id,time,end_time,location_id,bytes", *rows, ""])
        for name, rows in nights.items()
    }
    nightly, tables = tmp_path / "nightly", ("location_load", "record_locations")
    for name, text in files.items():
        build(write_project(nightly, settings, files={name: text}), *tables)
    build(write_project(tmp_path / "once", settings, files=files), *tables)
    assert_same_tables(nightly, tmp_path / "once", tables)
    load = (
        "select users, uses, bytes from location_load where location_id != 'b' order by bin_start"
    )
    by_hand = [(1, 1, 10), (1, 0, 20), (2, 1, 23), (2, 0, 23), (1, 0, 20), (1, 0, 10)]
    assert ask(nightly, load).rows() == by_hand
    # No row starts on 3 May, so the log lacks that date and nobody has a stay in its two bins.
    assert ask(nightly, "from record_locations where user_id = 'u'").height == 4
    assert ask(nightly, "select location_id from usage_records where user_id = 'w'").item() == ""
    (nightly / "a.csv").write_text(files["a.csv"].replace("05-04 06", "05-01 19"))
    build(nightly, "location_load")
    assert ask(nightly, load).rows() == [(1, 1, 100), (1, 1, 3), (1, 0, 3)]


def test_a_forecast_without_an_item_shares_out_its_chance():
    listed = sparse.csr_array(np.array([[0.5, 0.3, 0.0], [0.0, 0.0, 0.6]]))
    forecast = Forecast(listed, np.array([1.0, 0.5]), np.array([0.6, 0.2, 0.2])).without(0)
    chances = forecast.probabilities(*np.indices((2, 3)).reshape(2, -1))
    assert chances == pytest.approx([0, 0.6, 0.4, 0, 1 / 7, 6 / 7])
    assert forecast.top(5).tolist() == [[1, 2], [2, 1]]


def test_rows_with_no_position_teach_their_apps_and_are_no_place_to_be():
    log = planted_records(users=3, days=4).select(
        "user_id", "location_id", "app_id", time="bin_start"
    )
    is_lost = (pl.col("user_id") == log["user_id"][0]) | (pl.int_range(pl.len()) % 3 == 0)
    log = log.with_columns(pl.when(~is_lost).then("location_id"))
    model = UsagePredictor.fit(log, "UTC")
    asked = log.head(1).select("user_id", "time")
    assert model.predict_proba(asked, "app", top=1)["app_id"][0] == log["app_id"][0]
    places = model.predict_proba(asked, "location")
    assert set(places["location_id"]) == set(log["location_id"].drop_nulls())
    assert places["probability"].sum() == pytest.approx(1)


def test_a_user_with_no_position_is_given_none_in_the_personal_traces():
    planted = planted_records(users=3, days=3)
    lost = planted["user_id"].max()
    location = pl.when(user_id=lost).then(pl.lit("")).otherwise("location_id")
    records = planted.with_columns(location_id=location)
    locations = records.select(pl.col("location_id").unique(), latitude=48.0, longitude=2.0)
    traces = synthesise(*fitted(records, 60), records, locations, "UTC", 0)
    assert ((traces["location_id"] == "") == (traces["user_id"] == lost)).all()
