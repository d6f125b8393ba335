"""`whenwhere forget`."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from assets.registry import recipes_for
from resources.forgotten import erase, files_that_hold
from resources.project import Project
from whenwhere.errors import UserError


def forget(folder: Path, user_ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """Erases the users. Returns the raw files that hold them, and the tables to build again."""
    user_ids = [unicodedata.normalize("NFC", user.strip()) for user in user_ids]
    if not all(user_ids):
        raise UserError("A user's id cannot be empty.")
    with Project(folder).lock():
        project = Project(folder)
        tables = [r.table for r in recipes_for(project.settings).values() if not r.bridged]
        built = [
            table.name for table in tables if project.warehouse.as_stored(table).is_built(table)
        ]
        erase(project, user_ids)
        return files_that_hold(Project(folder), user_ids), built
