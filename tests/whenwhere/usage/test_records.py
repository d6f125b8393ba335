import datetime as dt

import numpy as np
import polars as pl
import pytest

from tests.support import records
from whenwhere.base.database import connect, register
from whenwhere.tables.schema import INSTANT
from whenwhere.usage.aum.packing import pack_records
from whenwhere.usage.records import bin_records


def bins(zone, bin_minutes, *utc_times):
    """The UTC start, the local start and the count of each bin."""
    time = pl.Series(utc_times).str.to_datetime(time_zone="UTC")
    log = pl.DataFrame(
        {"time": time, "user_id": "u", "location_id": "l", "app_id": "a", "count": 1}
    )
    local_time = time.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    binned = bin_records(log.with_columns(local_time=local_time, bytes=1), bin_minutes, zone)
    return binned.select(pl.col("bin_start", "local_time").dt.strftime("%d %H:%M"), "count").rows()


def test_bins_follow_the_local_clock():
    assert bins(
        "Asia/Kathmandu", 60, "2024-01-01 18:14", "2024-01-01 18:15", "2024-01-01 19:14"
    ) == [
        ("01 17:15", "01 23:00", 1),
        ("01 18:15", "02 00:00", 2),
    ]


def test_a_repeated_hour_is_two_bins():
    assert bins("America/New_York", 30, "2024-11-03 05:40", "2024-11-03 06:40") == [
        ("03 05:30", "03 01:30", 1),
        ("03 06:30", "03 01:30", 1),
    ]


@pytest.mark.parametrize(
    ("date", "start"), [("2024-03-10", "10 05:00"), ("2024-11-03", "03 04:00")]
)
def test_a_long_bin_stays_whole_when_the_clocks_change(date, start):
    times = f"{date} 05:10", f"{date} 09:10"
    assert bins("America/New_York", 360, *times) == [(start, f"{date[-2:]} 00:00", 2)]


@pytest.mark.parametrize("bin_minutes", [20, 40, 120])
@pytest.mark.parametrize("date", [dt.date(2024, 3, 10), dt.date(2024, 11, 3)])
def test_records_are_those_that_sql_gives(bin_minutes, date):
    rng, zone, size = np.random.default_rng(0), "America/New_York", 600
    time = pl.lit(date).cast(INSTANT) + pl.duration(seconds=pl.lit(rng.integers(0, 40_000, size)))
    log = pl.select(
        **{name: rng.choice(["b", "é", "B", "10", "9"], size) for name in ("user_id", "app_id")},
        location_id=rng.choice(["y", "x"], size),
        time=time,
        local_time=time.dt.convert_time_zone(zone).dt.replace_time_zone(None),
        count=rng.integers(1, 4, size),
        bytes=pl.lit(rng.integers(0, 3, size)).replace(2, None),
    )
    with connect(zone) as connection:
        register(connection, "log", log)
        expected = connection.sql(f"""
            select user_id, time_bucket(interval {bin_minutes} minutes, local_time) as local_bin,
                epoch_us(if(60 % {bin_minutes} = 0,
                    time - to_microseconds(epoch_us(local_time) - epoch_us(local_bin)),
                    local_bin::timestamptz)) as start_us,
                location_id, app_id, sum(count), sum(bytes)
            from log group by all order by user_id, start_us, location_id, app_id
        """).fetchall()
    binned = bin_records(log, bin_minutes, zone)
    start_us = pl.col("bin_start").dt.epoch("us")
    names = ("location_id", "app_id", "count", "bytes")
    assert binned.select("user_id", "local_time", start_us, *names).rows() == expected
    assert bin_records(log.clear(), bin_minutes, zone).equals(binned.clear())


def test_packing_a_hand_worked_log():
    rows = [
        ("u", 1, "x", "a", 2),
        ("u", 1, "y", "a", 3),
        ("u", 26, "y", "b", 1),
        ("v", 1, "y", "b", 4),
    ]
    packed = pack_records(records(rows), 60, "paper")
    assert [array.tolist() for array in packed[1:-2]] == [
        [0, 2, 3],
        [0, 5, 7],
        [0, 2, 4, 5, 6],
        [1, 2, 1],
        [2, 1, 1, 1, 1, 1],
        [0, 1, 2, 1, 3, 0, 1],
        [2, 3, 5, 1, 1, 4, 4],
    ]
    shares = pack_records(records(rows), 60, "best").item_base
    assert shares == pytest.approx([1 / 3, 2 / 3, 1 / 2, 1 / 2, 1, 1])


@pytest.mark.parametrize(("method", "apps"), [("best", 300), ("paper", 300), ("paper", 0)])
def test_packed_records_come_back_from_their_file(tmp_path, method, apps):
    rows = records([("u", 1, "x", f"a{app}", 10**9) for app in range(300)]).head(apps)
    packed = pack_records(rows, 60, method)
    packed.save(tmp_path / "packed")
    for loaded, saved in zip(type(packed).load(tmp_path / "packed")[:-1], packed, strict=False):
        assert (loaded.dtype, loaded.tolist()) == (saved.dtype, saved.tolist())
