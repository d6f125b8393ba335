"""How every command opens a project."""

import logging
from pathlib import Path

from whenwhere.resources.project import Project

_LOG = logging.getLogger("whenwhere")


def open_project(folder: Path) -> Project:
    """Returns the project, after finishing any `forget` that was cut short."""
    project = Project(folder)
    if project.forgotten or project.is_half_migrated:
        # Only a migrated store is sure to say who is still to be erased.
        project.migrate()
    if _is_forgetting(project):
        # It imports every model, which a query is otherwise spared.
        from whenwhere.pipelines.commands.forget import finish_forgetting

        with project.lock():
            if _is_forgetting(project):
                _LOG.warning("Finishing a `forget` that was cut short.")
                finish_forgetting(project)
    return project


def _is_forgetting(project: Project) -> bool:
    return project.is_erasing or bool(project.state and project.state.to_rebuild)
