"""Writes `report.html` and people's pages. Hold the lock, so that `forget` misses none."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from whenwhere.base.files import make_folder, replacing
from whenwhere.report.built_tables import Tables
from whenwhere.report.person_files import page_file_name
from whenwhere.report.project import person_page, project_page
from whenwhere.report.tiles import Tiles
from whenwhere.store.folder import ProjectFolder


def write_report(
    project: ProjectFolder, tables: Tables, findings: pl.DataFrame, tiles: Tiles | None = None
) -> None:
    """Writes `report.html`, with links to the people's pages that are stored."""
    links = {
        user_id: path.relative_to(project.folder).as_posix()
        for user_id, path in stored_pages(project, tables).items()
    }
    _write(project.report_path, project_page(tables, findings, links, tiles))


def write_page(
    project: ProjectFolder,
    tables: Tables,
    user_id: str,
    tiles: Tiles | None = None,
    out: Path | None = None,
) -> Path:
    """Writes a person's page to `out`, or else where `forget` reaches it. Returns its path."""
    path = out or project.pages / page_file_name(user_id)
    link = _report_link(project, tables, path) if project.report_path.exists() else None
    _write(path, person_page(tables, user_id, tiles, link))
    return path


def renew_pages(project: ProjectFolder, tables: Tables) -> None:
    """Draws the stored pages again, so that none outlives the rows that it shows."""
    stored = stored_pages(project, tables)
    for path in set(project.pages.glob("*")) - set(stored.values()):
        path.unlink()
    # The report is about to be written, even if there is none yet.
    for user_id, path in stored.items():
        _write(path, person_page(tables, user_id, None, _report_link(project, tables, path)))


def stored_pages(project: ProjectFolder, tables: Tables) -> dict[str, Path]:
    """Returns the path of each current user's page that is in the store, by the user's id."""
    names = {path.name for path in project.pages.glob("*")}
    users: Iterable[str] = tables.users if names else ()
    return {u: project.pages / name for u in users if (name := page_file_name(u)) in names}


def _report_link(project: ProjectFolder, tables: Tables, page: Path) -> str | None:
    """Returns the address of `report.html` from a page, or None if that is the same diary.

    A page outside the project folder is there to be moved or sent, which would break a link.
    """
    page, folder = page.resolve(), project.folder.resolve()
    report = folder / project.report_path.name
    if tables.sole_user is not None or page == report or not page.is_relative_to(folder):
        return None
    return "../" * len(page.parent.relative_to(folder).parts) + report.name


def _write(path: Path, page: str) -> None:
    """Writes a page to a file that only its owner can read."""
    make_folder(path.parent)
    with replacing(path) as temporary:
        temporary.touch(mode=0o600)
        # The page's policy names each script by a hash of its exact text.
        temporary.write_bytes(page.encode())
