"""Makes a file group: from raw files, or from another file group's rows."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl
import polars_h3
import pyarrow.parquet
from pydantic import ValidationError

from whenwhere.base.dates import ALL_DATES
from whenwhere.base.errors import UserError
from whenwhere.base.files import write_json
from whenwhere.base.fingerprints import digest
from whenwhere.inputs import shapes
from whenwhere.inputs.app_rules.matching import plain_host
from whenwhere.inputs.parsing.cleaning import IS_KEPT, STATUSES, no_rows
from whenwhere.inputs.parsing.small_files import clean_files
from whenwhere.inputs.parsing.times import moved_to_zone
from whenwhere.inputs.reading import InputFile, stamp_of
from whenwhere.inputs.staging.forgotten_periods import ForgottenPeriod, forgotten_key
from whenwhere.inputs.staging.manifest import FileGroup, Form, StagedFile
from whenwhere.inputs.staging.writer import REPORTS, FileGroupWriter, keyed
from whenwhere.store.table_files import TableFiles

_ROWS_AT_ONCE = 500_000
RowFilter = Callable[[pl.DataFrame, str], pl.DataFrame]
"""A filter returns what stays of a batch with `file_id` and `user_key`, given its part's name."""


class Unread(NamedTuple):
    """Holds a raw file, the stamp that it had when hashed, and the entry that it will get."""

    source: InputFile
    stamp: str
    entry: StagedFile


@functools.cache
def stored_schema(shape: str) -> pl.Schema:
    """Returns the columns of the staged rows of a shape, which is given by its name."""
    rows = no_rows(getattr(shapes, shape)).with_columns(file_id=pl.lit(0, pl.Int64))
    return _stored(rows).schema


def read_files(
    area: TableFiles,
    form: Form,
    forgotten: tuple[int, ...],
    periods: Sequence[ForgottenPeriod],
    files: Sequence[Unread],
) -> FileGroup:
    """Stages files of one shape as a file group, or reuses one that a killed run finished."""
    name = digest([[file.entry for file in files], form, forgotten])
    if finished := _finished(area, description := area.scratch_folder / f"{name}.json"):
        return finished
    writer = FileGroupWriter(area, form)
    file_group = writer.finish(_read(files, writer, forgotten, periods))
    write_json(description, file_group.model_dump(mode="json"))
    return file_group


def rewrite(
    area: TableFiles,
    file_group: FileGroup,
    form: Form,
    keep: RowFilter = lambda rows, _: rows,
    count_as: Literal["rows_skipped", "rows_replaced"] = "rows_skipped",
) -> FileGroup:
    """Copies a file group into this form, with those rows of its listed files that `keep` keeps.

    The rows that a file loses are added to its field `count_as`. A damaged part raises, since
    the copy would pass for whole.
    """
    ids = [row_id for file in file_group.files for row_id in file.stored]
    writer = FileGroupWriter(area, form)
    for name in sorted(file_group.parts):
        for batch in _batches(area.path(file_group.parts[name])):
            rows = batch.filter(pl.col("file_id").is_in(ids))
            if name in REPORTS:
                writer.add_report(name, keep(rows, name))
            else:
                writer.add_rows(keep(keyed(_in_form(rows, file_group, form)), name))
    copy = writer.finish(file_group.files)
    for old, new in zip(file_group.files, copy.files, strict=True):
        setattr(new, count_as, getattr(old, count_as) + _stored_rows(old) - _stored_rows(new))
        if old.h3_resolution is not None:
            new.h3_resolution = form.h3_resolution
    return copy


def _stored_rows(file: StagedFile) -> int:
    """Returns the number of a file's valid and rejected rows, without any that are set aside."""
    return file.contents.rows_valid + file.contents.rows_rejected


def _finished(area: TableFiles, description: Path) -> FileGroup | None:
    """Returns the file group that a killed run has described, if it is finished and whole."""
    try:
        file_group = FileGroup.model_validate_json(description.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    return None if file_group.damaged_parts(area) else file_group


def _read(
    files: Sequence[Unread],
    writer: FileGroupWriter,
    forgotten: Collection[int],
    periods: Sequence[ForgottenPeriod],
) -> list[StagedFile]:
    """Cleans and writes the rows of raw files, and returns their entries with the counts."""
    entries = {file.entry.file_id: file.entry.model_copy() for file in files}
    wanted = [file for file in files if not file.entry.is_dropped]
    ids = pl.Series([file.entry.file_id for file in wanted], dtype=pl.Int64)
    is_forgotten, is_skipped = pl.col("is_forgotten"), pl.col("skipped")
    for cleaned in _one_ahead(clean_files([_within_dates(file) for file in wanted])):
        batch = keyed(cleaned.drop("position")).with_columns(
            file_id=ids.gather(cleaned["position"])
        )
        # A forgotten user's rows are skipped, even if they are invalid.
        key = forgotten_key(batch.columns, forgotten, periods)
        marked = batch.with_columns(user_key=key, is_forgotten=key.is_not_null())
        tallies = marked.group_by("file_id").agg(
            read=pl.len(),
            skipped=(is_skipped | is_forgotten).sum(),
            unmatched=(pl.col("unmatched") & ~is_forgotten).sum(),
            repeated=(pl.col("repeated") & ~is_skipped & ~is_forgotten).sum(),
            keys=pl.col("user_key").filter(is_forgotten).unique(),
        )
        for file_id, read, skipped, unmatched, repeated, keys in tallies.iter_rows():
            entry = entries[file_id]
            entry.rows_read += read
            entry.rows_skipped += skipped
            entry.rows_unmatched += unmatched
            entry.rows_repeated += repeated
            entry.forgotten_keys = sorted({*entry.forgotten_keys, *keys})
        _write(batch.filter(~marked["is_forgotten"]), writer)
    for file in wanted:
        # Rows must never be stored under the hash of other bytes.
        if stamp_of(file.source.path) != file.stamp:
            raise UserError(
                f"{file.entry.name} changed while it was being read. Run again once it is complete."
            )
    return list(entries.values())


def _one_ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Makes the next batch on a thread while this one is written, so one file can use two cores."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(lambda: next(batches, None))
        while (batch := coming.result()) is not None:
            coming = thread.submit(lambda: next(batches, None))
            yield batch


def _within_dates(file: Unread) -> InputFile:
    """Returns the raw file, set to skip the rows outside its entry's `dates_read`."""
    first, last = (None if end in ALL_DATES else end for end in file.entry.dates_read)
    reading = replace(file.source.plan, first_date=first, last_date=last)
    return replace(file.source, plan=reading)


def _write(batch: pl.DataFrame, writer: FileGroupWriter) -> None:
    """Gives the writer a batch's kept rows, its rejected ones, and its unmatched hosts."""
    writer.add_rows(_stored(batch.filter(IS_KEPT)))
    if batch["reason"].count():
        writer.add_report("rejected", batch.drop_nulls("reason"))
    if "host" in batch:
        hosts = batch.filter("unmatched").group_by(
            "file_id", "user_key", plain_host(pl.col("host")), date="local_date"
        )
        writer.add_report("unmatched", hosts.len("rows"))


def _stored(rows: pl.DataFrame) -> pl.DataFrame:
    """Drops the statuses, and a request's details, which can be very personal."""
    return rows.drop(*STATUSES, *shapes.REQUEST, "duration_s", strict=False)


def _batches(path: Path) -> Iterator[pl.DataFrame]:
    with pyarrow.parquet.ParquetFile(path) as file:
        yield from map(pl.DataFrame, file.iter_batches(_ROWS_AT_ONCE))


def _in_form(rows: pl.DataFrame, file_group: FileGroup, form: Form) -> pl.DataFrame:
    """Returns the rows as a new reading would give them in this time zone and size of cell."""
    rows = rows.match_to_schema(
        stored_schema(file_group.files[0].shape), missing_columns="insert", extra_columns="ignore"
    )
    has_cells = any(file.h3_resolution is not None for file in file_group.files)
    if has_cells and form.h3_resolution != file_group.form.h3_resolution:
        cells = polars_h3.latlng_to_cell(*shapes.POSITION, form.h3_resolution, pl.String)
        rows = rows.with_columns(location_id=cells)
    if "time" not in rows or form.zone_rules == file_group.form.zone_rules:
        return rows
    return moved_to_zone(rows, form.timezone, shapes.writer_columns(rows.columns))
