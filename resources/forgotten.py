"""The people whom a project keeps out, and the removal of what it has stored about them."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.errors import UserError
from whenwhere.base.files import replacing, sync
from whenwhere.base.shards import user_keys
from whenwhere.inputs.formats.table import SOLE_USER
from whenwhere.inputs.staging.forgotten_periods import ForgottenPeriod, periods_to_forget
from whenwhere.inputs.staging.manifest import Manifest
from whenwhere.inputs.staging.removal import erase_as_theirs, erase_users
from whenwhere.resources.carried import tidy_carried
from whenwhere.resources.compute import Threads
from whenwhere.resources.engine.lineage import with_all_read
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.project import LOG_ROLES, PERSONAL_SIDE_TABLES, ROLES, Project
from whenwhere.store.provenance import Provenance
from whenwhere.store.warehouse import Warehouse

_HEADER = "# The keys of forgotten users, whose rows every run skips. Keep this file.\n"
_ERASED = Provenance(inputs={}, settings={}, code="")


def keep_out(project: Project, user_ids: Sequence[str]) -> None:
    """Adds users to `whenwhere.forgotten`, so that every run skips their rows. Hold the lock.

    From this step on, no command reads the store until `erase` has finished.
    """
    keys = user_keys(pl.Series(user_ids)).to_list()
    periods = {*project.forgotten_periods, *_periods_of(project, user_ids)}
    if project.state:
        project.update_state(erased=tuple(set(project.state.erased) - set(keys)))
    with replacing(project.forgotten_path) as path:
        lines = [*sorted({*project.forgotten, *keys}), *(p.line for p in sorted(periods))]
        path.write_text(_HEADER + "".join(f"{line}\n" for line in lines))
    project.reload()


def erase(project: Project, recipes: Mapping[str, Recipe]) -> None:
    """Removes the forgotten users from all that is stored. Hold the lock.

    Tables of each user's own rows lose those users. Whatever mixes users is deleted, and the state
    lists it to be built again. It needs no raw file, and can be repeated after a kill.
    """
    if not (project.state and project.is_erasing):
        return
    # Without its manifest, a folder's rows would be left as they are.
    for role in ROLES:
        project.refuse_lost_history(role)
    stored = Warehouse(project.store / "tables", project.state.shards or 1)
    built = [name for name, r in recipes.items() if stored.as_stored(r.table).is_built(r.table)]
    project.update_state(to_rebuild=tuple(sorted({*project.state.to_rebuild, *built})))
    for path in (project.report_path, *project.folder.glob(".*.tmp")):
        path.unlink(missing_ok=True)
    for folder in set(project.store.glob("*/")) - {stored.folder, project.staged, project.carried}:
        shutil.rmtree(folder)
    for folder in stored.folder.glob("*/"):
        recipe = recipes.get(folder.name)
        if recipe and all(read.table.sharded for read in with_all_read(recipe.table, recipes)):
            _erase_from_table(stored.as_stored(recipe.table), recipe, project.forgotten)
        else:
            shutil.rmtree(folder)
    _erase_from_staged(project)
    _erase_from_carried(project)
    for folder in filter(Path.exists, (project.folder, stored.folder, project.staged)):
        sync(folder)
    project.update_state(erased=project.forgotten, release_inputs={})
    project.reload()


def count_kept_rows(project: Project) -> int:
    """Returns the number of valid rows in all the staged files."""
    manifests = filter(None, map(Manifest.load, project.staged.glob("*/")))
    return sum(file.contents.rows_valid for manifest in manifests for file in manifest.files)


def files_that_hold(project: Project, user_ids: Sequence[str]) -> list[str]:
    """Returns the raw files that had rows of these forgotten users, or are named after them."""
    keys, names = set(user_keys(pl.Series(user_ids))), set()
    keys |= {period.key for period in project.forgotten_periods if period.person_key in keys}
    for inventory in (project.staging_area(role).inventory for role in ROLES):
        present = {file.name for file, _ in inventory.found}
        names |= {file.name for file, owner_key in inventory.found if owner_key in keys}
        names |= present & {
            f.name for f in inventory.configured_files if keys.intersection(f.forgotten_keys)
        }
    return sorted(names)


def _periods_of(project: Project, user_ids: Sequence[str]) -> list[ForgottenPeriod]:
    """Returns the periods in which these participants had their devices.

    They come from the table of participants or, if their rows were just deleted, its last version.
    """
    if not project.settings.lookup("lifelog.participants"):
        return []
    earlier = None
    # If it is damaged, staging reads the table again or says what is lost.
    with suppress(OSError, pl.exceptions.PolarsError):
        earlier = project.roster()
    project.stage("lifelog.participants", Threads())
    rosters = [roster for roster in (project.roster(), earlier) if roster]
    periods = []
    for user in user_ids:
        own = next(filter(None, ([*periods_to_forget(roster, user)] for roster in rosters)), [])
        if not own and rosters and (held := rosters[0].periods.filter(device_id=user)).height:
            raise UserError(
                f"{user} is a device of {held['user_id'][0]}. Give the person's id to forget them."
            )
        periods += own
    return periods


def _erase_from_staged(project: Project) -> None:
    """Erases the forgotten users from every role's staged rows.

    If nobody is left in the lifelog, the labels and corrections that name nobody go too.
    """
    # The keys may depend on the table of participants, which is about to be rewritten.
    keys = {area: project.forgotten_in(area.name) for area in project.staged.glob("*/")}
    for area, (own_keys, periods) in keys.items():
        erase_users(area, own_keys, periods)
    lifelog = Manifest.load(project.staged / "lifelog.sources")
    if lifelog and not any(file.contents.rows_valid for file in lifelog.files):
        nameless = user_keys(pl.Series(["", SOLE_USER])).to_list()
        for role in PERSONAL_SIDE_TABLES:
            erase_as_theirs(project.staged / role, nameless, project.forgotten)


def _erase_from_table(warehouse: Warehouse, recipe: Recipe, keys: Collection[int]) -> None:
    """Rewrites a table's shards without these users, and deletes stray or damaged files."""
    table, folder = recipe.table, warehouse.folder / recipe.table.name
    for path in set(folder.iterdir()) - set(warehouse.paths(table)):
        path.unlink()
    for shard in filter(None, warehouse.parts(table)):
        path = warehouse.path(table, shard)
        if not recipe.uses_release and any(key % shard.total == shard.number for key in keys):
            if warehouse.provenance(table, shard):
                _rewrite_without(path, keys)
            else:
                path.unlink(missing_ok=True)
    sync(folder)


def _erase_from_carried(project: Project) -> None:
    """Erases the forgotten users from the files that one night hands to the next.

    The staged rows must be erased first: what only these users had leaves others' forecasts.
    """
    tidy_carried(project, project.carried, LOG_ROLES)
    for path in project.carried.rglob("*.parquet"):
        if "user_id" in scan([path]).collect_schema():
            _rewrite_without(path, project.forgotten)


def _rewrite_without(path: Path, keys: Collection[int]) -> None:
    """Rewrites a Parquet file without these users' rows, if it has any, and marks it stale."""
    users = scan([path]).select(pl.col("user_id").unique()).collect().to_series()
    theirs = users.filter(user_keys(users).is_in(list(keys)))
    if len(theirs):
        with replacing(path) as temporary:
            others = scan([path]).filter(~pl.col("user_id").is_in(theirs.implode()))
            Warehouse.write_file(temporary, others, _ERASED)
