"""Beiwe: `PARTICIPANT/STREAM/HOUR.csv`, so a study is thousands of small files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import polars as pl

from whenwhere.inputs.containers import tables
from whenwhere.inputs.formats import android_codes, known_tables
from whenwhere.inputs.formats.known_tables import (
    PADDING,
    Match,
    SensorTable,
    numbers_in,
    skipping,
    with_percentages,
)
from whenwhere.inputs.reading import ReadPlan

_HOUR = re.compile(r"\d{4}-\d\d-\d\d[ _T]\d\d")
FILE_OF_FIXES = rf"(^|/)gps/{_HOUR.pattern}[^/]*\.(csv|tsv|parquet|xlsx)[^/]*$"
"""The pattern of the path of a file whose positions may be disguised."""
_ROW = {"time": "timestamp", "_": "UTC time"}
_CONTACT = _ROW | {"value": "hashed phone number"}
_SCAN = _ROW | {"value": "hashed MAC"}
_POINT = _ROW | {"latitude": "latitude", "longitude": "longitude"}
_STREAMS = {
    "gps": SensorTable("location", _POINT, {"accuracy_m": "accuracy"}),
    "power_state": SensorTable("screen", _ROW | {"value": "event"}, {"level": "level"}),
    "calls": SensorTable(
        "call", _CONTACT | {"direction": "call type"}, {"duration_s": "duration in seconds"}
    ),
    "texts": SensorTable("sms", _CONTACT | {"direction": "sent vs received"}),
    "wifi": SensorTable("wifi", _SCAN | {"__": "frequency"}, {"rssi": "RSSI"}),
    "bluetooth": SensorTable("bluetooth", _SCAN, {"rssi": "RSSI"}),
}
_UNREAD_STREAMS = re.compile(
    r"accelerometer|gyro|magnetometer|devicemotion|proximity|reachability|identifiers"
    r"|(app|ios)_log|survey_(answers|timings)|(audio|voice)_recordings?|ambient_audio"
)
_SCREEN_STATES = {
    "screen turned on": "on",
    "screen turned off": "off",
    "device shut down signal received": "off",
    "device reboot signal received": "off",
    "unlocked": "unlock",
    "locked": "lock",
}


def user_of(path: Path) -> str:
    """Returns the participant of a file, which is the name of the folder above its stream's."""
    return path.parent.parent.name


def recognises(path: Path) -> bool:
    """Returns whether a file is one hour of a stream that is read, by its path and columns."""
    return _match_stream(path) is not None


def why_unread(path: Path) -> str | None:
    """Returns why a file is not read if it is one hour of another Beiwe stream, or else None."""
    # A survey has a folder within its stream's.
    folders = (path.parent.name, path.parent.parent.name) if _HOUR.match(path.name) else ()
    stream = next(filter(_UNREAD_STREAMS.fullmatch, folders), None)
    return stream and f"is of Beiwe's stream {stream}, which is not read"


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the readings of one stream and hour."""
    plan = with_columns_found(path, plan)
    for batch in tables.read_batches(path, plan.layout, plan.fields):
        yield decoded(batch, plan)


def with_columns_found(path: Path, plan: ReadPlan) -> ReadPlan:
    """Returns the plan with the file's layout and fields."""
    table = _match_stream(path, plan.layout.encoding)
    return replace(plan, layout=table.layout, fields=table.fields) if table else plan


def decoded(batch: pl.DataFrame, plan: ReadPlan) -> pl.DataFrame:
    """Turns text into readings. The rows may be of several files, if they have one layout."""
    table = known_tables.match_layout("", plan.layout, tuple(_STREAMS.values()))
    if table is None:
        return batch
    batch, sensor = table.respelt(batch), table.sensor
    if sensor == "screen":
        return _power_states(batch)
    if "direction" in batch:
        # Such as "Missed Call" or "sent MMS".
        word = pl.col("direction").str.to_lowercase().str.extract(r"(\w+)")
        batch = batch.with_columns(word.replace({"sent": "outgoing", "received": "incoming"}))
    return batch if sensor == "location" else android_codes.decoded(batch)


def _match_stream(path: Path, encoding: str = "utf-8") -> Match | None:
    stream = _STREAMS.get(path.parent.name) if _HOUR.match(path.name) else None
    return known_tables.match(path, (stream,), encoding) if stream else None


def _power_states(batch: pl.DataFrame) -> pl.DataFrame:
    """Turns power events into readings of the screen and, from an iPhone, of the battery too."""
    event = pl.col("value").cast(pl.String).str.strip_chars(PADDING).str.to_lowercase()
    screens = batch.with_columns(event.replace_strict(_SCREEN_STATES, default=None))
    is_other = pl.col("value").is_null()
    if "level" not in batch:
        return skipping(screens, is_other)
    has_level = numbers_in(batch, "level").is_between(0, 1).fill_null(False)
    levels = batch.filter(has_level).with_columns(value="level", sensor=pl.lit("battery"))
    screens = skipping(screens.filter(~(is_other & has_level)), is_other)
    return pl.concat([screens, with_percentages(levels, 1)], how="diagonal").sort(
        pl.selectors.matches("^batch$"), "line", maintain_order=True
    )
