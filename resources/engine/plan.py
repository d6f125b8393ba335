"""What each part of each table should be made from, and which stored parts are not."""

import datetime as dt
from collections.abc import Mapping

from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard
from whenwhere.inputs.staging.overlaps import copied_files
from whenwhere.resources.engine.lineage import with_all_read
from whenwhere.resources.engine.periodic import LogDays, is_due
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.engine.release_policy import ReleasePolicy
from whenwhere.resources.project import COMMITS, LOG_ROLES, Project
from whenwhere.store.provenance import Provenance, of_parts
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.schema import Table

Part = Shard | None
FIT_NUMBER, REFITS = "fit", "refits"
_NO_APPS = "no app was used during a stay"


class Plan:
    """Compares what a project's recipes would make with what is stored. It builds nothing."""

    def __init__(
        self, project: Project, recipes: Mapping[str, Recipe], is_unattended: bool = False
    ) -> None:
        self.project, self.recipes, self.compute = project, recipes, project.compute
        self.release_policy = ReleasePolicy(project.ledger, recipes, is_unattended)
        # The roles that an earlier step of this run has staged. Later files are for the next run.
        self.staged_roles: set[str] = set()
        self._provenances: dict[tuple[str, Part], Provenance] = {}
        self._fingerprints: dict[str, str] = {}

    def provenance(self, table: Table, part: Part) -> Provenance:
        """Returns what a current part is made from, worked out from the input files up."""
        if (table.name, part) not in self._provenances:
            recipe = self.recipes[table.name]
            inputs = {
                read.name: self.provenance(read, part).fingerprint
                if part and read.sharded
                else self.fingerprint(read)
                for read in recipe.reads
            }
            inputs |= {role: self._files_digest(recipe, role, part) for role in recipe.files}
            if recipe.stages:
                role = recipe.files[0]
                inputs[COMMITS] = str(self.project.staging_area(role).inventory.manifest.commits)
            inputs |= self.release_policy.inputs(recipe)
            wanted = Provenance(
                inputs=inputs, settings=self._settings(recipe), code=recipe.code_version
            )
            if recipe.is_fit:
                wanted = self._numbered(table, wanted)
            if recipe.is_periodic:
                wanted = self._unless_recent(table, wanted)
            self._provenances[table.name, part] = wanted
        return self._provenances[table.name, part]

    def fingerprint(self, table: Table) -> str:
        """Returns a digest of what a whole table is made from, when it is current."""
        if table.name not in self._fingerprints:
            parts = self.project.warehouse.parts(table)
            self._fingerprints[table.name] = of_parts(self.provenance(table, p) for p in parts)
        return self._fingerprints[table.name]

    def stale_parts(
        self, table: Table, parts: list[Part] | None = None, warehouse: Warehouse | None = None
    ) -> list[Part]:
        """Returns those of these parts, or of all, that are missing or made from something else."""
        parts = self.project.warehouse.parts(table) if parts is None else parts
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

    def waits_for_release(self, table: Table) -> bool:
        """Tells whether a table needs a first release that this run may not draw."""
        return self.release_policy.waits(table)

    def is_left_out(self, table: Table) -> bool:
        """Tells whether runs go on without a table, for the reason in `why_left_out`."""
        return self.why_left_out(table) is not None

    def why_left_out(self, table: Table) -> str | None:
        """Returns why runs skip a table, if they do: no aggregates, or no apps in the lifelog."""
        recipe, warehouse = self.recipes[table.name], self.project.warehouse
        if recipe.uses_aggregates:
            return self.release_policy.why_left_out(recipe)
        if recipe.from_lifelog:
            is_empty = not (warehouse.total_rows(table) or self.stale_parts(table))
        else:
            is_usage_from_lifelog = (
                self.project.settings.is_usage_from_lifelog and not recipe.is_report
            )
            is_empty = is_usage_from_lifelog and any(map(self.is_left_out, recipe.reads))
        return _NO_APPS if is_empty else None

    def reload(self) -> None:
        """Forgets what was worked out, for use after files are staged or a release is drawn."""
        self.release_policy.reload()
        self._provenances.clear()
        self._fingerprints.clear()

    def log_roles(self, table: Table) -> list[str]:
        """Returns the roles of the logs that the table rests on."""
        roles = {role for recipe in with_all_read(table, self.recipes) for role in recipe.files}
        return sorted(roles & LOG_ROLES.keys())

    def first_dates(self, table: Table) -> dict[str, dt.date]:
        """Returns the first date of each log that a table rests on, or `date.max` if empty."""
        return {role: min(days, default=dt.date.max) for role, days in self.log_days(table).items()}

    def log_days(self, table: Table) -> LogDays:
        """Returns the staged days of the logs that the table rests on."""
        areas = map(self.project.staging_area, self.log_roles(table))
        return {area.role: area.files.day_summaries for area in areas}

    def _settings(self, recipe: Recipe) -> dict[str, object]:
        """Returns the values of the settings that a recipe declares."""
        return {name: self.project.settings.lookup(name) for name in recipe.settings}

    def _numbered(self, table: Table, wanted: Provenance) -> Provenance:
        """Adds a fit's number to its provenance: the stored one if still good, else the next."""
        state, stored = self.project.state, self.project.warehouse.provenance(table, None)
        last = int(stored.inputs.get(FIT_NUMBER, 0)) if stored else 0

        def with_number(number: int) -> Provenance:
            numbers = {FIT_NUMBER: str(number), REFITS: str(state.refits_asked if state else 0)}
            return wanted.model_copy(update={"inputs": wanted.inputs | numbers})

        is_good = stored and stored.fingerprint == with_number(last).fingerprint
        if stored and is_good and not self.project.has_lost_work(table, stored):
            return with_number(last)
        return with_number(max(last, state.fits if state else 0) + 1)

    def _unless_recent(self, table: Table, wanted: Provenance) -> Provenance:
        """Returns a periodic table's stored provenance if little has changed, else `wanted`."""
        upstream, state = with_all_read(table, self.recipes), self.project.state
        areas = [self.project.staging_area(role) for recipe in upstream for role in recipe.files]
        if not all(self._is_read(area.role) for area in areas):
            return wanted
        basis = digest(
            [
                [(recipe.code_version, self._settings(recipe)) for recipe in upstream],
                [a.files.dates if a.role in LOG_ROLES else a.files.fingerprint for a in areas],
                wanted.inputs.get("release"),
                state.refits_asked if state else 0,
            ]
        )
        stored, days = self.project.warehouse.provenance(table, None), self.log_days(table)
        if (
            stored
            and stored.basis == basis
            and not is_due(stored.log_days, days)
            and not self.project.has_lost_work(table, stored)
        ):
            return stored
        return wanted.model_copy(update={"basis": basis, "log_days": days})

    def _is_read(self, role: str) -> bool:
        """Tells whether a role's files are staged: as they are now, or earlier in this run."""
        return role in self.staged_roles or self.project.staging_area(role).is_current

    def _files_digest(self, recipe: Recipe, role: str, part: Part) -> str:
        """Returns a digest of what one part takes from a role's staged files."""
        if not self._is_read(role):
            return "not read yet"
        files = self.project.staged_files(role)
        # A file that is left out changes no row, but the checks of the table of files name it.
        if recipe.stages and (left_out := self.project.staging_area(role).inventory.left_out):
            return digest([files.files, files.dates, left_out])
        if not files.shape.is_log:
            return digest(files.files) if recipe.stages else files.fingerprint
        dates = files.dates, files.plausible_dates
        if not part:
            return digest([files.files if recipe.stages else files.fingerprint, dates])
        own = [
            (file.name, file.contents.shard_hashes[number])
            for number in files.stored_shards(part.number)
            for file in files.originals
            if number in file.contents.shard_hashes
        ]
        return digest([own, dates, sorted(copied_files(files) & {name for name, _ in own})])
