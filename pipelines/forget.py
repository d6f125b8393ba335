"""`whenwhere forget`."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from assets.registry import recipes_for
from resources.forgotten import erase, files_that_hold
from resources.project import Project


def forget(folder: Path, user_ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """Erases the users. Returns the raw files that hold them, and the tables to build again."""
    user_ids = [unicodedata.normalize("NFC", user.strip()) for user in user_ids]
    with Project(folder).lock():
        project = Project(folder)
        tables = [recipe.table for recipe in recipes_for(project.settings).values()]
        built = [
            table.name for table in tables if project.warehouse.as_stored(table).is_built(table)
        ]
        erase(project, user_ids)
        return files_that_hold(Project(folder), user_ids), built
