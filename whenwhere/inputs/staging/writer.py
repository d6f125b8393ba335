"""Writes the parts of one file group, and sums up each input file's rows on the way."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from whenwhere.base.arrays import run_offsets
from whenwhere.base.shards import user_keys
from whenwhere.inputs.staging.manifest import Contents, FileGroup, Form, SetAside, StagedFile
from whenwhere.store.parts import PartWriter
from whenwhere.store.table_files import TableFiles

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


def keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows with `user_key`, which is -1 in a table without users."""
    keys = user_keys(rows["user_id"].fill_null("")) if "user_id" in rows else pl.lit(-1, pl.Int64)
    return rows.with_columns(user_key=keys)


class FileGroupWriter:
    """Writes a file group from batches. `finish` describes the group."""

    def __init__(self, area: TableFiles, form: Form) -> None:
        self._area, self._form = area, form
        self._parts: dict[str, PartWriter] = {}
        self._waiting: list[pl.DataFrame] = []
        self._unwritten_rows = 0
        self._contents: dict[int, Contents] = defaultdict(Contents)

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
            self._add(name, rows)
            self._parts[name].write()

    def finish(self, files: Sequence[StagedFile]) -> FileGroup:
        """Closes the parts, and returns the file group, with the `contents` of each file."""
        self._flush()
        for contents in self._contents.values():
            contents.shard_hashes = dict(sorted(contents.shard_hashes.items()))
            contents.rows_by_date = dict(sorted(contents.rows_by_date.items()))
            contents.hashes_by_date = dict(sorted(contents.hashes_by_date.items()))
        return FileGroup(
            form=self._form,
            files=[self._described(file) for file in files],
            parts={name: part.finish() for name, part in self._parts.items()},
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
        table = rows[np.argsort(numbers, kind="stable")] if numbers.any() else rows
        for shard, (start, end) in enumerate(itertools.pairwise(run_offsets(np.bincount(numbers)))):
            if start < end:
                self._add(str(shard), table[start:end])
        # All at once, since a batch stays in memory until its last slice is written.
        if self._unwritten_rows >= min(
            _ROWS_PER_ROW_GROUP * self._form.shard_count, _MAX_UNWRITTEN_ROWS
        ):
            self._unwritten_rows = 0
            for part in self._parts.values():
                part.write()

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
        if "end_time" in rows and "bytes" in rows and rows["end_time"].count():
            last_ends = rows.group_by("file_id").agg(pl.max("end_time")).drop_nulls()
            for file_id, end in last_ends.iter_rows():
                contents = self._contents[file_id]
                contents.last_end = max(end, contents.last_end or end)

    def _add(self, name: str, rows: pl.DataFrame) -> None:
        if name not in self._parts:
            # Only users' rows may be in the view `usage_log`.
            is_beside = "user_id" not in rows
            self._parts[name] = PartWriter(self._area.pending_folder, name, is_beside=is_beside)
        self._parts[name].add(rows)
        self._unwritten_rows += len(rows)


def _sums(hashed: pl.DataFrame, column: str) -> list[tuple[Any, ...]]:
    """Returns the file's id, the value, the rows and their summed hash, by file and `column`."""
    return hashed.lazy().group_by("file_id", column).agg(pl.len(), pl.sum("hash")).collect().rows()
