"""GPX tracks. The last fix of each has the value `track_end`: recording stops at the door."""

from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn
from xml.parsers import expat

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams
from whenwhere.inputs.reading import Reading

_POINTS = ("trkpt", "wpt", "rtept")
_TEXTS = dict.fromkeys(("latitude", "longitude", "time", "value"), pl.String)
_SCHEMA = {"line": pl.Int64, "skipped": pl.Boolean, **_TEXTS}
_GLANCE_BYTES = 1 << 13
_UTF16_MARKS = ("\xff\xfe", "\xfe\xff")
_Point = dict[str, object]


def recognises(path: Path) -> bool:
    """Whether it holds a recording: a track point with a time. A plan has none."""
    if streams.content_suffix(path) != ".gpx":
        return False
    points = _Points()
    try:
        for _ in points.batches(path, "utf-8", _GLANCE_BYTES):
            if points.has_fix:
                break
    except expat.ExpatError:
        pass  # If a recording came before the fault, `read` reports it.
    return points.has_fix


def read(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    """Every point is a row, and only the recorded ones are not skipped."""
    time = pl.col("time")
    # GPX times are UTC, though some devices leave out the Z.
    in_utc = time if reading.input_timezone else time.str.replace(r"([T ][\d:.]+)$", "${1}Z")
    points = _Points()
    try:
        for batch in points.batches(path, reading.layout.encoding, streams.BATCH_BYTES):
            yield pl.DataFrame(batch, _SCHEMA).with_columns(in_utc, sensor=pl.lit("location"))
    except expat.ExpatError as error:
        cause = f"{expat.ErrorString(error.code)} in line {error.lineno + points.blank_lines}"
        raise UserError(f"is not valid XML, or is cut short: {cause}") from error


class _Points:
    def __init__(self) -> None:
        # Only ASCII is read, so the declared encoding is overruled. Prefixes need no declaration.
        self._parser = expat.ParserCreate("utf-8")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.EntityDeclHandler = self._refuse_entities
        self._open: list[str] = []
        self._point: _Point = {}
        self._texts: dict[str, str] = {}
        self._finished: list[_Point] = []
        # The open track's latest fix and the points after it. That fix may yet end the track.
        self._waiting: list[_Point] = []
        self.blank_lines = 0
        self.has_fix = False

    def batches(self, path: Path, encoding: str, size_bytes: int) -> Iterator[list[_Point]]:
        if streams.read_sample(path, "latin-1").startswith(_UTF16_MARKS):
            encoding = "utf-16"
        with streams.open_text(path, encoding) as stream:
            has_begun = False
            while (chunk := stream.read(size_bytes)) or has_begun:
                # XML allows nothing before its declaration, but exporters leave blank lines there.
                text = chunk if has_begun else chunk.lstrip()
                self.blank_lines += chunk.count(b"\n", 0, len(chunk) - len(text))
                has_begun = bool(text)
                self._parser.Parse(text, not chunk)
                finished, self._finished = self._finished, []
                yield finished

    def _start(self, qualified_name: str, attributes: dict[str, str]) -> None:
        name = qualified_name.rpartition(":")[2]
        self._open.append(name)
        if len(self._open) > limits.NESTING_DEPTH:
            raise streams.too_deep()
        if name in _POINTS:
            position = {"latitude": attributes.get("lat"), "longitude": attributes.get("lon")}
            self._point = {"line": self._parser.CurrentLineNumber + self.blank_lines, **position}
            self._texts = {"time": "", "fix": ""}

    def _end(self, _: str) -> None:
        name = self._open.pop()
        if name in _POINTS:
            self._add_point(is_in_track=name == "trkpt")
        elif name == "trk" or not self._open:
            if self._waiting:
                self._waiting[0]["value"] = "track_end"
            self._stop_waiting()

    def _add_point(self, *, is_in_track: bool) -> None:
        """Waypoints, routes and a track that has no times are plans, not visits."""
        time = self._texts["time"].strip()
        is_recorded = is_in_track and bool(time or self._waiting)
        # A receiver that has lost the satellites repeats its last position.
        is_skipped = not is_recorded or self._texts["fix"].strip() == "none"
        is_fix = bool(time) and not is_skipped
        if is_fix:
            self.has_fix = True
            self._stop_waiting()
        point = self._point | {"time": time, "skipped": is_skipped}
        (self._waiting if is_fix or self._waiting else self._finished).append(point)

    def _stop_waiting(self) -> None:
        self._finished += self._waiting
        self._waiting = []

    def _text(self, text: str) -> None:
        if self._open[-2:-1] == ["trkpt"] and self._open[-1] in self._texts:
            self._texts[self._open[-1]] += text

    def _refuse_entities(self, *_: object) -> NoReturn:
        raise UserError(
            "declares XML entities, which GPX has no use for and which can expand hugely."
        )
