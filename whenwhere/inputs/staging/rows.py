"""The staged files that the settings name, and their rows."""

import datetime as dt
import itertools
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from whenwhere.base.dates import ALL_DATES, Block, DateRange, cut_log, each_date, on_dates, overlap
from whenwhere.base.errors import UserError
from whenwhere.base.files import read_cache, write_json
from whenwhere.base.fingerprints import digest
from whenwhere.base.last_date import Day, Days, count_days, first_of_last_days, latest_possible_date
from whenwhere.inputs import shapes
from whenwhere.inputs.parsing.rollover import SHORTEST_SILENCE
from whenwhere.inputs.staging.file_groups import stored_schema
from whenwhere.inputs.staging.manifest import FileGroup, StagedFile
from whenwhere.inputs.staging.roster import Roster
from whenwhere.inputs.staging.strays import plausible_dates, sparing_the_many
from whenwhere.inputs.staging.towers import Towers
from whenwhere.inputs.staging.writer import REPORTS
from whenwhere.store.parts import scan_parts
from whenwhere.store.table_files import TableFiles

CLOCKS_FILE = "clocks.json"
_MIN_BLOCK_DAYS, _MARGIN_DAYS = 16, 2


@dataclass(frozen=True, eq=False)
class StagedFiles:
    """Gives the rows of one role's staged files. Each file has its present source's `role`."""

    area: TableFiles
    file_groups: list[FileGroup]
    files: list[StagedFile]
    # The shape where there are no files.
    usual_shape: str
    shard_count: int
    # From `from` to `to`.
    dates: DateRange
    # Of a study's sensor log. Its stored shards are then of devices, and its tables' of people.
    roster: Roster | None = None
    # Of a usage log whose table of towers has periods. They say what its location ids mean.
    towers: Towers | None = None
    # The files whose rows are all replaced. They are not among `files`.
    replaced: tuple[StagedFile, ...] = ()
    # A release does without, since which rows are strays depends on rows that it does not count.
    rejects_strays: bool = True

    def __bool__(self) -> bool:
        return bool(self.files)

    @property
    def shape(self) -> shapes.Shape:
        """Returns the shape of the rows."""
        name = next((file.shape for file in self.files if file.rows_read), self.usual_shape)
        shape: shapes.Shape = getattr(shapes, name)
        return shape

    @property
    def shard_numbers(self) -> range:
        """Returns the numbers of the shards. A side table has one."""
        return range(self.shard_count)

    @property
    def h3_resolution(self) -> int | None:
        """Returns the H3 resolution of a usage log's locations, or None if they are ids."""
        return next((file.h3_resolution for file in self.files if file.rows_read), None)

    @cached_property
    def originals(self) -> list[StagedFile]:
        """Returns the files but those that are an exact copy of another, in order of name."""
        first: dict[object, StagedFile] = {}
        for file in sorted(self.files, key=lambda f: (f.is_dropped, f.state != "present", f.name)):
            first.setdefault((file.content_sha256, file.reader), file)
        return sorted(first.values(), key=lambda file: (file.name, file.file_id))

    @cached_property
    def are_stored_in_order(self) -> bool:
        """Returns whether a scan gives the rows of `originals` in the order of that list."""
        ranks = {file.file_id: rank for rank, file in enumerate(self.originals)}
        ids = (file.file_id for file_group in self.file_groups for file in file_group.files)
        stored = [ranks[file_id] for file_id in ids if file_id in ranks]
        return stored == sorted(stored)

    @cached_property
    def fingerprint(self) -> str:
        """Returns a digest that changes with the files' names and rows."""
        return digest([(f.role, f.name, f.file_id, f.contents) for f in self.originals])

    @property
    def ids_digest(self) -> str:
        """Returns a digest of how the towers change location ids, or the empty text."""
        return self.towers.fingerprint if self.towers else ""

    @cached_property
    def rows_by_date(self) -> dict[dt.date, int]:
        """Returns the number of a log's valid rows on each local date from `from` to `to`."""
        counts: Counter[dt.date] = Counter()
        for file in self.originals:
            counts.update(file.contents.rows_by_date)
        return {
            day: n for day, n in sorted(counts.items()) if self.dates[0] <= day <= self.dates[1]
        }

    @cached_property
    def day_summaries(self) -> dict[dt.date, tuple[int, int]]:
        """Returns the number and a hash of the rows on each date of `rows_by_date`."""
        hashes: Counter[dt.date] = Counter()
        for file in self.originals:
            hashes.update(file.contents.hashes_by_date)
        return {date: (rows, hashes[date]) for date, rows in self.rows_by_date.items()}

    @cached_property
    def days(self) -> Days:
        """Returns the clocks and rows on each date, and counts again where rows have changed.

        It returns no dates while the rows to be counted are damaged.
        """
        keys = {date: digest([date, summary]) for date, summary in self.day_summaries.items()}
        known = read_cache(self.area.cache_folder / CLOCKS_FILE)
        if new := {date for date, key in keys.items() if key not in known}:
            holding = [f for f in self.originals if not new.isdisjoint(f.contents.rows_by_date)]
            files, is_new = replace(self, files=holding), pl.col("local_date").is_in(sorted(new))
            if any(group.damaged_parts(self.area) for group in files._holding_file_groups):
                return {}
            # Stored rows keep their shards until a run has divided them again.
            numbers = range(max(file_group.form.shard_count for file_group in self.file_groups))
            counted = count_days(files.valid_rows(number).filter(is_new) for number in numbers)
            known |= {keys[date]: day.clocks for date, day in counted.items()}
            write_json(
                self.area.cache_folder / CLOCKS_FILE, {key: known[key] for key in keys.values()}
            )
        return {date: Day(known[keys[date]], rows) for date, rows in self.rows_by_date.items()}

    @cached_property
    def plausible_dates(self) -> DateRange:
        """Returns the dates outside which a clock is wrong. `from` or `to` opens its own end."""
        if not self.rejects_strays:
            return ALL_DATES
        first, last = plausible_dates(self.rows_by_date, self.shape is shapes.SENSOR_LOG)
        if (first, last) != ALL_DATES:
            first, last = sparing_the_many(self.days, first, last)
        return (
            first if self.dates[0] == dt.date.min else dt.date.min,
            last if self.dates[1] == dt.date.max else dt.date.max,
        )

    @cached_property
    def blocks(self) -> list[Block]:
        """Returns the blocks of dates whose rows are judged together.

        A reading is judged by those around it, and a position by its user's others. Any other row
        of a usage log needs only its own date.
        """
        if self.shape is shapes.SENSOR_LOG:
            first, last = self.plausible_dates
            dates = [date for date in self.rows_by_date if first <= date <= last]
            # Readings that GPS has dated 1,024 weeks early must be seen with those that follow.
            may_slip = any(b - a > SHORTEST_SILENCE for a, b in itertools.pairwise(dates))
            return cut_log({} if may_slip else self.rows_by_date, _MIN_BLOCK_DAYS, _MARGIN_DAYS)
        if self.h3_resolution is not None:
            return cut_log(self.rows_by_date, min_days=1, margin_days=0)
        return each_date(self.rows_by_date)

    def first_kept_date(self, keep_days: int | None) -> dt.date:
        """Returns the first of the log's last `keep_days` dates, or `date.min` if all stay.

        Deleting cannot be undone, so neither a stray nor a date in the future is counted from.
        """
        if not (keep_days and self.shape.is_log):
            return dt.date.min
        last_possible = min(self.plausible_dates[1], latest_possible_date())
        days = {date: day for date, day in self.days.items() if date <= last_possible}
        return first_of_last_days(days, keep_days) if days else dt.date.min

    def as_roster(self, timezone: str) -> Roster | None:
        """Returns a table of participants as a roster, if it has files. A rejected row raises."""
        if not self:
            return None
        for row in self.report("rejected").head(1).collect().iter_rows(named=True):
            raise UserError("{file} line {line}: {reason}.".format(**row))
        return Roster.from_rows(self.valid_rows().sort("file_rank", "line").collect(), timezone)

    def stored_shards(self, shard_number: int) -> list[int]:
        """Returns the staged shards that hold the rows of one shard of the tables."""
        if not self.roster:
            return [shard_number]
        return self.roster.in_shard(shard_number, self.shard_count).device_shards(self.shard_count)

    def valid_rows(self, shard_number: int = 0, dates: DateRange = ALL_DATES) -> pl.LazyFrame:
        """Returns a shard's valid rows on some dates, with `role` and `file`, even repeats."""
        return on_dates(self._scan(shard_number, stored_schema(self.shape.name), dates), dates)

    def report(self, name: str) -> pl.LazyFrame:
        """Returns the `rejected` rows, or the counts of `unmatched` hosts."""
        return self._scan(name, REPORTS[name])

    def with_names(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Adds the `file_rank`, `role` and `file` of each row's `file_id`."""
        ids = self._names["file_id"]
        return rows.with_columns(
            pl.col("file_id").replace_strict(ids, values, default=None).alias(values.name)
            for values in self._names.drop("file_id")
        )

    @cached_property
    def _names(self) -> pl.DataFrame:
        """Returns the `file_rank`, `file_id`, `role` and `file` of each of `originals`."""
        return pl.DataFrame(
            [(file.file_id, file.role, file.name) for file in self.originals],
            {"file_id": pl.Int64, "role": pl.String, "file": pl.String},
            orient="row",
        ).with_row_index("file_rank")

    @cached_property
    def _holding_file_groups(self) -> list[FileGroup]:
        """Returns the file groups that hold any of `originals`."""
        ids = set(self._names["file_id"])
        return [group for group in self.file_groups if any(f.file_id in ids for f in group.files)]

    def _scan(
        self, label: str | int, schema: pl.Schema, dates: DateRange = ALL_DATES
    ) -> pl.LazyFrame:
        """Scans one part of every file group for the rows of `originals`, and adds their names."""
        file_groups, file_id = self._holding_file_groups, pl.col("file_id")
        parts = filter(None, (file_group.parts.get(str(label)) for file_group in file_groups))
        rows = scan_parts([self.area.path(p) for p in parts if overlap(p.dates, dates)], schema)
        stored_ids = sum(len(file.stored) for group in file_groups for file in group.files)
        if stored_ids > len(self._names):
            rows = rows.filter(file_id.is_in(self._names["file_id"].implode()))
        return self.with_names(rows)
