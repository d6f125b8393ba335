"""Parquet. A row's number stands for its line."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet

from whenwhere.base.database import query
from whenwhere.base.errors import UserError, summarised
from whenwhere.inputs.containers.layout import Layout
from whenwhere.object_storage.paths import path_or_stream

_BATCH_ROWS = 500_000
_UUID_PARTS = r"(.{8})(.{4})(.{4})(.{4})(.{12})"


def find_layout(path: Path) -> Layout:
    """Returns a layout whose header is the schema's names, without reading a row."""
    return Layout(tuple(_schema(path).names))


def nested_columns(path: Path) -> set[str]:
    """Returns the names of the columns of lists or structs, which `read_batches` refuses."""
    return {column.name for column in _schema(path) if pa.types.is_nested(column.type)}


def _schema(path: Path) -> pa.Schema:
    with path_or_stream(path) as source:
        return pyarrow.parquet.read_schema(source)


def read_batches(path: Path, layout: Layout, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    """Streams only the columns that `fields` asks for."""
    columns = {name: layout.header[at] for name, at in fields.items()}
    wanted = sorted(set(columns.values()))
    # Times seldom repeat, and a dictionary of them would take five times as long to read.
    repeating = [column for name, column in columns.items() if not name.endswith("time")]
    with (
        path_or_stream(path) as source,
        pyarrow.parquet.ParquetFile(source, read_dictionary=repeating) as file,
    ):
        first_line = 1
        for batch in file.iter_batches(_BATCH_ROWS, columns=wanted):
            rows = pl.DataFrame({name: _decoded(batch[name]) for name in wanted})
            yield rows.select(
                *(_as_text(rows[column]).alias(name) for name, column in columns.items()),
                line=pl.int_range(pl.len()) + first_line,
            )
            first_line += rows.height


def _decoded(column: pa.Array) -> pl.Series:
    """Converts an Arrow column to Polars, which shares the bytes of a repeated text."""
    if pa.types.is_dictionary(column.type):
        return pl.Series(column.dictionary).gather(pl.Series(column.indices))
    if pa.types.is_timestamp(column.type) and column.type.tz:
        # The same instants. Polars knows no zone such as +05:30, which pandas writes.
        return pl.Series(column.cast(pa.timestamp(column.type.unit, "UTC")))
    if isinstance(column.type, pa.UuidType):
        digits = pl.Series(column.storage).bin.encode("hex")
        return digits.str.replace(_UUID_PARTS, "$1-$2-$3-$4-$5")
    return pl.Series(column)


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        message = f"has lists or structs in its column {column.name!r}, not plain values."
        raise UserError(summarised(message, "has lists or structs in a column."))
    if column.dtype.is_float():
        # One missing value makes pandas store whole-number ids as floats.
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype == pl.Duration:
        # Unlike a number, `1:02:03` is not scaled by a unit in the column's name.
        clock = (column + pl.Series([0], dtype=pl.Datetime)).dt.strftime(":%M:%S%.f")
        return pl.select(pl.format("{}{}", column.dt.total_seconds() // 3600, clock)).to_series()
    if column.dtype == pl.Binary:
        return query("formats/bytes_as_text", {"cells": column.to_frame("bytes")})["text"]
    return column.cast(pl.String)
