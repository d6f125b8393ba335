"""`keep_days` beyond the staged rows: nothing that was made from expired rows outlasts a run."""

import datetime as dt
import logging
from collections.abc import Collection, Iterator

import polars as pl

from whenwhere.base.dates import moved
from whenwhere.base.errors import UserError, counted
from whenwhere.base.shards import Shard
from whenwhere.resources.carried import expire_carried
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.store.rewriting import filter_table
from whenwhere.store.warehouse import Warehouse, label_of
from whenwhere.tables import TABLES
from whenwhere.tables.report import REPORT
from whenwhere.tables.schema import Table

_LOG = logging.getLogger("whenwhere")


def discard_expired(plan: Plan, roles: Collection[str], spared: Collection[str] = ()) -> None:
    """Takes expired rows out of what is handed on, and out of tables that were not built again.

    A table by date loses those dates. Any other may have them anywhere, and is deleted. The
    `spared` ones are left for a later step of the same run to build.
    """
    project, discarded = plan.project, set[str]()
    for role, first_kept in _first_kept_dates(plan, roles):
        expire_carried(project, role, first_kept)
        is_drawn = REPORT.name in spared or _has_current_report(plan)
        if not is_drawn and shows_expired_rows(plan, [role]):
            project.delete_pages()
        for recipe in (r for r in _resting_on(plan, role) if r.table.name not in spared):
            table, stored = recipe.table, project.warehouse.as_stored(recipe.table)
            expired = [
                shard
                for shard in _began_earlier(stored, table, role, first_kept)
                if stored != project.warehouse or _is_stale(plan, table, shard)
            ]
            # Sums outlast a table that an earlier night has deleted.
            for sums in recipe.sums if expired or not stored.is_built(table) else ():
                _drop_dates(stored, sums.table, first_kept)
            if not expired:
                continue
            if recipe.kind is Kind.BY_DATE and stored.contents(table):
                _drop_dates(stored, table, _first_sound_date(stored, table, first_kept))
                continue
            if recipe.kind is Kind.REPORT:
                project.delete_pages()
            _delete_shards(stored, table, expired)
            discarded.add(table.name)
        # Such as `map_lines`, once the settings no longer name an extract.
        for table in (t for t in TABLES.values() if t.personal and t.name not in plan.recipes):
            stored = project.warehouse.as_stored(table)
            if expired := _began_earlier(stored, table, role, first_kept, unstated=dt.date.max):
                _delete_shards(stored, table, expired)
    if discarded:
        _LOG.warning(
            "keep_days has deleted %s with expired rows, which this run does not build. "
            "`whenwhere run` builds every table.",
            counted(len(discarded), "table"),
        )


def shows_expired_rows(plan: Plan, roles: Collection[str]) -> bool:
    """Tells whether queries still see a table from before `keep_days` last deleted rows."""
    published = plan.project.last_warehouse()
    return any(
        _began_earlier(published.as_stored(recipe.table), recipe.table, role, first_kept)
        for role, first_kept in _first_kept_dates(plan, roles)
        for recipe in _resting_on(plan, role)
    )


def _resting_on(plan: Plan, role: str) -> list[Recipe]:
    """Returns the recipes of the tables that come from a role's log, however indirectly."""
    return [recipe for recipe in plan.recipes.values() if role in plan.log_roles(recipe.table)]


def _has_current_report(plan: Plan) -> bool:
    """Tells whether the report, and so each stored page, was drawn from the present rows."""
    return REPORT.name in plan.recipes and not _is_stale(plan, REPORT, None)


def _first_kept_dates(plan: Plan, roles: Collection[str]) -> Iterator[tuple[str, dt.date]]:
    """Yields each role whose log `keep_days` limits, with the first date that it keeps."""
    for role in roles if plan.project.settings.keep_days else ():
        files = plan.project.staging_area(role).files
        if (first := files.first_kept_date(plan.project.settings.keep_days)) > dt.date.min:
            yield role, first


def _began_earlier(
    warehouse: Warehouse,
    table: Table,
    role: str,
    first_kept: dt.date,
    unstated: dt.date = dt.date.min,
) -> list[Shard | None]:
    """Returns the stored shards whose log began before `first_kept`.

    One that does not name this log counts as begun on the date `unstated`.
    """
    return [
        shard
        for shard in warehouse.shards(table)
        if warehouse.is_stored(table, shard)
        if not (made_from := warehouse.provenance(table, shard))
        or made_from.first_dates.get(role, unstated) < first_kept
    ]


def _delete_shards(warehouse: Warehouse, table: Table, shards: list[Shard | None]) -> None:
    index = warehouse.index(table)
    for shard in shards:
        index = index.without_shard(label_of(shard))
    warehouse.files(table).commit(index)


def _is_stale(plan: Plan, table: Table, shard: Shard | None) -> bool:
    """Tells whether a shard is stale, or has an input that cannot be read."""
    try:
        return bool(plan.stale_shards(table, [shard]))
    except UserError:
        # An input that this run does not need cannot be read.
        return True


def _first_sound_date(warehouse: Warehouse, table: Table, first_kept: dt.date) -> dt.date:
    """Returns the first date of a table whose rows tell nothing that has expired.

    A month's rows may repeat what they saw of earlier ones, as a relocation does the old home.
    """
    shards = warehouse.index(table).shards.values() if table.date_column == "month" else ()
    blocks = (block for shard in shards for block, _ in shard.blocks if block.seen[0] < first_kept)
    return max([first_kept, *(moved(block.own[1], 1) for block in blocks)])


def _drop_dates(warehouse: Warehouse, table: Table, first_kept: dt.date) -> None:
    """Deletes a dated table's rows from before `first_kept`."""
    filter_table(
        warehouse,
        table,
        lambda rows: rows.filter(pl.col(table.date_column) >= first_kept),
        lambda _, part: part.dates[0] < first_kept,
    )
