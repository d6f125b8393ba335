"""The declared tables in the store, read by shard and date."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from whenwhere.base.dates import ALL_DATES, DateRange, on_dates, overlap
from whenwhere.base.files import make_folder, replacing
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard, all_shards
from whenwhere.store import staged_log
from whenwhere.store.index import BuiltShard, Contents, Index
from whenwhere.store.parts import WHOLE, Part, scan_parts
from whenwhere.store.provenance import Provenance
from whenwhere.store.store import Store
from whenwhere.store.table_files import TableFiles
from whenwhere.tables.internal import USAGE_STATUSES
from whenwhere.tables.schema import Table


def label_of(shard: Shard | None) -> str:
    """Returns the label of a shard's parts, or of those of a table without shards."""
    return shard.key if shard else WHOLE


@dataclass(frozen=True)
class Warehouse:
    """Reads tables with `shard_count` shards. The shard of a table without any is None."""

    store: Store
    shard_count: int

    def files(self, table: Table) -> TableFiles:
        """Returns a table's files, to write or to commit them."""
        return self.store.table(table.name)

    def shards(self, table: Table) -> list[Shard | None]:
        """Returns every shard, or the single None of a table that is not sharded."""
        return [*all_shards(self.shard_count)] if table.sharded else [None]

    def index(self, table: Table) -> Index:
        """Returns a table's index, or an empty one if it is damaged or is for other shards."""
        index, count = self.files(table).index(), self.shard_count if table.sharded else 1
        return index if index.shard_count == count else Index(shard_count=count)

    def as_stored(self, table: Table) -> "Warehouse":
        """Returns the warehouse with the number of shards that the table was last built for."""
        index = self.files(table).index()
        is_sharded = table.sharded and (index.shards or index.facts)
        return replace(self, shard_count=index.shard_count) if is_sharded else self

    def is_stored(self, table: Table, shard: Shard | None) -> bool:
        """Returns whether a shard has been built, even if it has been damaged since."""
        return label_of(shard) in self.index(table).shards or self.files(table).has_damaged_index

    def built(self, table: Table, shard: Shard | None) -> BuiltShard | None:
        """Returns the record of how a shard was built, or None if it is missing or damaged."""
        index, label = self.index(table), label_of(shard)
        if self.files(table).damaged(index.parts.get(label, ())):
            return None
        if staged_log.is_view(index) and not self._has_staged_log(shard):
            return None
        return index.shards.get(label)

    def provenance(self, table: Table, shard: Shard | None) -> Provenance | None:
        """Returns what a shard was made from, or None if it is missing or damaged."""
        built = self.built(table, shard)
        return built.provenance if built else None

    def is_damaged(self, table: Table, shard: Shard | None) -> bool:
        """Returns whether a shard was built, but has lost a file or has a changed one."""
        files, parts = self.files(table), self.index(table).parts.get(label_of(shard), ())
        return files.has_damaged_index or bool(files.damaged(parts))

    def is_built(self, table: Table) -> bool:
        """Returns whether every shard of a table is there, with no damage that shows."""
        return all(self.built(table, shard) for shard in self.shards(table))

    def contents(self, table: Table, shard: Shard | None = None) -> Contents:
        """Returns the rows and their hash by date, in one shard of a dated table or in all."""
        rows, hashes = Counter[dt.date](), Counter[dt.date]()
        for label, built in self.index(table).shards.items():
            if shard is None or label == shard.key:
                for date, (count, total) in built.contents.items():
                    rows[date] += count
                    hashes[date] += total
        return {date: (rows[date], hashes[date]) for date in sorted(rows)}

    def row_count(self, table: Table, shard: Shard | None = None) -> int:
        """Returns the number of rows in one shard, or in all those that are there."""
        if staged_log.is_view(self.index(table)):
            return sum(rows for rows, _ in self.contents(table, shard).values())
        return sum(part.rows for part in self.parts(table, shard))

    def parts(
        self, table: Table, shard: Shard | None = None, dates: DateRange = ALL_DATES
    ) -> list[Part]:
        """Returns the parts with the rows of one shard or all, on these dates if it is dated."""
        index = self.index(table)
        parts = index.parts.get(shard.key, []) if shard else index.all_parts
        wanted = dates if table.dated else ALL_DATES
        own = (part for part in parts if part.has_table_rows and overlap(part.dates, wanted))
        return sorted(own, key=lambda part: (part.label, part.dates))

    def scan(
        self, table: Table, shard: Shard | None = None, dates: DateRange = ALL_DATES
    ) -> pl.LazyFrame:
        """Returns the rows of one shard or all, on these dates if the table is dated."""
        if staged_log.is_view(self.index(table)):
            return self.scan_staged_log(shard, dates)
        paths = [*map(self.files(table).path, self.parts(table, shard, dates))]
        rows = scan_parts(paths, table.schema)
        return on_dates(rows, dates, table.date_column) if table.dated else rows

    def scan_staged_log(self, shard: Shard | None, dates: DateRange) -> pl.LazyFrame:
        """Returns `usage_log` as the staged rows give it, whether or not that table is built."""
        return staged_log.scan(self.store, self.scan(USAGE_STATUSES, None, dates), shard, dates)

    def read_by_user(
        self, table: Table, shard: Shard | None, dates: DateRange = ALL_DATES
    ) -> pl.DataFrame:
        """Reads one shard of a dated table, sorted by user and date, and then as it was built."""
        rows = self.scan(table, shard, dates).collect()
        # Whole runs of rows are sorted, of which there are far fewer.
        runs = rows.select(run=pl.struct("user_id", local_date=table.date_column).rle()).unnest(
            "run"
        )
        ends = runs.unnest("value").with_columns(end=pl.col("len").cum_sum())
        ordered = ends.sort("user_id", "local_date", maintain_order=True)
        positions = pl.int_ranges(pl.col("end") - pl.col("len"), "end").explode()
        return rows[ordered.select(positions).to_series()]

    def single_file(self, table: Table, shard: Shard | None, dates: DateRange = ALL_DATES) -> Path:
        """Returns one file with a shard's rows on these dates, a user's after another's.

        Unless one part is just that, it is a copy, which lasts until the run is published.
        """
        files, parts = self.files(table), self.parts(table, shard, dates)
        is_inside = all(dates[0] <= part.dates[0] and part.dates[1] <= dates[1] for part in parts)
        if len(parts) == 1 and (is_inside or not table.dated):
            return files.path(parts[0])
        names = [part.name for part in parts], label_of(shard), ALL_DATES if is_inside else dates
        if not (path := files.scratch_folder / f"{digest(names)}.parquet").exists():
            read = self.read_by_user if table.sharded else self.scan
            make_folder(path.parent)
            with replacing(path) as temporary, temporary.open("wb") as file:
                read(table, shard, dates).lazy().sink_parquet(file, compression="lz4")
        return path

    def attachments(self, table: Table) -> Path:
        """Returns the folder of the files that a table's builder left beside its rows, if any."""
        files = self.files(table)
        parts = (part for part in self.index(table).all_parts if not part.has_table_rows)
        return max((files.path(part).parent for part in parts), default=files.scratch_folder)

    def _has_staged_log(self, shard: Shard | None) -> bool:
        """Returns whether the staged rows and statuses behind a shard of `usage_log` are whole."""
        return self.is_built(USAGE_STATUSES) and staged_log.is_whole(self.store, shard)
