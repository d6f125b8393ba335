"""The people whom a project keeps out, and the removal of what it has stored about them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import polars as pl

from whenwhere.base.errors import UserError
from whenwhere.base.files import replacing, sync
from whenwhere.base.shards import Shard, user_keys
from whenwhere.inputs.formats.table import SOLE_USER
from whenwhere.inputs.staging.forgotten_periods import ForgottenPeriod, periods_to_forget
from whenwhere.inputs.staging.hashes import HASHES_FILE
from whenwhere.inputs.staging.manifest import Manifest
from whenwhere.inputs.staging.removal import erase_as_theirs, erase_users
from whenwhere.resources.carried import tidy_carried
from whenwhere.resources.compute import Threads
from whenwhere.resources.engine.lineage import with_all_read
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.project import LOG_ROLES, PERSONAL_SIDE_TABLES, ROLES, Project
from whenwhere.store.index import Index
from whenwhere.store.parts import Part
from whenwhere.store.rewriting import filter_table, forget_checks
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.internal import STATE_TABLES
from whenwhere.tables.maps import OSM_EXTRACT
from whenwhere.tables.schema import Table

_HEADER = "# The keys of forgotten users, whose rows every run skips. Keep this file.\n"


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
    store, stored = project.store, Warehouse(project.store, project.state.shards or 1)
    built = [name for name, r in recipes.items() if stored.as_stored(r.table).is_built(r.table)]
    project.update_state(to_rebuild=tuple(sorted({*project.state.to_rebuild, *built})))
    project.delete_pages()
    for path in project.folder.glob(".*.tmp"):
        path.unlink()
    store.delete_all_but_tables(HASHES_FILE)
    _erase_from_staged(project)
    carried = (table for recipe in recipes.values() for table in recipe.carries)
    by_user = [*dict.fromkeys([*_of_own_rows(stored, recipes), *STATE_TABLES, *carried])]
    spared = {*(table.name for table in by_user), *(project.staged(role).name for role in ROLES)}
    # The extract's rows are nobody's, and take minutes to read again.
    for name in set(store.names()) - spared - {OSM_EXTRACT.name}:
        store.table(name).delete()
    # What only these users had leaves others' forecasts.
    tidy_carried(project, LOG_ROLES)
    invented = [recipe.table for recipe in recipes.values() if recipe.uses_release]
    for table in by_user:
        if "user_id" in table.schema and table not in invented:
            _erase_from_table(stored, table, project.forgotten)
        # A warning may name them.
        forget_checks(stored, table)
    store.publish()
    sync(project.folder)
    project.update_state(erased=project.forgotten, release_inputs={})
    project.reload()


def count_stored_rows(project: Project) -> int:
    """Returns the number of rows in all the staged files, whether kept, skipped or repeated."""
    manifests = (Manifest.load(project.staged(role)) for role in ROLES)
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
    keys = {role: project.forgotten_in(role) for role in ROLES}
    for role, (own_keys, periods) in keys.items():
        erase_users(project.staged(role), own_keys, periods)
    lifelog = Manifest.load(project.staged("lifelog.sources"))
    if lifelog.commits and not any(file.contents.rows_valid for file in lifelog.files):
        nameless = user_keys(pl.Series(["", SOLE_USER])).to_list()
        for role in PERSONAL_SIDE_TABLES:
            erase_as_theirs(project.staged(role), nameless, project.forgotten)


def _of_own_rows(stored: Warehouse, recipes: Mapping[str, Recipe]) -> list[Table]:
    """Returns the tables, internal ones too, in which no user's rows depend on another's.

    One that other code has built is left out, since it may have other columns.
    """
    return [
        own.table
        for recipe in recipes.values()
        if _codes_of(stored.files(recipe.table).index()) <= {recipe.code_version}
        for own in (recipe, *recipe.sums)
        if own.table.sharded
        if all(
            r.table.sharded or r.table is OSM_EXTRACT
            for read in own.reads
            if not read.internal
            for r in with_all_read(read, recipes)
        )
    ]


def _codes_of(index: Index) -> set[str]:
    """Returns the versions of the code that built a table's shards."""
    return {built.provenance.code for built in index.shards.values() if built.provenance}


def _erase_from_table(warehouse: Warehouse, table: Table, keys: Collection[int]) -> None:
    """Rewrites the parts of a table that hold any of these users."""

    def keep(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.filter(~user_keys(rows["user_id"]).is_in(list(keys)))

    def is_suspect(shard: Shard | None, _: Part) -> bool:
        return not shard or any(key % shard.total == shard.number for key in keys)

    filter_table(warehouse, table, keep, is_suspect)
