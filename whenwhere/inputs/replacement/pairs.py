"""Finds the old and new files that have users on the same dates, and lines up their rows."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from whenwhere.base.database import query
from whenwhere.inputs.replacement.partitions import dated_partition
from whenwhere.inputs.shapes import writer_columns
from whenwhere.inputs.staging.file_groups import stored_schema
from whenwhere.inputs.staging.manifest import FileGroup, StagedFile
from whenwhere.store.parts import scan_parts
from whenwhere.store.table_files import TableFiles
from whenwhere.tables.schema import INSTANT

PAIR = ("old_id", "new_id")
PAIR_SCHEMA = pl.Schema(dict.fromkeys(PAIR, pl.Int64()))
_FILES: dict[str, pl.DataType | type[pl.DataType]] = {
    "file_id": pl.Int64,
    "content_key": pl.Int64,
    "arrival": pl.Int64,
    "name": pl.String,
    "path": pl.String,
    "is_present": pl.Boolean,
    "is_changed": pl.Boolean,
    "restored_from": pl.List(pl.Int64),
    "first_time": INSTANT,
    "last_time": INSTANT,
}
_ROWS: dict[str, pl.DataType | type[pl.DataType]] = {
    "file_id": pl.Int64,
    "time": INSTANT,
    "local_date": pl.Date,
    **dict.fromkeys(("writer", "content", "row"), pl.UInt64),
}
Wanted = Mapping[int, Collection[dt.date]]
"""Lists the dates that are wanted of each file, by the id that its rows carry."""


def row_hash() -> pl.Expr:
    """Returns a number that tells a staged row from all others."""
    return pl.struct(pl.exclude("user_key")).hash()


@dataclass(frozen=True)
class SourceFiles:
    """Holds one source's staged files. Two are compared if one of them is among `changed`."""

    area: TableFiles
    file_groups: Sequence[FileGroup]
    # The files with rows, which may all be set aside.
    files: Sequence[StagedFile]
    changed: Collection[int]

    @property
    def shard_numbers(self) -> range:
        """Returns the numbers of the shards, which are the same in every file group."""
        return range(self.file_groups[0].form.shard_count)

    @cached_property
    def dates_to_compare(self) -> Wanted:
        """Returns the dates of each file that may be in a pair, from first to last shared."""
        old = [file for file in self.files if file.state != "present"]
        changed_old = [file for file in old if file.file_id in self.changed]
        changed_new = [file for file in self.files if file.file_id in self.changed]
        shared = _shared_dates(old, changed_new) | _shared_dates(changed_old, self.files)
        wanted = {}
        for file in self.files:
            if own := shared.intersection(dates := file.contents.rows_by_date):
                wanted[file.file_id] = [date for date in dates if min(own) <= date <= max(own)]
        return wanted

    @cached_property
    def described(self) -> pl.DataFrame:
        """Returns a row for each file to compare. `path` is its dated partition, or its name."""
        rows = [
            (
                *(file.file_id, file.content_key, file.arrival, file.name),
                dated_partition(file.name) or file.name,
                *(file.state == "present", file.file_id in self.changed, file.restored_from),
                *span,
            )
            for file in self.files
            if file.file_id in self.dates_to_compare and (span := file.contents.span)
        ]
        return pl.DataFrame(rows, _FILES, orient="row")

    def rows(self, shard_number: int, wanted: Wanted) -> pl.DataFrame:
        """Returns the wanted rows of a shard, with hashes of their `writer`, `content` and `row`.

        The writer is the user, a sensor on one of the user's devices, or in totals the location.
        """
        parts = [pl.LazyFrame(schema=_ROWS)]
        for file_group in self.file_groups:
            ids = [row_id for f in file_group.files for row_id in f.stored if row_id in wanted]
            if ids and (path := file_group.part(self.area, shard_number)):
                schema = stored_schema(file_group.files[0].shape)
                writer = pl.struct(
                    *writer_columns(schema.names()), pl.selectors.matches("^device$")
                )
                rows = scan_parts([path], schema).filter(pl.col("file_id").is_in(ids))
                rows = rows.join(by_date(wanted, ids), on=("file_id", "local_date"), how="semi")
                parts.append(
                    rows.select(
                        *("file_id", "time", "local_date"),
                        writer=writer.hash(),
                        content=pl.struct(pl.exclude("file_id", "line")).hash(),
                        row=row_hash(),
                    )
                )
        return pl.concat(parts).collect()

    def paired_rows(self, shard_number: int) -> pl.DataFrame:
        """Returns the rows of both files of each pair, as `paired_rows.sql` describes them."""
        arrivals = {file.content_key: file.arrival for file in self.files}
        dates = set[dt.date]().union(*self.dates_to_compare.values())
        aside = {
            file.set_aside_id(key): (file.arrival, arrivals.get(key, 0))
            for file in self.files
            for key, rows in file.set_aside.items()
            if not dates.isdisjoint(rows.contents.rows_by_date)
        }
        periods: list[tuple[int | None, ...]] = [
            (row_id, *period) for row_id, period in aside.items()
        ]
        periods += [(file.file_id, file.arrival, None) for file in self.files]
        columns = dict.fromkeys(("file_id", "arrival", "replacement"), pl.Int64)
        tables = {
            "files": self.described,
            "periods": pl.DataFrame(periods, columns, orient="row"),
            "staged": self.rows(
                shard_number, {**self.dates_to_compare, **dict.fromkeys(aside, dates)}
            ),
        }
        return query("inputs/paired_rows", tables)


def by_date(wanted: Wanted, ids: Collection[int]) -> pl.LazyFrame:
    """Returns a row for each wanted date of these files."""
    days = [(row_id, date) for row_id in ids for date in wanted[row_id]]
    return pl.LazyFrame(days, {"file_id": pl.Int64, "local_date": pl.Date}, orient="row")


def _shared_dates(old: Sequence[StagedFile], new: Sequence[StagedFile]) -> set[dt.date]:
    """Returns the dates on which one of `new` has rows, and came no earlier than one of `old`."""
    earliest: dict[dt.date, int] = {}
    for file in sorted(old, key=lambda file: -file.arrival):
        earliest |= dict.fromkeys(file.contents.rows_by_date, file.arrival)
    return {
        date
        for file in new
        for date in file.contents.rows_by_date.keys() & earliest.keys()
        if earliest[date] < file.arrival + (file.state == "present")
    }
