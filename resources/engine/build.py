"""Brings the stale parts of a table up to date."""

import functools
import logging
import shutil
from collections.abc import Collection

from whenwhere.base.errors import UserError, impersonal
from whenwhere.base.progress import announce, track
from whenwhere.resources.engine.expiry import clear_after_expiry
from whenwhere.resources.engine.plan import FIT_NUMBER, REFITS, Part, Plan
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.engine.release_policy import WAITING
from whenwhere.resources.engine.step import Step
from whenwhere.tables.schema import Table

# What reading a missing, empty or cut-off working file raises.
_DAMAGE = (FileNotFoundError, ValueError, EOFError)
_LOG = logging.getLogger("whenwhere")


class Build(Plan):
    """A build is a plan that can also build the tables that it finds stale."""

    # The tables that this run will build. Others are deleted as soon as they hold expired rows.
    tables_in_run: Collection[str] = ()

    def update(self, recipe: Recipe, parts: list[Part]) -> list[Part]:
        """Builds the stale ones among these parts of a recipe's table, and returns them."""
        table, warehouse = recipe.table, self.project.warehouse
        if self.waits_for_release(table):
            raise UserError(impersonal(f"{table.name} waits: {WAITING}"))
        with self.project.lock():
            if recipe.stages and parts:
                for role in recipe.files:
                    self.project.stage(role, self.compute)
                # Only now is it known which shards the new files touch.
                self.reload()
            stale = self.stale_parts(table, parts)
            if not stale:
                return []
            if recipe.stages:
                clear_after_expiry(self, recipe, self.tables_in_run)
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
            if recipe.is_fit:
                made = self.provenance(table, None).inputs
                self.project.update_state(fits=int(made[FIT_NUMBER]), refits_done=int(made[REFITS]))
            current = self.project.work_folder(table, self.fingerprint(table))
            for folder in set(current.parent.glob("*/")) - {current}:
                shutil.rmtree(folder)
        return stale

    def discard(self, table: Table) -> None:
        """Deletes the files that an earlier log left of a table that is now left out."""
        shutil.rmtree(self.project.warehouse.folder / table.name, ignore_errors=True)
        self._clear_work(table)

    def _build_parts(self, recipe: Recipe, parts: list[Part]) -> None:
        """Writes these parts as pending, apart from those that an unfinished run has written."""
        unwritten = self.stale_parts(recipe.table, parts, self.project.warehouse.pending)
        work = functools.partial(self._build_part, recipe)
        # Other tables are built in this thread, where an interrupt can reach them.
        spread = self.compute.map if recipe.table.sharded or recipe.on_worker else map
        for _ in track(spread(work, unwritten), recipe.table.name, len(unwritten), "shard"):
            pass

    def _clear_damage(self, table: Table, parts: list[Part]) -> None:
        """Warns of damaged parts, and deletes a working folder that has lost files."""
        warehouse = self.project.warehouse
        stored = None if table.sharded else warehouse.provenance(table, None)
        if any(warehouse.is_damaged(table, part) for part in parts):
            _LOG.warning("%s was damaged, and is built again.", table.name)
        elif stored and self.project.has_lost_work(table, stored):
            _LOG.warning("%s had lost its working files, and is built again.", table.name)
            shutil.rmtree(self.project.work_folder(table, stored.fingerprint), ignore_errors=True)

    def _clear_work(self, table: Table) -> None:
        shutil.rmtree(self.project.store / "work" / table.name, ignore_errors=True)

    def _require_current_inputs(self, recipe: Recipe, parts: list[Part]) -> None:
        """Raises `UserError` if a table that these parts need is missing or stale."""
        for table in (*recipe.after, *recipe.reads):
            by_shard = table.sharded and recipe.table.sharded
            if self.is_left_out(table) or self.waits_for_release(table):
                continue
            if stale := self.stale_parts(table, parts if by_shard else None):
                shards = ", ".join(part.key for part in stale if part)
                raise UserError(
                    impersonal(
                        f"{recipe.table.name} needs {table.name}, which is missing or out of date"
                        f"{f' in shards {shards}' if shards else ''}. Materialise that first."
                    )
                )

    def _build_part(self, recipe: Recipe, part: Part) -> None:
        """Calls the builder for one part, and writes its rows and provenance as pending."""
        provenance = self.provenance(recipe.table, part)
        settings = {name.rpartition(".")[2]: value for name, value in provenance.settings.items()}
        rows = recipe.builder(Step(self, recipe, part), **settings)
        if recipe.uses_release and self.release_policy.must_draw_traces:
            # It has drawn the first release.
            self.reload()
            provenance = self.provenance(recipe.table, part)
        provenance = provenance.model_copy(update={"first_dates": self.first_dates(recipe.table)})
        if not recipe.table.sharded:
            folder = self.project.work_folder(recipe.table, provenance.fingerprint)
            sizes = {path.name: path.stat().st_size for path in folder.glob("[!.]*.*")}
            provenance = provenance.model_copy(update={"work_bytes": sizes})
        self.project.warehouse.pending.write(recipe.table, part, rows, provenance)
