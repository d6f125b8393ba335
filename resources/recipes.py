"""How a table is built, and whether what is stored is current."""

import functools
import shutil
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import polars as pl

from resources.ledger import Ledger
from resources.project import Project
from resources.provenance import Provenance, code_fingerprint, digest
from resources.staging_area import StagingArea
from whenwhere.database import scan
from whenwhere.errors import UserError
from whenwhere.inputs.repeats import kept_rows
from whenwhere.inputs.staging import StagedFile
from whenwhere.progress import track
from whenwhere.shards import Compute, Shard
from whenwhere.tables.schema import Table
from whenwhere.usage.private.release import Release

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
        return self.build.project.work_folder(table, self.build.provenance(table))

    def files(self, role: str) -> list[StagedFile]:
        if role not in self.recipe.files:
            raise LookupError(f"{self.recipe.table.name} does not declare the files {role}")
        return self.build.project.staged_files(role)

    def staging_area(self, role: str) -> StagingArea:
        return self.build.project.staging_area(role)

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
        return self.ledger.release(self.build.project.release_number)

    def once(self, make: Callable[[], Shared]) -> Shared:
        """What all shards of this table need alike, made by the first of them in each process."""
        key = self.build.project.folder, self.build.provenance(self.recipe.table).fingerprint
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


class Build:
    """A project's recipes, and the means to follow them."""

    def __init__(self, project: Project, recipes: Mapping[str, Recipe], compute: Compute) -> None:
        self.project, self.recipes, self.compute = project, recipes, compute
        self._provenances: dict[str, Provenance] = {}

    def provenance(self, table: Table) -> Provenance:
        """What a current table is made from, worked out from the input files up."""
        if table.name not in self._provenances:
            recipe = self.recipes[table.name]
            tables = {read.name: self.provenance(read).fingerprint for read in recipe.reads}
            if recipe.uses_release:
                tables["release"] = str(self.project.release_number)
            self._provenances[table.name] = Provenance(
                inputs=tables | {role: self._files_digest(role) for role in recipe.files},
                settings={name: self.project.settings.lookup(name) for name in recipe.settings},
                code=code_fingerprint(recipe.graph),
            )
        return self._provenances[table.name]

    def stale_parts(self, table: Table, parts: list[Shard | None]) -> list[Shard | None]:
        """Those that are missing, or were made from something else."""
        current = self.provenance(table).fingerprint
        stored = (self.project.warehouse.provenance(table, part) for part in parts)
        return [
            part
            for part, provenance in zip(parts, stored, strict=True)
            if provenance is None or provenance.fingerprint != current
        ]

    def update(self, recipe: Recipe, parts: list[Shard | None]) -> list[Shard | None]:
        """Build the stale ones among `parts`, and return them."""
        with self.project.lock():
            stale = self.stale_parts(recipe.table, parts)
            if stale:
                self._require_current_inputs(recipe, stale)
            work = functools.partial(self._build_part, recipe)
            # A whole table is built in this thread, where an interrupt can reach it.
            done = self.compute.map(work, stale) if recipe.table.sharded else map(work, stale)
            for _ in track(done, recipe.table.name, len(stale), "shard"):
                pass
            _SHARED.clear()
            self.project.warehouse.remove_leftovers(recipe.table)
            self._remove_earlier_folders(recipe.table)
        return stale

    def _remove_earlier_folders(self, table: Table) -> None:
        current = self.project.work_folder(table, self.provenance(table))
        for folder in set(current.parent.glob("*/")) - {current}:
            shutil.rmtree(folder)

    def _files_digest(self, role: str) -> str:
        files = self.project.staged_files(role)
        return digest([(file.source.role, file.source.name, file.folder.name) for file in files])

    def _require_current_inputs(self, recipe: Recipe, parts: list[Shard | None]) -> None:
        for table in (*recipe.after, *recipe.reads):
            by_shard = table.sharded and recipe.table.sharded
            needed = parts if by_shard else self.project.warehouse.parts(table)
            if stale := self.stale_parts(table, needed):
                shards = ", ".join(part.key for part in stale if part)
                raise UserError(
                    f"{recipe.table.name} needs {table.name}, which is missing or out of date"
                    f"{f' in shards {shards}' if shards else ''}. Materialise that first."
                )

    def _build_part(self, recipe: Recipe, part: Shard | None) -> None:
        provenance = self.provenance(recipe.table)
        settings = {name.rpartition(".")[2]: value for name, value in provenance.settings.items()}
        rows = recipe.builder(Step(self, recipe, part), **settings)
        self.project.warehouse.write(recipe.table, part, rows, provenance)
