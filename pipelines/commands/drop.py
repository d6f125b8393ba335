"""`whenwhere run --drop`."""

from collections.abc import Sequence
from pathlib import Path

from resources.project import LOG_ROLES, Project
from whenwhere.errors import UserError
from whenwhere.inputs.discovery.sources import shown_name
from whenwhere.inputs.staging.removal import drop_files, matching_files


def drop(project: Project, names: Sequence[str]) -> str:
    """Withdraws the kept rows of the files with these names or globs, and says how many."""
    patterns = {
        name: shown_name(project.folder / Path(name).expanduser(), project.folder) for name in names
    }
    areas = [project.staged / role for role in LOG_ROLES]
    with project.lock():
        for name, pattern in patterns.items():
            if not any(matching_files(area, [pattern]) for area in areas):
                raise UserError(
                    f"No kept file is called {name!r}, so nothing was dropped. The column `file` "
                    "of usage_files and lifelog_files has the names."
                )
        dropped = []
        for area in areas:
            if files := matching_files(area, [*patterns.values()]):
                drop_files(area, {file.file_id for file in files})
                dropped += files
        project.look_again()
    rows, count = sum(f.contents.rows_valid for f in dropped), len({f.name for f in dropped})
    return f"Dropped {rows:,} rows of {count:,} file{'s' * (count > 1)}."
