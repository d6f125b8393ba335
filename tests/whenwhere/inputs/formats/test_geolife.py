"""GeoLife's tracks and labels, on an invented morning."""

import datetime as dt

import polars as pl

import whenwhere
from tests.whenwhere.inputs.formats.format_files import read
from tests.whenwhere.inputs.formats.test_beiwe import written

HEADER = (
    "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8\n0\n"
)
LABELS = "Start Time\tEnd Time\tTransportation Mode\n"


def test_times_are_utc_and_the_folder_is_the_user(tmp_path):
    fix = "39.9,116.3,0,492,39744.12,2008-10-23,02:53:04\n"
    files = {
        "010/Trajectory/1.plt": HEADER + fix + "39.9,116\n" + fix.replace("39.9", "400"),
        "010/labels.txt": LABELS + "2008/10/23 02:00:00\t2008/10/23 03:00:00\tbus\n",
        "011/Trajectory/without_header.plt": fix,
    }
    staged = read(tmp_path, "geolife", files, timezone="Asia/Shanghai")
    assert staged.readings("user_id", "sensor", "value", "latitude") == [
        ("2008-10-23 02:53:04", "010", "location", None, 39.9),
        ("2008-10-23 02:00:00", "010", "trip", "bus", None),
        ("2008-10-23 02:53:04", "011", "location", None, 39.9),
    ]
    assert staged.account[0] == (9, 1, 6, 0, 2)


def test_a_label_gives_its_mode_but_swallows_no_stay_and_invents_no_trip(tmp_path):
    # An hour at one place, twenty minutes at a walk's pace, and an hour at another.
    start = dt.datetime(2008, 10, 23, 1)
    fixes = "".join(
        f"{39.9 + 0.0004 * min(max(at - 120, 0), 40)},116.3,0,0,0,"
        f"{start + dt.timedelta(seconds=30 * at):%Y-%m-%d,%H:%M:%S}\n"
        for at in range(280)
    )
    labels = "2008/10/23 01:00:00\t2008/10/23 03:20:00\tbus\n"
    labels += "2008/10/23 08:00:00\t2008/10/23 09:00:00\ttrain\n"
    written(tmp_path, {"010/Trajectory/1.plt": HEADER + fixes, "010/labels.txt": LABELS + labels})
    diary = whenwhere.Diary.from_readings(whenwhere.read_lifelog(tmp_path))
    known = diary.events.filter(pl.col("state") != "unknown")
    assert known["state"].to_list() == ["stationary", "moving", "stationary"]
    assert abs(known["duration_minutes"][1] - 20) < 3
    assert diary.legs["mode"].to_list() == ["road"]
