"""Google's location history, in each of its shapes. An entry's number stands for its line."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

import ijson
import polars as pl

from whenwhere.database import query
from whenwhere.errors import UserError
from whenwhere.inputs.containers import streams
from whenwhere.inputs.reading import Reading

_ENTRIES_AT_ONCE = 20_000
_PHONE_EXPORT = {"semanticSegments.item": "segments", "rawSignals.item": "signals"}
# How a file begins, where its entries are, and the statement that reads them.
_SHAPES = {
    r'\{\s*"locations"': {"locations.item": "records"},
    r'\{\s*"timelineObjects"': {"timelineObjects.item": "objects"},
    r'\{\s*"(semanticSegments|rawSignals|userLocationProfile)"': _PHONE_EXPORT,
    r'\[\s*\{(?s:.)*"(geo:|timelinePath|topCandidate)': {"item": "segments"},
}
_TO_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _arrays(path: Path) -> dict[str, str]:
    start = streams.read_sample(path).lstrip() if streams.content_suffix(path) == ".json" else ""
    return next((arrays for begins, arrays in _SHAPES.items() if re.match(begins, start)), {})


def recognises(path: Path) -> bool:
    return bool(_arrays(path))


def read(path: Path, reading: Reading) -> Iterator[pl.DataFrame]:
    first_line = 1
    for prefix, name in _arrays(path).items():
        for entries in _entries(path, prefix, reading.layout.encoding):
            numbered = entries.to_frame().with_columns(line=pl.int_range(pl.len()) + first_line)
            yield _with_degrees(query(f"formats/google_{name}", {"entries": numbered}))
            first_line += len(entries)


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
