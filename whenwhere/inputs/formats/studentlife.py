"""The StudentLife study: a file for each sensor and student."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.inputs.formats import android_codes, known_tables
from whenwhere.inputs.formats.known_tables import PADDING, SensorTable, skipping
from whenwhere.inputs.parsing import dates
from whenwhere.inputs.parsing.times import parse_times
from whenwhere.inputs.reading import ReadPlan

_NAME = re.compile(r"(?:gps|wifi|wifi_location|bt|running_app|call_log|phonelock)_(u\d+)\.", re.I)
_POLL = {"time": "timestamp"}
_TABLES = (
    SensorTable(
        "location",
        {"time": "time", "latitude": "latitude", "longitude": "longitude", "_": "provider"},
        {"accuracy_m": "accuracy"},
    ),
    SensorTable("wifi", {"time": "time", "value": "BSSID"}, {"rssi": "level"}),
    SensorTable("bluetooth", {"time": "time", "value": "MAC"}, {"rssi": "level"}),
    SensorTable("place", {"time": "time", "value": "location"}),
    SensorTable("app", _POLL | {"value": "RUNNING_TASKS_topActivity_mPackage"}),
    SensorTable(
        "call",
        {"time": "CALLS_date", "direction": "CALLS_type"},
        {"value": "CALLS_number", "duration_s": "CALLS_duration"},
    ),
    # The logs of darkness and of charging have the same columns.
    SensorTable("screen", {"time": "start", "end_time": "end"}, file_name="^phonelock"),
    # The log of a phone that never had a call.
    SensorTable("", _POLL | {"_": "device"}, file_name="^call_log"),
)


def user_of(path: Path) -> str | None:
    """Returns the student's id in a file's name, or None if it is not named as StudentLife's."""
    name = _NAME.match(path.name)
    return name[1] if name else None


def recognises(path: Path) -> bool:
    """Returns whether a file's name gives a student, and its header is that of a known table."""
    return bool(user_of(path) and known_tables.match(path, _TABLES))


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields one sensor's readings. Of the polled apps, only a change of the top one is kept."""
    table = known_tables.match(path, _TABLES, plan.layout.encoding)
    if table and table.sensor == "app":
        # The polls are unsorted, so a student's file is read whole.
        if (polls := known_tables.read_whole(table.batches(path))) is not None:
            yield _changes_of_top_task(polls, plan.time_format)
    elif table:
        yield from (_tidied(batch, table.sensor) for batch in table.batches(path))


def _changes_of_top_task(rows: pl.DataFrame, time_format: str | None) -> pl.DataFrame:
    """Skips all rows of the polls but a new top task, since only that shows use."""
    # A poll lists every open task, top first, around the clock.
    rows = rows.with_columns(pl.col("time", "value").str.strip_chars(PADDING))
    times = parse_times(rows["time"], time_format, lambda: dates.settle_order([rows["time"]]))
    rows, clock = rows.with_columns(times["clock"]), pl.col("clock")
    tops = rows.filter(clock.is_not_null(), clock.is_first_distinct()).sort(clock)
    changes = tops.filter(pl.col("value").ne_missing(pl.col("value").shift()))["line"]
    return skipping(rows, clock.is_not_null() & ~pl.col("line").is_in(changes.implode()))


def _tidied(batch: pl.DataFrame, sensor: str) -> pl.DataFrame:
    """Puts one sensor's rows into our words, and skips those that are no readings."""
    value = pl.col("value")
    if not sensor:
        return skipping(batch, pl.col("time").is_not_null())
    if sensor == "screen":
        return batch.with_columns(value=pl.lit("locked"))
    if sensor == "place":
        nearby = value.str.replace(r"^near\[(.*?);? *\]$", "near $1")
        return batch.with_columns(nearby.str.replace(r"^in\[(.*)\]$", "$1"))
    if sensor == "call":
        number = pl.selectors.matches("^value$").str.replace(r'^.*"ONE_WAY_HASH":"(\w+)".*$', "$1")
        batch = skipping(
            batch.with_columns(number), pl.col("time").fill_null("").str.strip_chars(PADDING) == ""
        )
    return android_codes.decoded(batch)
