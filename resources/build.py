"""Which parts of which tables are current, and bringing the others up to date."""

import functools
import logging
import shutil
from collections.abc import Mapping

from resources.project import Project
from resources.provenance import Provenance, of_parts
from resources.recipes import Recipe, Step
from resources.warehouse import Warehouse
from whenwhere.errors import UserError, impersonal
from whenwhere.fingerprints import code_fingerprint, digest
from whenwhere.inputs.staging.overlaps import copied_files
from whenwhere.progress import announce, track
from whenwhere.shards import Compute, Shard
from whenwhere.tables.schema import Table

Part = Shard | None
WAITING = (
    "the first release spends privacy budget, so only `whenwhere run` or a run launched in the UI "
    "draws it. Choose privacy.epsilon first."
)
# What reading a missing, empty or cut-off working file raises.
_DAMAGE = (FileNotFoundError, ValueError, EOFError)
_LOG = logging.getLogger("whenwhere")


class Build:
    """A project's recipes, and the means to follow them.

    An unattended build, such as the schedule's, never draws a release: nobody has chosen its ε.
    """

    def __init__(
        self,
        project: Project,
        recipes: Mapping[str, Recipe],
        compute: Compute,
        is_unattended: bool = False,
    ) -> None:
        self.project, self.recipes, self.compute = project, recipes, compute
        self.is_unattended = is_unattended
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
            inputs |= {read.name: "waits" for read in recipe.reads if self.waits_for_release(read)}
            inputs |= {role: self._files_digest(recipe, role, part) for role in recipe.files}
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
        if self.recipes[table.name].sums_up and not self.project.report_path.exists():
            return parts
        stored = ((warehouse or self.project.warehouse).provenance(table, part) for part in parts)
        return [
            part
            for part, found in zip(parts, stored, strict=True)
            if found is None
            or found.fingerprint != self.provenance(table, part).fingerprint
            or self.project.has_lost_work(table, found)
        ]

    def waits_for_release(self, table: Table) -> bool:
        """Whether it needs the first release, and this build may not draw it."""
        recipe = self.recipes[table.name]
        if not self.is_unattended or recipe.sums_up:
            return False
        if recipe.uses_release:
            return not self.project.ledger.entries()
        return any(map(self.waits_for_release, recipe.reads))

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
        if self.waits_for_release(table):
            raise UserError(impersonal(f"{table.name} waits: {WAITING}"))
        with self.project.lock():
            if recipe.stages and parts:
                for role in recipe.files:
                    self.project.stage(role, self.compute)
                # Only now is it known which shards the new files touch.
                self._look_again()
            stale = self.stale_parts(table, parts)
            if not stale:
                return []
            self._require_current_inputs(recipe, stale)
            self._clear_damage(table, stale)
            was_begun = self.project.work_folder(table, self.fingerprint(table)).exists()
            announce(f"Building {table.name}")
            try:
                self._build_parts(recipe, stale)
            except _DAMAGE:
                if not was_begun:
                    raise
                _LOG.warning("The unfinished work on %s is begun again.", table.name)
                self._clear_work(table)
                self._build_parts(recipe, stale)
            warehouse.publish(table, stale)
            current = self.project.work_folder(table, self.fingerprint(table))
            for folder in set(current.parent.glob("*/")) - {current}:
                shutil.rmtree(folder)
        return stale

    def discard(self, table: Table) -> None:
        """What an earlier log left in a table that is now left out."""
        shutil.rmtree(self.project.warehouse.folder / table.name, ignore_errors=True)
        self._clear_work(table)

    def _build_parts(self, recipe: Recipe, parts: list[Part]) -> None:
        unwritten = self.stale_parts(recipe.table, parts, self.project.warehouse.pending)
        work = functools.partial(self._build_part, recipe)
        # Other tables are built in this thread, where an interrupt can reach them.
        spread = self.compute.map if recipe.table.sharded or recipe.on_worker else map
        for _ in track(spread(work, unwritten), recipe.table.name, len(unwritten), "shard"):
            pass

    def _clear_damage(self, table: Table, parts: list[Part]) -> None:
        warehouse = self.project.warehouse
        stored = None if table.sharded else warehouse.provenance(table, None)
        if any(warehouse.is_damaged(table, part) for part in parts):
            _LOG.warning("%s was damaged, and is built again.", table.name)
        elif stored and self.project.has_lost_work(table, stored):
            _LOG.warning("%s had lost its working files, and is built again.", table.name)
            shutil.rmtree(self.project.work_folder(table, stored.fingerprint), ignore_errors=True)

    def _clear_work(self, table: Table) -> None:
        shutil.rmtree(self.project.store / "work" / table.name, ignore_errors=True)

    def _look_again(self) -> None:
        self._provenances.clear()
        self._fingerprints.clear()

    def _files_digest(self, recipe: Recipe, role: str, part: Part) -> str:
        area = self.project.staging_area(role)
        if not area.is_current:
            return "not read yet"
        files = area.files
        if not files.shape.is_log:
            return digest(files.files) if recipe.stages else files.fingerprint
        dates = files.dates, files.plausible_dates
        if not part:
            return digest([files.files if recipe.stages else files.fingerprint, dates])
        own = [
            (file.name, file.contents.shard_hashes[part.number])
            for file in files.originals
            if part.number in file.contents.shard_hashes
        ]
        return digest([own, dates, sorted(copied_files(files) & {name for name, _ in own})])

    def _require_current_inputs(self, recipe: Recipe, parts: list[Part]) -> None:
        for table in (*recipe.after, *recipe.reads):
            by_shard = table.sharded and recipe.table.sharded
            needed = parts if by_shard else self.project.warehouse.parts(table)
            if self.is_left_out(table) or self.waits_for_release(table):
                continue
            if stale := self.stale_parts(table, needed):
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
        if not recipe.table.sharded:
            folder = self.project.work_folder(recipe.table, provenance.fingerprint)
            sizes = {path.name: path.stat().st_size for path in folder.glob("[!.]*.*")}
            provenance = provenance.model_copy(update={"work_bytes": sizes})
        self.project.warehouse.pending.write(recipe.table, part, rows, provenance)
