"""Which parts of which tables are current, and bringing the others up to date."""

import functools
import shutil
from collections.abc import Mapping

from resources.project import Project
from resources.provenance import Provenance, code_fingerprint, digest, of_parts
from resources.recipes import Recipe, Step
from resources.warehouse import Warehouse
from whenwhere.errors import UserError, impersonal
from whenwhere.inputs.repeats import copied_files
from whenwhere.progress import track
from whenwhere.shards import Compute, Shard
from whenwhere.tables.schema import Table

Part = Shard | None


class Build:
    """A project's recipes, and the means to follow them."""

    def __init__(self, project: Project, recipes: Mapping[str, Recipe], compute: Compute) -> None:
        self.project, self.recipes, self.compute = project, recipes, compute
        self._provenances: dict[tuple[str, Part], Provenance] = {}
        self._fingerprints: dict[str, str] = {}

    def provenance(self, table: Table, part: Part) -> Provenance:
        """What a current part is made from, worked out from the input files up."""
        if (table.name, part) not in self._provenances:
            recipe = self.recipes[table.name]
            inputs = {
                read.name: self.provenance(read, part).fingerprint
                if part and read.sharded
                else self.fingerprint(read)
                for read in recipe.reads
            }
            inputs |= {role: self._files_digest(role, part) for role in recipe.files}
            if recipe.uses_release:
                inputs["release"] = digest([e.drawn_at for e in self.project.ledger.entries()])
            self._provenances[table.name, part] = Provenance(
                inputs=inputs,
                settings={name: self.project.settings.lookup(name) for name in recipe.settings},
                code=code_fingerprint(recipe.graph),
            )
        return self._provenances[table.name, part]

    def fingerprint(self, table: Table) -> str:
        if table.name not in self._fingerprints:
            parts = self.project.warehouse.parts(table)
            self._fingerprints[table.name] = of_parts(self.provenance(table, p) for p in parts)
        return self._fingerprints[table.name]

    def stale_parts(
        self, table: Table, parts: list[Part], warehouse: Warehouse | None = None
    ) -> list[Part]:
        """Those that are missing, or were made from something else."""
        if self._has_lost_its_files(self.recipes[table.name]):
            return parts
        stored = ((warehouse or self.project.warehouse).provenance(table, part) for part in parts)
        return [
            part
            for part, found in zip(parts, stored, strict=True)
            if found is None or found.fingerprint != self.provenance(table, part).fingerprint
        ]

    def is_left_out(self, table: Table) -> bool:
        """Whether it rests on a usage log that the lifelog turned out to have no apps for."""
        recipe, warehouse = self.recipes[table.name], self.project.warehouse
        if recipe.bridged:
            return not (
                warehouse.total_rows(table) or self.stale_parts(table, warehouse.parts(table))
            )
        is_bridged = self.project.settings.is_bridged and not recipe.sums_up
        return is_bridged and any(map(self.is_left_out, recipe.reads))

    def update(self, recipe: Recipe, parts: list[Part]) -> list[Part]:
        """Build the stale ones among `parts`, and return them."""
        table, warehouse = recipe.table, self.project.warehouse
        with self.project.lock():
            stale = self.stale_parts(table, parts)
            if not stale:
                return []
            self._require_current_inputs(recipe, stale)
            unwritten = self.stale_parts(table, stale, warehouse.pending)
            work = functools.partial(self._build_part, recipe)
            # Other tables are built in this thread, where an interrupt can reach them.
            spread = self.compute.map if table.sharded or recipe.on_worker else map
            for _ in track(spread(work, unwritten), table.name, len(unwritten), "shard"):
                pass
            warehouse.publish(table, stale)
            current = self.project.work_folder(table, self.fingerprint(table))
            for folder in set(current.parent.glob("*/")) - {current}:
                shutil.rmtree(folder)
            if recipe.stages:
                # Only now is it known which shards the new files touch.
                self._look_again()
        return stale

    def discard(self, table: Table) -> None:
        """What an earlier log left in a table that is now left out."""
        for folder in (self.project.warehouse.folder, self.project.store / "work"):
            shutil.rmtree(folder / table.name, ignore_errors=True)

    def _has_lost_its_files(self, recipe: Recipe) -> bool:
        if recipe.stages:
            files = (file for role in recipe.files for file in self.project.staged_files(role))
            return not all(file.is_staged for file in files)
        return recipe.sums_up and not self.project.report_path.exists()

    def _look_again(self) -> None:
        self._provenances.clear()
        self._fingerprints.clear()

    def _files_digest(self, role: str, part: Part) -> str:
        files = self.project.staged_files(role)
        if not (part and files and files[0].source.reading.shape.is_log):
            return digest(
                [(file.source.role, file.source.name, file.folder.name) for file in files]
            )
        if not all(file.is_staged for file in files):
            return "not read yet"
        own = {
            (file.source.role, file.source.name): file.part_hashes[str(part.number)]
            for file in files
            if str(part.number) in file.part_hashes
        }
        return digest([[*own.items()], sorted(copied_files(files) & {name for _, name in own})])

    def _require_current_inputs(self, recipe: Recipe, parts: list[Part]) -> None:
        for table in (*recipe.after, *recipe.reads):
            by_shard = table.sharded and recipe.table.sharded
            needed = parts if by_shard else self.project.warehouse.parts(table)
            if (stale := self.stale_parts(table, needed)) and not self.is_left_out(table):
                shards = ", ".join(part.key for part in stale if part)
                raise UserError(
                    impersonal(
                        f"{recipe.table.name} needs {table.name}, which is missing or out of date"
                        f"{f' in shards {shards}' if shards else ''}. Materialise that first."
                    )
                )

    def _build_part(self, recipe: Recipe, part: Part) -> None:
        provenance = self.provenance(recipe.table, part)
        settings = {name.rpartition(".")[2]: value for name, value in provenance.settings.items()}
        rows = recipe.builder(Step(self, recipe, part), **settings)
        if recipe.uses_release and not recipe.table.sharded:
            # It may have drawn the first release.
            self._look_again()
            provenance = self.provenance(recipe.table, part)
        self.project.warehouse.pending.write(recipe.table, part, rows, provenance)
