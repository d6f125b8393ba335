"""Writes the Parquet files of one file group, and sums up each input file's rows on the way."""

import io
import itertools
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet

from whenwhere.base.arrays import run_offsets
from whenwhere.base.files import make_folder, sync
from whenwhere.base.shards import user_keys
from whenwhere.inputs.staging.checksums import checksum_of
from whenwhere.inputs.staging.manifest import Contents, FileGroup, Form, SetAside, StagedFile

_ID, _KEY = {"file_id": pl.Int64()}, {"user_key": pl.Int64()}
# The parts beside the shards. They carry a user's key so that `forget` can reach them.
REPORTS = {
    "rejected": pl.Schema(_ID | _KEY | {"line": pl.Int64(), "reason": pl.String()}),
    "unmatched": pl.Schema(
        _ID | _KEY | {"host": pl.String(), "date": pl.Date(), "rows": pl.Int64()}
    ),
}
_ROWS_AT_ONCE = 100_000
# A row group costs as much to begin as 2,000 rows do to fill. The waiting rows take 130 bytes each.
_ROWS_PER_ROW_GROUP, _MAX_UNWRITTEN_ROWS = 16_384, 4_000_000
# Columns that are stored as their differences.
_RISING = ("line", "time", "local_time")


def keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows with `user_key`, which is -1 in a table without users."""
    keys = user_keys(rows["user_id"].fill_null("")) if "user_id" in rows else pl.lit(-1, pl.Int64)
    return rows.with_columns(user_key=keys)


class FileGroupWriter:
    """Writes a file group from batches, inside a `with` block. `finish` describes the group.

    Nothing reads the folder until a manifest or a description lists it, so it is written in place.
    """

    def __init__(self, folder: Path, form: Form) -> None:
        self._folder, self._form = folder, form
        self._parts: dict[str, _Part] = {}
        self._waiting: list[pl.DataFrame] = []
        self._unwritten_rows = 0
        self._contents: dict[int, Contents] = defaultdict(Contents)

    def __enter__(self) -> Self:
        shutil.rmtree(self._folder, ignore_errors=True)
        make_folder(self._folder)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type:
            shutil.rmtree(self._folder, ignore_errors=True)

    def add_rows(self, rows: pl.DataFrame) -> None:
        """Adds valid rows, with `file_id` and `user_key`. Small batches are written together."""
        self._waiting.append(rows)
        if sum(map(len, self._waiting)) >= _ROWS_AT_ONCE:
            self._flush()

    def add_report(self, name: str, rows: pl.DataFrame) -> None:
        """Writes rows of one of the `REPORTS`. Those of an earlier format may lack a column."""
        padded = pl.concat([pl.DataFrame(schema=REPORTS[name]), rows], how="diagonal_relaxed")
        self.add_part(name, padded.select(REPORTS[name].names()).cast(REPORTS[name]))
        if name == "rejected":
            for file_id, count in rows.group_by("file_id").len().iter_rows():
                self._contents[file_id].rows_rejected += count

    def add_part(self, name: str, rows: pl.DataFrame) -> None:
        """Writes rows to one part as they are, and adds nothing to their files' `contents`."""
        if rows.height:
            self._add(name, _to_arrow(rows))
            self._parts[name].write_row_group()

    def finish(self, files: Sequence[StagedFile]) -> FileGroup:
        """Closes the parts, and returns the file group, with the `contents` of each file."""
        self._flush()
        for part in self._parts.values():
            part.finish()
        for path in (*(part.path for part in self._parts.values()), self._folder):
            sync(path)
        for contents in self._contents.values():
            contents.shard_hashes = dict(sorted(contents.shard_hashes.items()))
            contents.rows_by_date = dict(sorted(contents.rows_by_date.items()))
            contents.hashes_by_date = dict(sorted(contents.hashes_by_date.items()))
        return FileGroup(
            name=self._folder.name,
            form=self._form,
            files=[self._described(file) for file in files],
            part_bytes={name: part.path.stat().st_size for name, part in self._parts.items()},
            part_checksums={name: checksum_of(part.path) for name, part in self._parts.items()},
        )

    def _described(self, file: StagedFile) -> StagedFile:
        """Returns the file's entry with summaries of the rows that were written for it."""
        set_aside = {
            key: SetAside(since=rows.since, contents=contents)
            for key, rows in file.set_aside.items()
            if (contents := self._contents.get(file.set_aside_id(key)))
        }
        contents = self._contents[file.file_id]
        return file.model_copy(update={"contents": contents, "set_aside": set_aside})

    def _flush(self) -> None:
        """Sums up the waiting rows, and divides them among the shards' parts."""
        waiting, self._waiting = self._waiting, []
        if not any(map(len, waiting)):
            return
        rows = pl.concat(waiting)
        shards = (rows.drop_in_place("user_key") % self._form.shard_count).alias("shard")
        self._sum_up(rows, shards)
        numbers = shards.to_numpy().astype(np.min_scalar_type(self._form.shard_count))
        table = _to_arrow(rows[np.argsort(numbers, kind="stable")])
        for shard, (start, end) in enumerate(itertools.pairwise(run_offsets(np.bincount(numbers)))):
            if start < end:
                self._add(str(shard), table[start:end])
        # All at once, since a batch stays in memory until its last slice is written.
        if self._unwritten_rows >= min(
            _ROWS_PER_ROW_GROUP * self._form.shard_count, _MAX_UNWRITTEN_ROWS
        ):
            self._unwritten_rows = 0
            for part in self._parts.values():
                part.write_row_group()

    def _sum_up(self, rows: pl.DataFrame, shards: pl.Series) -> None:
        """Adds the rows' counts, hashes and times to the `contents` of their files."""
        # A sum of hashes is the same however the rows are ordered and batched.
        hashed = rows.with_columns(shards, hash=rows.drop("file_id").hash_rows() // 2**32)
        for file_id, shard, count, total in _sums(hashed, "shard"):
            contents = self._contents[file_id]
            contents.rows_valid += count
            contents.shard_hashes[shard] = contents.shard_hashes.get(shard, 0) + total
        if "time" in rows:
            spans = rows.group_by("file_id").agg(first=pl.min("time"), last=pl.max("time"))
            for file_id, *ends in spans.iter_rows():
                ends += self._contents[file_id].span or ()
                self._contents[file_id].span = min(ends), max(ends)
            for file_id, date, count, total in _sums(hashed, "local_date"):
                contents = self._contents[file_id]
                contents.rows_by_date[date] = contents.rows_by_date.get(date, 0) + count
                contents.hashes_by_date[date] = contents.hashes_by_date.get(date, 0) + total

    def _add(self, name: str, rows: pa.Table) -> None:
        if name not in self._parts:
            self._parts[name] = _Part(self._folder / f"{name}.parquet", rows.schema)
        self._parts[name].unwritten.append(rows)
        self._unwritten_rows += len(rows)


class _Part:
    """Writes a Parquet file that is open only while it grows, since few may be open at once."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self.path = path
        self.unwritten: list[pa.Table] = []
        self._bytes = io.BytesIO()
        rising = [name for name in _RISING if name in schema.names]
        self._writer = pyarrow.parquet.ParquetWriter(
            self._bytes,
            schema,
            compression="lz4",
            use_dictionary=["file_id", *(f.name for f in schema if f.type == pa.string_view())],
            column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
            write_statistics=False,
            store_schema=False,
        )

    def write_row_group(self) -> None:
        if self.unwritten:
            self._writer.write_table(pa.concat_tables(self.unwritten))
            self.unwritten = []
            self._append()

    def finish(self) -> None:
        self.write_row_group()
        self._writer.close()
        self._append()

    def _append(self) -> None:
        """Moves the bytes that the writer has produced to the end of the file."""
        with self.path.open("ab") as file:
            file.write(self._bytes.getvalue())
        self._bytes.seek(0)
        self._bytes.truncate()


def _to_arrow(rows: pl.DataFrame) -> pa.Table:
    """Converts rows to Arrow, without copying text unless Arrow must write it within lists."""
    has_lists = any(dtype.is_nested() for dtype in rows.dtypes)
    return rows.to_arrow(compat_level=None if has_lists else pl.CompatLevel.newest())


def _sums(hashed: pl.DataFrame, column: str) -> list[tuple[Any, ...]]:
    """Returns the file's id, the value, the rows and their summed hash, by file and `column`."""
    return hashed.lazy().group_by("file_id", column).agg(pl.len(), pl.sum("hash")).collect().rows()
