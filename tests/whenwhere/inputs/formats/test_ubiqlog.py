"""UbiqLog's times in many languages, its newer records and its codes, on invented lines."""

import datetime as dt
import json

import polars as pl
import pytest

from tests.whenwhere.inputs.formats.format_files import read
from whenwhere.inputs.formats.ubiqlog_times import wall_clocks
from whenwhere.inputs.parsing.times import parse_times

PERSIAN = str.maketrans("0123456789", "".join(map(chr, range(0x6F0, 0x6FA))))
ARABIC = str.maketrans("0123456789", "".join(map(chr, range(0x660, 0x66A))))
AFTERNOON = [
    "9-30-2014 13:05:09",
    "9-30-2014 13:05:09".translate(PERSIAN),
    "Tuesday, 30 September 2014 1:05:09 pm GMT",
    "Tuesday, September 30, 2014 at 1:05:09\u202fPM GMT+03:30",
    "Tuesday, September 30, 2014 1:05:09 p.m. Eastern Daylight Time",
    "Tue Sep 30 13:05:09 GMT-05:00 2014",
    "mar sept 30 13:05:09 CEST 2014",
    "martes, 30 de septiembre de 2014, 1:05:09 p.\xa0m. (hora de Colombia)",
    "Dienstag, 30. September 2014 13:05:09 Mitteleuropäische Sommerzeit",
    "mardi 30 septembre 2014 à 13 h 05 min 09 s heure avancée de l'Est",
    "tiistai 30. syyskuuta 2014 13.05.09 UTC+3",
    "2014. szeptember 30., kedd 13:05:09 CEST",
    "13:05:09 GMT+07:00 Thứ ba, ngày 30 tháng 9 năm 2014",
    "2014年9月30日星期二 中国标准时间下午1:05:09",
    "2014年9月30日火曜日 13時05分09秒 日本標準時",
    "2014년 9월 30일 화요일 오후 1시 5분 9초 대한민국 표준시",
    "30 سبتمبر 2014 1:05:09 \u200fم".translate(ARABIC),
    "30 سپتامبر 2014، ساعت 13:05:09 (GMT+03:30)".translate(PERSIAN),
]


def test_one_time_in_many_languages_from_the_day_before_the_file():
    clocks = wall_clocks(pl.Series(AFTERNOON), dt.date(2014, 10, 1))
    expected = dict.fromkeys(AFTERNOON, dt.datetime(2014, 9, 30, 13, 5, 9))
    assert dict(zip(AFTERNOON, clocks, strict=True)) == expected


@pytest.mark.parametrize(
    ("text", "clock"),
    [
        ("Monday, 3 March 2014 12:05:00 am GMT", dt.datetime(2014, 3, 3, 0, 5)),
        ("Monday, 3 March 2014 12:05:00 pm GMT", dt.datetime(2014, 3, 3, 12, 5)),
        ("2014년 3월 3일 월요일 오전 12시 5분 0초", dt.datetime(2014, 3, 3, 0, 5)),
        ("lundi 3 mars 2014 12:05:00", None),
        ("2-30-2014 12:05:00", None),
    ],
)
def test_times_without_a_files_date(text, clock):
    assert wall_clocks(pl.Series([text]), None).to_list() == [clock]


def test_processes_that_nobody_opened_are_no_apps(tmp_path):
    runs = [
        *((name, "09:00:00", "09:05:00") for name in ("org.radio", "org.backup", "org.mail")),
        *((name, "09:05:00", "09:07:00") for name in ("org.radio", "org.backup")),
        *((name, "10:00:00", "10:01:00") for name in ("org.radio", "org.backup")),
        ("org.mail", "10:00:20", "10:00:40"),
        *((name, "11:00:00", "11:01:00") for name in ("org.web", "org.web:tab1")),
        *((name, "12:00:00", "12:01:00") for name in ("org.photos", "android.process.media")),
        ("org.maps:LocationService", "13:00:00", "13:00:10"),
    ]
    records = (
        {"ProcessName": name, "Start": f"3-4-2015 {start}", "End": f"3-4-2015 {end}"}
        for name, start, end in runs
    )
    text = "\n".join(json.dumps({"Application": record}) for record in records)
    rows = read(tmp_path, "ubiqlog", {"1_M/log_3-4-2015.txt": text}).rows
    processes = rows.filter(sensor="process")["value"].sort().to_list()
    assert processes == [*["org.backup"] * 3, "org.maps", *["org.radio"] * 3]


def test_any_table_may_have_other_digits_and_a_spaced_pm():
    texts = pl.Series(["2014-09-30 13:05:09".translate(PERSIAN), "2014-09-30 1:05:09 p. m."])
    clocks = parse_times(texts, None, lambda: True)["clock"]
    assert clocks.to_list() == [dt.datetime(2014, 9, 30, 13, 5, 9)] * 2


def test_newer_records_and_codes(tmp_path):
    nine, ten = (f"Mi. März 4 {hour}:00:00 MEZ 2015" for hour in ("09", "10"))
    objects = [
        {"timestamp": nine, "sensor_name": "Battery", "sensor_data": {"percent": 50}},
        {"AmbientLight": {"lux": 3, "timestamp": nine}},
        {"ApplicationSensor": {"appname": "Mail", "timestamp": nine}},
        {"Screen_Interaction": {"start_timestamp": nine, "end_timestamp": ten}},
        {"SleepSensor": {"starttimestamp": nine, "endtimestamp": ten}},
        {"Call": {"Number": "-2", "Duration": "12", "Time": "3-4-2015 09:00:00", "Type": "5"}},
        {"SMS": {"Address": "56#", "date": "3-4-2015 09:00:00", "Type": "3"}},
        {"Weather": {"time": nine}},
    ]
    staged = read(
        tmp_path, "ubiqlog", {"1_M/log_3-4-2015.txt": "\n".join(map(json.dumps, objects))}
    )
    assert [time[11:13] for time in staged.utc()] == ["09", "09", "09", "10", "09", "09"]
    assert {time[:11] + time[13:] for time in staged.utc()} == {"2015-03-04 :00:00"}
    assert staged.rows.select(
        "sensor", "value", "direction", pl.col("end_time").dt.hour()
    ).rows() == [
        ("battery", "50", None, None),
        ("app", "Mail", None, None),
        ("screen", "on", None, 10),
        ("screen", "off", None, None),
        ("sleep", None, None, 10),
        ("call", None, "rejected", 9),
    ]
    assert staged.rejected == [(8, "is not a known kind of record")]
