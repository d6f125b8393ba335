"""What each part of each table should be made from, and which stored parts are not."""

import datetime as dt
from collections.abc import Mapping
from functools import cached_property

from resources.build.recipes import Recipe
from resources.project import Project
from whenwhere.fingerprints import digest
from whenwhere.inputs.staging.overlaps import copied_files
from whenwhere.shards import Compute, Shard
from whenwhere.store.provenance import Provenance, of_parts
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.schema import Table

Part = Shard | None
WAITING = (
    "the first release spends privacy budget, so only `whenwhere run` or a run launched in the UI "
    "draws it. Choose privacy.epsilon first."
)


class Plan:
    """A project's recipes beside what is stored. It builds nothing.

    An unattended run, such as the schedule's, never draws a release: nobody has chosen its ε.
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
                inputs["release"] = digest(self.release_times)
            self._provenances[table.name, part] = Provenance(
                inputs=inputs,
                settings={name: self.project.settings.lookup(name) for name in recipe.settings},
                code=recipe.code_version,
            )
        return self._provenances[table.name, part]

    def fingerprint(self, table: Table) -> str:
        """Of a whole current table. It does not depend on what is stored."""
        if table.name not in self._fingerprints:
            parts = self.project.warehouse.parts(table)
            self._fingerprints[table.name] = of_parts(self.provenance(table, p) for p in parts)
        return self._fingerprints[table.name]

    def stale_parts(
        self, table: Table, parts: list[Part], warehouse: Warehouse | None = None
    ) -> list[Part]:
        """Those that are missing, or were made from something else."""
        if self.recipes[table.name].is_report and not self.project.report_path.exists():
            return parts
        stored = ((warehouse or self.project.warehouse).provenance(table, part) for part in parts)
        return [
            part
            for part, found in zip(parts, stored, strict=True)
            if found is None
            or found.fingerprint != self.provenance(table, part).fingerprint
            or self.project.has_lost_work(table, found)
        ]

    @cached_property
    def release_times(self) -> list[dt.datetime]:
        """When each release was drawn."""
        return [entry.drawn_at for entry in self.project.ledger.entries()]

    def waits_for_release(self, table: Table) -> bool:
        """Whether it needs the first release, and this run may not draw it."""
        recipe = self.recipes[table.name]
        if not self.is_unattended or recipe.is_report:
            return False
        if recipe.uses_release:
            return not self.release_times
        return any(map(self.waits_for_release, recipe.reads))

    def is_left_out(self, table: Table) -> bool:
        """Whether it rests on a usage log that the lifelog turned out to have no apps for."""
        recipe, warehouse = self.recipes[table.name], self.project.warehouse
        if recipe.bridged:
            return not (
                warehouse.total_rows(table) or self.stale_parts(table, warehouse.parts(table))
            )
        is_bridged = self.project.settings.is_bridged and not recipe.is_report
        return is_bridged and any(map(self.is_left_out, recipe.reads))

    def look_again(self) -> None:
        """After files were staged, or a release was drawn."""
        vars(self).pop("release_times", None)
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
