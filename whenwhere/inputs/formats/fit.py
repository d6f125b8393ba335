"""Garmin's binary FIT files of activities. A message's number stands for its line."""

import datetime as dt
import itertools
import struct
from collections.abc import Iterator
from typing import Any

import polars as pl
import pyarrow as pa

from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.streams import File
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.tracks import Item, Row, TrackEnd
from whenwhere.inputs.reading import Reading

_Message = tuple[str, dict[str, Any]]
_MEASURES = ("heart_rate", "cadence", "power")
_DEGREES_PER_SEMICIRCLE = 180 / 2**31
_BUFFER_BYTES = 1 << 16
# Damaged bytes reach the decoder's arithmetic before the checksum at the end is compared.
_DAMAGE = (
    *(struct.error, AssertionError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def recognises(path: File) -> bool:
    """Whether it holds a recorded activity, and not a course, a workout or a watch's settings."""
    if streams.content_suffix(path) != ".fit":
        return False
    # Garmin's export has thousands of files of other kinds, and decoding is slow.
    messages = itertools.takewhile(lambda message: _may_be_activity(*message), _messages(path))
    return tracks.holds_a_reading(_items(messages))


def read(path: File, reading: Reading) -> Iterator[pl.DataFrame]:
    """Records give fixes and measures, and sessions their sport. Other messages are skipped."""
    return tracks.batches(_items(_messages(path)))


def _may_be_activity(name: str, fields: dict[str, Any]) -> bool:
    return name != "file_id" or fields.get("type", "activity") == "activity"


def _items(messages: Iterator[_Message]) -> Iterator[Item]:
    is_activity, is_virtual, line = True, False, 0
    for line, (name, fields) in enumerate(messages, 1):
        if name == "file_id":
            yield TrackEnd(line)
            is_activity = _may_be_activity(name, fields)
            is_virtual = fields.get("manufacturer") == "zwift"
        # A ride on a trainer has the positions of the game's world.
        is_virtual |= name in ("sport", "session") and fields.get("sub_sport") == "virtual_activity"
        rows = []
        if is_activity and name == "record":
            rows = _record(line, fields, is_virtual=is_virtual)
        elif is_activity and name == "session":
            rows = [_session(line, fields)]
        yield from rows or [Row(line)]
    yield TrackEnd(line)


def _messages(path: File) -> Iterator[_Message]:
    """Each one's name, and the fields that have a value. Those that apps define are left out."""
    import fitdecode  # Its tables are slow to load, and every command imports this module.

    with streams.open_bytes(path) as stream:
        frames = fitdecode.FitReader(
            pa.BufferedInputStream(stream, _BUFFER_BYTES),
            check_crc=fitdecode.CrcCheck.RAISE,
            error_handling=fitdecode.ErrorHandling.IGNORE,
        )
        try:
            for frame in frames:
                if frame.frame_type == fitdecode.FIT_FRAME_DATA:
                    own = (f for f in frame.fields if not (f.field_def and f.field_def.is_dev))
                    yield frame.name, {f.name: f.value for f in own if f.value is not None}
        except (fitdecode.FitError, *_DAMAGE) as error:
            raise streams.MalformedError(f"is not valid FIT, or is cut short: {error}") from error


def _record(line: int, fields: dict[str, Any], *, is_virtual: bool) -> list[Row]:
    time = _text(fields.get("timestamp"))
    rows = tracks.measures(line, time, {name: str(fields.get(name, "")) for name in _MEASURES})
    position = fields.get("position_lat"), fields.get("position_long")
    if is_virtual or position == (None, None):
        return rows
    latitude, longitude = (
        f"{angle * _DEGREES_PER_SEMICIRCLE:.7f}" if isinstance(angle, int) else None
        for angle in position
    )
    return [Row(line, "location", time, latitude, longitude), *rows]


def _session(line: int, fields: dict[str, Any]) -> Row:
    start, elapsed_s = fields.get("start_time"), fields.get("total_elapsed_time")
    if not (
        isinstance(start, dt.datetime) and isinstance(elapsed_s, float) and 0 < elapsed_s < 1e7
    ):
        return Row(line)
    end = start + dt.timedelta(seconds=round(elapsed_s))
    return tracks.sport_row(line, str(fields.get("sport", "")), _text(start), _text(end))


def _text(time: object) -> str | None:
    """A device that does not know the date counts seconds from its start, which are no time."""
    return f"{time:%Y-%m-%dT%H:%M:%SZ}" if isinstance(time, dt.datetime) else None
