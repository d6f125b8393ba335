"""The guard of commands that combine stored tables, and build none."""

from collections.abc import Sequence

from whenwhere.base.errors import UserError
from whenwhere.pipelines.registry import plan_for, refuse_impossible
from whenwhere.resources.project import ROLES, Project
from whenwhere.tables.schema import Table


def refuse_outdated(project: Project, tables: Sequence[Table], selected: Sequence[Table]) -> None:
    """Raises unless the tables are built, and are of the same rows and settings.

    The message names a run of the `selected` tables, which must bring all up to date.
    """
    refuse_impossible(project, (table.name for table in tables))
    plan = plan_for(project)
    # A file that has come since the run outdates nothing yet.
    plan.staged_roles.update(ROLES)
    for table in tables:
        is_built = project.warehouse.is_built(table)
        if not is_built or plan.stale_shards(table):
            options = " ".join(f"--select {table.name}" for table in selected)
            raise UserError(
                f"{table.name} is {'out of date' if is_built else 'not built, or is damaged'}. "
                f"Build it with `whenwhere run {options}`."
            )
