"""The staged files that the settings name, and their rows."""

import datetime as dt
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.base.files import read_cache, write_json
from whenwhere.base.fingerprints import digest
from whenwhere.base.last_date import Day, Days, count_days
from whenwhere.inputs import shapes
from whenwhere.inputs.staging.file_groups import stored_schema
from whenwhere.inputs.staging.manifest import ALL_DATES, DateRange, FileGroup, StagedFile
from whenwhere.inputs.staging.roster import Roster
from whenwhere.inputs.staging.strays import plausible_dates, sparing_the_many
from whenwhere.inputs.staging.writer import REPORTS

CLOCKS_FILE = "clocks.json"


@dataclass(frozen=True, eq=False)
class StagedFiles:
    """Those of one role. Each of `files` has the `role` of the source that names it now."""

    area: Path
    file_groups: list[FileGroup]
    files: list[StagedFile]
    # The shape where there are no files.
    usual_shape: str
    shard_count: int
    # From `from` to `to`.
    dates: DateRange
    # Of a study's sensor log. Its stored shards are then of devices, and its tables' of people.
    roster: Roster | None = None
    # Those whose rows are all replaced. They are not among `files`.
    replaced: tuple[StagedFile, ...] = ()
    # A release does without, since which rows are strays depends on rows that it does not count.
    rejects_strays: bool = True

    def __bool__(self) -> bool:
        return bool(self.files)

    @property
    def shape(self) -> shapes.Shape:
        """The shape of the rows."""
        shape: shapes.Shape = getattr(shapes, self._shape_name)
        return shape

    @property
    def shard_numbers(self) -> range:
        """A side table has one shard."""
        return range(self.shard_count)

    @property
    def h3_resolution(self) -> int | None:
        """That of a usage log whose locations are cells; None if they are ids."""
        return next((file.h3_resolution for file in self.files if file.rows_read), None)

    @cached_property
    def originals(self) -> list[StagedFile]:
        """The files without those that are an exact copy of another, in the order of names."""
        first: dict[object, StagedFile] = {}
        for file in sorted(self.files, key=lambda f: (f.is_dropped, f.state != "present", f.name)):
            first.setdefault((file.content_sha256, file.reader), file)
        return sorted(first.values(), key=lambda file: (file.name, file.file_id))

    @cached_property
    def are_stored_in_order(self) -> bool:
        """Whether the rows of `originals` are scanned in their order."""
        ranks = {file.file_id: rank for rank, file in enumerate(self.originals)}
        ids = (file.file_id for file_group in self.file_groups for file in file_group.files)
        stored = [ranks[file_id] for file_id in ids if file_id in ranks]
        return stored == sorted(stored)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with the files' names and rows."""
        return digest([(f.role, f.name, f.file_id, f.contents) for f in self.originals])

    @cached_property
    def rows_by_date(self) -> dict[dt.date, int]:
        """A log's valid rows on each local date from `from` to `to`."""
        counts: Counter[dt.date] = Counter()
        for file in self.originals:
            counts.update(file.contents.rows_by_date)
        return {
            day: n for day, n in sorted(counts.items()) if self.dates[0] <= day <= self.dates[1]
        }

    @cached_property
    def day_summaries(self) -> dict[dt.date, tuple[int, int]]:
        """For each of those dates, its rows and a hash of them."""
        hashes: Counter[dt.date] = Counter()
        for file in self.originals:
            hashes.update(file.contents.hashes_by_date)
        return {date: (rows, hashes[date]) for date, rows in self.rows_by_date.items()}

    @cached_property
    def days(self) -> Days:
        """The clocks and rows on each of those dates. A date is counted again when its rows change.

        It has no dates while the rows to be counted are damaged.
        """
        keys = {date: digest([date, summary]) for date, summary in self.day_summaries.items()}
        known = read_cache(self.area / CLOCKS_FILE)
        if new := {date for date, key in keys.items() if key not in known}:
            holding = [f for f in self.originals if not new.isdisjoint(f.contents.rows_by_date)]
            files, is_new = replace(self, files=holding), pl.col("local_date").is_in(sorted(new))
            if any(
                file_group.damaged_parts(self.area) for file_group in files._holding_file_groups
            ):
                return {}
            # Stored rows keep their shards until a run has divided them again.
            numbers = range(max(file_group.form.shard_count for file_group in self.file_groups))
            counted = count_days(files.valid_rows(number).filter(is_new) for number in numbers)
            known |= {keys[date]: day.clocks for date, day in counted.items()}
            write_json(self.area / CLOCKS_FILE, {key: known[key] for key in keys.values()})
        return {date: Day(known[keys[date]], rows) for date, rows in self.rows_by_date.items()}

    @cached_property
    def plausible_dates(self) -> DateRange:
        """Rows outside them come from a wrong clock. A given `from` or `to` settles its end."""
        if not self.rejects_strays:
            return ALL_DATES
        first, last = plausible_dates(self.rows_by_date, self.shape is shapes.SENSOR_LOG)
        if (first, last) != ALL_DATES:
            first, last = sparing_the_many(self.days, first, last)
        return (
            first if self.dates[0] == dt.date.min else dt.date.min,
            last if self.dates[1] == dt.date.max else dt.date.max,
        )

    def as_roster(self, timezone: str) -> Roster | None:
        """Of a table of participants, if there is one. A row that cannot be used raises."""
        if not self:
            return None
        for row in self.report("rejected").head(1).collect().iter_rows(named=True):
            raise UserError("{file} line {line}: {reason}.".format(**row))
        return Roster.from_rows(self.valid_rows().sort("file_rank", "line").collect(), timezone)

    def stored_shards(self, shard_number: int) -> list[int]:
        """Those that hold the rows of one shard of the tables."""
        if not self.roster:
            return [shard_number]
        return self.roster.in_shard(shard_number, self.shard_count).device_shards(self.shard_count)

    def valid_rows(self, shard_number: int = 0) -> pl.LazyFrame:
        """With `role` and `file`; repeats and the rows outside `dates` are still among them."""
        return self._scan(shard_number, stored_schema(self._shape_name))

    def report(self, name: str) -> pl.LazyFrame:
        """The `rejected` rows, or the counts of `unmatched` hosts."""
        return self._scan(name, REPORTS[name])

    def with_names(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Adds the `file_rank`, `role` and `file` of each row's `file_id`."""
        ids = self._names["file_id"]
        return rows.with_columns(
            pl.col("file_id").replace_strict(ids, values, default=None).alias(values.name)
            for values in self._names.drop("file_id")
        )

    @property
    def _shape_name(self) -> str:
        return next((file.shape for file in self.files if file.rows_read), self.usual_shape)

    @cached_property
    def _names(self) -> pl.DataFrame:
        return pl.DataFrame(
            [(file.file_id, file.role, file.name) for file in self.originals],
            {"file_id": pl.Int64, "role": pl.String, "file": pl.String},
            orient="row",
        ).with_row_index("file_rank")

    @cached_property
    def _holding_file_groups(self) -> list[FileGroup]:
        ids = set(self._names["file_id"])
        return [s for s in self.file_groups if any(file.file_id in ids for file in s.files)]

    def _scan(self, part: str | int, schema: pl.Schema) -> pl.LazyFrame:
        file_groups, file_id = self._holding_file_groups, pl.col("file_id")
        paths = [path for file_group in file_groups if (path := file_group.part(self.area, part))]
        rows = scan_parts(paths, schema)
        if sum(len(file.stored) for file_group in file_groups for file in file_group.files) > len(
            self._names
        ):
            rows = rows.filter(file_id.is_in(self._names["file_id"].implode()))
        return self.with_names(rows)


def scan_parts(paths: list[Path], schema: pl.Schema) -> pl.LazyFrame:
    """Parts of file groups. Those that an earlier version wrote may lack a column."""
    if not paths:
        return pl.LazyFrame(schema=schema)
    return pl.scan_parquet(
        paths,
        glob=False,
        hive_partitioning=False,
        schema=schema,
        missing_columns="insert",
        extra_columns="ignore",
    )
