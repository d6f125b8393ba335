"""What each shard of each table should be made from, and which stored shards are not."""

import datetime as dt
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from whenwhere.base.dates import DateRange, latest_window
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard
from whenwhere.inputs.staging.overlaps import copied_files
from whenwhere.inputs.staging.row_status import date_keys
from whenwhere.resources.engine.lineage import with_all_read
from whenwhere.resources.engine.periodic import LogDays, is_due
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.resources.engine.release_policy import ReleasePolicy
from whenwhere.resources.project import COMMITS, FILE_SETTINGS, LOG_ROLES, Project
from whenwhere.store.provenance import Provenance, of_shards
from whenwhere.tables.quality import USAGE_DAYS
from whenwhere.tables.schema import Table

FIT_NUMBER, REFITS, BACKFILLS = "fit", "refits", "backfills"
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
        self._provenances: dict[tuple[str, Shard | None], Provenance] = {}
        self._fingerprints: dict[str, str] = {}
        self._date_keys: dict[str, dict[dt.date, str]] = {}

    def provenance(self, table: Table, shard: Shard | None) -> Provenance:
        """Returns what a current shard is made from, worked out from the input files up."""
        if (table.name, shard) not in self._provenances:
            recipe = self.recipes[table.name]
            inputs = {
                read.name: self.provenance(read, shard).fingerprint
                if shard and read.sharded
                else self.fingerprint(read)
                for read in recipe.reads
            }
            inputs |= {role: self._files_digest(recipe, role, shard) for role in recipe.files}
            if recipe.kind is Kind.FILES:
                role = recipe.files[0]
                inputs[COMMITS] = str(self.project.staging_area(role).inventory.manifest.commits)
            if self._backfills and LOG_ROLES.keys() & set(recipe.files):
                inputs[BACKFILLS] = str(self._backfills)
            inputs |= self.release_policy.inputs(recipe)
            wanted = Provenance(
                inputs=inputs, settings=self.settings_of(recipe), code=recipe.code_version
            )
            if recipe.kind is Kind.FIT:
                wanted = self._numbered(table, wanted)
            if recipe.kind is Kind.PERIODIC:
                wanted = self._unless_recent(table, shard, wanted)
            self._provenances[table.name, shard] = wanted
        return self._provenances[table.name, shard]

    def fingerprint(self, table: Table) -> str:
        """Returns a digest of what a whole table is made from, when it is current."""
        if table.name not in self._fingerprints:
            shards = self.project.warehouse.shards(table)
            self._fingerprints[table.name] = of_shards(self.provenance(table, p) for p in shards)
        return self._fingerprints[table.name]

    def stale_shards(
        self, table: Table, shards: list[Shard | None] | None = None
    ) -> list[Shard | None]:
        """Returns those of these shards, or of all, that are missing or made from other things."""
        warehouse, recipe = self.project.warehouse, self.recipes[table.name]
        shards = warehouse.shards(table) if shards is None else shards
        if recipe.kind is Kind.REPORT and not self.project.report_path.exists():
            return shards
        by_shard = [s.table for s in recipe.sums if s.table.sharded and table.sharded]
        others = (s.table for s in recipe.sums if s.table not in by_shard)
        if not all(
            self._has_every_date(sums, own) for sums in others for own in warehouse.shards(sums)
        ):
            return shards
        return [
            shard
            for shard in shards
            if not (found := warehouse.provenance(table, shard))
            or found.fingerprint != self.provenance(table, shard).fingerprint
            or not all(self._has_every_date(sums, shard) for sums in by_shard)
        ]

    def settings_of(self, recipe: Recipe) -> dict[str, object]:
        """Returns the values of the settings that a recipe declares, or their files' digests."""
        return {name: self._fingerprinted(name) for name in recipe.settings}

    def window(self) -> DateRange:
        """Returns the usage log's latest dates, by the table `usage_days`, which must be built."""
        days = self.project.warehouse.scan(USAGE_DAYS).filter(pl.col("rows") > 0).collect()
        last_date = max(days.filter(pl.col("doubt").is_null())["local_date"], default=dt.date.max)
        window_days = self.project.settings.lookup("usage.window_days")
        return latest_window(dict(days.select("local_date", "rows").rows()), last_date, window_days)

    def date_keys(self, role: str) -> dict[dt.date, str]:
        """Returns a digest of what each date of a log holds, as it is staged."""
        if role not in self._date_keys:
            self._date_keys[role] = date_keys(self.project.staged_files(role))
        return self._date_keys[role]

    def unfinished_folder(self, table: Table) -> Path:
        """Returns the folder in which a table's builder keeps its files until it has finished."""
        version = "sums" if table.internal else self.fingerprint(table)
        return self.project.warehouse.files(table).scratch_folder / version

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
        if recipe.is_log_of_lifelog:
            is_empty = not (warehouse.row_count(table) or self.stale_shards(table))
        else:
            is_usage_from_lifelog = (
                self.project.settings.is_usage_from_lifelog and recipe.kind is not Kind.REPORT
            )
            is_empty = is_usage_from_lifelog and any(map(self.is_left_out, recipe.reads))
        return _NO_APPS if is_empty else None

    def reload(self) -> None:
        """Forgets what was worked out, for use after files are staged or a release is drawn."""
        self.release_policy.reload()
        self._provenances.clear()
        self._fingerprints.clear()
        self._date_keys.clear()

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

    def _fingerprinted(self, setting: str) -> object:
        value = self.project.setting(setting)
        return value.fingerprint if setting in FILE_SETTINGS and value else value

    def _has_every_date(self, sums: Table, shard: Shard | None) -> bool:
        """Tells whether a shard of an internal table is built, and has lost no date since."""
        built = self.project.warehouse.built(sums, shard)
        return built is not None and all(block.inputs for block in built.blocks)

    @property
    def _backfills(self) -> int:
        return len(self.project.state.backfills) if self.project.state else 0

    def _numbered(self, table: Table, wanted: Provenance) -> Provenance:
        """Adds a fit's number to its provenance: the stored one if still good, else the next."""
        state, stored = self.project.state, self.project.warehouse.provenance(table, None)
        last = int(stored.inputs.get(FIT_NUMBER, 0)) if stored else 0

        def with_number(number: int) -> Provenance:
            numbers = {FIT_NUMBER: str(number), REFITS: str(state.refits_asked if state else 0)}
            return wanted.model_copy(update={"inputs": wanted.inputs | numbers})

        is_good = stored and stored.fingerprint == with_number(last).fingerprint
        if stored and is_good:
            return with_number(last)
        return with_number(max(last, state.fits if state else 0) + 1)

    def _unless_recent(self, table: Table, shard: Shard | None, wanted: Provenance) -> Provenance:
        """Returns a periodic table's stored provenance if little has changed, else `wanted`."""
        upstream, state = with_all_read(table, self.recipes), self.project.state
        areas = [self.project.staging_area(role) for recipe in upstream for role in recipe.files]
        if not all(self._is_read(area.role) for area in areas):
            return wanted
        basis = digest(
            [
                [(recipe.code_version, self.settings_of(recipe)) for recipe in upstream],
                [a.files.dates if a.role in LOG_ROLES else a.files.fingerprint for a in areas],
                [self.project.staged_files(area.role).ids_digest for area in areas],
                wanted.inputs.get("release"),
                state.refits_asked if state else 0,
                self._backfills,
            ]
        )
        stored, days = self.project.warehouse.provenance(table, shard), self.log_days(table)
        if stored and stored.basis == basis and not is_due(stored.log_days, days):
            return stored
        return wanted.model_copy(update={"basis": basis, "log_days": days})

    def _is_read(self, role: str) -> bool:
        """Tells whether a role's files are staged: as they are now, or earlier in this run."""
        lacks_towers = role == "usage" and not self._is_read("usage.locations")
        if lacks_towers and self.project.has_tower_periods():
            return False
        return role in self.staged_roles or self.project.staging_area(role).is_current

    def _files_digest(self, recipe: Recipe, role: str, shard: Shard | None) -> str:
        """Returns a digest of what one shard takes from a role's staged files."""
        if not self._is_read(role):
            return "not read yet"
        files = self.project.staged_files(role)
        # A file that is left out changes no row, but the checks of the table of files name it.
        if recipe.kind is Kind.FILES and (
            left_out := self.project.staging_area(role).inventory.left_out
        ):
            return digest([files.files, files.dates, left_out])
        if not files.shape.is_log:
            return digest(files.files) if recipe.kind is Kind.FILES else files.fingerprint
        cuts = [block.own for block in files.blocks if block.is_built_alone]
        dates = files.dates, files.plausible_dates, cuts, files.ids_digest
        if not shard:
            return digest([files.files if recipe.kind is Kind.FILES else files.fingerprint, dates])
        own = [
            (file.name, file.contents.shard_hashes[number])
            for number in files.stored_shards(shard.number)
            for file in files.originals
            if number in file.contents.shard_hashes
        ]
        return digest([own, dates, sorted(copied_files(files) & {name for name, _ in own})])
