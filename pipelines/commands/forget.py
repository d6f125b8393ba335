"""`whenwhere forget`, and finishing one that was cut short."""

import logging
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from whenwhere.base.errors import TransferError, UserError
from whenwhere.pipelines.commands.run import run
from whenwhere.pipelines.registry import recipes_for
from whenwhere.resources.forgotten import count_stored_rows, erase, files_that_hold, keep_out
from whenwhere.resources.project import LOG_ROLES, Project

_LOG = logging.getLogger("whenwhere")


def forget(folder: Path, user_ids: Sequence[str]) -> tuple[int, list[str] | None]:
    """Erases the users, and builds the tables again.

    Returns how many stored rows went, and the raw files that hold them (None if unreadable).
    """
    user_ids = [unicodedata.normalize("NFC", user.strip()) for user in user_ids]
    if not all(user_ids):
        raise UserError("A user's id cannot be empty.")
    project = Project(folder)
    with project.lock():
        keep_out(project, user_ids)
        rows = count_stored_rows(project)
        erase(project, recipes_for(project.settings))
        rows -= count_stored_rows(project)
        finish_forgetting(project)
        try:
            return rows, files_that_hold(project, user_ids)
        except (UserError, TransferError):
            return rows, None


def finish_forgetting(project: Project) -> None:
    """Erases whoever is left to erase, and builds what was built before. It draws no release."""
    with project.lock():
        erase(project, recipes_for(project.settings))
        recipes = recipes_for(project.settings, project.usage_kind)
        earlier = project.state.to_rebuild if project.state else ()
        # Reading the new files shows which of them hold these users.
        wanted = {*earlier, *(table.name for table in LOG_ROLES.values())}
        try:
            run(project, [name for name in recipes if name in wanted], is_unattended=True)
        except (UserError, TransferError) as error:
            _LOG.warning("The tables could not be built again. %s", error)
        project.update_state(to_rebuild=())
