import tomllib

import polars as pl
import pytest

from tests.support import snapshot, write_project
from tests.whenwhere.inputs.staged import Staged
from whenwhere.errors import UserError
from whenwhere.setup.proposal import init_project
from whenwhere.setup.survey import Options
from whenwhere.simulator import simulate


def init(tmp_path, files, **options):
    write_project(tmp_path, "", files={f"in/{name}": text for name, text in files.items()})
    (tmp_path / "whenwhere.toml").unlink()
    text, _ = init_project(tmp_path, [tmp_path / "in"], Options(**options))
    return tomllib.loads(text)


def as_proposed(folder):
    return Staged(folder, "shards = 1\n" + (folder / "whenwhere.toml").read_text())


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
            Staged(tmp_path / name, f"shards = 1\n{settings}", role).rows.drop("file")
            for name, settings in (("new", text), ("city", own))
        )
        assert ours.equals(theirs)


def test_columns_and_the_order_of_dates_are_proposed(tmp_path):
    log = (
        'Export\nIMSI;Start "Time";Cell ID;App Name\n'
        "1;3/4/2012 1:05 PM;c;a\n1;25/4/2012 2:05 AM;c;a\n"
    )
    assert init(tmp_path, {"log.csv": log}, timezone="UTC")["usage"] == {
        "path": "in/log.csv",
        "columns": {
            "user_id": "IMSI",
            "time": 'Start "Time"',
            "location_id": "Cell ID",
            "app_id": "App Name",
        },
        "time_format": "%d/%m/%Y %I:%M %p",
    }


def test_of_two_time_columns_that_agree_the_local_one_is_taken(tmp_path):
    log = "user,utc_time,time2,lat,lon,app\nu,2024-01-01 17:00,2024-01-01 10:00,33.4,-112,a\n"
    assert init(tmp_path, {"log.csv": log})["usage"]["columns"]["time"] == "time2"


@pytest.mark.parametrize(
    ("names", "path"),
    [
        (["gps_u01.csv", "gps_u02.csv"], "in/gps_{user_id}.csv"),
        (["ann/gps.csv", "bo/gps.csv"], "in/{user_id}/gps.csv"),
        (["gps_2024-01.csv", "gps_2024-02.csv"], "in/gps_2024-*.csv"),
        (["participant1.csv", "participant2.csv"], "in/{user_id}.csv"),
        (["p1_2024-03-25.csv", "p2_2024-03-25.csv", "p1_2024-03-26.csv"], "in/{user_id}_*.csv"),
        (["[a]/2023.csv", "[a]/2024.csv"], "in/[[]a]/*.csv"),
    ],
)
def test_files_become_a_glob_that_names_users_but_not_dates(tmp_path, names, path):
    fixes = "time,lat,lon\n2024-01-01 10:00,48.85,2.35\n2024-01-01 10:20,48.85,2.35\n"
    lifelog = init(tmp_path, dict.fromkeys(names, fixes))["lifelog"]
    assert lifelog["sources"][0]["path"] == path


@pytest.mark.parametrize(
    ("name", "text", "format_name"),
    [
        ("a.gpx", "<gpx/>", "gpx"),
        ("Records.json", '{"locations": []}', "google_timeline"),
        ("location-history.json", '[{"timelinePath": []}]', "google_timeline"),
        ("1_M/log_1-1-2014.txt", '{"Call": {}}', "ubiqlog"),
        ("abc.csv", "1;2;(invalid date);screen|power;on", "device_analyzer"),
        ("sms.csv", "timestamp,device_id,message_type\n", "aware"),
        ("bt_u01.csv", "time,MAC\n", "studentlife"),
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
    with pytest.raises(UserError, match="Join them"):
        init(tmp_path, {"log.csv": USAGE.format("date,time", "2024-01-01,10:00")}, timezone="UTC")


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
