"""The stored tables: a Parquet file per table and shard.

New parts wait in `pending/` until all that were asked for are written, so that a run which is cut
short leaves each table as it was, and the next run finds its work.
"""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow.parquet

from whenwhere.base.database import parquet_pattern, scan
from whenwhere.base.files import make_folder, replacing, sync
from whenwhere.base.shards import Shard, all_shards
from whenwhere.store.provenance import Provenance
from whenwhere.tables.schema import Table

_PROVENANCE_KEY = "whenwhere"
_WHOLE = "all"


@dataclass(frozen=True)
class Warehouse:
    """Reads and writes the parts of tables. A part is a shard, or None for an unsharded table."""

    folder: Path
    shard_count: int

    @property
    def pending(self) -> "Warehouse":
        """Returns the warehouse in which new parts wait for the rest of their table."""
        return Warehouse(self.folder.with_name("pending"), self.shard_count)

    def parts(self, table: Table) -> list[Shard | None]:
        """Returns every shard, or the single None of a table that is not sharded."""
        return [*all_shards(self.shard_count)] if table.sharded else [None]

    def path(self, table: Table, part: Shard | None) -> Path:
        """Returns the path of a part's file, whether or not the file is there."""
        return self.folder / table.name / f"{part.key if part else _WHOLE}.parquet"

    def paths(self, table: Table) -> list[Path]:
        """Returns the paths of all the parts of a table, in order."""
        return [self.path(table, part) for part in self.parts(table)]

    def pattern(self, table: Table, names: str = "*") -> str:
        """Returns a DuckDB glob for a table's files, with signs in the folder's name escaped."""
        return f"{parquet_pattern(self.folder / table.name)}/{names}.parquet"

    def is_built(self, table: Table) -> bool:
        """Returns whether every part of a table is there and can be opened."""
        return all(_metadata(path) for path in self.paths(table))

    def is_damaged(self, table: Table, part: Shard | None) -> bool:
        """Returns whether a part's file is there, but is cut short or is none of ours."""
        return self.path(table, part).exists() and not self.provenance(table, part)

    def as_stored(self, table: Table) -> "Warehouse":
        """Returns the warehouse with the number of shards that the table was last built for."""
        shard = next((self.folder / table.name).glob("[0-9]*of*.parquet"), None)
        return Warehouse(self.folder, Shard.from_key(shard.stem).total) if shard else self

    def provenance(self, table: Table, part: Shard | None) -> Provenance | None:
        """Returns what a part was made from, or None if the part is missing or damaged."""
        metadata = _metadata(self.path(table, part))
        stored = metadata.metadata[_PROVENANCE_KEY.encode()] if metadata else None
        return Provenance.model_validate_json(stored) if stored else None

    def row_count(self, table: Table, part: Shard | None) -> int:
        """Returns a part's rows from its footer, or 0 if the part is missing or damaged."""
        metadata = _metadata(self.path(table, part))
        return int(metadata.num_rows) if metadata else 0

    def total_rows(self, table: Table) -> int:
        """Returns the number of rows in those parts of a table that are there."""
        return sum(self.row_count(table, part) for part in self.parts(table))

    def write(
        self,
        table: Table,
        part: Shard | None,
        rows: pl.DataFrame | pl.LazyFrame,
        provenance: Provenance,
    ) -> None:
        """Writes one part. Rows that break the declaration raise, and the old file stays."""
        path = self.path(table, part)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            self.write_file(temporary, table.conform(rows), provenance)
            if missing := table.missing_values(scan([temporary]), _complete_columns(temporary)):
                raise ValueError(f"{table.name} may not have nulls in {', '.join(missing)}")

    @staticmethod
    def write_file(path: Path, rows: pl.LazyFrame, provenance: Provenance) -> None:
        """Writes rows and their provenance to a Parquet file, without checking them."""
        metadata = {_PROVENANCE_KEY: provenance.model_dump_json()}
        # Given a path, Polars may still create the file after the query has failed.
        with path.open("wb") as file:
            try:
                rows.sink_parquet(file, compression="lz4", metadata=metadata)
            except pl.exceptions.ComputeError as error:
                # Polars reports a full disk as a broken file.
                if code := re.search(r"\(os error (\d+)\)", str(error)):
                    raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
                raise

    def publish(self, table: Table, parts: Iterable[Shard | None]) -> None:
        """Moves pending parts into place, and deletes files of another number of shards."""
        folder = self.folder / table.name
        make_folder(folder)
        # These go first: after a crash in between, a missing part makes the next run finish.
        for path in set(folder.iterdir()) - set(self.paths(table)):
            path.unlink(missing_ok=True)
        for part in parts:
            self.pending.path(table, part).replace(self.path(table, part))
        sync(folder)
        shutil.rmtree(self.pending.folder / table.name, ignore_errors=True)


def _complete_columns(path: Path) -> set[str]:
    """Returns the columns in which the file's footer counts no null."""
    metadata = pyarrow.parquet.read_metadata(path)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    return {
        metadata.schema.column(at).path
        for at in range(metadata.num_columns)
        if all(getattr(g.column(at).statistics, "null_count", None) == 0 for g in groups)
    }


def _metadata(path: Path) -> pyarrow.parquet.FileMetaData | None:
    """Returns a Parquet file's footer, or None if the file is missing, damaged or none of ours."""
    try:
        metadata = pyarrow.parquet.read_metadata(path)
    except PermissionError:
        raise
    except (OSError, pyarrow.ArrowInvalid):
        return None
    return metadata if _PROVENANCE_KEY.encode() in (metadata.metadata or {}) else None
