"""Any file that holds a table, told apart by its suffix."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import polars as pl

from whenwhere.inputs.containers import delimited, json_lines, parquet, workbook
from whenwhere.inputs.containers.layout import Layout
from whenwhere.inputs.containers.streams import content_suffix

_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", *_PARQUET, *_JSON_LINES)


def has_rows_with_own_keys(path: Path) -> bool:
    return content_suffix(path) in _JSON_LINES


def find_layout(
    path: Path, wanted: Collection[str], encoding: str = "utf-8", sheet: str | None = None
) -> Layout:
    """`wanted` are names that the header is likely to hold."""
    suffix = content_suffix(path)
    if suffix in _PARQUET:
        return parquet.find_layout(path)
    if suffix == ".xlsx":
        return workbook.find_layout(path, wanted, sheet)
    if suffix in _JSON_LINES:
        return json_lines.find_layout(path, encoding)
    return delimited.find_layout(path, wanted, encoding)


def read_batches(path: Path, layout: Layout, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    """`fields` maps a name for the result to a position in the header."""
    readers = {
        ".xlsx": workbook.read_batches,
        **dict.fromkeys(_PARQUET, parquet.read_batches),
        **dict.fromkeys(_JSON_LINES, json_lines.read_batches),
    }
    if layout.header:
        yield from readers.get(content_suffix(path), delimited.read_batches)(path, layout, fields)
