"""UbiqLog: a folder for each person, a file for each day, and a JSON object on each line."""

import datetime as dt
import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.base.database import query
from whenwhere.inputs.containers.streams import first_lines, read_lines
from whenwhere.inputs.formats import android_codes
from whenwhere.inputs.formats.ubiqlog_times import wall_clocks
from whenwhere.inputs.reading import ReadPlan
from whenwhere.lifelog.diary.macros import IS_OVERLAY, IS_SYSTEM_APP

_LINE = re.compile(
    r'\{\s*"(WiFi|Bluetooth|Location|Application(Sensor)?|Activity|Call|SMS|Screen_Interaction'
    r'|SleepSensor|AmbientLight|Accelerometer)"\s*:\s*\{'
    r'|\{.*"sensor_name"\s*:\s*"(Battery|Accelerometer|RawAudio)"'
)
_SCAN_REPEAT_S = 10


def user_of(path: Path) -> str:
    """Returns the user of a file, which is the name of its folder."""
    return path.parent.name


def recognises(path: Path) -> bool:
    """Returns whether a file is a `.txt` that starts with some of UbiqLog's JSON lines."""
    return ".txt" in path.name.lower() and any(map(_LINE.match, first_lines(path)))


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields a day's readings as one batch, since its lines are out of order."""
    batches = read_lines(path, plan.layout.encoding)
    if parsed := [query("formats/ubiqlog", {"lines": lines}) for lines in batches]:
        rows = _with_iso_times(_with_screens_off(pl.concat(parsed)), _date_in_name(path)).sort(
            "second", "line"
        )
        rows = _with_processes(rows)
        second, heard = pl.col("second"), ("sensor", "value")
        rows = rows.with_columns(
            burst=(second.diff() > _SCAN_REPEAT_S).cum_sum().fill_null(0).over(heard)
        )
        scan = (
            ((second - second.min()) // (_SCAN_REPEAT_S + 1))
            .is_first_distinct()
            .over(*heard, "burst")
        )
        is_scan = pl.col("sensor").is_in(["wifi", "bluetooth"])
        # The app writes each scan two or three times.
        is_repeat = (is_scan & second.is_not_null() & ~scan).fill_null(False)
        yield android_codes.decoded(rows.with_columns(repeated=is_repeat).sort("line", "second"))


def _with_screens_off(rows: pl.DataFrame) -> pl.DataFrame:
    """Adds a reading of `off` at the end of each span with the screen on."""
    spans = rows.filter(pl.col("end_time").is_not_null(), sensor="screen")
    ends = spans.with_columns(
        time="end_time", end_time=pl.lit(None, pl.String), value=pl.lit("off")
    )
    return pl.concat([rows, ends])


def _with_processes(rows: pl.DataFrame) -> pl.DataFrame:
    """Gives the sensor `process` to the applications that ran without being opened."""
    applications = rows.filter(sensor="app").select("line", "value", "second", "end_second")
    tables = {"applications": applications.drop_nulls()}
    if tables["applications"].is_empty():
        return rows
    lines = query("formats/ubiqlog_processes", tables, macros=[IS_OVERLAY, IS_SYSTEM_APP])["line"]
    is_process = pl.col("line").is_in(lines.implode())
    return rows.with_columns(sensor=pl.when(is_process).then(pl.lit("process")).otherwise("sensor"))


def _date_in_name(path: Path) -> dt.date | None:
    try:
        return dt.datetime.strptime(path.name.lower().partition(".")[0], "log_%m-%d-%Y").date()
    except ValueError:
        return None


def _with_iso_times(rows: pl.DataFrame, file_date: dt.date | None) -> pl.DataFrame:
    """Respells times as ISO. One that is not understood stays, for `time_format` to read."""
    start, end = (wall_clocks(rows[name], file_date) for name in ("time", "end_time"))
    return rows.with_columns(
        time=pl.coalesce(start.dt.strftime("%F %T"), "time"),
        end_time=pl.coalesce(end.dt.strftime("%F %T"), "end_time"),
        second=start.dt.epoch("s"),
        end_second=end.dt.epoch("s"),
    )
