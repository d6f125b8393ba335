"""Every study's screen and battery come out in the same words."""

import polars as pl

from tests.whenwhere.inputs.formats.format_files import read
from tests.whenwhere.inputs.formats.test_aware import table
from whenwhere.lifelog.contrasts.own_actions import own_actions

SECONDS = (pl.col("end_time") - pl.col("time")).dt.total_seconds()


def test_aware(tmp_path):
    states = [(second, "p", code) for second, code in enumerate([1, 3, 0, "2.0", 7])]
    levels = [(10, "p", 50, 100), (11, "p", 51, 255), (12, "p", -100, 100), (13, "p", 101, 100)]
    files = {
        "battery.csv": table("battery_level,battery_scale", *levels),
        "screen.csv": table("screen_status", *states),
    }
    staged = read(tmp_path, "aware", files)
    assert staged.rows.sort("time").select("sensor", "value").rows() == [
        *(("screen", state) for state in ("on", "unlock", "off", "lock")),
        *(("battery", percent) for percent in ("50", "20")),
    ]
    assert staged.rejected == [
        (5, "battery is over 100%"),
        (6, "screen_status is not a known code"),
    ]


def test_studentlife_has_spans_of_being_locked(tmp_path):
    text = "start,end\n1364357526,1364364726\n"
    staged = read(tmp_path, "studentlife", {"phonelock_u01.csv": text, "dark_u01.csv": text})
    assert staged.rows.select("user_id", "sensor", "value", SECONDS).rows() == [
        ("u01", "screen", "locked", 7200)
    ]


def test_device_analyzer(tmp_path):
    keys = ["screen|power;on", "phone|keyguardremoved;", "power|battery|level;57"]
    text = "".join(f"1;2;2024-01-02T10:00:00.000+0000;{key}\n" for key in keys)
    staged = read(tmp_path, "device_analyzer", {"d.csv": text})
    assert staged.rows["sensor", "value"].rows() == [
        ("screen", "on"),
        ("screen", "unlock"),
        ("battery", "57"),
    ]


def test_measures_and_an_idle_phone_are_no_actions():
    rows = [("screen", "unlock"), ("screen", "locked"), ("battery", "57"), ("sleep_minutes", "9")]
    readings = pl.LazyFrame(rows, ["sensor", "value"], orient="row")
    assert own_actions(readings).collect().rows() == [("screen", "unlock")]
