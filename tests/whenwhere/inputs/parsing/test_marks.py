"""A source's own marks: invalid and repeated fixes, no cell, early dates and moved positions."""

import datetime as dt
import json

import polars as pl
import pytest

import whenwhere as ww
from tests.support import write_project
from tests.whenwhere.inputs.formats import personal_files as files
from tests.whenwhere.inputs.formats.personal_files import START, feature, iso
from tests.whenwhere.inputs.formats.test_personal import cleaned, kept, lines, statuses
from tests.whenwhere.inputs.staged import SENSORS, Staged

ROLLOVER_S, DAY_S = 1024 * 7 * 86_400, 86_400


def table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def readings(tmp_path, contents, zone="UTC", **options):
    write_project(tmp_path, "", files={f"in/{name}": text for name, text in contents.items()})
    return ww.read_lifelog(tmp_path / "in", zone, **options)


def seconds(rows):
    return sorted(rows["time"].dt.epoch("s") - START)


@pytest.mark.parametrize(
    ("column", "valid", "invalid"),
    [
        ("valid", ["true", "1", ""], ["FALSE", "0.0"]),
        ("VALID", ["SPS", "DGPS"], ["NO FIX", "Estimated mode"]),
        ("Status", ["A"], ["V"]),
        ("status", ["0", "V", "ok"], ["invalid"]),
        ("fix", ["3d", "2"], ["none", "no-fix", "0"]),
        ("fix_quality", ["1", "2"], ["0"]),
        ("fixType", ["2", "3"], ["1", "0"]),
        ("fix_type", ["1", "2"], ["0"]),
        ("gps_status", ["1", "1"], ["0"]),
        ("gps_status", ["0", "0", "1"], ["-1"]),
        ("is_mock", ["false"], ["true"]),
        ("accuracy_m", ["5", "0", ""], ["-1"]),
        ("accuracy_m", ["-1", "-1"], []),
        ("satellites", ["0", "7"], []),
    ],
)
def test_a_fix_that_its_table_marks_as_invalid_is_skipped(tmp_path, column, valid, invalid):
    rows = [(START + n, 48, 2, mark) for n, mark in enumerate(valid + invalid)]
    log = table(f"time,latitude,longitude,{column}", rows)
    staged = Staged(tmp_path, SENSORS + 'sensor = "location"', log=log)
    assert seconds(staged.rows) == list(range(len(valid)))
    assert staged.account == [(len(rows), len(valid), len(invalid), 0, 0)]


def test_a_column_of_structs_that_is_named_like_a_mark_is_not_read(tmp_path):
    fix = {"time": iso(START), "latitude": 48, "longitude": 2, "status": {"code": 1}}
    pl.DataFrame([fix]).write_parquet(tmp_path / "log.parquet")
    assert Staged(tmp_path, SENSORS + 'sensor = "location"').rows.height == 1


AWARE = "timestamp,device_id,double_latitude,double_longitude,accuracy,label"
FIX = files.owntracks(files.POINTS)[0]
INVALID = {
    "overland.json": files.collection(feature([2, 48], time=START, horizontal_accuracy=-1)),
    "tracker.geojson": files.collection(feature([2, 48], time=START, valid=False)),
    "owntracks.json": json.dumps([FIX | {"acc": -1}]),
    "iphone.csv": table(AWARE, [(START, "p", 48, 2, -1, "")]),
    "switched on.csv": table(AWARE, [(START, "p", 0, 0, 0, "enabled")]),
}


@pytest.mark.parametrize("name", INVALID)
def test_a_fix_that_its_format_marks_as_invalid_is_skipped(tmp_path, name):
    assert statuses(cleaned(tmp_path, name, INVALID[name])) == (0, 1, [])


def test_a_study_may_label_its_real_fixes(tmp_path):
    log = table(AWARE, [(START, "p", 48, 2, 5, "week 1"), (START, "p", 0, 0, 0, "")])
    assert statuses(cleaned(tmp_path, "a.csv", log)) == (1, 0, ["position is (0, 0)"])


def test_only_the_codes_for_no_cell_and_no_access_point_are_skipped(tmp_path):
    real = ["0", "1", "-17", "165535", "310-1", "65535-12", "NA", "T-1"]
    codes = ["-1", "-1.0", "65535", "2147483647", "268435455", "9223372036854775807", "0xFFFFFFFF"]
    codes += ["262-1-801--1", "262:1:2147483647:2147483647", "0-0"]
    rows = [("cell", cell) for cell in real + codes]
    rows += [("wifi", "02:00:00:00:00:00"), ("temperature", "-1")]
    staged = Staged(tmp_path, SENSORS, log=table("time,sensor,value", [(START, *r) for r in rows]))
    assert (staged.rows["value"].to_list(), staged.rejected) == ([*real, "-1"], [])


def test_a_repeated_fix_counts_when_it_was_sent(tmp_path):
    """One ping is delivered twice, and the phone then leaves a region before it has a new fix."""
    sent = [("u", 3), ("p", 900), ("p", 1800), ("p", 1800), ("c", 2000)]
    messages = [FIX | {"t": why, "created_at": START + after} for why, after in sent]
    fixes = cleaned(tmp_path, "a.jsonl", lines(reversed(messages)))
    assert sorted(fixes["time"]) == [0, 0, 900, 1800, 1800]
    received = (
        f"{iso(START + after)}\t*\t{json.dumps(FIX | {'t': why})}\n"
        for why, after in [("p", 0), ("u", 50), ("p", 900)]
    )
    assert kept(cleaned(tmp_path, "a.rec", "".join(received)), "time") == [(0,), (0,), (900,)]


@pytest.mark.parametrize(("column", "times"), [("deviceTime", [0, 600]), ("serverTime", [0])])
def test_a_table_may_say_when_a_repeated_fix_was_sent(tmp_path, column, times):
    log = table(f"time,latitude,longitude,{column}", [(START, 48, 2, START + s) for s in (1, 600)])
    assert seconds(Staged(tmp_path, SENSORS + 'sensor = "location"', log=log).rows) == times


def as_csv(points):
    return table("time,latitude,longitude", points)


@pytest.mark.parametrize("early", [range(2), range(1, 6), range(4, 6)], ids=str)
@pytest.mark.parametrize(
    ("name", "write"), [("a.gpx", files.gpx), ("a.tcx", files.tcx), ("a.kml", files.kml_track)]
)
def test_a_part_of_a_recording_that_is_1024_weeks_early_is_moved_on(tmp_path, name, write, early):
    points = [(START + 10 * n - ROLLOVER_S * (n in early), 48, 2) for n in range(6)]
    rows = cleaned(tmp_path, name, write(points))
    assert sorted(rows.filter(sensor="location")["time"]) == [0, 10, 20, 30, 40, 50]
    assert set(kept(rows.filter(sensor="activity"), "time", "end_time")) <= {(0, 50)}
    assert not rows["reason"].count()


def walk(after_s):
    return [(START + after_s + 10 * n, 48, 2) for n in range(12)]


def test_a_whole_recording_that_is_1024_weeks_early_is_moved_on(tmp_path):
    """The last file is a copy of the second, which another program has mended."""
    tracks = {"1.fit": files.fit(walk(0)), "2.fit": files.fit(walk(DAY_S - ROLLOVER_S))}
    fixes = readings(tmp_path, tracks | {"3.fit": files.fit(walk(DAY_S))}).filter(sensor="location")
    assert seconds(fixes) == [time - START for time, _, _ in walk(0) + walk(DAY_S)]


def test_an_early_wall_clock_keeps_its_time_of_day(tmp_path):
    def day(date):
        return as_csv([(f"{date} 09:{minute:02}", 48, 2) for minute in range(12)])

    rows = readings(
        tmp_path,
        {"1.csv": day("2024-01-02"), "2.csv": day("2004-05-19")},
        "Europe/Paris",
        user="me",
    )
    assert rows["local_time"][-1] == dt.datetime(2024, 1, 3, 9, 11)
    assert rows["time"][-1] == dt.datetime(2024, 1, 3, 8, 11, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    "others", [[-ROLLOVER_S, -ROLLOVER_S // 2], [-ROLLOVER_S + 100 * DAY_S]], ids=["long", "far"]
)
def test_a_history_that_is_really_old_stays(tmp_path, others):
    points = [point for after_s in (*others, 0) for point in walk(after_s)]
    assert seconds(readings(tmp_path, {"gps.csv": as_csv(points)})) == [
        p[0] - START for p in points
    ]


def test_beiwes_fixes_move_the_clock_only_of_someone_who_was_seen_at_home(tmp_path):
    def hour(number, latitude, longitude):
        times = (START + 3600 * number + 60 * minute for minute in range(15))
        rows = [(1000 * time, iso(time)[:-1], latitude, longitude) for time in times]
        return table("timestamp,UTC time,latitude,longitude", rows)

    contents = {
        "disguised/gps/2024-01-02 10_00_00.csv": hour(0, 41, 29),
        "traveller/gps/2024-01-02 10_00_00.csv": hour(0, 43.7, -79.4),
        "traveller/gps/2024-01-02 22_00_00.csv": hour(12, 41, 29),
    }
    rows = readings(tmp_path, contents, "America/New_York")
    hours = rows.select("user_id", pl.col("local_time").dt.hour()).unique().rows()
    assert sorted(hours) == [("disguised", 5), ("traveller", 1), ("traveller", 5)]
