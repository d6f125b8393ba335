"""Google's location history, in each of its shapes. An entry's number stands for its line."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import ijson
import polars as pl

from whenwhere.database import query
from whenwhere.errors import UserError
from whenwhere.inputs.containers import streams
from whenwhere.inputs.reading import Reading

_ENTRIES_AT_ONCE = 20_000
_MACROS = [f"formats/google_{name}" for name in ("codes", "likeliest", "metres")]
_TO_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class _Shape(NamedTuple):
    marks: tuple[str, ...]  # patterns of paths within the JSON, which must all occur
    arrays: dict[str, str]  # where the entries are, and the statement that reads them
    frequent_places: str | None = None


_RECORDS = _Shape(
    (r"locations\.item\.latitudeE7", r"locations\.item\.timestamp(Ms)?"),
    {"locations.item": "records"},
)
_SHAPES = (
    _RECORDS,
    _Shape(("timelineObjects",), {"timelineObjects.item": "objects"}),
    _Shape(
        ("semanticSegments|rawSignals|userLocationProfile",),
        {"semanticSegments.item": "segments", "rawSignals.item": "signals"},
        "userLocationProfile.frequentPlaces.item",
    ),
    _Shape(
        (r"item\.((visit|activity)\.topCandidate|timelinePath|timelineMemory)",),
        {"item": "segments"},
    ),
)


def recognises(path: Path) -> bool:
    """By keys that only Google uses, in any order. Other apps write `locations` too."""
    return _shape_of(path) is not None


def read(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    """Fixes, visits, trips, Wi-Fi scans and activities. Any other entry is skipped."""
    if (shape := _shape_of(path)) is None:
        return
    encoding, first_line = reading.layout.encoding, 1
    places = _entries(path, shape.frequent_places, encoding) if shape.frequent_places else ()
    frequent_places = pl.concat([pl.Series("entry", [], pl.String), *places]).to_frame()
    for prefix, name in shape.arrays.items():
        for entries in _entries(path, prefix, encoding):
            numbered = entries.to_frame().with_columns(line=pl.int_range(pl.len()) + first_line)
            tables = {"entries": numbered, "frequent_places": frequent_places}
            yield _with_degrees(query(f"formats/google_{name}", tables, macros=_MACROS))
            first_line += len(entries)


def _shape_of(path: Path) -> _Shape | None:
    if streams.content_suffix(path) != ".json":
        return None
    start = streams.read_sample(path, guard=streams.NestingLimit())
    if "".join(start.split()) == '{"locations":[]}':
        return _RECORDS
    paths = set()
    # The start of a long file is not valid JSON, and `read` reports any other fault.
    with contextlib.suppress(ijson.JSONError):
        for prefix, _, _ in ijson.parse(start.encode()):
            paths.add(prefix)
    for shape in _SHAPES:
        if all(any(re.fullmatch(mark, prefix) for prefix in paths) for mark in shape.marks):
            return shape
    return None


def _entries(path: Path, prefix: str, encoding: str) -> Iterator[pl.Series]:
    """DuckDB can only read such a file whole, so ijson cuts it into entries."""
    with streams.open_text(path, encoding, streams.NestingLimit()) as stream:
        entries = map(_TO_JSON, ijson.items(stream, prefix, use_float=True))
        try:
            while batch := list(itertools.islice(entries, _ENTRIES_AT_ONCE)):
                yield pl.Series("entry", batch)
        except ijson.JSONError as error:
            cause = str(error).partition("\n")[0]
            raise UserError(f"is not valid JSON, or is cut short: {cause}") from error
        except RecursionError as error:
            raise streams.too_deep() from error


def _with_degrees(rows: pl.DataFrame) -> pl.DataFrame:
    """A point is `52.5°, 13.4°`, `geo:52.5,13.4`, or `E7:` and two integers in 10⁻⁷ degrees."""
    point = pl.col("point")
    degrees = {}
    for name, group in (("latitude", 1), ("longitude", 2)):
        text = point.str.extract(r"^(?:geo:|E7:)?([^,°]*)°?,([^,°]*)°?$", group)
        e7 = text.cast(pl.Float64, strict=False)
        # Some exports wrote negative numbers as unsigned.
        signed = pl.when(e7 >= 2**31).then(e7 - 2**32).otherwise(e7)
        scaled = (signed / 1e7).round(7).cast(pl.String)
        degrees[name] = pl.when(point.str.starts_with("E7:")).then(scaled).otherwise(text)
    return rows.with_columns(**degrees, skipped=pl.col("sensor").is_null())
