"""Each format, on invented files in its own layout."""

import datetime as dt
import json

import pytest

from tests.whenwhere.inputs.formats.format_files import ELEVEN, TEN, read, track
from tests.whenwhere.inputs.staged import Staged
from whenwhere.base.errors import UserError
from whenwhere.inputs.containers import streams, xml_text

TEN_MS = 1_704_189_600_000


def clocks(staged, *columns):
    return [(time[11:], *rest) for time, *rest in staged.readings(*columns)]


def test_tsinghua(tmp_path):
    settings = (
        'timezone = "UTC"\nshards = 1\n[usage]\npath = "d"\n'
        'format = "tsinghua"\napps = "d/app2category.txt"\npois = "d/base_poi.txt"'
    )
    files = {
        "d/App_usage_trace.txt": "007 20160420080933 41 2 7674\r\n8 2016 x\n",
        "d/app2category.txt": "App\tCategory\n2\t5\n3\t6\n",
        "d/Categories.txt": "5\tSocial Networking\n",
        "d/base_poi.txt": "BaseID\tMedical care\tHotel\n41\t0\t3\n",
    }
    trace, apps, pois = (
        Staged(tmp_path, settings, role, files=files)
        for role in ("usage", "usage.apps", "usage.pois")
    )
    assert trace.readings("user_id", "location_id", "app_id", "bytes") == [
        ("2016-04-20 08:09:33", "007", "41", "2", 7674)
    ]
    assert trace.rejected == [(2, "has 3 fields, not 5")]
    assert apps.rows.select("app_id", "category").rows() == [("2", "Social Networking"), ("3", "6")]
    assert pois.rows["counts"].explode().struct.unnest().rows() == [
        ("Medical care", 0),
        ("Hotel", 3),
    ]


def test_ubiqlog(tmp_path):
    def scan(clock, name="Lab"):
        return {
            "WiFi": {
                "SSID": name,
                "BSSID": "02:00",
                "level": "-60",
                "time": f"Monday, March 3, 2014 {clock} Iran Standard Time",
            }
        }

    objects = [
        scan("1:00:04 PM"),
        scan("1:00:00 PM"),
        scan("1:06:00 PM", "BYTES"),
        {
            "Bluetooth": {
                "address": "02:01",
                "time": "Monday, 3 March 2014 00:03:00 Iran Standard Time",
            }
        },
        {
            "Location": {
                "Latitude": "35.5",
                "Longtitude": "51.5",
                "time": "3-2-2014 23:59:00",
                "Accuracy": "12",
            }
        },
        {
            "Application": {
                "ProcessName": "org.web:sandbox",
                "Start": "3-3-2014 09:00:00",
                "End": "3-3-2014 09:05:00",
            }
        },
        {"Activity": {"start": "3-3-2014 10:00:00", "end": "3-3-2014 10:01:00", "type": "still"}},
        {"Call": {"Number": "55#", "Duration": "61", "Time": "3-3-2014 11:00:00", "Type": "2"}},
        {"SMS": {"Address": "56#", "type": "9", "date": "3-3-2014 12:00:00", "Type": "1"}},
        {"SMS": {"Address": "56#", "date": "1-1-2000 00:01:00", "Type": "1"}},
    ]
    text = (
        "\n".join([*map(json.dumps, objects), '{"WiFi":{"SSID":"a"b"}}'])
        .encode()
        .replace(b"BYTES", b"\xff")
    )
    staged = read(
        tmp_path, "ubiqlog", {"7_F/log_3-3-2014.txt": text, "__MACOSX/7_F/log_3-3-2014.txt": text}
    )
    assert clocks(staged, "sensor", "value", "direction") == [
        ("13:00:00", "wifi", "02:00", None),
        ("13:06:00", "wifi", "02:00", None),
        ("00:03:00", "bluetooth", "02:01", None),
        ("23:59:00", "location", None, None),
        ("09:00:00", "app", "org.web", None),
        ("10:01:00", "activity", "still", None),
        ("11:00:00", "call", "55#", "outgoing"),
        ("12:00:00", "sms", "56#", "incoming"),
    ]
    assert staged.rows.select("user_id", "local_date", "longitude", "accuracy_m").row(3) == (
        "7_F",
        dt.date(2014, 3, 2),
        51.5,
        12,
    )
    assert staged.rows["end_time"].drop_nulls().dt.strftime("%T").to_list() == [
        "09:05:00",
        "11:01:01",
    ]
    assert (staged.account, [line for line, _ in staged.rejected]) == ([(11, 8, 0, 1, 2)], [10, 11])


@pytest.mark.parametrize("batch_bytes", [60, 10_000])
def test_device_analyzer(tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr(streams, "BATCH_BYTES", batch_bytes)
    logged = [
        "wifi|scan|ab12|level;-70",
        "wifi|scan|ab12|frequency;2412",
        "phone|celllocation|cid;c1",
        "phone|celllocation|lac;l1",
        "phone|calling;n1,MOBILE",
        "sms|received;n2",
        "bluetooth|found|cd34|rssi;-80",
        "hf|app;org.web/.Main",
        "screen|power;on",
    ]
    lines = [f"{n};{n};2013-05-01T12:00:00.000+0100;{entry}" for n, entry in enumerate(logged)]
    text = "\n".join([*lines, "9;9;(invalid date);screen|power;off", "cut"])
    staged = read(tmp_path, "device_analyzer", {"dev1.csv": text})
    assert staged.rows.sort("line").select("sensor", "value", "rssi", "direction").rows() == [
        ("wifi", "ab12", -70, None),
        ("cell", "l1-c1", None, None),
        ("call", "n1", None, "outgoing"),
        ("sms", "n2", None, "incoming"),
        ("bluetooth", "cd34", -80, None),
        ("app", "org.web", None, None),
        ("screen", "on", None, None),
    ]
    assert set(staged.readings("user_id")) == {("2013-05-01 11:00:00", "dev1")}
    assert staged.rejected == [
        (10, "time is not in a known format"),
        (11, "has fewer than 5 fields"),
    ]


def test_studentlife(tmp_path):
    second = TEN_MS // 1000
    polls = [(40, "mail"), (0, "web"), (0, "home"), (20, "web"), (20, "mail")]
    call = f'"{{""ONE_WAY_HASH"":""ab""}}",{TEN_MS},60,3\n'
    files = {
        "apps/running_app_u01.csv": "\ufeffid,device,timestamp,RUNNING_TASKS_topActivity_mPackage\n"
        + "".join(f"i,d,{second + 60 * minute},{app}\n" for minute, app in polls),
        "buildings/wifi_location_u01.csv": "time,location\n"
        + f"{second},in[library],\n{second},near[a; b; ],\n",
        "calls/call_log_u01.csv": f"id,device,timestamp\ni,d,{second}\n",
        "calls/call_log_u02.csv": "device,timestamp,"
        + "CALLS_number,CALLS_date,CALLS_duration,CALLS_type\n"
        + f"d,{second},,,,\n"
        + f"d,{second},{call}" * 2,
        "gps/gps_u02.csv": f"time,provider,accuracy,latitude,longitude\n{second},gps,9,1,2,\n",
    }
    staged = read(tmp_path, "studentlife", files)
    assert clocks(staged, "user_id", "sensor", "value", "direction") == [
        ("10:40:00", "u01", "app", "mail", None),
        ("10:00:00", "u01", "app", "web", None),
        ("10:00:00", "u01", "place", "library", None),
        ("10:00:00", "u01", "place", "near a; b", None),
        ("10:00:00", "u02", "call", "ab", "missed"),
        ("10:00:00", "u02", "location", None, None),
    ]
    assert staged.account == [
        (5, 2, 3, 0, 0),
        (2, 2, 0, 0, 0),
        (1, 0, 1, 0, 0),
        (3, 1, 1, 1, 0),
        (1, 1, 0, 0, 0),
    ]


def test_aware(tmp_path, caplog):
    tables = {
        "1": ("double_latitude,double_longitude,accuracy", "1,2,3"),
        "2": ("bssid,ssid,rssi", f"b,s,-50\n{TEN_MS},phone,,,"),
        "3": ("package_name,is_system_app", "org.web,0"),
        "4": ("call_type,call_duration,trace", "2,30,t"),
        "5": ("message_type,trace", "1,t"),
        "6": ("bt_address,bt_rssi", "m,-70"),
        "7": ("activity_name,confidence", "still,90"),
        "8": ("package_name,vibrate", "org.web,1"),
        "gravity": ("double_values_0", "50"),
    }
    files = {
        f"{name}.csv": f"timestamp,device_id,{header}\n{TEN_MS},phone,{row}\n"
        for name, (header, row) in tables.items()
    }
    staged = read(tmp_path, "aware", files)
    assert staged.rows.select("sensor", "value", "rssi", "direction").rows() == [
        ("location", None, None, None),
        ("wifi", "b", -50, None),
        ("app", "org.web", None, None),
        ("call", "t", None, "outgoing"),
        ("sms", "t", None, "incoming"),
        ("bluetooth", "m", -70, None),
        ("activity", "still", None, None),
        ("notification", "org.web", None, None),
    ]
    assert (set(clocks(staged, "user_id")), staged.rejected) == ({("10:00:00", "phone")}, [])
    assert "gravity.csv" in caplog.text


def google(tmp_path, document):
    staged = read(
        tmp_path,
        "google_timeline",
        {"export.json": json.dumps(document, indent=1, ensure_ascii=False)},
    )
    return staged, clocks(staged, "sensor", "value", "latitude", "longitude")


def test_google_records(tmp_path):
    detected = [{"timestamp": ELEVEN, "activity": [{"type": "STILL"}, {"type": "TILTING"}]}]
    entries = [
        {
            "latitudeE7": 525_000_000,
            "longitudeE7": 2**32 - 15_000_000,
            "accuracy": 9,
            "timestampMs": str(TEN_MS),
        },
        {"timestamp": TEN},
        {"latitudeE7": 1, "longitudeE7": 2, "timestamp": ELEVEN, "activity": detected},
    ]
    staged, rows = google(tmp_path, {"locations": entries})
    assert rows == [
        ("10:00:00", "location", None, 52.5, -1.5),
        ("11:00:00", "location", None, 1e-7, 2e-7),
        ("11:00:00", "activity", "still", None, None),
    ]
    assert (staged.rejected, staged.rows["user_id"][0]) == ([(2, "latitude is missing")], "me")


SPAN = {"startTime": "2024-01-02T11:00:00.000+01:00", "endTime": ELEVEN}
SEGMENT_ROWS = [
    ("10:00:00", "place", "p1", 52.52, 13.405),
    ("10:00:00", "trip", "walking", None, None),
    ("10:07:00", "location", None, -1.5, 2.5),
]


def test_google_android(tmp_path):
    place = {
        "placeId": "p1",
        "semanticType": "HOME",
        "placeLocation": {"latLng": "52.52°, 13.405°"},
    }
    document = {
        "semanticSegments": [
            SPAN | {"visit": {"topCandidate": place}},
            SPAN | {"activity": {"topCandidate": {"type": "WALKING"}}},
            SPAN | {"timelinePath": [{"point": "-1.5°, 2.5°", "time": "2024-01-02T10:07:00Z"}]},
            SPAN | {"timelineMemory": {}},
        ],
        "rawSignals": [
            {"position": {"LatLng": "3°, 4°", "accuracyMeters": 7, "timestamp": TEN}},
            {
                "wifiScan": {
                    "deliveryTime": TEN,
                    "devicesRecords": [{"mac": 11, "rawRssi": -5}, {"mac": 12}],
                }
            },
            {"wifiScan": {"deliveryTime": TEN}},
            {"activityRecord": {"timestamp": TEN, "probableActivities": [{"type": "STILL"}]}},
        ],
    }
    staged, rows = google(tmp_path, document)
    assert rows[:4] == [*SEGMENT_ROWS, ("10:00:00", "location", None, 3, 4)]
    assert [row[1:3] for row in rows[4:]] == [("wifi", "11"), ("wifi", "12"), ("activity", "still")]
    assert (staged.utc("end_time")[0], staged.rows["category"][0]) == (
        "2024-01-02 11:00:00",
        "home",
    )
    assert staged.account == [(9, 7, 2, 0, 0)]


def test_google_ios(tmp_path):
    document = [
        SPAN | {"visit": {"topCandidate": {"placeID": "p1", "placeLocation": "geo:52.52,13.405"}}},
        SPAN | {"activity": {"topCandidate": {"type": "walking"}}},
        SPAN
        | {"timelinePath": [{"point": "geo:-1.5,2.5", "durationMinutesOffsetFromStartTime": "7"}]},
    ]
    assert google(tmp_path, document)[1] == SEGMENT_ROWS


def test_google_monthly_takeout(tmp_path):
    duration = {"duration": {"startTimestampMs": str(TEN_MS), "endTimestamp": ELEVEN}}
    location = {"placeId": "p1", "latitudeE7": 525_200_000, "longitudeE7": 134_050_000}
    visit = duration | {"location": location | {"semanticType": "TYPE_WORK"}}
    path = {
        "points": [{"latE7": -15_000_000, "lngE7": 25_000_000, "timestamp": "2024-01-02T10:07:00Z"}]
    }
    objects = [
        {
            "placeVisit": visit
            | {"childVisits": [duration | {"location": location | {"placeId": "p2"}}]}
        },
        {"activitySegment": duration | {"activityType": "WALKING", "simplifiedRawPath": path}},
    ]
    staged, rows = google(tmp_path, {"timelineObjects": objects})
    assert rows == [SEGMENT_ROWS[0], ("10:00:00", "place", "p2", 52.52, 13.405), *SEGMENT_ROWS[1:]]
    assert staged.rows["category"][0] == "work"


@pytest.mark.parametrize("batch_bytes", [50, 10_000])
def test_gpx(tmp_path, monkeypatch, batch_bytes):
    monkeypatch.setattr(xml_text, "_FIRST_CHUNK_BYTES", batch_bytes)
    staged = read(
        tmp_path, "gpx", {"walk.GPX": track([(TEN, 1, 2), ("", 3, 4), (ELEVEN[:-1], 5, 6)])}
    )
    assert clocks(staged, "latitude", "value") == [
        ("10:00:00", 1, None),
        ("11:00:00", 5, "track_end"),
    ]
    assert (staged.rejected, staged.account) == ([(4, "time is missing")], [(4, 2, 1, 0, 1)])


@pytest.mark.parametrize(
    ("format_name", "name", "text"),
    [
        ("gpx", "a.gpx", track([(TEN, 1, 2)])[:-9]),
        (
            "google_timeline",
            "a.json",
            '{"locations": [{"latitudeE7": 1, "longitudeE7": 2, "timestampMs": "1"}, {',
        ),
    ],
)
def test_a_document_that_is_cut_short_is_an_error(tmp_path, format_name, name, text):
    with pytest.raises(UserError, match=f"in/{name} .*cut short"):
        read(tmp_path, format_name, {name: text}).check()


def test_a_file_of_another_format_is_an_error(tmp_path):
    settings = 'timezone = "UTC"\n[[lifelog.sources]]\npath = "log.csv"\nformat = "ubiqlog"'
    with pytest.raises(UserError, match=r"log\.csv is not in the format ubiqlog"):
        Staged(tmp_path, settings, log="time,value\n")
