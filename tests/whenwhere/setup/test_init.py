import tomllib

import polars as pl
import pytest

from tests.support import snapshot, write_project
from tests.whenwhere.inputs.formats.format_files import TEN, track
from tests.whenwhere.inputs.staged import Staged
from tests.whenwhere.setup.proposed import as_proposed, init
from whenwhere.base.errors import UserError
from whenwhere.settings.loading import load_settings
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project
from whenwhere.simulator import simulate


def test_a_simulated_city_is_read_as_its_own_settings_read_it(tmp_path):
    simulate(tmp_path / "city", users=3, days=2)
    given = [
        tmp_path / "city/inputs" / name
        for name in ("usage", "location", "towers.csv", "pois.csv", "apps.csv")
    ]
    text, left_out = init_project(tmp_path / "new", given, Options())
    assert (tomllib.loads(text)["timezone"], left_out) == ("America/Phoenix", [])
    own = (tmp_path / "city/whenwhere.toml").read_text()
    for role in ("usage", "usage.locations", "usage.pois", "usage.apps"):
        ours, theirs = (
            Staged(tmp_path / name, f"shards = 1\n{settings}", role).rows.drop("file", "file_id")
            for name, settings in (("new", text), ("city", own))
        )
        assert ours.equals(theirs)


def test_columns_and_the_order_of_dates_are_proposed(tmp_path):
    log = (
        'Export\nIMSI;Start "Time";Cell ID;App Name\n'
        "1;3/4/2012 1:05 PM;c;a\n1;25/4/2012 2:05 AM;c;a\n"
    )
    assert init(tmp_path, {"log.csv": log}, timezone="UTC")["usage"] == {
        "path": "in",
        "columns": {
            "user_id": "IMSI",
            "time": 'Start "Time"',
            "location_id": "Cell ID",
            "app_id": "App Name",
        },
        "time_format": "%d/%m/%Y %I:%M %p",
    }


def test_of_two_time_columns_that_agree_the_one_in_utc_is_taken(tmp_path):
    log = "user,time2,utc_time,lat,lon,app\nu,2024-01-01 10:00,2024-01-01 17:00,33.4,-112,a\n"
    assert init(tmp_path, {"log.csv": log})["usage"]["columns"]["time"] == "utc_time"


@pytest.mark.parametrize(
    ("name", "text", "format_name"),
    [
        ("a.gpx", track([(TEN, 1, 1)]), "gpx"),
        (
            "Records.json",
            '{"locations": [{"latitudeE7": 1, "longitudeE7": 1, "timestampMs": "1"}]}',
            "google_timeline",
        ),
        ("location-history.json", '[{"timelinePath": []}]', "google_timeline"),
        ("1_M/log_1-1-2014.txt", '{"Call": {}}', "ubiqlog"),
        ("abc.csv", "1;2;(invalid date);screen|power;on", "device_analyzer"),
        ("sms.csv", "timestamp,device_id,message_type\n", "aware"),
        ("bt_u01.csv", "time,MAC\n", "studentlife"),
        ("p/gps/2024-01-02 10_00_00.csv", "timestamp,UTC time,latitude,longitude\n", "beiwe"),
        ("010/Trajectory/1.plt", "Geolife trajectory\n", "geolife"),
        ("steps.csv", "Id,ActivityDay,StepTotal\n1,4/2/2016,9\n", "fitbit"),
        ("a.csv", "user_id,timestamp,app_name,event_type\nu,1,a,Opened\n", "android_events"),
        ("trace.txt", "1 20160420080933 2 3 4", "tsinghua"),
    ],
)
def test_formats_are_recognised(tmp_path, name, text, format_name):
    settings = init(tmp_path, {name: text, "notes.md": "hello"}, timezone="UTC")
    assert (settings.get("usage") or settings["lifelog"]["sources"][0])["format"] == format_name


USAGE = "user,{},tower,app\nu,{},l,a\n"


@pytest.mark.parametrize(
    ("log", "options", "message", "answer"),
    [
        (USAGE.format("time", "2024-01-01"), {"timezone": None}, "--timezone", {"timezone": "UTC"}),
        (
            USAGE.format("time", "2024-01-01"),
            {"timezone": "Paris"},
            "not a time zone",
            {"timezone": "UTC"},
        ),
        (USAGE.format("time", "3/4/2012"), {}, "--time-format", {"time_format": "%d/%m/%Y"}),
        (
            USAGE.format("sent_time,seen_time", "2024-01-01 10:00,2024-01-01 10:09"),
            {},
            "could be the time: sent_time, seen_time",
            {"columns": {"time": "seen_time"}},
        ),
        (USAGE.format("wann", "2024-01-01"), {}, "--column time=", {"columns": {"time": "wann"}}),
        ("time,value\n2024-01-01,x\n", {}, "--sensor", {"sensor": "mood"}),
        ("runner_id,time,lat,lon\na,2024-01-01,1,1", {}, "user_id", {"user": "me"}),
    ],
)
def test_what_the_files_cannot_tell_is_asked_for(tmp_path, log, options, message, answer):
    with pytest.raises(UserError, match=message):
        init(tmp_path, {"log.csv": log}, **{"timezone": "UTC"} | options)
    assert not (tmp_path / "whenwhere.toml").exists()
    init(tmp_path, {"log.csv": log}, **{"timezone": "UTC"} | answer)
    assert as_proposed(tmp_path).account == [(1, 1, 0, 0, 0)]


def test_dates_and_clocks_in_two_columns_are_not_taken_for_midnights(tmp_path):
    init(tmp_path, {"log.csv": USAGE.format("date,time", "2024-01-01,10:00")}, timezone="UTC")
    assert load_settings(tmp_path).usage.columns["time"] == ["date", "time"]


def test_settings_are_never_overwritten(tmp_path):
    before = snapshot(write_project(tmp_path, "# mine", log=USAGE.format("time", "2024-01-01")))
    with pytest.raises(UserError, match="never overwritten"):
        init_project(tmp_path, [tmp_path / "log.csv"], Options(timezone="UTC"))
    assert snapshot(tmp_path) == before


FIX = "time,lat,lon\n2024-01-01 10:00,48.85,2.35\n"


@pytest.mark.parametrize(
    "files",
    [
        {"p1.csv": FIX, "p2.csv": FIX, "p3.csv": "time,lat,lon\n", "junk.csv.gz": "x"},
        {"p1.csv": FIX, "p2.csv": FIX.replace("lat,", "latitude,")},
        {"p1/gps.csv": FIX, "p2/gps.csv": FIX, "p1/wifi.csv": "time,bssid\n2024-01-01,x"},
    ],
)
def test_people_are_never_merged_or_split(tmp_path, files):
    init(tmp_path, files)
    rows = as_proposed(tmp_path).rows
    assert set(rows.select("user_id", pl.col("file").str.slice(3, 2)).rows()) == {
        ("p1", "p1"),
        ("p2", "p2"),
    }


def test_fixes_with_an_activity_beside_them_and_a_zone_after_them(tmp_path):
    init(tmp_path, {"a.csv": "time,lat,lon,activity\n25/03/2024 10:00:00 UTC,48.85,2.35,still"})
    staged = as_proposed(tmp_path)
    assert staged.readings("sensor") == [("2024-03-25 10:00:00", "location")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.txt", "time,lat,lon\nare the columns"),
        ("broken.parquet", "PAR1"),
        ("steps.json", '{\n"steps": [\n{"time": "2024-01-01T10:00Z", "lat": 1, "lon": 1}\n]}'),
        ("notes.csv", "location,remark\nhome,cold"),
        ("moods.csv", "time,value\n2024-01-01 10:00,x"),
        ("jobs.csv", "sent_time,seen_time,app\n2024-01-01 10:00,2024-01-01 10:09,a"),
    ],
)
def test_an_odd_file_in_a_folder_is_named_and_left_out(tmp_path, name, text):
    write_project(tmp_path, "", files={"in/2024.csv": FIX, f"in/{name}": text})
    _, left_out = init_project(tmp_path / "new", [tmp_path / "in"], Options())
    assert [sentence.split()[0] for sentence in left_out] == [str(tmp_path / "in" / name)]
    assert as_proposed(tmp_path / "new").account == [(1, 1, 0, 0, 0)]


def test_a_log_of_app_events_gives_its_uses(tmp_path):
    log = "participant_id,username,application_label,package_name,event_type,event_timestamp\n"
    rows = (f"p,child,Mail,mail,{code},2024-01-01 10:0{at}\n" for at, code in enumerate([1, 2, 12]))
    init(tmp_path, {"log.csv": log + "".join(rows)}, timezone="UTC")
    assert as_proposed(tmp_path).readings("user_id", "value") == [
        ("2024-01-01 10:00:00", "p", "mail")
    ]


def test_the_zone_and_units_in_a_header_are_proposed(tmp_path):
    log = "Start (UTC),End (UTC),LatitudeE7,Longitude E/W\n"
    log += "2024-01-01 10:00,2024-01-01 11:00,407000000,74W"
    assert init(tmp_path, {"log.csv": log})["timezone"] == "America/New_York"
    staged = as_proposed(tmp_path)
    assert staged.readings("latitude", "longitude") == [("2024-01-01 10:00:00", 40.7, -74)]
    assert staged.utc("end_time") == ["2024-01-01 11:00:00"]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"a.gpx": track([(TEN, 1, 1)])}, {"sensor": "wifi"}, "--sensor is for plain tables"),
        ({"a.gpx": track([(TEN, 1, 1)])}, {"time_format": "%Y"}, "--time-format is for plain"),
        ({"a.csv": FIX.replace(":00", ":00Z")}, {"input_timezone": "UTC"}, "have none"),
        ({"a.csv": USAGE.format("time,x", "2024-01-01,1")}, {"columns": {"rssi": "x"}}, "no rssi"),
        ({"a.csv": FIX}, {"columns": {"user_id": "lat"}, "user": "me"}, "Give one"),
        ({"a.csv": FIX}, {"encoding": "zip"}, "not an encoding"),
        ({"a.csv": FIX}, {"user": ""}, "--user is empty"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, files, options, message):
    with pytest.raises(UserError, match=message):
        init(tmp_path, files, timezone="UTC", **options)


def test_the_user_and_sensor_that_are_given_overrule_columns(tmp_path):
    log = "device,sensor,time,value\nd,s,2024-01-01,x"
    init(tmp_path, {"log.csv": log}, timezone="UTC", user="ann", sensor="mood")
    assert as_proposed(tmp_path).rows.select("user_id", "sensor").rows() == [("ann", "mood")]


SPAN = "2024-01-01 10:00,2024-01-01 10:30"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("My Corrections.csv", f"Start Time,End Time,State,lat,lon\n{SPAN},stay,48.8,2.3"),
        ("corrections.csv", f"participant,start_time,end_time,mode\nme,{SPAN},bus"),
        ("edits.csv", f"start_time,end_time,latitude,longitude,merge_into\n{SPAN},48.8,2.3,"),
        ("edits.csv", "place_id,merge_into\n1,2"),
    ],
)
def test_corrections_are_a_side_table_and_nobodys_log(tmp_path, name, text):
    lifelog = init(tmp_path, {"gps.csv": FIX, name: text}, timezone="UTC")["lifelog"]
    (source,) = lifelog["sources"]
    assert "user_id" not in str(source)
    assert as_proposed(tmp_path, role="lifelog.corrections").rows.height == 1


def test_spans_with_states_under_another_name_are_a_log(tmp_path):
    text = f"start_time,end_time,state,latitude,longitude\n{SPAN},stationary,48.8,2.3"
    assert "corrections" not in init(tmp_path, {"visits.csv": text})["lifelog"]
