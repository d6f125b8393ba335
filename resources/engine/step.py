"""What a builder or a check may use."""

import datetime as dt
import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar, cast

import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.dates import ALL_DATES, DateRange
from whenwhere.base.shards import Compute, Shard, user_keys
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.inputs.staging.towers import Towers
from whenwhere.privacy.traces.release import Release
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.ledger import Ledger
from whenwhere.store.warehouse import Warehouse
from whenwhere.store.writing import Written, write_rows
from whenwhere.tables.internal import STATE_TABLES
from whenwhere.tables.schema import Table
from whenwhere.tables.usage import USAGE_LOG

NEXT_ID = "next_id"
"""Names the carried fact that is above every id that has ever been given out."""
Shared = TypeVar("Shared")
_SHARED: dict[tuple[Path, str], object] = {}
_SHARING = threading.Lock()


def drop_shared() -> None:
    """Lets go of what `Step.once` has made in this process."""
    with _SHARING:
        _SHARED.clear()


@dataclass(frozen=True)
class Step:
    """A step gives a builder or a check what its recipe declares, for one shard and some dates."""

    plan: Plan
    recipe: Recipe
    shard: Shard | None
    # It sees only these dates of the logs and of dated tables.
    dates: DateRange = ALL_DATES
    # Of the rows that a builder returns for a dated table, only those on these dates are kept.
    own_dates: DateRange = ALL_DATES
    is_building: bool = False
    # What `carry` has written, which is committed with the builder's own rows.
    handed_on: list[Written] = field(default_factory=list)

    @property
    def compute(self) -> Compute:
        """Returns the back end, for a builder that spreads its own work over the shards."""
        return self.plan.compute

    @property
    def shard_number(self) -> int:
        """Returns the number of this step's shard, or 0 for a table that is not sharded."""
        return self.shard.number if self.shard else 0

    def on(self, dates: DateRange) -> "Step":
        """Returns the same step with a view of other dates."""
        return replace(self, dates=dates)

    def scan(self, table: Table) -> pl.LazyFrame:
        """Returns this step's shard of a table, or all if either is not sharded, in no order.

        The location ids of `usage_log` come as the table of towers resolves them.
        """
        return self._scan(table, self._shard_of(table))

    def shard_scans(self, table: Table) -> list[pl.LazyFrame]:
        """Returns each of the shards that `scan` would join."""
        return [self._scan(table, shard) for shard in self._shards_of(table)]

    def paths(self, table: Table) -> list[Path]:
        """Returns a file for each of those shards, with a user's rows together and in order."""
        work = functools.partial(self._warehouse.single_file, table, dates=self.dates)
        shards = self._shards_of(table)
        return [*(self.compute.map if table.dated and len(shards) > 1 else map)(work, shards)]

    def part_paths(self, table: Table) -> list[Path]:
        """Returns the files that hold this step's shard of a table on all dates, in no order."""
        parts = self._warehouse.parts(table, self._shard_of(table))
        return [*map(self._warehouse.files(table).path, parts)]

    def read(self, table: Table) -> pl.DataFrame:
        """Reads the rows of `paths` into memory."""
        return (scan(self.paths(table)) if table.dated else self.scan(table)).collect()

    def read_if_possible(self, table: Table) -> pl.DataFrame:
        """Reads a table as `read` does, or no rows if this kind of usage log cannot give it."""
        return self.read(table) if table in self.recipe.inputs else table.schema.to_frame()

    def rows_by_date(self, table: Table) -> dict[dt.date, int]:
        """Returns how many rows `scan` would give of a dated table on each of all its dates."""
        contents = self._warehouse.contents(table, self._shard_of(table))
        return {date: rows for date, (rows, _) in contents.items()}

    def work_folder(self, table: Table) -> Path:
        """Returns the folder of the files that a table without shards keeps beside its rows.

        Its builder writes them there, and finds what a killed build of the same version has left.
        """
        self._shard_of(table)
        if self.is_building and table == self.recipe.table:
            return self.plan.unfinished_folder(table)
        return self._warehouse.attachments(table)

    def carry(
        self,
        table: Table,
        rows: pl.DataFrame | pl.LazyFrame,
        *,
        shard: Shard | None = None,
        dates: DateRange = ALL_DATES,
        **facts: object,
    ) -> None:
        """Hands rows, and facts that name nobody, to the next build, in place of the last ones.

        A builder without shards must name the `shard` of a sharded table.
        """
        if table not in self.recipe.carries:
            raise LookupError(
                f"{self.recipe.table.name} does not declare that it carries {table.name}"
            )
        written = write_rows(self._warehouse, table, shard or self._shard_of(table), rows, dates)
        self.handed_on.append(replace(written, facts=facts))

    def carried_rows(self, table: Table) -> pl.DataFrame | None:
        """Returns what was last handed on for this shard's users, or None if nothing was."""
        is_there = self._warehouse.built(table, self._shard_of(table))
        return self.read(table) if is_there else None

    def carried_facts(self, table: Table) -> dict[str, Any]:
        """Returns the facts that were handed on with a table's rows."""
        facts, state = self._warehouse.files(table).index().facts, self.plan.project.state
        if state and state.next_ids.get(table.name, 0) > facts.get(NEXT_ID, 0):
            return facts | {NEXT_ID: state.next_ids[table.name]}
        return facts

    def own_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows whose `user_id` belongs to this shard, even users with no data."""
        if not self.shard:
            return rows
        return rows.filter(user_keys(rows["user_id"]) % self.shard.total == self.shard.number)

    def setting(self, name: str) -> Any:  # noqa: ANN401
        """Returns the value of a declared setting. A builder also gets these as arguments."""
        if name not in self.recipe.settings:
            raise LookupError(f"{self.recipe.table.name} does not declare the setting {name}")
        return self.plan.project.setting(name)

    def earlier_rows(self) -> pl.DataFrame | None:
        """Returns this shard's rows on these dates as they were last built, if they were."""
        table = self.recipe.table
        return self.scan(table).collect() if self._warehouse.built(table, self.shard) else None

    @property
    def is_refit(self) -> bool:
        """Tells whether `run --refit` has asked for a fit from nothing."""
        state = self.plan.project.state
        return state is not None and state.refits_asked > state.refits_done

    def files(self, role: str) -> StagedFiles:
        """Returns the staged files of one declared input setting, such as `usage.zones`."""
        if role not in self.recipe.files:
            raise LookupError(f"{self.recipe.table.name} does not declare the files {role}")
        return self.plan.project.staged_files(role)

    def staged_log(self) -> pl.LazyFrame:
        """Returns this shard's kept rows of the usage log."""
        self.files("usage")
        return self._warehouse.scan_staged_log(self.shard, self.dates)

    def totals(self) -> pl.LazyFrame:
        """Returns the kept rows of a usage log that has only totals."""
        files = self.files("usage")
        return pl.concat(kept_rows(files, number, self.dates) for number in files.shard_numbers)

    def side_table(self, role: str) -> pl.DataFrame | None:
        """Returns the kept rows of a side table, or None if the settings name none.

        The table of towers comes with one row for each location, and others with its present ids.
        """
        if not (files := self.files(role)):
            return None
        towers = self._towers if "location_id" in files.shape.columns else None
        if towers and role == "usage.locations":
            return towers.locations
        rows = kept_rows(files).collect()
        return towers.under_present_ids(rows) if towers else rows

    def while_in_service(self, rows: pl.LazyFrame, date: pl.Expr) -> pl.LazyFrame:
        """Drops rows made from the usage log whose `date` is after their location has closed."""
        return self._towers.while_in_service(rows, date) if self._towers else rows

    @property
    def last_dates(self) -> pl.DataFrame | None:
        """Returns the `last_date` of each location of the usage log that closes, if any may."""
        return self._towers.last_dates if self._towers else None

    @property
    def ledger(self) -> Ledger:
        """Returns the ledger of releases, if the recipe declares that it uses either kind."""
        if not (self.recipe.uses_release or self.recipe.uses_aggregates):
            raise LookupError(f"{self.recipe.table.name} does not declare that it uses the release")
        return self.plan.project.ledger

    def release(self) -> Release:
        """Reads the latest release of traces."""
        return self.ledger.release()

    def once(self, make: Callable[[], Shared]) -> Shared:
        """Returns `make()`, which each process calls once for all shards of this table."""
        key = self.plan.project.folder, self.plan.fingerprint(self.recipe.table)
        with _SHARING:
            if key not in _SHARED:
                _SHARED.clear()
                _SHARED[key] = make()
            return cast(Shared, _SHARED[key])

    @property
    def _warehouse(self) -> Warehouse:
        return self.plan.project.warehouse

    @property
    def _towers(self) -> Towers | None:
        """Returns what the log's location ids mean, which is part of the log's own fingerprint."""
        return self.plan.project.staged_files("usage").towers

    def _scan(self, table: Table, shard: Shard | None) -> pl.LazyFrame:
        rows = self._warehouse.scan(table, shard, self.dates)
        return self._towers.resolve(rows) if table == USAGE_LOG and self._towers else rows

    def _shard_of(self, table: Table) -> Shard | None:
        """Returns the shard of a table that this step reads, or None for all of it."""
        if table not in (self.recipe.table, *self.recipe.inputs, *STATE_TABLES):
            raise LookupError(
                f"{self.recipe.table.name} does not declare that it reads {table.name}"
            )
        return self.shard if table.sharded else None

    def _shards_of(self, table: Table) -> list[Shard | None]:
        return [shard] if (shard := self._shard_of(table)) else self._warehouse.shards(table)
