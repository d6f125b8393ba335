"""Cleans many small files of a log at once, since a batch costs about the same whatever its size.

Each file gives exactly the rows that `clean_batches` gives for it alone.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np
import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import limits
from whenwhere.inputs.containers import delimited, tables
from whenwhere.inputs.formats import FORMATS, beiwe
from whenwhere.inputs.parsing.cleaning import clean, clean_batches
from whenwhere.inputs.reading import InputFile, Reading, about_file

# No line of such a file can pass the limit.
_SMALL_BYTES = limits.LINE_BYTES
_BYTES_AT_ONCE = 8 << 20


class _NeedsWholeFileError(Exception):
    """Only all the rows of one file can settle the order of its days and months."""


@dataclass
class _Alike:
    """Batches of text that are read in one way, but for the constants of their files."""

    reading: Reading
    # Only those that have been parsed already have columns.
    schema: pl.Schema | None
    positions: list[int] = field(default_factory=list)
    lines: list[list[bytes]] = field(default_factory=list)
    frames: list[pl.DataFrame] = field(default_factory=list)


def clean_files(files: Sequence[InputFile]) -> Iterator[pl.DataFrame]:
    """Cleaned batches in the order of the files, each row with its file's `position` among them.

    The files are of one shape. An error names the first file that has one.
    """
    waiting: dict[int, list[bytes] | pl.DataFrame] = {}
    waiting_bytes = 0
    files = [_with_columns_found(file) for file in files]
    for position, file in enumerate(files):
        text = _small_text(file) if len(files) > 1 else None
        if text is not None:
            waiting[position] = text
            size = sum(map(len, text)) if isinstance(text, list) else text.estimated_size()
            waiting_bytes += int(size)
        if waiting and (text is None or waiting_bytes > _BYTES_AT_ONCE):
            yield from _together(files, waiting)
            waiting, waiting_bytes = {}, 0
        if text is None:
            yield from _alone(file, position)
    yield from _together(files, waiting)


def _with_columns_found(file: InputFile) -> InputFile:
    """Beiwe has a file for every hour, so their lines are parsed together, as plain tables' are."""
    with suppress(UserError), about_file(file.name):
        if file.reading.format == "beiwe":
            return replace(file, reading=beiwe.with_columns_found(file.path, file.reading))
    return file


def _alone(file: InputFile, position: int) -> Iterator[pl.DataFrame]:
    """An error in what is done with a batch, such as a full disk, is not put down to the file."""
    with about_file(file.name):
        for batch in clean_batches(file.path, file.reading):
            yield batch.with_columns(position=pl.lit(position, pl.Int64))


def _small_text(file: InputFile) -> list[bytes] | pl.DataFrame | None:
    """Its lines, or its one batch of text. A file with a fault is left to be read alone."""
    reading = file.reading
    with suppress(UserError), about_file(file.name):
        if not reading.shape.is_log or file.path.stat().st_size > _SMALL_BYTES:
            return None
        if reading.layout.header and tables.is_delimited(file.path):
            return delimited.row_lines(file.path, reading.layout, _SMALL_BYTES)
        batches = filter(len, FORMATS[reading.format].read(file.path, reading))
        first = next(batches, None)
        return first if next(batches, None) is None else None
    return None


def _together(
    files: Sequence[InputFile], texts: dict[int, list[bytes] | pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    kinds: list[_Alike] = []
    for position, text in texts.items():
        reading = files[position].reading
        reading = replace(reading, constants=dict.fromkeys(reading.constants, ""))
        schema = text.schema if isinstance(text, pl.DataFrame) else None
        alike = next((k for k in kinds if (k.reading, k.schema) == (reading, schema)), None)
        if alike is None:
            kinds.append(alike := _Alike(reading, schema))
        alike.positions.append(position)
        alike.frames.append(text) if isinstance(text, pl.DataFrame) else alike.lines.append(text)
    try:
        cleaned = [_cleaned(files, alike) for alike in kinds]
    except (_NeedsWholeFileError, UserError):
        for position in texts:
            yield from _alone(files[position], position)
    else:
        if cleaned:
            yield pl.concat(cleaned).sort("position", maintain_order=True)


def _cleaned(files: Sequence[InputFile], alike: _Alike) -> pl.DataFrame:
    reading = alike.reading
    if alike.frames:
        batches = np.repeat(np.arange(len(alike.frames)), [len(frame) for frame in alike.frames])
        rows = pl.concat(alike.frames, rechunk=True).with_columns(batch=batches)
    else:
        rows = delimited.read_together(alike.lines, reading.layout, reading.fields)
        rows = beiwe.decoded(rows, reading) if reading.format == "beiwe" else rows
    constants = pl.DataFrame([files[position].reading.constants for position in alike.positions])
    rows = rows.with_columns(column.gather(rows["batch"]) for column in constants)
    rows = clean(rows, replace(reading, constants={}), _refuse_to_settle)
    positions = pl.Series(alike.positions, dtype=pl.Int64).gather(rows["batch"])
    return rows.drop("batch").with_columns(position=positions)


def _refuse_to_settle() -> NoReturn:
    raise _NeedsWholeFileError
