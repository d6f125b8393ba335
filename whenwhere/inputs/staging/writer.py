"""Writes the Parquet files of one segment, and sums up each input file's rows on the way."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import polars as pl
import pyarrow.parquet

from whenwhere.files import make_folder, replacing
from whenwhere.inputs.staging.manifest import Contents, Form, Segment, StagedFile
from whenwhere.inputs.staging.spans import count_in_bins, dense_spans
from whenwhere.shards import user_keys

_ID, _KEY = {"file_id": pl.Int64()}, {"user_key": pl.Int64()}
# The parts beside the shards. They carry a user's key so that `forget` can reach them.
REPORTS = {
    "rejected": pl.Schema(_ID | _KEY | {"line": pl.Int64(), "reason": pl.String()}),
    "unmatched": pl.Schema(_ID | _KEY | {"host": pl.String(), "rows": pl.Int64()}),
}
_ROWS_AT_ONCE = 100_000


def keyed(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with `user_key`, which is -1 in a table without users."""
    keys = user_keys(rows["user_id"].fill_null("")) if "user_id" in rows else pl.lit(-1, pl.Int64)
    return rows.with_columns(user_key=keys)


class SegmentWriter(ExitStack):
    """Takes batches inside a `with` block. `finish` describes what was written."""

    def __init__(self, folder: Path, form: Form) -> None:
        super().__init__()
        self._folder, self._form = folder, form
        self._writers: dict[str, pyarrow.parquet.ParquetWriter] = {}
        self._waiting: list[pl.DataFrame] = []
        self._waiting_rows = 0
        self._contents: dict[int, Contents] = defaultdict(Contents)
        self._bins: list[pl.DataFrame] = []

    def __enter__(self) -> Self:
        shutil.rmtree(self._folder, ignore_errors=True)
        make_folder(self._folder)
        return self

    def add_rows(self, rows: pl.DataFrame) -> None:
        """Valid rows, with `file_id` and `user_key`. Those of small files are written together."""
        self._waiting.append(rows)
        self._waiting_rows += rows.height
        if self._waiting_rows >= _ROWS_AT_ONCE:
            self._flush()

    def add_report(self, name: str, rows: pl.DataFrame) -> None:
        """Rows of one of the `REPORTS`."""
        self.add_part(
            name, rows.select(pl.col(c).cast(dtype) for c, dtype in REPORTS[name].items())
        )
        if name == "rejected":
            for file_id, count in rows.group_by("file_id").len().iter_rows():
                self._contents[file_id].rows_rejected += count

    def finish(self, files: Sequence[StagedFile]) -> Segment:
        """Closes the parts, and gives each file its `contents`."""
        self._flush()
        self.close()
        spans = dense_spans(pl.concat(self._bins)) if self._bins else {}
        for file_id, contents in self._contents.items():
            contents.shard_hashes = dict(sorted(contents.shard_hashes.items()))
            contents.rows_by_date = dict(sorted(contents.rows_by_date.items()))
            contents.hashes_by_date = dict(sorted(contents.hashes_by_date.items()))
            contents.span = spans.get(file_id)
        described = [f.model_copy(update={"contents": self._contents[f.file_id]}) for f in files]
        sizes = {name: (self._folder / f"{name}.parquet").stat().st_size for name in self._writers}
        return Segment(name=self._folder.name, form=self._form, files=described, part_bytes=sizes)

    def _flush(self) -> None:
        waiting, self._waiting, self._waiting_rows = self._waiting, [], 0
        if not waiting:
            return
        rows = pl.concat(waiting).with_columns(shard=pl.col("user_key") % self._form.shard_count)
        rows = rows.drop("user_key")
        # A sum of hashes is the same however the rows are ordered and batched.
        hashed = rows.with_columns(hash=pl.struct(pl.exclude("file_id", "shard")).hash() // 2**32)
        for file_id, shard, count, total in _sums(hashed, "shard"):
            contents = self._contents[file_id]
            contents.rows_valid += count
            contents.shard_hashes[shard] = contents.shard_hashes.get(shard, 0) + total
        if "time" in rows:
            self._bins.append(count_in_bins(rows))
            for file_id, date, count, total in _sums(hashed, "local_date"):
                contents = self._contents[file_id]
                contents.rows_by_date[date] = contents.rows_by_date.get(date, 0) + count
                contents.hashes_by_date[date] = contents.hashes_by_date.get(date, 0) + total
        for (shard,), part in rows.partition_by("shard", as_dict=True, include_key=False).items():
            self.add_part(str(shard), part)

    def add_part(self, name: str, rows: pl.DataFrame) -> None:
        """Rows of one part, as they are stored. They add nothing to their files' `contents`."""
        if rows.is_empty():
            return
        table = rows.to_arrow()
        if name not in self._writers:
            writer = pyarrow.parquet.ParquetWriter(
                self.enter_context(replacing(self._folder / f"{name}.parquet")),
                table.schema,
                compression="lz4",
                # Dictionaries of times and lines cost more than the rest of the writing.
                use_dictionary=rows.select("file_id", pl.col(pl.String)).columns,
                write_statistics=False,
            )
            self._writers[name] = self.enter_context(writer)
        self._writers[name].write_table(table)


def _sums(hashed: pl.DataFrame, column: str) -> list[tuple[Any, ...]]:
    return hashed.group_by("file_id", column).agg(pl.len(), pl.sum("hash")).rows()
