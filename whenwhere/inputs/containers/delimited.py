"""CSV and its kin."""

import csv
import io
import itertools
import math
import re
import statistics
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from whenwhere.base.errors import impersonal
from whenwhere.inputs import limits
from whenwhere.inputs.containers import irregular_rows, streams
from whenwhere.inputs.containers.layout import (
    Layout,
    UnknownFileError,
    header_position,
    header_score,
)

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 200
csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))


def find_layout(path: Path, wanted: Collection[str], encoding: str) -> Layout:
    """Finds the header, and the delimiter under which a row has most of the wanted names."""
    sample = streams.read_sample(path, encoding)
    if not sample.strip():
        return Layout()
    if "\0" in sample.partition("\n")[0]:
        raise UnknownFileError(
            impersonal(
                f'is not {encoding} text. If it was saved as "Unicode text", '
                'set encoding = "utf-16".'
            )
        )
    layouts = {m: _layout(sample, m, wanted, encoding) for m in _DELIMITERS if m in sample}
    scores = {mark: header_score(layout.header, wanted) for mark, layout in layouts.items()}
    # The delimiters that never occur all give one column, which a header of two names beats.
    absent = next((mark for mark in _DELIMITERS if mark not in layouts), None)
    if absent and max(scores.values(), default=(0, 0)) <= (1, 1):
        layouts[absent] = _layout(sample, absent, wanted, encoding)
        scores[absent] = header_score(layouts[absent].header, wanted)
    return layouts[max((mark for mark in _DELIMITERS if mark in scores), key=scores.__getitem__)]


def _layout(sample: str, delimiter: str, wanted: Collection[str], encoding: str) -> Layout:
    """Returns the layout that a sample of text has under one delimiter."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, lines = zip(
        *((row, reader.line_num) for row in itertools.islice(reader, _SAMPLE_ROWS)), strict=True
    )
    at = header_position(rows, wanted)
    header, below = rows[at], [row for row in rows[at + 1 :] if any(row)]
    # Some exporters end every row, but not the header, with a delimiter, or the other way round.
    usual = statistics.mode([len(row) for row in below] or [len(header)])
    surplus = [header[usual:], *(row[len(header) :] for row in below if len(row) == usual)]
    width = len(header) if any(map(any, surplus)) else usual
    return Layout(tuple(header), lines[at], encoding, delimiter, width)


def read_batches(
    path: Path, layout: Layout, fields: Mapping[str, int], enough_rows: float = math.inf
) -> Iterator[pl.DataFrame]:
    """Streams the fields as text. A broken row is reported with its line number."""
    waiting: list[pl.DataFrame] = []
    with streams.open_text(path, layout.encoding, streams.LineLimit()) as stream:
        for block in _blocks(io.BufferedReader(stream), layout, fields):
            is_full = sum(rows.estimated_size() for rows in waiting) >= streams.BATCH_BYTES
            if is_full or sum(map(len, waiting)) >= enough_rows:
                yield _joined(waiting)
            waiting.append(block)
    yield _joined(waiting)


def _joined(blocks: list[pl.DataFrame]) -> pl.DataFrame:
    """Concatenates the blocks, and empties their list to free them."""
    rows = pl.concat(blocks, how="diagonal", rechunk=True)
    blocks.clear()
    return rows


def row_lines(path: Path, layout: Layout, max_bytes: int) -> list[bytes] | None:
    """Returns the lines below the header, or None unless they are few and each is one row."""
    with streams.open_text(path, layout.encoding) as stream:
        text = stream.read(max_bytes)
        if stream.read(1):
            return None
    lines = text.splitlines()[layout.lines_before_rows :]
    quoted_field = rf'(?<![^\n{layout.delimiter}])"(?:[^"\n]++|"")*+"'.encode()
    has_odd_quotes = b'"' in text and b'"' in re.sub(quoted_field, b"", b"\n".join(lines))
    return None if has_odd_quotes or len(lines) > irregular_rows.MAX_BROKEN_ROWS else lines


def read_together(
    files: Sequence[Sequence[bytes]], layout: Layout, fields: Mapping[str, int]
) -> pl.DataFrame:
    """Parses the `row_lines` of many files as `read_batches` would. `batch` numbers the files."""
    text = b"\n".join([b"header", *itertools.chain.from_iterable(files), b""])
    joined = replace(layout, lines_before_rows=1)
    rows = _joined([*_blocks(io.BytesIO(text), joined, fields)])
    batches = np.repeat(np.arange(len(files)), [len(lines) for lines in files])
    line = pl.int_range(pl.len()).over("batch") + layout.lines_before_rows + 1
    return rows.with_columns(batch=batches).with_columns(line=line)


def _blocks(stream: BinaryIO, layout: Layout, fields: Mapping[str, int]) -> Iterator[pl.DataFrame]:
    """Yields blocks of rows, split by Polars while they are plain, and by Arrow from then on."""
    # Polars takes half the time.
    first_line, block_bytes = 1, min(irregular_rows.BLOCK_BYTES, streams.BATCH_BYTES)
    while True:
        text = stream.read(block_bytes) + stream.readline(limits.LINE_BYTES + 2)
        if not text and first_line > 1:
            return
        if (rows := _plain_rows(text, layout)) is None:
            break
        first_line += layout.lines_before_rows
        lines = pl.int_range(first_line, first_line + rows.height)
        yield rows.select(
            **{name: pl.nth(at) for name, at in fields.items()},
            skipped=irregular_rows.is_blank(rows),
            line=lines,
        )
        first_line, layout = first_line + rows.height, replace(layout, lines_before_rows=0)
    yield from irregular_rows.read_blocks([io.BytesIO(text), stream], layout, fields, first_line)


def _plain_rows(text: bytes, layout: Layout) -> pl.DataFrame | None:
    """Splits text into fields, or returns None if it has a quote or a line of the wrong width."""
    text = text if text.endswith(b"\n") else text + b"\n"
    codes = np.frombuffer(text, np.uint8)
    if b"\r" in text and (codes[np.flatnonzero(codes == ord("\r")) + 1] != ord("\n")).any():
        return None
    body = text.split(b"\n", layout.lines_before_rows)[-1]
    if not body or b'"' in body:
        return None
    names = [f"field_{at}" for at in range(layout.fields_per_row)]
    line_count, delimiter_count = (
        np.count_nonzero(codes[-len(body) :] == ord(mark)) for mark in ("\n", layout.delimiter)
    )
    # Polars refuses a row with too many fields, and with this count none can have too few.
    if delimiter_count != line_count * (len(names) - 1):
        return None
    try:
        rows = pl.read_csv(
            # With a header, Polars takes no first bytes for those of a compressed file.
            layout.delimiter.join(names).encode() + b"\n" + body,
            separator=layout.delimiter,
            quote_char=None,
            schema=dict.fromkeys(names, pl.String),
            empty_string_is_null=False,
        )
    except pl.exceptions.ComputeError:
        return None
    return rows if rows.height == line_count else None
