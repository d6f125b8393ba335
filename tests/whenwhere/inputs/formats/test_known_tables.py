"""The tables of studies, in each container and beside tables of other kinds."""

import polars as pl
import pytest

from tests.whenwhere.inputs.containers.test_parquet import parquet
from tests.whenwhere.inputs.formats.format_files import TEN, read, track
from tests.whenwhere.inputs.formats.test_aware import TEN_MS, table
from tests.whenwhere.inputs.formats.test_personal import cleaned, format_of, kept, saved, statuses
from tests.whenwhere.inputs.parsing.test_spellings import workbook
from tests.whenwhere.setup.proposed import init
from whenwhere.base.errors import UserError
from whenwhere.inputs import shapes
from whenwhere.inputs.formats import known_tables
from whenwhere.inputs.parsing.cleaning import clean_batches
from whenwhere.inputs.reading import ReadPlan

SCREEN = [["timestamp", "device_id", "screen_status"], [TEN_MS, "p", 1]]
POLLS = "device,timestamp,RUNNING_TASKS_topActivity_mPackage\n"


def test_aware_micro_in_parquet(tmp_path):
    log = parquet(timestamp=[TEN_MS], device_id=["p"], data=['{"screen_status": 1}'])
    assert kept(cleaned(tmp_path, "a.parquet", log), "time", "value") == [(0, "on")]


def test_no_sheet_of_readings_is_passed_over(tmp_path):
    phones = [["timestamp", "device_id", "brand"], [TEN_MS, "p", "x"]]
    rows = cleaned(tmp_path, "a.xlsx", workbook(phones=phones, screen=SCREEN))
    assert kept(rows, "value") == [("on",)]
    fixes = [["timestamp", "device_id", "double_latitude", "double_longitude"], [TEN_MS, "p", 1, 2]]
    with pytest.raises(UserError, match="several sheets: 'screen', 'fixes'"):
        cleaned(tmp_path, "a.xlsx", workbook(screen=SCREEN, fixes=fixes))


def test_a_plain_table_is_not_held_to_a_studys_columns(tmp_path):
    log = [["user_id", "time", "app_id", "location_id"], ["u", TEN, "a", "t"]]
    book = workbook(log=log, people=[["user_id", "age"], ["u", 30]])
    assert "usage" in init(tmp_path, {"a.xlsx": book}, timezone="UTC")
    assert format_of(saved(tmp_path, "a.csv", "user_id,time,value,label,label\n")) == "table"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("calls.csv", table("call_type", *[(0, "p", 1)] * 3)),
        ("running_app_u01.csv", POLLS + "d,1704189600,a\n" * 3),
    ],
    ids=["calls", "polls"],
)
def test_every_table_that_is_read_whole_has_the_limit(tmp_path, monkeypatch, name, text):
    monkeypatch.setattr(known_tables, "MAX_ROWS_READ_WHOLE", 2)
    with pytest.raises(UserError, match="over 2 rows"):
        cleaned(tmp_path, name, text)


@pytest.mark.parametrize("time", ["170418960{}.0", " 170418960{}", "2024-01-02T10:00:0{}Z"])
def test_polls_are_no_uses_however_their_times_are_spelt(tmp_path, time):
    polls = [(0, "web"), (0, "home"), (2, "web"), (4, "mail")]
    text = POLLS + "".join(f"d,{time.format(second)},{app}\n" for second, app in polls)
    rows = cleaned(tmp_path, "running_app_u01.csv", text)
    assert kept(rows, "time", "value") == [(0, "web"), (4, "mail")]


def test_only_a_log_of_calls_is_skipped_for_want_of_readings(tmp_path):
    text = "device,timestamp,package\nd,1704189600,a\n"
    assert format_of(saved(tmp_path, "running_app_u01.csv", text)) != "studentlife"
    polls = [["device", "timestamp", "CALLS_date", "CALLS_type"], ["d", 1704189600]]
    assert statuses(cleaned(tmp_path, "call_log_u01.xlsx", workbook(calls=polls))) == (0, 1, [])


def test_a_missed_call_of_beiwes_has_no_length(tmp_path):
    (tmp_path / "p/calls").mkdir(parents=True)
    text = "timestamp,UTC time,hashed phone number,call type,duration in seconds\n"
    text += f"{TEN_MS},,a,Missed Call,12\n{TEN_MS},,b,Incoming Call,12\n"
    rows = cleaned(tmp_path, "p/calls/2024-01-02 10_00_00.csv", text)
    assert kept(rows, "direction", "end_time") == [("missed", 0), ("incoming", 12)]


@pytest.mark.parametrize("start", ["2024/01/02 10:00:00", "2024-01-02T10:00", "1/2/2024 10:00 AM"])
def test_geolifes_labels_are_in_utc_whatever_the_settings_say(tmp_path, start):
    text = f"Start Time\tEnd Time\tTransportation Mode\n{start}\t1/13/2024 10:00\tbus\n"
    path = saved(tmp_path, "labels.txt", text)
    reading = ReadPlan(shapes.SENSOR_LOG, "geolife", input_timezone="Asia/Shanghai")
    rows = pl.concat(clean_batches(path, reading))
    assert rows["time"].dt.epoch("ms").to_list() == [TEN_MS]


def test_init_looks_for_the_zone_only_where_there_are_positions(tmp_path):
    events = "user_id,timestamp,app_name,event_type\nu,1/2/2024 10:00,a,Opened\n"
    files = {"apps.csv": events, "a.gpx": track([(TEN, 48.85, 2.35)])}
    assert init(tmp_path, files, time_format="%m/%d/%Y %H:%M")["timezone"] == "Europe/Paris"


def test_a_table_of_calls_may_have_no_rows(tmp_path):
    files = {"a.csv": table("call_type"), "b.csv": table("call_type", (0, "p", 1))}
    assert read(tmp_path, "aware", files).account == [(0, 0, 0, 0, 0), (1, 1, 0, 0, 0)]
