"""Reads each input file once, into a folder of Parquet files: one for each shard."""

import datetime as dt
import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, cast

import polars as pl
import pyarrow.parquet

from whenwhere.database import scan
from whenwhere.files import replacing
from whenwhere.inputs.cleaning import FATES, IS_KEPT, clean_batches, no_rows
from whenwhere.inputs.reading import InputFile, about_file
from whenwhere.inputs.rules import plain_host
from whenwhere.inputs.shapes import REQUEST
from whenwhere.shards import user_keys

# Beside the shards, a folder has these parts, unless they would be empty.
_REPORTS = {
    "rejected": pl.Schema({"line": pl.Int64(), "reason": pl.String()}),
    "unmatched": pl.Schema({"host": pl.String(), "rows": pl.Int64()}),
}


class Tally(NamedTuple):
    rows_read: int = 0
    rows_skipped: int = 0
    rows_unmatched: int = 0
    rows_repeated: int = 0
    rows_rejected: int = 0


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

    @cached_property
    def _notes(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "tally.json").read_text()))

    @property
    def tally(self) -> Tally:
        return Tally(**self._notes["counts"])

    @property
    def part_hashes(self) -> dict[str, str]:
        """By shard. A shard whose rows stay the same in a changed file need not be rebuilt."""
        return cast(dict[str, str], self._notes["hashes"])

    @property
    def forgotten_keys(self) -> list[int]:
        """Of the forgotten users who have rows in it."""
        return list(self._notes["forgotten"])

    @property
    def dates(self) -> list[dt.date]:
        """The first and last of a log's valid rows, if it has any."""
        return [*map(dt.date.fromisoformat, self._notes["dates"])]

    @property
    def shard_numbers(self) -> range:
        return range(self.shard_count if self.source.reading.shape.is_log else 1)

    def valid_rows(self, shard_number: int) -> pl.LazyFrame | None:
        path = self.folder / f"{shard_number}.parquet"
        return self._named(scan([path])) if path.exists() else None

    def report(self, name: str) -> pl.LazyFrame:
        path = self.folder / f"{name}.parquet"
        return self._named(scan([path]) if path.exists() else pl.LazyFrame(schema=_REPORTS[name]))

    def _named(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.with_columns(file=pl.lit(self.source.name), role=pl.lit(self.source.role))


def stage(file: StagedFile) -> None:
    """The tally is written last: a folder without one is the remains of an interrupted run."""
    if file.is_staged:
        return
    shutil.rmtree(file.folder, ignore_errors=True)
    file.folder.mkdir(parents=True)
    counts: Counter[str] = Counter()
    forgotten: set[int] = set()
    dates: list[dt.date] = []
    with ExitStack() as stack:
        writers: dict[str, pyarrow.parquet.ParquetWriter] = {}
        batches = clean_batches(file.source.path, file.source.reading)
        while (batch := _next_batch(batches, file)) is not None:
            batch = _keyed(batch, file)
            forgotten.update(batch.filter("is_forgotten")["user_key"].unique())
            if file.source.reading.shape.is_log:
                date = pl.col("local_date").filter(IS_KEPT)
                dates += filter(None, batch.select(date.min(), last=date.max()).row(0))
            for name, rows in _split(batch, file).items():
                table = rows.to_arrow()
                if name not in writers:
                    path = stack.enter_context(replacing(file.folder / f"{name}.parquet"))
                    writer = pyarrow.parquet.ParquetWriter(
                        path,
                        table.schema,
                        compression="lz4",
                        # Dictionaries of times and lines cost more than the rest of the writing.
                        use_dictionary=rows.select(pl.col(pl.String)).columns,
                        write_statistics=False,
                    )
                    writers[name] = stack.enter_context(writer)
                writers[name].write_table(table)
            counts.update(
                rows_read=batch.height,
                rows_skipped=int(batch["skipped"].sum()),
                rows_unmatched=int(batch["unmatched"].sum()),
                rows_repeated=int((batch["repeated"] & ~batch["skipped"]).sum()),
                rows_rejected=batch["reason"].count(),
            )
    notes = {
        "counts": counts,
        "hashes": {part.stem: sha256_of(part) for part in file.folder.glob("[0-9]*.parquet")},
        "forgotten": sorted(forgotten),
        "dates": [str(min(dates)), str(max(dates))] if dates else [],
    }
    with replacing(file.folder / "tally.json") as path:
        path.write_text(json.dumps(notes))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _keyed(batch: pl.DataFrame, file: StagedFile) -> pl.DataFrame:
    """Adds `user_key` and `is_forgotten`. Such rows are skipped, even if they are invalid."""
    keys = user_keys(batch["user_id"].fill_null("")) if "user_id" in batch else pl.lit(-1)
    batch = batch.with_columns(user_key=keys)
    if not file.source.reading.forgotten:
        return batch.with_columns(is_forgotten=False)
    is_forgotten = pl.col("user_key").is_in(file.source.reading.forgotten)
    return batch.with_columns(
        pl.col("skipped") | is_forgotten,
        pl.col("unmatched") & ~is_forgotten,
        pl.when(~is_forgotten).then("reason"),
        is_forgotten=is_forgotten,
    )


def _next_batch(batches: Iterator[pl.DataFrame], file: StagedFile) -> pl.DataFrame | None:
    """Only errors of reading are put down to the file. A full disk is not its fault."""
    with about_file(file.source.name):
        return next(batches, None)


def _stored(rows: pl.DataFrame) -> pl.DataFrame:
    """A request's details can be very personal, and have done their work."""
    return rows.drop(*FATES, *REQUEST, "duration_s", strict=False)


def _split(batch: pl.DataFrame, file: StagedFile) -> dict[str, pl.DataFrame]:
    parts = {"rejected": batch.drop_nulls("reason").select("line", "reason")}
    if "host" in batch:
        hosts = batch.filter("unmatched").group_by(plain_host(pl.col("host")))
        parts["unmatched"] = hosts.agg(rows=pl.len().cast(pl.Int64))
    kept = _stored(batch.filter(IS_KEPT)).drop("is_forgotten")
    if file.source.reading.shape.is_log:
        kept = kept.with_columns(pl.col("user_key") % file.shard_count)
        by_shard = kept.partition_by("user_key", as_dict=True, include_key=False)
        parts |= {str(number): rows for (number,), rows in by_shard.items()}
    else:
        parts["0"] = kept.drop("user_key")
    return {name: rows for name, rows in parts.items() if rows.height}


def originals(files: Sequence[StagedFile]) -> list[StagedFile]:
    """The files without those that are a copy of an earlier one."""
    first: dict[Path, StagedFile] = {}
    for file in files:
        first.setdefault(file.folder, file)
    return list(first.values())


def staged_rows(files: Sequence[StagedFile], shard_number: int = 0) -> pl.LazyFrame:
    """The valid rows of some files of one shape, in file order, repeats included."""
    parts = (file.valid_rows(shard_number) for file in originals(files))
    if present := [part for part in parts if part is not None]:
        return pl.concat(present)
    empty = _stored(no_rows(files[0].source.reading.shape))
    return empty.lazy().with_columns(file=pl.lit(""), role=pl.lit(""))
