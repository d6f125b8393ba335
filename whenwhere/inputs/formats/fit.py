"""Garmin's binary FIT files of activities. A message's number stands for its line."""

import datetime as dt
import io
import itertools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl
import pyarrow as pa

from whenwhere.inputs import limits
from whenwhere.inputs.broken_parts import NO_LINE
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.streams import File
from whenwhere.inputs.containers.texts import TEXT
from whenwhere.inputs.formats import tracks
from whenwhere.inputs.formats.fit_beats import Beats
from whenwhere.inputs.formats.tracks import MEASURES, Stretch, TrackEnd, Virtual
from whenwhere.inputs.reading import ReadPlan

_Message = tuple[str, dict[str, Any]]
_POINTS_AT_ONCE = 10_000
_DEGREES_PER_SEMICIRCLE = 180 / 2**31
_CHUNK_BYTES = 1 << 20
# Its own size, two versions, the size of the messages, and the signature. A checksum ends the file.
_HEADER, _SIGNATURE, _CHECKSUM_BYTES = struct.Struct("<BBHI4s"), b".FIT", 2
_EPOCH = dt.datetime(1989, 12, 31)
# A smaller time is a device's count of seconds from its start.
_MIN_TIME_S = 0x1000_0000
_BROKEN = "is not valid FIT, or is cut short"
# Sports that are newer than the decoder's list.
_SPORTS = {58: "winter_sport", 78: "water_sport"}
# Damaged bytes reach the decoder's arithmetic before the checksum at the end is compared.
_DAMAGE = (
    *(struct.error, AssertionError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


class _Point(NamedTuple):
    """Holds one row of a `Stretch`."""

    line: int
    sensor: str | None = None
    time: str | None = None
    latitude: str | None = None
    longitude: str | None = None
    heart_rate: str | None = None
    cadence: str | None = None
    power: str | None = None
    value: str | None = None
    end_time: str | None = None
    problem: str | None = None


_Item = _Point | TrackEnd | Virtual
_SCHEMA = pa.schema(dict.fromkeys(_Point._fields, TEXT) | {"line": pa.int64()})


def recognises(path: File) -> bool:
    """Returns whether a file is FIT of a recorded activity, not a course, workout or settings."""
    return streams.content_suffix(path) == ".fit" and tracks.holds_a_reading(path, _one_by_one)


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the fixes and measures of records, the beats of a strap, and each session's sport."""
    items = _items(path)
    groups = iter(lambda: [*itertools.islice(items, _POINTS_AT_ONCE)], [])
    return tracks.batches(map(_stretch, groups), plan)


def _one_by_one(path: File) -> Iterator[Stretch]:
    """Yields each timed point by itself, since decoding is slow, and a fault may follow it."""
    return (_stretch([item]) for item in _items(path) if isinstance(item, _Point) and item.time)


def _stretch(items: list[_Item]) -> Stretch:
    points: list[_Point] = []
    marks = []
    for item in items:
        if isinstance(item, _Point):
            points.append(item)
        else:
            marks.append((len(points), item))
    columns = [*zip(*points, strict=True)] or [()] * len(_SCHEMA)
    return Stretch(pa.table(columns, schema=_SCHEMA), marks)


def _items(path: File) -> Iterator[_Item]:
    """Yields the items of each file that is chained in one. A strap's follow the activity's."""
    lines, beats, has_activity = itertools.count(1), Beats(), False
    for part, is_whole in _chained_files(path):
        if has_activity and not is_whole:
            yield _Point(NO_LINE, problem=f"has a later part that {_BROKEN}")
            return
        messages = _messages(part)
        first = [*itertools.islice(messages, 1)]
        is_activity = all(_may_be_activity(*message) for message in first)
        has_activity |= is_activity
        # Garmin's export has thousands of files of other kinds, and decoding is slow.
        if has_activity:
            numbered = zip(itertools.chain(first, messages), lines, strict=False)
            yield from _recording(numbered, beats, is_activity=is_activity)


def _may_be_activity(name: str, fields: dict[str, Any]) -> bool:
    return name != "file_id" or fields.get("type", "activity") == "activity"


def _recording(
    messages: Iterator[tuple[_Message, int]], beats: Beats, *, is_activity: bool
) -> Iterator[_Item]:
    """Yields the rows of one chained file's messages, which of them are virtual, and its end."""
    sessions: list[dict[str, Any]] = []
    sports: list[dict[str, Any]] = []
    line = 0
    for (name, fields), line in messages:
        rows = []
        if name == "hr":
            rows = [*_heart_rate_rows(line, beats, fields)]
        elif name == "record" and is_activity:
            rows = [_point_of_record(line, fields)]
        elif name == "session" and is_activity:
            sessions.append(fields)
            rows = [*_sport_of_session(line, fields)]
        elif name == "sport":
            sports.append(fields)
        elif name == "file_id" and tracks.is_trainer_app(str(fields.get("manufacturer"))):
            yield Virtual()
        yield from rows or [_Point(line)]
    if len(sessions) > 1:
        # A day of several sports may go from a treadmill to the road.
        yield from (Virtual(*_start_and_end(each)) for each in sessions if _is_on_a_machine(each))
    elif any(map(_is_on_a_machine, sessions + sports)):
        yield Virtual()
    yield TrackEnd(line, _sport_name(sports[0]) if len(sports) == 1 and not sessions else "")


def _chained_files(path: File) -> Iterator[tuple[bytes, bool]]:
    """Yields each file, and whether it is whole. Devices leave other bytes after a file's end."""
    content = bytearray()
    with streams.open_bytes(path) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            content += chunk
            if len(content) > limits.FIT_BYTES:
                raise limits.exceeded("has", limits.FIT_BYTES, "bytes")
    start, before_signature = 0, _HEADER.size - len(_SIGNATURE)
    if content[before_signature : _HEADER.size] != _SIGNATURE:
        raise streams.MalformedError(f"{_BROKEN}: it has no header")
    while start >= 0:
        header_bytes, _, _, message_bytes, _ = _HEADER.unpack_from(content, start)
        end = start + header_bytes + message_bytes + _CHECKSUM_BYTES
        # A device writes the size last, once the recording has ended.
        if not (start or message_bytes):
            raise streams.MalformedError(f"{_BROKEN}: its header gives no size")
        yield bytes(content[start:end]), message_bytes > 0 and end <= len(content)
        start = content.find(_SIGNATURE, end + before_signature) - before_signature


def _messages(content: bytes) -> Iterator[_Message]:
    """Yields each message's name and the fields that have a value, but for those of apps."""
    import fitdecode  # Its tables are slow to load, and every command imports this module.

    frames = fitdecode.FitReader(
        io.BytesIO(content),
        # The default one takes a quarter of the time, to turn times into `datetime`.
        processor=None,
        check_crc=fitdecode.CrcCheck.RAISE,
        error_handling=fitdecode.ErrorHandling.IGNORE,
    )
    try:
        for frame in frames:
            if frame.frame_type != fitdecode.FIT_FRAME_DATA:
                continue
            own = [f for f in frame.fields if not (f.field_def and f.field_def.is_dev)]
            if (name := frame.name) == "hr":
                # The decoder unpacks the times of beats from another start than the strap's.
                values = {f.name: f.raw_value for f in own if f.field_def or f.name == "timestamp"}
            else:
                values = {f.name: f.value for f in own}
            yield name, {key: value for key, value in values.items() if value is not None}
    except (fitdecode.FitError, *_DAMAGE) as error:
        raise streams.MalformedError(f"{_BROKEN}: {error}") from error


def _point_of_record(line: int, fields: dict[str, Any]) -> _Point:
    position = fields.get("position_lat"), fields.get("position_long")
    latitude, longitude = (
        f"{angle * _DEGREES_PER_SEMICIRCLE:.7f}" if isinstance(angle, int) else None
        for angle in position
    )
    measures = (str(fields[name]) if name in fields else None for name in MEASURES)
    sensor = None if position == (None, None) else "location"
    return _Point(line, sensor, _iso_time(fields.get("timestamp")), latitude, longitude, *measures)


def _sport_of_session(line: int, fields: dict[str, Any]) -> Iterator[_Point]:
    start, end = _start_and_end(fields)
    if start and (sport := tracks.sport_name(_sport_name(fields))):
        yield _Point(line, "activity", start, value=sport, end_time=end)


def _heart_rate_rows(line: int, beats: Beats, fields: dict[str, Any]) -> Iterator[_Point]:
    try:
        for seconds, rate in beats.read(fields):
            time = None if seconds is None else _EPOCH + dt.timedelta(seconds=seconds)
            text = f"{time.isoformat(timespec='milliseconds')}Z" if time else None
            if rate:
                yield _Point(line, time=text, heart_rate=str(rate))
    except _DAMAGE as error:
        raise streams.MalformedError(f"{_BROKEN}: {error}") from error


def _sport_name(fields: dict[str, Any]) -> str:
    sport = fields.get("sport", "")
    return _SPORTS.get(sport, str(sport))


def _is_on_a_machine(fields: dict[str, Any]) -> bool:
    return any(tracks.is_on_a_machine(str(fields.get(key))) for key in ("sport", "sub_sport"))


def _start_and_end(session: dict[str, Any]) -> tuple[str | None, str | None]:
    start, elapsed_s = session.get("start_time", 0), session.get("total_elapsed_time")
    if (first := _iso_time(start)) and isinstance(elapsed_s, float) and 0 < elapsed_s < 1e7:
        return first, _iso_time(start + round(elapsed_s))
    return None, None


def _iso_time(seconds: object) -> str | None:
    """Spells FIT's seconds as ISO, or returns None if they name no instant."""
    if isinstance(seconds, int) and _MIN_TIME_S <= seconds < 2**32:
        return f"{(_EPOCH + dt.timedelta(0, seconds)).isoformat()}Z"
    return None
