"""Reads each input file once, into a folder of Parquet files: one for each shard."""

import json
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl
import pyarrow.parquet

from whenwhere.database import scan
from whenwhere.files import replacing
from whenwhere.inputs.cleaning import clean_batches, no_rows
from whenwhere.inputs.sources import InputFile, about_file
from whenwhere.shards import user_keys

_REJECTED = "rejected"
_REJECTED_SCHEMA = {"line": pl.Int64, "reason": pl.String}


class Tally(NamedTuple):
    rows_read: int
    rows_skipped: int
    rows_rejected: int


@dataclass(frozen=True)
class StagedFile:
    """`folder` is named by the file's content and reading, so a copy shares its original's."""

    source: InputFile
    content_sha256: str
    folder: Path
    shard_count: int

    @property
    def is_staged(self) -> bool:
        return (self.folder / "tally.json").exists()

    @property
    def tally(self) -> Tally:
        return Tally(**json.loads((self.folder / "tally.json").read_text()))

    def valid_rows(self, shard_number: int = 0) -> pl.LazyFrame | None:
        path = self.folder / f"{shard_number}.parquet"
        return self._named(scan([path])) if path.exists() else None

    def rejected_rows(self) -> pl.LazyFrame:
        path = self.folder / f"{_REJECTED}.parquet"
        return self._named(scan([path]) if path.exists() else pl.LazyFrame(schema=_REJECTED_SCHEMA))

    def _named(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.with_columns(file=pl.lit(self.source.name), role=pl.lit(self.source.role))


def stage(file: StagedFile) -> None:
    """The tally is written last: a folder without one is the remains of an interrupted run."""
    if file.is_staged:
        return
    shutil.rmtree(file.folder, ignore_errors=True)
    file.folder.mkdir(parents=True)
    counts: Counter[str] = Counter()
    with ExitStack() as stack, about_file(file.source.name):
        writers: dict[str, pyarrow.parquet.ParquetWriter] = {}
        for batch in clean_batches(file.source.path, file.source.reading):
            parts = _split(batch, file)
            for name, rows in parts.items():
                table = rows.to_arrow()
                if name not in writers:
                    path = stack.enter_context(replacing(file.folder / f"{name}.parquet"))
                    writer = pyarrow.parquet.ParquetWriter(path, table.schema)
                    writers[name] = stack.enter_context(writer)
                writers[name].write_table(table)
            counts.update(
                rows_read=batch.height,
                rows_skipped=int(batch["skipped"].sum()),
                rows_rejected=batch["reason"].count(),
            )
    with replacing(file.folder / "tally.json") as path:
        path.write_text(json.dumps({name: counts[name] for name in Tally._fields}))


def _split(batch: pl.DataFrame, file: StagedFile) -> dict[str, pl.DataFrame]:
    rejected = batch.filter(pl.col("reason").is_not_null()).select(_REJECTED_SCHEMA.keys())
    kept = batch.filter(~pl.col("skipped"), pl.col("reason").is_null()).drop("skipped", "reason")
    if file.source.reading.shape.sharded and kept.height:
        kept = kept.with_columns(shard=user_keys(kept["user_id"]) % file.shard_count)
        by_shard = kept.partition_by("shard", as_dict=True, include_key=False)
        parts = {str(number): rows for (number,), rows in by_shard.items()}
    else:
        parts = {"0": kept}
    return {name: rows for name, rows in (parts | {_REJECTED: rejected}).items() if rows.height}


def originals(files: Sequence[StagedFile]) -> list[StagedFile]:
    """The files without those that are a copy of an earlier one."""
    first: dict[Path, StagedFile] = {}
    for file in files:
        first.setdefault(file.folder, file)
    return list(first.values())


def staged_rows(files: Sequence[StagedFile], shard_number: int = 0) -> pl.LazyFrame:
    """The valid rows of some files of one shape, in file order, repeats included."""
    parts = (file.valid_rows(shard_number) for file in originals(files))
    present = [part for part in parts if part is not None]
    if present:
        return pl.concat(present)
    empty = no_rows(files[0].source.reading.shape).lazy().drop("skipped", "reason")
    return empty.with_columns(file=pl.lit(""), role=pl.lit(""))


def kept_rows(files: Sequence[StagedFile], shard_number: int = 0) -> pl.LazyFrame:
    """The rows that reach the tables: `staged_rows` without repeats and contradictions."""
    shape = files[0].source.reading.shape
    rows = staged_rows(files, shard_number)
    unique_by = shape.key or shape.identity
    return rows.unique(unique_by, keep="first", maintain_order=True) if unique_by else rows
