"""`keep_days` beyond the staged rows: nothing that was made from expired rows outlasts a run."""

import datetime as dt
import logging
import shutil
from collections.abc import Collection, Iterator

from whenwhere.base.errors import UserError, counted
from whenwhere.resources.carried import tidy_carried
from whenwhere.resources.engine.plan import Part, Plan
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.schema import Table

_LOG = logging.getLogger("whenwhere")


def clear_after_expiry(plan: Plan, staging: Recipe, in_run: Collection[str]) -> None:
    """Clears away what the rows that were just deleted have left in the store.

    Call it before `staging` is built again, which still tells from which date the log began. The
    tables that are `in_run` stay until they are replaced.
    """
    project = plan.project
    for role, first_kept in _first_kept_dates(plan, staging.files):
        if not _began_earlier(project.warehouse, staging.table, None, role, first_kept):
            continue
        for recipe in _resting_on(plan, role):
            table = recipe.table
            shutil.rmtree(project.warehouse.pending.folder / table.name, ignore_errors=True)
            stored = None if table.sharded else project.warehouse.provenance(table, None)
            for folder in (project.store / "work" / table.name).glob("*/"):
                if not stored or folder.name != stored.fingerprint:
                    shutil.rmtree(folder)
            # A fit needs its last records to hand on their patterns' ids, and then replaces them.
            if not (recipe.is_fit and table.name in in_run):
                _tidy(plan, table, first_kept)
            if recipe.is_report:
                # An empty page is drawn again with the report.
                for page in project.pages.glob("*"):
                    page.write_bytes(b"")
    discard_expired(plan, staging.files, {*in_run, staging.table.name})


def discard_expired(plan: Plan, roles: Collection[str], spared: Collection[str] = ()) -> None:
    """Deletes the stale parts of tables that were built while these logs had earlier dates."""
    project, discarded = plan.project, set[str]()
    for role, first_kept in _first_kept_dates(plan, roles):
        for recipe in (r for r in _resting_on(plan, role) if r.table.name not in spared):
            table, stored = recipe.table, project.warehouse.as_stored(recipe.table)
            parts = [
                part
                for part in stored.parts(table)
                if stored.path(table, part).exists()
                and _began_earlier(stored, table, part, role, first_kept)
                and (stored != project.warehouse or _is_stale(plan, table, part))
            ]
            if recipe.is_report:
                for page in [page for page in project.pages.glob("*") if not page.stat().st_size]:
                    page.unlink()
            if not parts:
                continue
            _tidy(plan, table, first_kept)
            shutil.rmtree(project.store / "work" / table.name, ignore_errors=True)
            (project.store / "checked" / f"{table.name}.json").unlink(missing_ok=True)
            if recipe.is_report:
                project.report_path.unlink(missing_ok=True)
            # The parts go last, so that the next run finishes whatever a kill has left.
            leftovers = set((stored.folder / table.name).iterdir()) - set(stored.paths(table))
            for path in (*leftovers, *(stored.path(table, part) for part in parts)):
                path.unlink()
            discarded.add(table.name)
    if discarded:
        _LOG.warning(
            "keep_days has deleted %s with expired rows, which this run does not build. "
            "`whenwhere run` builds every table.",
            counted(len(discarded), "table"),
        )


def _first_kept_dates(plan: Plan, roles: Collection[str]) -> Iterator[tuple[str, dt.date]]:
    """Yields each role whose log `keep_days` limits, with the first date that it keeps."""
    for role in roles:
        files = plan.project.staging_area(role).files
        if (first := files.first_kept_date(plan.project.settings.keep_days)) > dt.date.min:
            yield role, first


def _resting_on(plan: Plan, role: str) -> list[Recipe]:
    """Returns the recipes of the tables that come from a role's log, however indirectly."""
    return [recipe for recipe in plan.recipes.values() if role in plan.log_roles(recipe.table)]


def _began_earlier(
    warehouse: Warehouse, table: Table, part: Part, role: str, first_kept: dt.date
) -> bool:
    """Tells whether a part's log began before `first_kept`, or the part does not say when."""
    made_from = warehouse.provenance(table, part)
    return not made_from or made_from.first_dates.get(role, dt.date.min) < first_kept


def _is_stale(plan: Plan, table: Table, part: Part) -> bool:
    """Tells whether a part is stale, or has an input that cannot be read."""
    try:
        return bool(plan.stale_parts(table, [part]))
    except UserError:
        # An input that this run does not need cannot be read.
        return True


def _tidy(plan: Plan, table: Table, first_kept: dt.date) -> None:
    """Clears expired rows from what a table carries from one night to the next."""
    tidy_carried(plan.project, plan.project.carried / table.name, plan.log_roles(table), first_kept)
