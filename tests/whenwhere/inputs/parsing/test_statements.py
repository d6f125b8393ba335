"""What a table says about itself: zones, units, hemispheres and kinds of event."""

import pytest

from tests.whenwhere.inputs.staged import SENSORS, USAGE, Staged

NEW_YORK = SENSORS.replace("UTC", "America/New_York")


@pytest.mark.parametrize(
    ("header", "hour"),
    [
        ("UTC time", "12:00"),
        ("time_utc", "12:00"),
        ("utcTimestamp", "12:00"),
        ("Timestamp (GMT)", "12:00"),
        ("Local time (UTC+8)", "04:00"),
        ("time [GMT-03:30]", "15:30"),
        ("Time (Europe/Paris)", "11:00"),
        ("outcome_time", "17:00"),
        ("mgmt_time", "17:00"),
    ],
)
def test_a_zone_in_the_header(tmp_path, header, hour):
    log = f"{header},sensor,value\n2024-01-01 12:00,app,a\n2024-01-02T09:00+01:00,app,a"
    staged = Staged(tmp_path, NEW_YORK + f'columns.time = "{header}"', log=log)
    assert staged.utc() == [f"2024-01-01 {hour}:00", "2024-01-02 08:00:00"]


@pytest.mark.parametrize(("key", "hour"), [("", "12"), ('input_timezone = "Asia/Tokyo"', "03")])
def test_a_header_needs_no_mapping_and_yields_to_the_settings(tmp_path, key, hour):
    staged = Staged(tmp_path, NEW_YORK + key, log="Time (UTC),sensor,value\n2024-01-01 12:00,app,a")
    assert staged.utc() == [f"2024-01-01 {hour}:00:00"]


@pytest.mark.parametrize(
    ("header", "hours"),
    [
        ("timezone", {"Europe/Paris": "11:00", "Asia/Tokyo": "03:00", "UTC": "12:00", "": "17:00"}),
        (
            "tz",
            {
                "+05:30": "06:30",
                "-0800": "20:00",
                "+1000": "02:00",
                "GMT+2": "10:00",
                "-420": "17:00",
            },
        ),
        ("utc_offset", {"-7": "19:00", "5.5": "06:30", "-420": "19:00", "3600": "11:00"}),
    ],
)
def test_a_zone_for_each_row(tmp_path, header, hours):
    log = f"time,sensor,value,{header}\n" + "".join(
        f"2024-01-01 12:00,app,a{z},{z}\n" for z in hours
    )
    assert Staged(tmp_path, NEW_YORK, log=log).utc() == [
        f"2024-01-01 {h}:00" for h in hours.values()
    ]


@pytest.mark.parametrize(
    ("header", "value", "key"),
    [
        ("duration_ms", "90000", ""),
        ("durationMillis", "90000", ""),
        ("Duration (min)", "1.5", ""),
        ("duration in hours", "0.025", ""),
        ("minutes", "1.5", 'columns.duration_s = "minutes"'),
        ("items", "90", 'columns.duration_s = "items"'),
        ("duration_s", "0:01:30", ""),
    ],
)
def test_a_duration_in_any_unit(tmp_path, header, value, key):
    staged = Staged(
        tmp_path, SENSORS + key, log=f"time,sensor,value,{header}\n2024-01-01,app,a,{value}"
    )
    assert staged.utc("end_time") == ["2024-01-01 00:01:30"]


def test_traffic_in_another_unit(tmp_path):
    log = "user_id,time,location_id,app_id,Traffic (kB)\nu,2024-01-01,l,a,1.250"
    assert Staged(tmp_path, log=log).rows["bytes"].to_list() == [1250]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("latitudeE7,longitudeE7", "-335000000,-702500000"),
        ("latitude_e7,longitude_e7", "3959967296,3592467296"),
        ("latitudeE6,longitudeE6", "-33500000,-70250000"),
        ("LATITUDE N/S,LONGITUDE E/W", "33.500000S,070.250000W"),
        ("latitude,longitude", "S 33.5°,w70.25"),
        ("latitude,longitude", "33°30′00″S,70° 15' W"),
        ("latitude,N/S,longitude,E/W", "33.5,S,70.25,W"),
    ],
)
def test_spellings_of_one_position(tmp_path, header, row):
    staged = Staged(tmp_path, SENSORS, log=f"time,sensor,{header}\n2024-01-01,location,{row}")
    assert staged.rows.select("latitude", "longitude").rows() == [(-33.5, -70.25)]


@pytest.mark.parametrize("latitude", ["13.4E", "52.5 13.4", "525200000"])
def test_what_is_no_latitude_is_rejected(tmp_path, latitude):
    log = f"time,sensor,latitude,longitude\n2024-01-01,location,{latitude},1"
    assert Staged(tmp_path, SENSORS, log=log).rejected == [
        (2, "latitude is not a number from -90 to 90")
    ]


@pytest.mark.parametrize(
    ("use", "others"),
    [
        (
            "Move to Foreground",
            ["Move to Background", "Notification Seen", "Unknown importance: 15"],
        ),
        ("Unknown importance: 1", ["Unknown importance: 2", "Screen Non-interactive"]),
        (
            "ACTIVITY_RESUMED",
            ["ACTIVITY_PAUSED", "FOREGROUND_SERVICE_START", "Event.KEYGUARD_SHOWN"],
        ),
        ("1", ["2", "23", "12"]),
        ("Opened", ["Closed", "User Interaction", "Broken"]),
        ("video call", ["background"]),
    ],
)
@pytest.mark.parametrize(
    ("settings", "header"),
    [(USAGE, "location_id,app_id"), (SENSORS, "sensor,value")],
    ids=["usage", "sensors"],
)
def test_only_an_apps_opening_is_a_use(tmp_path, settings, header, use, others):
    rows = (
        f"u,2024-01-01 10:0{at},app,org.mail,{kind}\n" for at, kind in enumerate([use, *others])
    )
    staged = Staged(tmp_path, settings, log=f"user_id,time,{header},event_type\n" + "".join(rows))
    assert staged.rows["line"].to_list() == [2]
    assert staged.account == [(1 + len(others), 1, len(others), 0, 0)]


@pytest.mark.parametrize(("key", "kept"), [("", 2), ('columns.event_type = "type"', 1)])
def test_numbers_beside_other_names_are_androids_only_if_the_settings_say(tmp_path, key, kept):
    log = "user_id,time,location_id,app_id,type\nu,2024-01-01,l,17,1\nu,2024-01-01,l,17,2"
    assert Staged(tmp_path, USAGE + key, log=log).rows.height == kept


def test_other_sensors_keep_their_types(tmp_path):
    log = "time,sensor,value,type\n2024-01-01,door,front,closed\n2024-01-01,call,a.b,2"
    assert Staged(tmp_path, SENSORS, log=log).rows.height == 2


@pytest.mark.parametrize(("latitude", "accuracy_m"), [("48,85", 1200), ("48.85", 1.2)])
def test_a_decimal_comma_says_that_points_part_thousands(tmp_path, latitude, accuracy_m):
    log = f"time;sensor;latitude;longitude;accuracy_m\n2024-01-01;location;{latitude};2.350;1.200"
    rows = Staged(tmp_path, SENSORS, log=log).rows
    assert rows.select("longitude", "accuracy_m").rows() == [(2.35, accuracy_m)]


def test_a_row_of_totals_is_no_location(tmp_path):
    pois = "location_id,bar\nl,2\nm,1\nTotal,3"
    staged = Staged(tmp_path, USAGE + 'pois = "pois.csv"', "usage.pois", pois=pois)
    assert staged.rejected == [(4, "is a row of totals")]


def test_typed_text_and_old_line_ends_in_json_lines(tmp_path):
    row = '{"time": "2024-01-01", "sensor": "%s", "value": "a\xa0%s"}\r'
    staged = Staged(
        tmp_path, SENSORS, files={"log.jsonl": row % ("App.", 1) + row % ("\uff41pp", 2)}
    )
    assert staged.rows.select("sensor", "value").rows() == [("app", "a 1"), ("app", "a 2")]
