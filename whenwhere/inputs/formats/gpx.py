"""GPX tracks. The last point of each has the value `track_end`: recording stops at the door."""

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


def recognises(path: Path) -> bool:
    return streams.content_suffix(path) == ".gpx"


def read(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    points = _Points()
    time = pl.col("time").str.strip_chars()
    # GPX times are UTC, though some devices leave out the Z.
    in_utc = time if reading.input_timezone else time.str.replace(r"(T[\d:.]+)$", "${1}Z")
    with streams.open_text(path, reading.layout.encoding) as stream:
        has_begun = False
        while (chunk := stream.read(streams.BATCH_BYTES)) or has_begun:
            has_begun = bool(chunk)
            rows = pl.DataFrame(points.feed(chunk), _SCHEMA)
            yield rows.with_columns(in_utc, sensor=pl.lit("location"))


class _Points:
    def __init__(self) -> None:
        self._parser = expat.ParserCreate("utf-8", namespace_separator=" ")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.EntityDeclHandler = self._refuse_entities
        self._open: list[str] = []
        self._points: list[dict[str, object]] = []

    def feed(self, chunk: bytes) -> list[dict[str, object]]:
        """The finished points. The last one waits, since it may yet end its track."""
        try:
            self._parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            raise UserError(f"is not valid XML, or is cut short: {error}") from error
        count = max(len(self._points) - bool(chunk), 0)
        finished, self._points = self._points[:count], self._points[count:]
        return finished

    def _start(self, qualified_name: str, attributes: dict[str, str]) -> None:
        name = qualified_name.rpartition(" ")[2]
        self._open.append(name)
        if len(self._open) > limits.NESTING_DEPTH:
            raise streams.too_deep()
        if name in _POINTS:
            position = {"latitude": attributes.get("lat"), "longitude": attributes.get("lon")}
            line = self._parser.CurrentLineNumber
            # Waypoints and routes are plans, not visits.
            self._points.append({"line": line, "skipped": name != "trkpt", "time": "", **position})

    def _end(self, _: str) -> None:
        if self._open.pop() == "trk" and self._points:
            self._points[-1]["value"] = "track_end"

    def _text(self, text: str) -> None:
        if self._open[-2:] == ["trkpt", "time"]:
            self._points[-1]["time"] = f"{self._points[-1]['time']}{text}"

    def _refuse_entities(self, *_: object) -> NoReturn:
        raise UserError(
            "declares XML entities, which GPX has no use for and which can expand hugely."
        )
