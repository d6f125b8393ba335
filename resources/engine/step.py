"""What a builder or a check may use."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.files import make_folder, replacing
from whenwhere.base.shards import Compute, Shard, user_keys
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.privacy.traces.release import Release
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.ledger import Ledger
from whenwhere.tables.schema import Table

Shared = TypeVar("Shared")
_SHARED: dict[tuple[Path, str], object] = {}
_SHARING = threading.Lock()


@dataclass(frozen=True)
class Step:
    """A step gives the builder or a check of one part of a table what its recipe declares."""

    plan: Plan
    recipe: Recipe
    shard: Shard | None

    @property
    def compute(self) -> Compute:
        """Returns the back end, for a builder that spreads its own work over the shards."""
        return self.plan.compute

    @property
    def shard_number(self) -> int:
        """Returns the number of this step's shard, or 0 for a table that is not sharded."""
        return self.shard.number if self.shard else 0

    def paths(self, table: Table) -> list[Path]:
        """Returns the file of this step's shard of a table, or all if either is not sharded."""
        self._require_declared(table)
        warehouse = self.plan.project.warehouse
        if self.shard and table.sharded:
            return [warehouse.path(table, self.shard)]
        return warehouse.paths(table)

    def read_if_possible(self, table: Table) -> pl.DataFrame:
        """Reads a table as `read` does, or no rows if this kind of usage log cannot give it."""
        return self.read(table) if table in self.recipe.reads else pl.DataFrame(schema=table.schema)

    def scan(self, table: Table) -> pl.LazyFrame:
        """Returns this step's shard of a table, or all of it as in `paths`, as a lazy frame."""
        return scan(self.paths(table))

    def read(self, table: Table) -> pl.DataFrame:
        """Reads this step's shard of a table, or all of it as in `paths`, into memory."""
        return self.scan(table).collect()

    def work_folder(self, table: Table) -> Path:
        """Returns the folder for working files that belongs to the current version of a table."""
        self._require_declared(table)
        return self.plan.project.work_folder(table, self.plan.fingerprint(table))

    def carried_folder(self, table: Table) -> Path:
        """Returns a folder that outlasts a table's versions, for what a night hands to the next.

        What is about people goes in Parquet files with a `user_id`, which is how `forget` finds
        it, and `resources/carried.py` must know their columns of times. Their number of shards
        may have changed since they were written.
        """
        self._require_declared(table)
        make_folder(folder := self.plan.project.carried / table.name)
        return folder

    def carry(self, rows: pl.DataFrame) -> None:
        """Hands rows of this shard's users to the table's next build."""
        folder, warehouse = self.carried_folder(self.recipe.table), self.plan.project.warehouse
        with replacing(folder / self.paths(self.recipe.table)[0].name) as path:
            rows.write_parquet(path)
        current = {folder / path.name for path in warehouse.paths(self.recipe.table)}
        if all(path.exists() for path in current):
            for path in set(folder.glob("*.parquet")) - current:
                path.unlink(missing_ok=True)

    def carried_rows(self, table: Table) -> pl.DataFrame | None:
        """Returns what `carry` last stored for this shard's users, or None if lost or damaged."""
        folder = self.carried_folder(table)
        own = folder / self.paths(table)[0].name
        paths = [own] if own.exists() else [*folder.glob("*.parquet")]
        try:
            rows = scan(paths).collect() if paths else None
        except pl.exceptions.PolarsError:
            return None
        if rows is None or paths == [own] or not self.shard:
            return rows
        rows = self.own_rows(rows)
        return rows if rows.height else None

    def own_rows(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows whose `user_id` belongs to this shard, even users with no data."""
        if not self.shard:
            return rows
        return rows.filter(user_keys(rows["user_id"]) % self.shard.total == self.shard.number)

    def setting(self, name: str) -> Any:  # noqa: ANN401
        """Returns the value of a declared setting. A builder also gets these as arguments."""
        if name not in self.recipe.settings:
            raise LookupError(f"{self.recipe.table.name} does not declare the setting {name}")
        return self.plan.project.settings.lookup(name)

    def earlier_rows(self) -> pl.DataFrame | None:
        """Returns this part's rows as they were last built, or None if it was never built."""
        table, warehouse = self.recipe.table, self.plan.project.warehouse
        return self.read(table) if warehouse.provenance(table, self.shard) else None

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

    def log_rows(self, role: str) -> pl.LazyFrame:
        """Returns this shard's kept rows of a log, such as `usage`."""
        return kept_rows(self.files(role), self.shard_number)

    def totals(self) -> pl.LazyFrame:
        """Returns all kept rows of a usage log that has only totals."""
        files = self.files("usage")
        return pl.concat(kept_rows(files, number) for number in files.shard_numbers)

    def side_table(self, role: str) -> pl.DataFrame | None:
        """Returns the kept rows of a side table, or None if the settings name none."""
        files = self.files(role)
        return kept_rows(files).collect() if files else None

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

    def _require_declared(self, table: Table) -> None:
        if table not in (self.recipe.table, *self.recipe.reads):
            raise LookupError(
                f"{self.recipe.table.name} does not declare that it reads {table.name}"
            )
