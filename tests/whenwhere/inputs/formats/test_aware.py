"""AWARE's codes and markers, on invented tables."""

import csv
import io
import json
import random

import polars as pl
import pytest

from tests.whenwhere.inputs.formats.format_files import read
from whenwhere.inputs.formats import aware

TEN_MS = 1_704_189_600_000
CALLS = "call_type,call_duration,trace"


def table(header, *rows, in_json=False):
    """A row is its seconds after ten o'clock, its phone and its fields."""
    names, text = header.split(","), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["timestamp", "device_id", *(["data"] if in_json else names)])
    for second, phone, *fields in rows:
        given = {name: field for name, field in zip(names, fields, strict=True) if field != ""}
        writer.writerow([TEN_MS + 1000 * second, phone, *([json.dumps(given)] * in_json or fields)])
    return text.getvalue()


def calls_in(staged):
    second = pl.col("time").dt.epoch("s") - TEN_MS // 1000
    lasted = (pl.col("end_time") - pl.col("time")).dt.total_seconds()
    return sorted(staged.rows.select("user_id", second, "direction", lasted, "value").rows())


@pytest.mark.parametrize("in_json", [False, True])
def test_planted_calls_of_iphones_and_androids_in_one_table(tmp_path, in_json):
    chance, planted, rows = random.Random(0), [], []
    for phone in ("iphone 1", "iphone 2", "android 1", "android 2"):
        for start in range(0, 40_000, 1000):
            contact, ring_s = chance.choice("ab"), chance.choice([0, 5, 20])
            is_dialled, talk_s = chance.random() < 0.5, chance.choice([0, 30, 400])
            direction = "outgoing" if is_dialled else "incoming" if talk_s else "missed"
            planted.append((phone, start, direction, talk_s, contact))
            states = [(0, 3 if is_dialled else 1, 0), (ring_s, 2 if talk_s else 4, ring_s)]
            states += [(ring_s + talk_s, 4, talk_s)] * bool(talk_s)
            if "android" in phone:
                states = [(0, ["incoming", "outgoing", "missed"].index(direction) + 1, talk_s)]
            rows += [(start + after, phone, *state, contact) for after, *state in states]
    rows += chance.sample(rows, 30)
    chance.shuffle(rows)
    staged = read(tmp_path, "aware", {"calls.csv": table(CALLS, *rows, in_json=in_json)})
    assert (calls_in(staged), staged.rejected) == (sorted(planted), [])


def test_iphone_calls_that_overlap_or_are_cut(tmp_path):
    call_id = "0A1B2C3D-0000-4000-8000-0123456789AB"
    rows = [(0, 4, 50, "began before"), (100, 3, 0, call_id), (105, 2, 5, call_id)]
    rows += [(120, 1, 0, "waits"), (130, 4, 10, "waits"), (165, 4, 60, call_id)]
    rows += [(900, 1, 0, "goes on"), (904, 2, 4, "goes on")]
    text = table(CALLS, *((second, "p", *rest) for second, *rest in rows))
    staged = read(tmp_path, "aware", {"calls.csv": text})
    assert calls_in(staged) == [
        ("p", 100, "outgoing", 60, None),
        ("p", 120, "missed", 0, "waits"),
        ("p", 900, "incoming", None, "goes on"),
    ]
    assert staged.rejected == [(2, "is part of a call whose start is not in the file")]


def test_androids_other_codes(tmp_path):
    rows = [(0, "p", 3, 0, "a"), (70, "p", 4, 25, "a")]
    rows += [(code, "q", f"{code}.0", 9, "b") for code in (5, 6, 7, 8)]
    messages = table("message_type,trace", *((code, "p", code, "a") for code in range(1, 7)))
    staged = read(tmp_path, "aware", {"calls.csv": table(CALLS, *rows), "sms.csv": messages})
    assert [call[2:4] for call in calls_in(staged)] == [
        ("missed", 0),
        ("incoming", None),
        ("outgoing", None),
        ("voicemail", 0),
        ("rejected", 0),
        ("blocked", 0),
        ("answered_elsewhere", 0),
    ]
    assert staged.rejected == [(7, "direction is not a known code")]
    assert staged.account[1] == (6, 2, 4, 0, 0)


@pytest.mark.parametrize("in_json", [False, True])
def test_markers_are_no_readings(tmp_path, in_json):
    nowhere = ["", "00:00:00:00:00:00", "02:00:00:00:00:00", "0:0:0:0:0:0"]
    tables = {
        "bluetooth": ("bt_address,bt_rssi,label", [("b", -70, 1), ("disabled", 0, "disabled")]),
        "locations": (
            "double_latitude,double_longitude,label",
            [(1.5, 2, ""), (0, 0, "disabled"), (0, 0, "outofbounds")],
        ),
        "sensor_wifi": ("mac_address,bssid", [("own", bssid) for bssid in ["c", *nowhere]]),
        "wifi": ("bssid,rssi,label", [("w", -60, ""), ("", "", "disabled")]),
    }
    files = {
        f"{name}.csv": table(header, *((0, "p", *row) for row in rows), in_json=in_json)
        for name, (header, rows) in tables.items()
    }
    staged = read(tmp_path, "aware", files)
    assert staged.rows.select("sensor", "value", "latitude", "rssi", "category").rows() == [
        ("bluetooth", "b", None, -70, None),
        ("location", None, 1.5, None, None),
        ("wifi", "c", None, None, "connected"),
        ("wifi", "w", None, -60, None),
    ]
    assert staged.rejected == []


def test_a_table_saved_again_by_a_spreadsheet(tmp_path):
    files = {
        "calls.csv": f"timestamp;device_id;call_type;call_duration\n{TEN_MS};p;2,0;1.300\n"
        f"{TEN_MS};p;#N/A;5\n",
        "gps.csv": "timestamp;device_id;double_latitude;double_longitude;accuracy\n"
        f"{TEN_MS};p;1,5;2,5;41,642\n",
    }
    staged = read(tmp_path, "aware", files)
    assert staged.utc("end_time") == ["2024-01-02 10:21:40", None]
    assert staged.rows["accuracy_m"].to_list() == [None, 41.642]
    assert staged.rejected == [(3, "direction is not a known code")]


def test_broken_json_is_rejected(tmp_path):
    text = table("bssid", (0, "p", "w"), in_json=True) + f"{TEN_MS},p,{{cut\n"
    staged = read(tmp_path, "aware", {"wifi.csv": text})
    assert staged.rejected == [(3, "data is not a JSON object")]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("stationary,automotive,cycling", [(1, 0, 0), (1, 1, 0), (0, 0, 1), (0, 0, 0)]),
        (
            "activities,confidence",
            [("[stationary]", 2), ('["stationary","automotive"]', 2), ("cycling", 1), ("[]", 0)],
        ),
    ],
)
def test_iphone_activity(tmp_path, header, rows):
    text = table(header, *((second, "p", *row) for second, row in enumerate(rows)))
    staged = read(tmp_path, "aware", {"activity.csv": text})
    assert staged.rows["value"].to_list() == ["still", "in_vehicle", "on_bicycle"]
    assert staged.account == [(4, 3, 1, 0, 0)]


def test_only_the_foreground_table_holds_launches(tmp_path):
    files = {
        "applications_crashes.csv": table("package_name,is_system_app", (0, "p", "a", 0)),
        "applications_foreground.csv": table("package_name", (0, "p", "b")),
        "screentext.csv": table("class_name,package_name,text", (0, "p", "View", "c", "Hello")),
    }
    assert read(tmp_path, "aware", files).rows.select("sensor", "value").rows() == [
        ("crash", "a"),
        ("app", "b"),
        ("screen_text", "c"),
    ]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("applications_notifications.csv", "package_name,application_name"),
        ("sensor_bluetooth.csv", "bt_address,bt_name"),
        ("locations_visit.csv", "double_latitude,double_longitude,double_arrival"),
        ("fused_geofences.csv", "geofence_label,double_latitude,double_longitude"),
    ],
)
def test_tables_that_only_look_like_readings(tmp_path, name, header):
    (tmp_path / name).write_text(table(header))
    assert not aware.recognises(tmp_path / name)
    assert aware.is_unread_table(tmp_path / name)
