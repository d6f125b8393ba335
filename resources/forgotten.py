"""The people whom a project keeps out, and the removal of what it has stored about them."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from resources.project import Project
from whenwhere.files import replacing
from whenwhere.inputs.sources import LIFELOG_ROLES, USAGE_ROLES, find_inputs, without_users
from whenwhere.shards import Shard, user_keys
from whenwhere.tables import TABLES

_HEADER = "# The keys of forgotten users, whose rows every run skips. Keep this file.\n"


def erase(project: Project, user_ids: Sequence[str]) -> None:
    """Hold the project's lock. It can be repeated, so a crash half way does no harm.

    Only other users' shards of the tables stay. Anything else may hold them, and is deleted.
    """
    keys = user_keys(pl.Series(user_ids)).to_list()
    with replacing(project.forgotten_path) as path:
        path.write_text(
            _HEADER + "".join(f"{key}\n" for key in sorted({*project.forgotten, *keys}))
        )
    project.report_path.unlink(missing_ok=True)
    for folder in set(project.store.glob("*/")) - {project.warehouse.folder}:
        shutil.rmtree(folder)
    for path in project.warehouse.folder.glob("*/*"):
        if not _is_other_users(path, keys):
            path.unlink()


def _is_other_users(path: Path, keys: list[int]) -> bool:
    if path.parent.name not in TABLES or not (path.name[0].isdigit() and "of" in path.stem):
        return False
    shard = Shard.from_key(path.stem)
    # These are drawn from a fit that knew every location and app.
    is_shared = path.parent.name in ("predictions", "personal_synthetic_traces")
    return not is_shared and all(key % shard.total != shard.number for key in keys)


def files_that_hold(project: Project, user_ids: Sequence[str]) -> list[str]:
    """The raw files with rows of these forgotten users, or named after them. It reads new ones."""
    keys, names = set(user_keys(pl.Series(user_ids))), []
    for role in (*USAGE_ROLES, *LIFELOG_ROLES):
        everyones = find_inputs(project.folder, project.settings, role)
        names += [f.name for f in everyones if f.reading.constants.get("user_id") in user_ids]
        files = project.staged_files(role) if without_users(everyones, project.forgotten) else []
        project.staging_area(role).stage(files, project.compute)
        names += [file.source.name for file in files if not keys.isdisjoint(file.forgotten_keys)]
    return sorted(set(names))
