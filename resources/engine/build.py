"""Brings the stale shards of a table up to date."""

import functools
import logging
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from whenwhere.base.blas import one_blas_thread
from whenwhere.base.dates import ALL_DATES, DateRange
from whenwhere.base.errors import UserError, impersonal
from whenwhere.base.fingerprints import digest
from whenwhere.base.memory import release_freed_memory
from whenwhere.base.progress import announce, track
from whenwhere.base.shards import Shard
from whenwhere.resources.engine.by_date import Batch, DueDates, due_dates
from whenwhere.resources.engine.plan import FIT_NUMBER, REFITS, Plan
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.resources.engine.release_policy import WAITING
from whenwhere.resources.engine.step import NEXT_ID, Step, drop_shared
from whenwhere.resources.project import Project
from whenwhere.store.index import Index
from whenwhere.store.rewriting import divide_anew, drop_damaged
from whenwhere.store.staged_log import IS_VIEW
from whenwhere.store.warehouse import label_of
from whenwhere.store.writing import (
    Written,
    commit_written,
    with_attachments,
    with_written,
    write_rows,
)
from whenwhere.tables.schema import Table
from whenwhere.tables.usage import USAGE_LOG

# What reading a missing, empty or cut-off working file raises.
_DAMAGE = (FileNotFoundError, ValueError, EOFError)
# Finished shards are committed so often, so that a killed run's successor need not build them.
_COMMIT_EVERY_S = 5
_LOG = logging.getLogger("whenwhere")


class Build(Plan):
    """A build is a plan that can also build the tables that it finds stale."""

    def __init__(
        self, project: Project, recipes: Mapping[str, Recipe], is_unattended: bool = False
    ) -> None:
        super().__init__(project, recipes, is_unattended)
        # Dagster's steps note the run's tables, the inputs that they rest on, and what has begun.
        self.tables_in_run: set[str] = set()
        self.roles_in_run: set[str] = set()
        self.unfinished: set[str] = set()

    def update(self, recipe: Recipe, shards: list[Shard | None]) -> list[Shard | None]:
        """Builds the stale ones among these shards of a recipe's table, and returns them."""
        table, warehouse = recipe.table, self.project.warehouse
        if self.waits_for_release(table):
            raise UserError(impersonal(f"{table.name} waits: {WAITING}"))
        with self.project.lock():
            if recipe.kind is Kind.FILES and shards:
                for role in recipe.files:
                    self.project.stage(role, self.compute)
                # Only now is it known which shards the new files touch.
                self.reload()
            stale = self.stale_shards(table, shards)
            if not stale:
                return []
            self._require_current_inputs(recipe, stale)
            self._prepare(recipe)
            was_begun = self.unfinished_folder(table).exists()
            announce(f"Building {table.name}")
            for sums in recipe.sums:
                by_shard = table.sharded and sums.table.sharded
                self._build(sums, stale if by_shard else warehouse.shards(sums.table))
            try:
                self._build(recipe, stale)
            except _DAMAGE:
                if not was_begun:
                    raise
                _LOG.warning("The unfinished work on %s is begun again.", table.name)
                shutil.rmtree(self.unfinished_folder(table), ignore_errors=True)
                self._build(recipe, stale)
            self._copy_next_ids(recipe)
            if recipe.kind is Kind.FIT:
                made = self.provenance(table, None).inputs
                self.project.update_state(fits=int(made[FIT_NUMBER]), refits_done=int(made[REFITS]))
        drop_shared()
        release_freed_memory()
        return stale

    def discard(self, table: Table) -> None:
        """Deletes what an earlier log, or other settings, left of a table that is left out."""
        self.project.warehouse.files(table).delete()

    def _prepare(self, recipe: Recipe) -> None:
        """Takes damaged parts out of all that a recipe writes, and divides what it hands on."""
        warehouse = self.project.warehouse
        built = [recipe.table, *(sums.table for sums in recipe.sums)]
        if [table for table in built if drop_damaged(warehouse, table)]:
            _LOG.warning("%s was damaged, and is built again.", recipe.table.name)
        for table in recipe.carries:
            if drop_damaged(warehouse, table):
                _LOG.warning(
                    "Some of what %s handed on to this night was damaged, and is lost.",
                    recipe.table.name,
                )
            divide_anew(warehouse, table)

    def _copy_next_ids(self, recipe: Recipe) -> None:
        """Notes in the state the next free id of whatever a recipe has handed on."""
        for table in recipe.carries:
            next_id = self.project.warehouse.files(table).index().facts.get(NEXT_ID)
            if next_id and (state := self.project.state):
                self.project.update_state(next_ids=state.next_ids | {table.name: next_id})

    def _require_current_inputs(self, recipe: Recipe, shards: list[Shard | None]) -> None:
        """Raises `UserError` if a table that these shards need is missing or stale."""
        for table in (*recipe.after, *recipe.reads):
            by_shard = table.sharded and recipe.table.sharded
            if self.is_left_out(table) or self.waits_for_release(table):
                continue
            if stale := self.stale_shards(table, shards if by_shard else None):
                keys = ", ".join(shard.key for shard in stale if shard)
                raise UserError(
                    impersonal(
                        f"{recipe.table.name} needs {table.name}, which is missing or out of date"
                        f"{f' in shards {keys}' if keys else ''}. Materialise that first."
                    )
                )

    def _build(self, recipe: Recipe, shards: Sequence[Shard | None]) -> None:
        """Builds what is due of these shards, and commits it after all that they hand on."""
        table, warehouse = recipe.table, self.project.warehouse
        index = warehouse.index(table)
        if table is USAGE_LOG:
            index = index.model_copy(update={"facts": {IS_VIEW: recipe.kind is Kind.STAGED_LOG}})
        committed = index
        carried: list[Written] = []
        is_whole, committed_s = False, time.monotonic()

        def commit() -> None:
            commit_written(warehouse, carried)
            carried.clear()
            if index is not committed:
                warehouse.files(table).commit(index, is_still_writing=not is_whole)

        try:
            for shard, due, written in self._written_shards(recipe, shards):
                carried += [batch for batch in written if batch.table != table]
                own = [batch for batch in written if batch.table == table]
                index = self._recorded(recipe, shard, due, with_written(warehouse, index, own))
                if time.monotonic() - committed_s > _COMMIT_EVERY_S:
                    commit()
                    committed_s = time.monotonic()
            is_whole = True
        finally:
            commit()
        if not table.internal:
            shutil.rmtree(warehouse.files(table).scratch_folder, ignore_errors=True)

    def _written_shards(
        self, recipe: Recipe, shards: Sequence[Shard | None]
    ) -> Iterator[tuple[Shard | None, DueDates, list[Written]]]:
        """Yields each shard with its new parts and what it hands on, once they are written."""
        table, seen = recipe.table, self.window() if recipe.kind.has_window else ALL_DATES
        dues = {
            shard: due_dates(self, recipe, shard)
            if table.dated
            else DueDates([], [Batch(shard, ALL_DATES, seen)], [])
            for shard in shards
        }
        batches = [batch for due in dues.values() for batch in due.batches]
        # Other tables are built in this thread, where an interrupt can reach them.
        spread = self.compute.map if table.sharded or recipe.on_worker else map
        work = functools.partial(self._write_batch, recipe)
        results = iter(track(spread(work, batches), table.name, len(batches), "batch"))
        for shard, due in dues.items():
            if due.batches or due.cleared or not table.internal:
                # The last of them stands for no dates, so that every shard has one.
                gone = [*due.cleared, ALL_DATES[::-1]] if table.dated else []
                written = [batch for _ in due.batches for batch in next(results)]
                yield shard, due, [*written, *(Written(table, shard, [], dates) for dates in gone)]

    @one_blas_thread()
    def _write_batch(self, recipe: Recipe, batch: Batch) -> list[Written]:
        """Calls the builder once, and writes its rows and whatever it hands on."""
        table, warehouse = recipe.table, self.project.warehouse
        step = Step(self, recipe, batch.shard, batch.seen, batch.own, is_building=True)
        settings = {name.rpartition(".")[2]: step.setting(name) for name in recipe.arguments}
        rows = recipe.builder(step, **settings)
        if recipe.kind is Kind.STAGED_LOG:
            return [self._counted(recipe, batch.shard, rows.lazy(), batch.own)]
        written = write_rows(warehouse, table, batch.shard, rows, batch.own)
        if not (table.sharded or table.dated):
            written = with_attachments(warehouse, written, self.unfinished_folder(table))
        return [*step.handed_on, written]

    def _counted(
        self, recipe: Recipe, shard: Shard | None, rows: pl.LazyFrame, dates: DateRange
    ) -> Written:
        """Describes the dates of the staged log, without writing its rows a second time."""
        counts, keys = rows.group_by("local_date").len().collect(), self.date_keys("usage")
        (statuses,) = (self.project.warehouse.contents(sums.table) for sums in recipe.sums)
        contents = {
            date: (count, int(digest([keys[date], statuses[date]])[:12], 16))
            for date, count in counts.iter_rows()
        }
        return Written(recipe.table, shard, [], dates, contents)

    def _recorded(self, recipe: Recipe, shard: Shard | None, due: DueDates, index: Index) -> Index:
        """Returns the index with a note of what a shard that was just built is made from."""
        table, provenance, label = recipe.table, None, label_of(shard)
        if recipe.uses_release and recipe.uses_aggregates:
            # It may have drawn releases.
            self.reload()
        if not table.internal:
            update = {"first_dates": self.first_dates(table)}
            provenance = self.provenance(table, shard).model_copy(update=update)
        built = index.shards[label].model_copy(
            update={"provenance": provenance, "blocks": due.blocks}
        )
        if table.internal:
            built = built.model_copy(update={"unchecked": []})
        return index.with_shard(label, built, index.parts[label])
