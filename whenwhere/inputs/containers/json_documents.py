"""JSON documents that hold an array of entries. Several may follow each other, as on lines."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import ijson
import polars as pl
import pydantic_core

from whenwhere.base.database import query
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.layout import Layout

SUFFIXES = (".json", ".jsonl", ".ndjson")
_ENTRIES_AT_ONCE = 20_000


class DocumentShape(NamedTuple):
    """Says how one kind of document is known, and where its entries are, in ijson's paths."""

    # Patterns of paths, which must all occur near the start.
    marks: tuple[str, ...]
    # The path of each array's entries, and the statement that reads them from `entries`.
    arrays: dict[str, str]
    # The path of a few other entries, which the statements have whole, as `side_entries`.
    side_path: str | None = None


def shape_of(file: streams.File, shapes: Sequence[DocumentShape]) -> DocumentShape | None:
    """Returns the first shape whose marks the start of the file has, or None.

    Raises if a fault comes before the marks, so that it could be any. Reading reports a later one.
    """
    start = streams.read_sample(file, guard=streams.NestingLimit())
    events, fault = ijson.sendable_list(), None
    parser = ijson.parse_coro(events, multiple_values=True)
    try:
        parser.send(start.encode() or b" ")
    except (ijson.JSONError, UnicodeDecodeError) as error:
        fault = error
    try:
        parser.close()
    except (ijson.JSONError, UnicodeDecodeError) as error:
        # That the start of a long file has no end is no fault.
        fault = fault or (error if start.strip() and streams.is_whole_file(start) else None)
    paths = {prefix for prefix, _, _ in events}
    for shape in shapes:
        if all(any(map(re.compile(mark).fullmatch, paths)) for mark in shape.marks):
            return shape
    # A table of JSON Lines may have broken lines, but no table is read from a zip.
    is_document = streams.content_suffix(file) in (".json", ".geojson", ".geojsonl")
    is_document |= isinstance(file, streams.Member)
    is_in_first_value = not any(event[:2] == ("", "end_map") for event in events)
    is_in_entries = any("." in path and path in paths for shape in shapes for path in shape.arrays)
    if fault and (is_in_entries or (is_document and is_in_first_value)):
        raise _invalid_json_error(fault)
    return None


def read_document(
    file: streams.File, shape: DocumentShape | None, layout: Layout, macros: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """Yields what the shape's SQL makes of a document's entries, whose number is their `line`.

    A row with no `sensor` is skipped.
    """
    if shape is None:
        return
    side, first_line = [pl.Series("entry", [], pl.String)], 1
    if shape.side_path:
        side += _entries(file, shape.side_path, layout.encoding, fill_the_file=False)
    for prefix, statement in shape.arrays.items():
        for entries in _entries(
            file, prefix, layout.encoding, fill_the_file=len(shape.arrays) == 1
        ):
            numbered = entries.to_frame().with_columns(line=pl.int_range(pl.len()) + first_line)
            tables = {"entries": numbered, "side_entries": pl.concat(side).to_frame()}
            rows = query(statement, tables, macros=macros)
            yield rows.with_columns(skipped=pl.col("sensor").is_null())
            first_line += len(entries)


def _entries(
    file: streams.File, prefix: str, encoding: str, *, fill_the_file: bool
) -> Iterator[pl.Series]:
    """Yields batches of the entries at `prefix` as JSON text, since DuckDB reads only whole files.

    Where they fill the file, the bytes since the last one are the size of the next.
    """
    nesting_limit, entry_bytes = streams.NestingLimit(), 0

    def guard(chunk: bytes) -> None:
        nonlocal entry_bytes
        nesting_limit(chunk)
        entry_bytes += len(chunk)
        if fill_the_file and entry_bytes > limits.ENTRY_BYTES:
            raise limits.exceeded("has an entry of", limits.ENTRY_BYTES, "bytes")

    batch: list[str] = []
    batch_bytes = 0
    with streams.open_text(file, encoding, guard) as stream:
        try:
            for entry in ijson.items(stream, prefix, use_float=True, multiple_values=True):
                batch.append(_as_json(entry))
                batch_bytes, entry_bytes = batch_bytes + len(batch[-1]), 0
                if len(batch) == _ENTRIES_AT_ONCE or batch_bytes > streams.BATCH_BYTES:
                    yield pl.Series("entry", batch)
                    batch, batch_bytes = [], 0
        except (ijson.JSONError, UnicodeDecodeError) as error:
            raise _invalid_json_error(error) from error
        except RecursionError as error:
            raise streams.too_deep() from error
    if batch:
        yield pl.Series("entry", batch)


def _as_json(entry: object) -> str:
    try:
        return pydantic_core.to_json(entry).decode()
    except ValueError:
        # This is slower, but goes deeper than 255 levels.
        return json.dumps(entry, separators=(",", ":"))


def _invalid_json_error(error: Exception) -> streams.MalformedError:
    cause = str(error).partition("\n")[0]
    return streams.MalformedError(f"is not valid JSON, or is cut short: {cause}")
