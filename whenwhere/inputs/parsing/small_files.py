"""Cleans many small files of a log at once, since a batch costs about the same whatever its size.

Each file gives exactly the rows that `clean_batches` gives for it alone. A log's file that is cut
short or damaged gives none of them, and one rejected row in their place.
"""

import io
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np
import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.inputs import limits, shapes
from whenwhere.inputs.broken_parts import ENDS_WITHIN_A_LINE, broken_part
from whenwhere.inputs.containers import delimited, streams, tables
from whenwhere.inputs.containers.holding import held_to_the_end
from whenwhere.inputs.formats import FORMATS, beiwe
from whenwhere.inputs.formats.zip_export import PERSONAL_FORMATS
from whenwhere.inputs.parsing.cleaning import clean, clean_batches
from whenwhere.inputs.reading import InputFile, ReadPlan, about_file, is_broken

# No line of such a file can pass the limit.
_SMALL_BYTES = limits.LINE_BYTES
_BYTES_AT_ONCE = 8 << 20


class _NeedsWholeFileError(Exception):
    """Signals that only all the rows of one file can settle the order of its days and months."""


@dataclass
class _Alike:
    """Holds batches of text that are read in one way, but for the constants of their files."""

    plan: ReadPlan
    # Only those that have been parsed already have columns.
    schema: pl.Schema | None
    positions: list[int] = field(default_factory=list)
    lines: list[list[bytes]] = field(default_factory=list)
    frames: list[pl.DataFrame] = field(default_factory=list)


def clean_files(files: Sequence[InputFile]) -> Iterator[pl.DataFrame]:
    """Yields cleaned batches in the files' order, each row with its file's `position`.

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
            yield from _clean_together(files, waiting)
            waiting, waiting_bytes = {}, 0
        if text is None:
            yield from _clean_alone(file, position)
    yield from _clean_together(files, waiting)


def _with_columns_found(file: InputFile) -> InputFile:
    """Finds a Beiwe file's columns, so that its many hourly files can be parsed together."""
    with suppress(UserError), about_file(file.name):
        if file.plan.format == "beiwe":
            return replace(file, plan=beiwe.with_columns_found(file.path, file.plan))
    return file


def _clean_alone(file: InputFile, position: int) -> Iterator[pl.DataFrame]:
    """Yields the cleaned batches of one file, or one rejected row if it is a broken log."""
    # An error in what is done with a batch, such as a full disk, is not put down to the file.
    batches = _checked_batches(file)
    try:
        first = [*itertools.islice(batches, 1)]
    except UserError as error:
        # A side table has no history, so half of its files must not take the place of all.
        if not (file.plan.shape.is_log and is_broken(error)):
            raise
        row = broken_part(str(error).removeprefix(f"{file.name} ")).with_columns(batch=0)
        first = [clean(row, file.plan, _refuse_to_settle).drop("batch")]
    for batch in itertools.chain(first, batches):
        yield batch.with_columns(position=pl.lit(position, pl.Int64))


def _checked_batches(file: InputFile) -> Iterator[pl.DataFrame]:
    """Yields a file's cleaned batches, but first raises if it can be seen to be cut short."""
    with about_file(file.name, file.role):
        batches = clean_batches(file.path, file.plan)
        if file.plan.format in PERSONAL_FORMATS:
            batches = held_to_the_end(batches)
        else:
            # A table may be far too large to hold, and unpacking it is the least of the work.
            streams.check_compression(file.path)
        yield from _with_cut_end_named(batches) if _may_end_within_a_line(file) else batches


def _may_end_within_a_line(file: InputFile) -> bool:
    """Returns whether a file is a usage log in plain text whose last line has no line break."""
    shape, path = file.plan.shape, file.path
    is_usage = shape.is_log and shape is not shapes.SENSOR_LOG
    if not (is_usage and tables.is_text(path)) or streams.is_compressed(path):
        return False
    with path.open("rb") as raw:
        raw.seek(max(raw.seek(0, io.SEEK_END) - 2, 0))
        # In UTF-16, a line break has a second byte.
        return set(raw.read()).isdisjoint(b"\r\n")


def _with_cut_end_named(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Names a rejected last line as cut short. A good one is fine: many programs leave it open."""
    is_cut = (pl.col("line") == pl.max("line")) & pl.col("reason").is_not_null()
    reason = pl.when(is_cut).then(pl.lit(ENDS_WITHIN_A_LINE)).otherwise("reason")
    for batch, following in itertools.pairwise(itertools.chain(batches, [pl.DataFrame()])):
        yield batch if following.height else batch.with_columns(reason=reason)


def _small_text(file: InputFile) -> list[bytes] | pl.DataFrame | None:
    """Returns a small file's lines or its one batch of text, or None if it must be read alone."""
    plan = file.plan
    with suppress(UserError), about_file(file.name):
        if not plan.shape.is_log or file.path.stat().st_size > _SMALL_BYTES:
            return None
        if _may_end_within_a_line(file):
            return None
        if plan.layout.header and tables.is_delimited(file.path):
            return delimited.row_lines(file.path, plan.layout, _SMALL_BYTES)
        batches = filter(len, FORMATS[plan.format].read(file.path, plan))
        first = next(batches, None)
        return first if next(batches, None) is None else None
    return None


def _clean_together(
    files: Sequence[InputFile], texts: dict[int, list[bytes] | pl.DataFrame]
) -> Iterator[pl.DataFrame]:
    """Yields the cleaned rows of small files as one batch or, if that fails, file by file."""
    kinds: list[_Alike] = []
    for position, text in texts.items():
        plan = files[position].plan
        plan = replace(plan, constants=dict.fromkeys(plan.constants, ""))
        schema = text.schema if isinstance(text, pl.DataFrame) else None
        alike = next((k for k in kinds if (k.plan, k.schema) == (plan, schema)), None)
        if alike is None:
            kinds.append(alike := _Alike(plan, schema))
        alike.positions.append(position)
        alike.frames.append(text) if isinstance(text, pl.DataFrame) else alike.lines.append(text)
    try:
        cleaned = [_clean_alike(files, alike) for alike in kinds]
    except (_NeedsWholeFileError, UserError):
        for position in texts:
            yield from _clean_alone(files[position], position)
    else:
        if cleaned:
            yield pl.concat(cleaned).sort("position", maintain_order=True)


def _clean_alike(files: Sequence[InputFile], alike: _Alike) -> pl.DataFrame:
    plan = alike.plan
    if alike.frames:
        batches = np.repeat(np.arange(len(alike.frames)), [len(frame) for frame in alike.frames])
        rows = pl.concat(alike.frames, rechunk=True).with_columns(batch=batches)
    else:
        rows = delimited.read_together(alike.lines, plan.layout, plan.fields)
        rows = beiwe.decoded(rows, plan) if plan.format == "beiwe" else rows
    constants = pl.DataFrame([files[position].plan.constants for position in alike.positions])
    rows = rows.with_columns(column.gather(rows["batch"]) for column in constants)
    rows = clean(rows, replace(plan, constants={}), _refuse_to_settle)
    positions = pl.Series(alike.positions, dtype=pl.Int64).gather(rows["batch"])
    return rows.drop("batch").with_columns(position=positions)


def _refuse_to_settle() -> NoReturn:
    raise _NeedsWholeFileError
