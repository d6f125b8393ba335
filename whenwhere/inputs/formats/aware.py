"""The AWARE framework: a table for each sensor, with everyone's rows in it."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from whenwhere.inputs.formats import known_tables
from whenwhere.inputs.formats.known_tables import SensorTable, named_directions
from whenwhere.inputs.reading import Reading

_ROW = {"user_id": "device_id", "time": "timestamp"}
_TABLES = (
    SensorTable(
        "location",
        _ROW | {"latitude": "double_latitude", "longitude": "double_longitude"},
        {"accuracy_m": "accuracy"},
    ),
    SensorTable("wifi", _ROW | {"value": "bssid"}, {"rssi": "rssi"}),
    # These also have a package_name, but are no launch of the app.
    SensorTable("keyboard", _ROW | {"value": "package_name", "_": "before_text"}),
    SensorTable("installation", _ROW | {"value": "package_name", "_": "installation_status"}),
    SensorTable("process", _ROW | {"value": "package_name", "_": "process_importance"}),
    SensorTable("notification", _ROW | {"value": "package_name", "_": "vibrate"}),
    SensorTable("crash", _ROW | {"value": "package_name", "_": "error_short"}),
    SensorTable("app", _ROW | {"value": "package_name"}),
    SensorTable(
        "call", _ROW | {"direction": "call_type"}, {"value": "trace", "duration_s": "call_duration"}
    ),
    SensorTable("sms", _ROW | {"direction": "message_type"}, {"value": "trace"}),
    SensorTable("bluetooth", _ROW | {"value": "bt_address"}, {"rssi": "bt_rssi"}),
    SensorTable("activity", _ROW | {"value": "activity_name"}),
)


def recognises(path: Path) -> bool:
    return known_tables.match(path, _TABLES) is not None


def read(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    if table := known_tables.match(path, _TABLES, reading.layout.encoding):
        for batch in map(named_directions, table.batches(path)):
            # A scan that found nothing is logged as a row with no address.
            is_scan = table.sensor in ("wifi", "bluetooth")
            yield known_tables.skipping(batch, pl.col("value") == "") if is_scan else batch
