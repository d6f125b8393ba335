"""OwnTracks' messages, in the Recorder's `.rec` files or as JSON."""

import re
from collections.abc import Iterator

import polars as pl

from whenwhere.base.database import query
from whenwhere.inputs.containers import json_documents, streams
from whenwhere.inputs.containers.json_documents import DocumentShape, read_document, shape_of
from whenwhere.inputs.containers.streams import File
from whenwhere.inputs.formats.android_codes import IS_EMPTY_SCAN
from whenwhere.inputs.formats.known_tables import skipping
from whenwhere.inputs.reading import ReadPlan

_STATEMENT, _MACROS = "formats/owntracks", ["formats/ios_motion"]
_REC_LINE = re.compile(r'\{.*"_type"\s*:')
# The Recorder's API, its `ocat`, a bare array, and messages one after another.
_SHAPES = [
    DocumentShape((f"{root}_type", f"{root}tst"), {root.removesuffix("."): _STATEMENT})
    for root in ("data.item.", "locations.item.", "item.", "")
]


def recognises(path: File) -> bool:
    """Returns whether a file has messages with the keys of OwnTracks."""
    if streams.content_suffix(path) == ".rec":
        lines = streams.first_lines(path)
        if lines and not any(map(_REC_LINE.search, lines)):
            raise streams.MalformedError("has no whole message of OwnTracks.")
        return bool(lines)
    return _shape_of(path) is not None


def read(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields fixes, and the battery, access point and motion that came with them."""
    return (skipping(rows, IS_EMPTY_SCAN) for rows in _readings(path, plan))


def _readings(path: File, plan: ReadPlan) -> Iterator[pl.DataFrame]:
    """Yields the readings of JSON, or of `.rec` lines: a time, a topic and then a message."""
    if streams.content_suffix(path) != ".rec":
        yield from read_document(path, _shape_of(path), plan.layout, _MACROS)
        return
    text = pl.col("text")
    entry = pl.when("skipped").then(pl.lit("{}")).otherwise(text.str.replace(r"^[^{]*", ""))
    for lines in streams.read_lines(path, plan.layout.encoding):
        entries = lines.select("line", entry=entry, received=text.str.extract(r"^(\d\S+)"))
        rows = query(_STATEMENT, {"entries": entries}, macros=_MACROS)
        yield rows.with_columns(skipped=pl.col("sensor").is_null() & pl.col("problem").is_null())


def _shape_of(path: File) -> DocumentShape | None:
    is_json = streams.content_suffix(path) in json_documents.SUFFIXES
    return shape_of(path, _SHAPES) if is_json else None
