"""Makes a segment: from raw files, or from another segment's rows."""

import functools
import hashlib
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl
import polars_h3
import pyarrow.parquet
from pydantic import ValidationError

from whenwhere.errors import UserError
from whenwhere.files import replacing
from whenwhere.fingerprints import digest
from whenwhere.inputs import shapes
from whenwhere.inputs.app_rules.matching import plain_host
from whenwhere.inputs.parsing.cleaning import FATES, IS_KEPT, clean_batches, no_rows
from whenwhere.inputs.parsing.times import to_instants
from whenwhere.inputs.reading import InputFile, about_file
from whenwhere.inputs.staging.manifest import ALL_DATES, Form, Segment, StagedFile
from whenwhere.inputs.staging.writer import REPORTS, SegmentWriter, keyed
from whenwhere.timezones import on_the_wall

_DESCRIPTION = "segment.json"
_ROWS_AT_ONCE = 500_000
RowFilter = Callable[[pl.DataFrame, str], pl.DataFrame]
"""From a batch with `file_id` and `user_key`, and the name of its part, to the rows that stay."""


class Unread(NamedTuple):
    """A raw file, the state that it was hashed in, and the entry that it will get."""

    source: InputFile
    stamp: str
    entry: StagedFile


def sha256_of(path: Path) -> str:
    """The hash of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: Path) -> str:
    """Changes whenever the file may have."""
    status = path.stat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@functools.cache
def stored_schema(shape: str) -> pl.Schema:
    """The columns of the staged rows of a shape, which is given by its name."""
    rows = no_rows(getattr(shapes, shape)).with_columns(file_id=pl.lit(0, pl.Int64))
    return _stored(rows).schema


def read_files(
    area: Path, form: Form, forgotten: tuple[int, ...], files: Sequence[Unread]
) -> Segment:
    """Stages files of one shape. The segment that an interrupted run finished is used again."""
    folder = area / digest([[file.entry for file in files], form, forgotten])
    if finished := _finished(folder):
        return finished
    with SegmentWriter(folder, form) as writer:
        segment = writer.finish([_read(file, writer, forgotten) for file in files])
    with replacing(folder / _DESCRIPTION) as path:
        path.write_text(segment.model_dump_json(), encoding="utf-8")
    return segment


def rewrite(
    area: Path,
    segment: Segment,
    form: Form,
    keep: RowFilter = lambda rows, _: rows,
    count_as: Literal["rows_skipped", "rows_replaced"] = "rows_skipped",
) -> Segment:
    """A copy in the wanted form, with only the rows of its listed files that `keep` keeps."""
    ids = [file.file_id for file in segment.files]
    parts = segment.part_bytes.keys() - segment.damaged_parts(area)
    with SegmentWriter(area / uuid.uuid4().hex, form) as writer:
        for name in sorted(parts):
            for batch in _batches(area / segment.name / f"{name}.parquet"):
                rows = batch.filter(pl.col("file_id").is_in(ids))
                if name in REPORTS:
                    writer.add_report(name, keep(rows, name))
                else:
                    writer.add_rows(keep(keyed(_in_form(rows, segment, form)), name))
        copy = writer.finish(segment.files)
    for old, new in zip(segment.files, copy.files, strict=True):
        setattr(new, count_as, getattr(old, count_as) + _stored_rows(old) - _stored_rows(new))
        if old.h3_resolution is not None:
            new.h3_resolution = form.h3_resolution
    return copy


def _stored_rows(file: StagedFile) -> int:
    return file.contents.rows_valid + file.contents.rows_rejected


def _finished(folder: Path) -> Segment | None:
    try:
        segment = Segment.model_validate_json((folder / _DESCRIPTION).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    return None if segment.damaged_parts(folder.parent) else segment


def remove_description(area: Path, segment: Segment) -> None:
    """Once the manifest lists a segment, nothing else may hold the names of its files."""
    (area / segment.name / _DESCRIPTION).unlink(missing_ok=True)


def _read(file: Unread, writer: SegmentWriter, forgotten: Collection[int]) -> StagedFile:
    entry = file.entry.model_copy()
    if entry.is_dropped:
        return entry
    first, last = (None if end in ALL_DATES else end for end in entry.dates_read)
    reading = replace(file.source.reading, first_date=first, last_date=last)
    batches, met = clean_batches(file.source.path, reading), set[int]()
    while (batch := _next_batch(batches, entry.name)) is not None:
        batch = keyed(batch).with_columns(file_id=pl.lit(entry.file_id, pl.Int64))
        entry.rows_read += batch.height
        if forgotten:
            # Their rows are skipped, even if they are invalid.
            is_forgotten = batch["user_key"].is_in(forgotten)
            met.update(batch["user_key"].filter(is_forgotten).unique())
            entry.rows_skipped += int(is_forgotten.sum())
            batch = batch.filter(~is_forgotten)
        entry.rows_skipped += int(batch["skipped"].sum())
        entry.rows_unmatched += int(batch["unmatched"].sum())
        entry.rows_repeated += int((batch["repeated"] & ~batch["skipped"]).sum())
        writer.add_rows(_stored(batch.filter(IS_KEPT)))
        if batch["reason"].count():
            writer.add_report("rejected", batch.drop_nulls("reason"))
        if "host" in batch:
            hosts = batch.filter("unmatched").group_by(
                "file_id", "user_key", plain_host(pl.col("host"))
            )
            writer.add_report("unmatched", hosts.len("rows"))
    # Rows must never be stored under the hash of other bytes.
    if stamp_of(file.source.path) != file.stamp:
        raise UserError(
            f"{entry.name} changed while it was being read. Run again once it is complete."
        )
    entry.forgotten_keys = sorted(met)
    return entry


def _next_batch(batches: Iterator[pl.DataFrame], name: str) -> pl.DataFrame | None:
    """Only errors of reading are put down to the file. A full disk is not its fault."""
    with about_file(name):
        return next(batches, None)


def _stored(rows: pl.DataFrame) -> pl.DataFrame:
    """A request's details can be very personal, and have done their work."""
    return rows.drop(*FATES, *shapes.REQUEST, "duration_s", strict=False)


def _batches(path: Path) -> Iterator[pl.DataFrame]:
    with pyarrow.parquet.ParquetFile(path) as file:
        yield from map(pl.DataFrame, file.iter_batches(_ROWS_AT_ONCE))


def _in_form(rows: pl.DataFrame, segment: Segment, form: Form) -> pl.DataFrame:
    """What reading the files again would give, for a new time zone or size of cell."""
    rows = rows.match_to_schema(
        stored_schema(segment.files[0].shape), missing_columns="insert", extra_columns="ignore"
    )
    has_cells = any(file.h3_resolution is not None for file in segment.files)
    if has_cells and form.h3_resolution != segment.form.h3_resolution:
        cells = polars_h3.latlng_to_cell(*shapes.POSITION, form.h3_resolution, pl.String)
        rows = rows.with_columns(location_id=cells)
    if "time" not in rows or form.zone_rules == segment.form.zone_rules:
        return rows
    # A time that was written without an offset keeps its wall clock. Any other keeps its instant.
    clocks = rows.select(clock="local_time", is_utc=False)
    writers = [rows[name] for name in ("user_id", "sensor") if name in rows]
    moved = pl.lit(to_instants(clocks, form.timezone, writers)["instant"]) - pl.col("time")
    is_misplaced = pl.col("local_time") != on_the_wall(rows["time"], form.timezone)
    shift = pl.when("is_wall_clock", is_misplaced).then(moved).otherwise(pl.duration(seconds=0))
    rows = rows.with_columns(pl.selectors.matches("^(end_)?time$") + shift)
    wall_clock = on_the_wall(rows["time"], form.timezone)
    return rows.with_columns(local_time=wall_clock, local_date=wall_clock.dt.date())
