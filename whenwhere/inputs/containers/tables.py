"""Any file that holds a table, told apart by its suffix."""

import functools
import math
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import limits
from whenwhere.inputs.containers import delimited, json_lines, parquet, workbook
from whenwhere.inputs.containers.layout import Layout
from whenwhere.inputs.containers.streams import content_suffix

_PARQUET = (".parquet", ".pq")
_JSON_LINES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", *_PARQUET, *_JSON_LINES)


def has_rows_with_own_keys(path: Path) -> bool:
    """Returns whether a later row may bring a column that the first lack, as in JSON Lines."""
    return content_suffix(path) in _JSON_LINES


def is_workbook(path: Path) -> bool:
    """Returns whether a file is named as an xlsx workbook."""
    return content_suffix(path) == ".xlsx"


def is_text(path: Path) -> bool:
    """Returns whether a file has an encoding, being neither a workbook nor Parquet."""
    return not is_workbook(path) and content_suffix(path) not in _PARQUET


def is_delimited(path: Path) -> bool:
    """Returns whether a table is CSV or its kin."""
    return is_text(path) and not has_rows_with_own_keys(path)


def nested_columns(path: Path) -> set[str]:
    """Returns the names of a table's columns that cannot be read as text."""
    return parquet.nested_columns(path) if content_suffix(path) in _PARQUET else set()


def find_layout(
    path: Path, wanted: Collection[str], encoding: str = "utf-8", sheet: str | None = None
) -> Layout:
    """Finds the header of a table of any kind. `wanted` are names that it is likely to hold."""
    suffix = content_suffix(path)
    if suffix in _PARQUET:
        return parquet.find_layout(path)
    if is_workbook(path):
        return workbook.find_layout(path, wanted, sheet)
    if suffix in _JSON_LINES:
        return json_lines.find_layout(path, encoding)
    return delimited.find_layout(path, wanted, encoding)


def read_batches(
    path: Path, layout: Layout, fields: Mapping[str, int], enough_rows: float = math.inf
) -> Iterator[pl.DataFrame]:
    """Yields a table's rows as text. `fields` maps each name to a position in the header.

    A batch may end early once it has `enough_rows`.
    """
    read_text = functools.partial(delimited.read_batches, enough_rows=enough_rows)
    readers = {
        ".xlsx": workbook.read_batches,
        **dict.fromkeys(_PARQUET, parquet.read_batches),
        **dict.fromkeys(_JSON_LINES, json_lines.read_batches),
    }
    if layout.header:
        for batch in readers.get(content_suffix(path), read_text)(path, layout, fields):
            _refuse_long_rows(batch, fields)
            yield batch


def _refuse_long_rows(batch: pl.DataFrame, fields: Collection[str]) -> None:
    """Raises if a row passes a line's limit, over any number of lines. Broken rows are exempt."""
    lengths = (pl.col(name).str.len_bytes() for name in fields if name in batch)
    is_long = pl.sum_horizontal(0, *lengths) > limits.LINE_BYTES
    long = batch.filter(is_long & pl.col("problem").is_null() if "problem" in batch else is_long)
    if long.height:
        raise UserError(
            impersonal(
                f"has a row of over {limits.LINE_BYTES:,} bytes, the limit, "
                f"at line {long['line'][0]}."
            )
        )
