"""How a table is built, and what its builder may use."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

import polars as pl

from resources.ledger import Ledger
from whenwhere.database import scan
from whenwhere.inputs.staging.fates import kept_rows
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.shards import Compute, Shard
from whenwhere.tables.schema import Table
from whenwhere.usage.private.release import Release

if TYPE_CHECKING:
    from resources.build import Build

Builder = Callable[..., pl.DataFrame | pl.LazyFrame]
Check = Callable[["Step"], str | None]
"""Returns what is wrong with one part of a table, or None."""
Shared = TypeVar("Shared")
_SHARED: dict[tuple[Path, str], object] = {}
_SHARING = threading.Lock()


@dataclass(frozen=True)
class Recipe:
    """A builder sees only the tables, files and settings named here, so all are fingerprinted.

    It is called with a `Step`, and with each setting under the last part of its name.
    """

    table: Table
    builder: Builder
    graph: str | None
    reads: tuple[Table, ...] = ()
    files: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()
    # Checks of the user's data. They are reported, and do not stop a run.
    warnings: tuple[Check, ...] = ()
    # Tables that must be current first, because they stage files or draw a release. Not read.
    after: tuple[Table, ...] = ()
    uses_release: bool = False
    # If set, it is only for projects whose usage log does, or does not, come from a lifelog.
    bridged: bool | None = None
    # A whole table that a cluster builds on one worker. Others are built where the run is.
    on_worker: bool = False
    # It reads every other table, does without those that are left out, and writes the report.
    sums_up: bool = False
    # Its files are staged before it is built.
    stages: bool = False


def spans_users(recipe: Recipe, recipes: Mapping[str, Recipe]) -> bool:
    """Whether a sharded table rests on one that is made from all shards, such as the fit."""
    return any(
        not read.sharded or spans_users(recipes[read.name], recipes) for read in recipe.reads
    )


@dataclass(frozen=True)
class Step:
    """What the builder or a check of one part of one table may use."""

    build: "Build"
    recipe: Recipe
    shard: Shard | None

    @property
    def compute(self) -> Compute:
        return self.build.compute

    @property
    def shard_number(self) -> int:
        return self.shard.number if self.shard else 0

    def paths(self, table: Table) -> list[Path]:
        """This step's shard of a table, or all of it if either is not sharded."""
        self._require_declared(table)
        warehouse = self.build.project.warehouse
        if self.shard and table.sharded:
            return [warehouse.path(table, self.shard)]
        return warehouse.paths(table)

    def scan(self, table: Table) -> pl.LazyFrame:
        return scan(self.paths(table))

    def read(self, table: Table) -> pl.DataFrame:
        return self.scan(table).collect()

    def work_folder(self, table: Table) -> Path:
        """A folder that belongs to the current version of a table."""
        self._require_declared(table)
        return self.build.project.work_folder(table, self.build.fingerprint(table))

    def files(self, role: str) -> StagedFiles:
        """The staged files of a role."""
        if role not in self.recipe.files:
            raise LookupError(f"{self.recipe.table.name} does not declare the files {role}")
        return self.build.project.staging_area(role).files

    def log_rows(self, role: str) -> pl.LazyFrame:
        """This shard's kept rows of a log."""
        return kept_rows(self.files(role), self.shard_number)

    def side_table(self, role: str) -> pl.DataFrame | None:
        files = self.files(role)
        return kept_rows(files).collect() if files else None

    @property
    def ledger(self) -> Ledger:
        if not self.recipe.uses_release:
            raise LookupError(f"{self.recipe.table.name} does not declare that it uses the release")
        return self.build.project.ledger

    def release(self) -> Release:
        return self.ledger.release(len(self.ledger.entries()))

    def once(self, make: Callable[[], Shared]) -> Shared:
        """What all shards of this table need alike, made by the first of them in each process."""
        key = self.build.project.folder, self.build.fingerprint(self.recipe.table)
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
