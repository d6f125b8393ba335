"""`whenwhere run --drop`, `--replace` and `--restore`."""

from collections.abc import Callable, Sequence

from whenwhere.base.errors import UserError, counted
from whenwhere.inputs.discovery.paths import name_matcher, path_in
from whenwhere.inputs.discovery.sources import shown_name
from whenwhere.inputs.staging import requests
from whenwhere.inputs.staging.changes import damaged_files
from whenwhere.inputs.staging.manifest import SET_ASIDE_DAYS, Manifest, StagedFile
from whenwhere.object_storage.paths import as_path
from whenwhere.resources.carried import tidy_carried
from whenwhere.resources.project import LOG_ROLES, Project
from whenwhere.store.table_files import TableFiles

Request = Callable[[TableFiles, Manifest, Sequence[StagedFile]], None]


def drop(project: Project, patterns: Sequence[str]) -> str:
    """Withdraws the kept rows of some files, and returns a sentence that says how many."""
    with project.lock():
        lost = _lost_files(project)
        chosen, spared = _choose(
            project,
            patterns,
            lambda file: (True, 0) if file.file_id in lost else (False, file.arrival),
        )
        _ask(project, requests.drop_files, chosen)
        # The builders that hand rows on may be skipped, and never run again.
        tidy_carried(project, LOG_ROLES)
        # The rows go at once, even if no run succeeds.
        project.store.publish()
    dropped = [file for files in chosen.values() for file in files]
    rows, names = sum(f.contents.rows_valid for f in dropped), {f.name for f in dropped}
    sentence = f"Dropped {counted(rows, 'row')} of {counted(len(names), 'file')}."
    if spared:
        sentence += f" It keeps {counted(spared, 'earlier version')}, which a glob would drop."
    return sentence


def replace(project: Project, patterns: Sequence[str]) -> None:
    """Lets some files replace the rows that gone and overwritten files have on their dates."""
    with project.lock():
        _stage_logs(project)
        chosen, _ = _choose(project, patterns, lambda file: (file.rows_in_doubt > 0, file.arrival))
        # A doubt that was only just raised is answered.
        project.news = [sentence for sentence in project.news if "--replace" not in sentence]
        before = _replaced_rows(project)
        _ask(project, requests.ask_to_replace, chosen)
        _stage_logs(project)
        if _replaced_rows(project) == before:
            project.news.append(
                "--replace found no more rows to replace. It takes only those of files that came "
                "earlier, and are gone or overwritten"
            )


def restore(project: Project, patterns: Sequence[str]) -> None:
    """Brings back the set-aside rows of some files, and lets dropped ones be read again."""

    def can_return(file: StagedFile) -> bool:
        return file.is_dropped or bool(file.set_aside)

    with project.lock():
        _stage_logs(project)
        chosen, _ = _choose(project, patterns, lambda file: (can_return(file), file.arrival))
        if not any(can_return(file) for files in chosen.values() for file in files):
            raise UserError(
                "There is nothing to restore. Replaced rows are set aside for "
                f"{SET_ASIDE_DAYS} days, and a dropped file must be put back first."
            )
        _ask(project, requests.restore_files, chosen)


def _choose(
    project: Project,
    patterns: Sequence[str],
    rank_of: Callable[[StagedFile], tuple[bool, int]],
) -> tuple[dict[str, list[StagedFile]], int]:
    """Returns the files that the patterns name, by role, and how many versions they pass over.

    A glob or a folder names every version. A name stands for the versions that rank highest,
    usually the latest, since the others are other nights.
    """
    staged = {role: project.staging_area(role).inventory.manifest.files for role in LOG_ROLES}
    chosen, matched = set[int](), set[int]()
    for pattern in patterns:
        name = shown_name(
            path_in(project.folder, str(as_path(pattern).expanduser())), project.folder
        )
        fits = name_matcher(project.folder, [pattern])
        found = [[file for file in files if fits(file.name)] for files in staged.values()]
        if not any(found):
            raise UserError(
                f"No kept file is called {pattern!r}, so nothing was changed. The column `file` "
                "of usage_files and lifelog_files has the names."
            )
        for files in found:
            ranks = {f.file_id: rank_of(f) for f in files if f.name == name}
            latest = {file_id for file_id, rank in ranks.items() if rank == max(ranks.values())}
            chosen |= latest or {file.file_id for file in files}
            matched |= set(ranks)
    by_role = {role: [f for f in files if f.file_id in chosen] for role, files in staged.items()}
    return by_role, len(matched - chosen)


def _lost_files(project: Project) -> set[int]:
    """Returns the ids of the versions that are known to be damaged, and cannot be read again."""
    lost = set()
    for role in LOG_ROLES:
        manifest = project.staging_area(role).inventory.manifest
        _, damaged = damaged_files(project.staged(role), manifest)
        lost |= damaged & {file.file_id for file in manifest.files if file.state != "present"}
    return lost


def _ask(project: Project, request: Request, chosen: dict[str, list[StagedFile]]) -> None:
    """Applies a request to the chosen files of each log, and reloads the project."""
    for role, files in chosen.items():
        if files:
            request(project.staged(role), project.staging_area(role).inventory.manifest, files)
    project.reload()


def _stage_logs(project: Project) -> None:
    project.update_state(shards=project.shard_count)
    for role in LOG_ROLES:
        project.stage(role, project.compute)


def _replaced_rows(project: Project) -> int:
    """Returns how many rows of the logs later files have replaced so far."""
    manifests = (project.staging_area(role).inventory.manifest for role in LOG_ROLES)
    return sum(file.rows_replaced for manifest in manifests for file in manifest.files)
