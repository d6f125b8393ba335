"""`whenwhere run --drop`."""

from collections.abc import Sequence
from pathlib import Path

from resources.project import LOG_ROLES, Project
from whenwhere.errors import UserError, counted
from whenwhere.inputs.discovery.sources import shown_name
from whenwhere.inputs.staging.manifest import StagedFile
from whenwhere.inputs.staging.removal import drop_files, matching_files


def drop(project: Project, patterns: Sequence[str]) -> str:
    """Withdraws the kept rows of some files, and says how many.

    A name withdraws its latest version only, since the earlier ones are other nights. A glob or
    a folder withdraws every version.
    """
    with project.lock():
        chosen = {role: dict[int, StagedFile]() for role in LOG_ROLES}
        spared = set[int]()
        for pattern in patterns:
            name = shown_name(project.folder / Path(pattern).expanduser(), project.folder)
            found = {r: matching_files(project.staged / r, project.folder, pattern) for r in chosen}
            if not any(found.values()):
                raise UserError(
                    f"No kept file is called {pattern!r}, so nothing was dropped. The column "
                    "`file` of usage_files and lifelog_files has the names."
                )
            for role, files in found.items():
                latest = max((file.arrival for file in files), default=0)
                earlier = {f.file_id for f in files if f.name == name and f.arrival < latest}
                chosen[role] |= {f.file_id: f for f in files if f.file_id not in earlier}
                spared |= earlier
        for role, by_id in chosen.items():
            if by_id:
                drop_files(project.staged / role, by_id)
        project.look_again()
    dropped = [file for by_id in chosen.values() for file in by_id.values()]
    rows, names = sum(f.contents.rows_valid for f in dropped), {f.name for f in dropped}
    sentence = f"Dropped {counted(rows, 'row')} of {counted(len(names), 'file')}."
    if spared := spared - {file.file_id for file in dropped}:
        sentence += f" It keeps {counted(len(spared), 'earlier version')}, which a glob would drop."
    return sentence
