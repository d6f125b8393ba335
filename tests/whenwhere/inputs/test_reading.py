import datetime as dt
import gzip
import io

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.inputs.staged import HEADER, SENSORS, USAGE, Staged
from whenwhere.base.errors import UserError
from whenwhere.inputs.containers import streams
from whenwhere.inputs.staging import refusals

ROW = "u,2024-01-01 10:00,l,a\n"


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def test_ids_stay_exactly_as_written(tmp_path):
    ids = ["007", "7", "NA", "null", "12345678901234567890", "o'brien", "=SUM(A1)", "é è"]
    staged = Staged(tmp_path, log=HEADER + "".join(f"{i},2024-01-01,{i},{i}\n" for i in ids))
    assert staged.rows.select("user_id", "location_id", "app_id").rows() == [(i,) * 3 for i in ids]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv", "\ufeff" + (HEADER + ROW).replace("\n", "\r\n")),
        ("log.csv", HEADER.upper() + ROW.strip()),
        ("log.csv", HEADER + ROW.replace("\n", ",\n")),
        ("log.csv", HEADER.replace("\n", ",\n") + ROW),
        ("log.csv.gz", gzip.compress((HEADER + ROW).encode())),
        (
            "log.parquet",
            parquet(
                pl.DataFrame(
                    {
                        "user_id": "u",
                        "time": dt.datetime(2024, 1, 1, 10),
                        "location_id": "l",
                        "app_id": "a",
                    }
                )
            ),
        ),
    ],
)
def test_other_forms_of_one_row(tmp_path, name, content):
    staged = Staged(tmp_path, files={name: content})
    assert staged.rows.select("user_id", "location_id", "app_id").rows() == [("u", "l", "a")]
    assert (staged.utc(), staged.account) == (["2024-01-01 15:00:00"], [(1, 1, 0, 0, 0)])


def test_spellings_of_one_instant(tmp_path):
    times = [
        "2024-01-01 15:00:00 UTC",
        "2024-01-01 10:00",
        "2024-01-01T10:00:00.000",
        "2024/1/1 10:00",
        "2024-01-01T15:00:00Z",
        "2024-01-01T20:30:00+05:30",
        "20240101100000",
        "1704121200",
        "1704121200000",
    ]
    staged = Staged(tmp_path, log=HEADER + "".join(f"u,{time},l,a\n" for time in times))
    assert staged.utc() == ["2024-01-01 15:00:00"] * len(times)


def test_input_timezone_and_time_format(tmp_path):
    settings = USAGE + 'input_timezone = "UTC"\ntime_format = "%d/%m/%Y %H:%M"'
    staged = Staged(tmp_path, settings, log=HEADER + "u,3/4/2012 02:00,l,a\n")
    assert staged.rows.select("local_time", "local_date").rows() == [
        (dt.datetime(2012, 4, 2, 22), dt.date(2012, 4, 2))
    ]


def test_times_that_daylight_saving_skips_or_repeats_are_kept(tmp_path):
    staged = Staged(tmp_path, log=HEADER + "u,2024-03-10 02:30,l,a\nu,2024-11-03 01:30,l,a\n")
    assert staged.utc() == ["2024-03-10 07:30:00", "2024-11-03 05:30:00"]


def test_coordinates_become_h3_cells(tmp_path):
    log = "user_id,time,latitude,longitude,app_id\nu,2024-01-01,37.769377,-122.388903,a\n"
    # The example in H3's documentation.
    cell = Staged(tmp_path, USAGE + "h3_resolution = 9", log=log).rows["location_id"].item()
    assert cell == "89283082e73ffff"


def test_each_bad_row_has_its_line_and_reason(tmp_path):
    lines = [
        b'u,2024-01-01,"two\nlines",a',
        b"",
        b"u,2024-01-01,l",
        b"u,yesterday,l,a",
        b",2024-01-01,l,a",
        b"u,0,l,a",
        b"u,2024-01-01,l,caf\xe9",
        b'u,2024-01-01,l,5" screen',
        b'u,2024-01-01,"never closed,a',
        ROW.strip().encode(),
    ]
    staged = Staged(tmp_path, log=(HEADER + ROW * 3).encode() + b"\n".join(lines))
    assert staged.rejected == [
        (8, "has 3 fields, not 4"),
        (9, "time is not in a known format"),
        (10, "user_id is missing"),
        (11, "time is not in the years 2001 to 2099"),
        (12, "is not utf-8 text"),
        (14, "has 3 fields, not 4"),
    ]
    assert staged.rows["line"].to_list() == [2, 3, 4, 5, 13, 15]
    assert staged.account == [(13, 6, 1, 0, 6)]


def test_lines_stay_right_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_BYTES", 2048)
    kinds = np.random.default_rng(0).choice(["good", "blank", "short"], 900, p=[0.8, 0.1, 0.1])
    text = {"good": "u,2024-01-01,l,{}\n", "blank": "\n", "short": "u,{}\n"}
    lines = list(enumerate(kinds, start=2))
    staged = Staged(tmp_path, log=HEADER + "".join(text[kind].format(n) for n, kind in lines))
    assert staged.rows.select("line", "app_id").rows() == [
        (n, str(n)) for n, k in lines if k == "good"
    ]
    assert [line for line, _ in staged.rejected] == [n for n, kind in lines if kind == "short"]


def test_the_window_skips_rows_by_their_local_date(tmp_path):
    times = ["2024-01-02T04:59Z", "2024-01-02T05:00Z", "2024-01-03T04:59Z", "2024-01-03T05:00Z"]
    log = HEADER + "".join(f"u,{time},l,a\n" for time in times)
    staged = Staged(tmp_path, "from = 2024-01-02\nto = 2024-01-02\n" + USAGE, log=log)
    assert (staged.rows["line"].to_list(), staged.account) == ([3, 4], [(4, 2, 2, 0, 0)])


def test_a_copy_of_a_file_counts_once_but_repeated_usage_rows_are_real(tmp_path):
    staged = Staged(tmp_path, log=HEADER + ROW * 2, log_copy=HEADER + ROW * 2, log_empty="")
    assert staged.account == [(2, 2, 0, 0, 0), (2, 0, 0, 2, 0), (0, 0, 0, 0, 0)]


def test_repeated_readings_count_once_across_files(tmp_path):
    header, reading = "time,sensor,value\n", "2024-01-01,WiFi,x\n"
    staged = Staged(
        tmp_path, SENSORS, log=header + reading * 2, log2=header + reading + "2024-01-02,app,y"
    )
    assert staged.rows.select("user_id", "sensor").rows() == [("me", "wifi"), ("me", "app")]
    assert staged.account == [(2, 1, 0, 1, 0), (2, 1, 0, 1, 0)]


def test_fixes_that_are_no_position_are_rejected(tmp_path):
    positions = ["0,0", "120,1", "NaN,1", "1,", "0,1"]
    log = "time,latitude,longitude\n" + "".join(f"2024-01-01,{at}\n" for at in positions)
    assert [
        reason for _, reason in Staged(tmp_path, SENSORS + 'sensor = "location"', log=log).rejected
    ] == [
        "position is (0, 0)",
        "latitude is not a number from -90 to 90",
        "latitude is missing",
        "longitude is missing",
    ]


def test_the_user_comes_from_the_path_even_where_two_files_are_the_same(tmp_path):
    settings = SENSORS.replace("log*", "*/gps_{user_id}.csv")
    text = "time,sensor,value\n2024-01-01,app,x\n"
    staged = Staged(tmp_path, settings, files={"a/gps_007.csv": text, "b/gps_u.2.csv": text})
    assert staged.rows["user_id"].to_list() == ["007", "u.2"]


def test_a_side_table_keeps_the_first_of_two_rows_that_disagree(tmp_path):
    apps = "app_id,category\na,chat\na,chat\na,games\nb,\n"
    staged = Staged(tmp_path, USAGE + 'apps = "apps.csv"', "usage.apps", apps=apps)
    assert staged.rows.select("app_id", "category").rows() == [("a", "chat"), ("b", None)]
    assert (staged.rejected, staged.account) == (
        [(4, "contradicts an earlier row of its app_id")],
        [(4, 2, 0, 1, 1)],
    )


@pytest.mark.parametrize(
    "pois",
    ["location_id,bar,gym,remark\nl,2,1,new\n", "location_id,category,count\nl,bar,2\nl,gym,1\n"],
)
def test_poi_counts_are_wide_or_long(tmp_path, pois):
    staged = Staged(tmp_path, USAGE + 'pois = "pois.csv"', "usage.pois", pois=pois)
    assert staged.rows["counts"].explode().struct.unnest().filter(pl.col("pois") > 0).rows() == [
        ("bar", 2),
        ("gym", 1),
    ]


def test_a_poi_listed_twice_counts_once(tmp_path):
    pois = "category,latitude,longitude\nbar,1,1\nbar,1,1\ngym,1,1\n"
    assert Staged(tmp_path, USAGE + 'pois = "pois.csv"', "usage.pois", pois=pois).rows.height == 2


@pytest.mark.parametrize(
    ("settings", "files", "message"),
    [
        (USAGE, {}, "usage: no file matches 'log*'"),
        (USAGE, {"log.csv": "user_id,time,app_id,tower\n"}, "but it has 'tower'"),
        (USAGE, {"log.csv": "who,time,location_id,app_id\n"}, "log.csv has no column 'user_id'"),
        (SENSORS, {"log.csv": "uid,time,sensor,value\n"}, "log.csv has no column 'user_id'"),
        (USAGE + 'columns = { time = "ts" }', {"log.csv": HEADER}, "log.csv has no column 'ts'"),
        (USAGE + 'columns = { tiem = "time" }', {"log.csv": HEADER}, "Did you mean 'time'?"),
        (USAGE + 'time_format = "%Q"', {"log.csv": HEADER}, "usage.time_format"),
        (USAGE, {"log.csv": "time," + HEADER}, "2 columns named 'time'"),
        (USAGE, {"log.parquet": "not parquet"}, "log.parquet cannot be read"),
        (USAGE, {"log.csv.gz": gzip.compress((HEADER + ROW).encode())[:-12]}, "cannot be read"),
        (
            USAGE,
            {"log1.csv": HEADER, "log2.csv": "user_id,time,latitude,longitude,app_id\n"},
            "log2.csv has only coordinates",
        ),
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, settings, files, message):
    with pytest.raises(UserError) as raised:
        Staged(tmp_path, settings, files=files)
    assert message in str(raised.value)


def test_mostly_rejected_rows_stop_the_run_with_the_cause(tmp_path):
    staged = Staged(tmp_path, log=HEADER + ROW + "u,soon,l,a\n" * 2)
    with pytest.raises(
        UserError, match=r"2 of 3 rows .* log.csv line 3: time is not .* time_format"
    ):
        refusals.refuse_mostly_rejected(staged.files)
