"""`whenwhere report`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.base.progress import track
from whenwhere.pipelines.commands.output import Outcome
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.registry import plan_for, recipes_for
from whenwhere.report.built_tables import DIARY_TABLES, Tables
from whenwhere.report.tiles import Tiles
from whenwhere.resources.pages import stored_pages, write_page, write_report
from whenwhere.resources.project import ROLES, Project
from whenwhere.store.queries import open_tables
from whenwhere.tables.internal import CONDENSED_ACTIONS
from whenwhere.tables.maps import MAP_LINES
from whenwhere.tables.report import REPORT
from whenwhere.tables.traces import SYNTHETIC_TRACES


def write_person_page(
    project: Project, user_id: str, out: Path | None = None, tiles: Tiles | None = None
) -> Path:
    """Builds a user's diary, or else their patterns, then writes their page and returns its path.

    It draws no release.
    """
    has_diary = False
    if project.settings.lifelog:
        run(project, [*DIARY_TABLES, *[MAP_LINES.name] * bool(project.settings.osm)])
        with _tables(project) as tables:
            has_diary = tables.has_diary_of(user_id)
    recipes = recipes_for(project.settings, project.usage_kind)
    if not (has_diary or project.settings.is_usage_from_lifelog) and "user_patterns" in recipes:
        run(project, ["user_patterns", "patterns"])
    with _tables(project) as tables:
        has_patterns = tables.has("user_patterns") and len(
            tables.ask("person/own_patterns", user_id=user_id)
        )
        if not (has_patterns or tables.has_diary_of(user_id)):
            raise UserError(f"There is no user {user_id!r}.")
        return write_page(project, tables, user_id, tiles, out)


def write_project_page(
    project: Project, outcome: Outcome, *, all_users: bool, tiles: Tiles | None = None
) -> int:
    """Draws `report.html`, and everyone's page if `all_users`, unless the run just drew them.

    Returns how many people's pages were asked for.
    """
    # A run that builds the report also draws the stored pages again, all without tiles.
    is_drawn = outcome.was_rebuilt.get(REPORT, False) and not tiles
    if is_drawn and not all_users:
        return 0
    with _tables(project) as tables:
        if all_users and not tables.has_diaries:
            raise UserError("--all-users draws diaries, and the settings name no lifelog.")
        users = tables.users if all_users else []
        drawn = stored_pages(project, tables) if is_drawn else {}
        due = [user_id for user_id in users if user_id not in drawn]
        for user_id in track(due, "Drawing", len(due), " pages"):
            write_page(project, tables, user_id, tiles)
        if due or not is_drawn:
            write_report(project, tables, tables.read("report"), tiles)
    return len(users)


@contextmanager
def _tables(project: Project) -> Iterator[Tables]:
    """Opens only the current tables, since others may hold dropped rows or lack a column."""
    with project.lock():
        plan = plan_for(project)
        # A file that has come since the run outdates nothing yet.
        plan.staged_roles.update(ROLES)
        current = [r.table for r in plan.recipes.values() if not plan.stale_shards(r.table)]
        with open_tables(project, [*current, CONDENSED_ACTIONS], sees_pending=True) as connection:
            can_release = SYNTHETIC_TRACES.name in plan.recipes
            yield Tables(connection, project.settings, can_release, project.calendar)
