"""The AWARE framework: a table for each sensor, with everyone's rows in it."""

import re
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.base.database import query
from whenwhere.inputs.containers.layout import Layout, folded
from whenwhere.inputs.formats import android_codes, iphone_calls, known_tables
from whenwhere.inputs.formats.known_tables import (
    Match,
    SensorTable,
    numbers_in,
    rejecting,
    skipping,
    with_percentages,
)
from whenwhere.inputs.reading import ReadPlan

_ROW = {"user_id": "device_id", "time": "timestamp"}
_POINT = _ROW | {"latitude": "double_latitude", "longitude": "double_longitude"}
_PACKAGE = _ROW | {"value": "package_name"}
_LABEL = {"marker": "label"}
# An iPhone's activities in Android's words. The first wins: a car at a red light is stationary too.
_IPHONE_ACTIVITIES = {
    "automotive": "in_vehicle",
    "cycling": "on_bicycle",
    "running": "running",
    "walking": "walking",
    "stationary": "still",
    "unknown": "unknown",
}
_IPHONE_COLUMNS = {name: name for name in (*_IPHONE_ACTIVITIES, "activities")}
_SCREEN_STATES = {0: "off", 1: "on", 2: "lock", 3: "unlock"}
_UNREAD, _IN_JSON = "", "json"
_TABLES = (
    # A geofence's centre, and an iPhone's report of a past visit, are not where the phone is.
    SensorTable(_UNREAD, _POINT | {"_": "geofence_label"}),
    SensorTable(_UNREAD, _POINT | {"_": "double_arrival"}),
    SensorTable("location", _POINT, _LABEL | {"accuracy_m": "accuracy"}),
    SensorTable("wifi", _ROW | {"value": "bssid"}, _LABEL | {"rssi": "rssi", "own": "mac_address"}),
    SensorTable("keyboard", _PACKAGE | {"_": "before_text"}),
    SensorTable("installation", _PACKAGE | {"_": "installation_status"}),
    SensorTable("process", _PACKAGE | {"_": "process_importance"}),
    SensorTable("notification", _PACKAGE | {"_": "vibrate"}),
    SensorTable("crash", _PACKAGE | {"_": "error_short"}),
    SensorTable("crash", _PACKAGE, file_name="crash"),
    SensorTable("screen_text", _PACKAGE | {"_": "user_action"}),
    SensorTable("screen_text", _PACKAGE | {"_": "class_name", "__": "text"}),
    SensorTable("screen_text", _PACKAGE, file_name="screen_?text"),
    SensorTable("app", _PACKAGE | {"_": "is_system_app"}),
    SensorTable("app", _PACKAGE, file_name="foreground"),
    SensorTable(_UNREAD, _PACKAGE),
    SensorTable(
        "call", _ROW | {"direction": "call_type"}, {"value": "trace", "duration_s": "call_duration"}
    ),
    SensorTable("sms", _ROW | {"direction": "message_type"}, {"value": "trace"}),
    SensorTable("bluetooth", _ROW | {"value": "bt_address", "rssi": "bt_rssi"}, _LABEL),
    # The phone's own address.
    SensorTable(_UNREAD, _ROW | {"value": "bt_address"}, file_name="sensor_bluetooth"),
    SensorTable("bluetooth", _ROW | {"value": "bt_address"}, _LABEL),
    SensorTable("activity", _ROW | {"value": "activity_name"}),
    SensorTable("activity", _ROW | {"_": "automotive"}, _IPHONE_COLUMNS),
    SensorTable("activity", _ROW | {"activities": "activities", "_": "confidence"}),
    SensorTable("screen", _ROW | {"value": "screen_status"}),
    SensorTable("battery", _ROW | {"value": "battery_level"}, {"scale": "battery_scale"}),
    # AWARE Micro keeps a table's own columns in one of JSON.
    SensorTable(_IN_JSON, _ROW | {"text": "data"}),
)
# A study that renames `device_id` and `timestamp` keeps the rest. Many other logs have a BSSID, a
# package or a column `data`, so those are left to be read as plain tables.
_RENAMED = tuple(
    table._replace(optional={**table.optional, "device": "device"}, renamable=tuple(_ROW))
    for table in _TABLES
    if table.sensor not in ("wifi", _IN_JSON) and table.required != _PACKAGE
)
# No table of AWARE's has one of these, whose values would be lost.
_OF_ANOTHER_LOG = re.compile(
    r"lat(itude)?|(location|tower|cell|base|site|sector|antenna)(id)?|sensor|value|direction"
    r"|duration.*|(phone)?number|(contact|correspondent|calle[er])(id)?|app(id)?|bssid"
)
_SAMPLE_ROWS = 10_000


def recognises(path: Path) -> bool:
    """Returns whether a file is one of the AWARE tables that are read."""
    table = _match(path)[0]
    return table is not None and table.sensor != _UNREAD


def is_unread_table(path: Path) -> bool:
    """Returns whether a file is an AWARE table whose rows only look like readings."""
    table = _match(path)[0]
    return table is not None and table.sensor == _UNREAD


def has_renamed_columns(path: Path) -> bool:
    """Returns whether a file is an AWARE table with other names for the device or the time."""
    table = _match(path)[0]
    return table is not None and _is_renamed(table)


def read(path: Path, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields one sensor's readings. The states of an iPhone's call become one row."""
    table, packed = _match(path, plan.layout.encoding)
    if table is None:
        return
    batches = _unpacked(packed.batches(path), table) if packed else table.batches(path)
    if table.sensor == "call":
        # The rows of an iPhone's call may lie far apart, so the table is read whole.
        if (calls := known_tables.read_whole(batches)) is not None:
            yield android_codes.decoded(iphone_calls.merged(calls))
    else:
        yield from (android_codes.decoded(_tidied(batch, table.sensor)) for batch in batches)


def _match(path: Path, encoding: str = "utf-8") -> tuple[Match | None, Match | None]:
    """Returns a file's table and, if that is packed in a column of JSON, the table around it."""
    table = known_tables.match(path, _TABLES + _RENAMED, encoding)
    if table and _is_renamed(table) and any(map(_OF_ANOTHER_LOG.fullmatch, _folded_columns(table))):
        return None, None
    if table is None or table.sensor != _IN_JSON:
        return table, None
    first = next(table.batches(path), None)
    if first is None or first.is_empty():
        return table, None
    keys = query("formats/json_keys", {"lines": first.head(_SAMPLE_ROWS)})["key"]
    header = Layout(tuple(sorted({*_ROW.values(), *keys} - {"data"})))
    return known_tables.match_layout(path.name, header, _TABLES), table


def _folded_columns(table: Match) -> set[str]:
    return set(map(folded, table.layout.header))


def _is_renamed(table: Match) -> bool:
    return not _folded_columns(table).issuperset(map(folded, _ROW.values()))


def _unpacked(batches: Iterator[pl.DataFrame], table: Match) -> Iterator[pl.DataFrame]:
    """Yields the batches with the table's fields taken out of their column of JSON."""
    keys = {ours: table.layout.header[at] for ours, at in table.fields.items() if ours not in _ROW}
    pointers = [f"/{key}" for key in keys.values()]
    for batch in batches:
        objects = query("formats/json_fields", {"lines": batch}, pointers=pointers)
        fields = objects["fields"].list
        rows = batch.drop("text").with_columns(
            *(fields.get(at, null_on_oob=True).alias(ours) for at, ours in enumerate(keys)),
            sensor=pl.lit(table.sensor),
        )
        is_broken = pl.lit(objects["problem"].is_not_null())
        yield rejecting(rows, is_broken, "data is not a JSON object")


def _tidied(batch: pl.DataFrame, sensor: str) -> pl.DataFrame:
    """Puts one sensor's rows into our words and units, and skips those that are no readings."""
    if "marker" in batch:
        # The sensor was switched off, or the fix lay outside the area that the study may record.
        batch = skipping(batch, pl.col("marker").str.contains(r"^\s*(disabled|outofbounds)\s*$"))
    if sensor == "location" and "marker" in batch:
        # Any other note, such as `enabled`, has no position. A study may label its real fixes too.
        is_nowhere = numbers_in(batch, "latitude").fill_null(0) == 0
        is_nowhere &= numbers_in(batch, "longitude").fill_null(0) == 0
        batch = skipping(batch, (pl.col("marker").str.strip_chars() != "") & is_nowhere)
    if sensor == "screen":
        return _with_screen_states(batch)
    if sensor == "battery":
        scale = numbers_in(batch, "scale") if "scale" in batch else pl.Series([100.0])
        return with_percentages(batch, scale.replace(0, None).fill_null(100))
    if sensor == "wifi" and "own" in batch:
        # Only the table of connections has the phone's own address.
        batch = batch.with_columns(category=pl.lit("connected"))
    if sensor == "activity" and "value" not in batch:
        batch = batch.with_columns(value=_iphone_activity(batch.columns))
    if sensor in ("wifi", "bluetooth", "activity"):
        batch = skipping(batch, pl.col("value").fill_null("") == "")
    return batch


def _with_screen_states(batch: pl.DataFrame) -> pl.DataFrame:
    codes = numbers_in(batch, "value")
    states = codes.replace_strict(_SCREEN_STATES, default=None, return_dtype=pl.String)
    batch = batch.with_columns(value=states)
    return rejecting(batch, pl.col("value").is_null(), "screen_status is not a known code")


def _iphone_activity(columns: list[str]) -> pl.Expr:
    """Returns an iPhone's activity, from a flag for each one or the list of those that are set."""
    listed = pl.col("activities") if "activities" in columns else pl.lit("")
    choices = []
    for theirs, ours in _IPHONE_ACTIVITIES.items():
        flag = pl.col(theirs) if theirs in columns else pl.lit("")
        is_set = flag.str.contains(r"(?i)^\s*(1|true)") | listed.str.contains(theirs, literal=True)
        choices.append(pl.when(is_set).then(pl.lit(ours)))
    return pl.coalesce(choices)
