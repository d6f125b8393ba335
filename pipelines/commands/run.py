"""`whenwhere run`."""

from collections.abc import Sequence

from whenwhere.pipelines.commands.output import Outcome
from whenwhere.pipelines.commands.updating import refuse_bad_selection, update_tables
from whenwhere.resources.project import Project
from whenwhere.tables.aggregates import COUNTED
from whenwhere.tables.traces import RELEASES


def run(
    project: Project,
    selected: Sequence[str] = (),
    shards: Sequence[str] = (),
    is_unattended: bool = False,
) -> Outcome:
    """Builds the selected tables, or all, and what they need, in all shards or in those named.

    Naming a table of aggregates draws their first release, which nothing else here does.
    """
    if not is_unattended and any(table.name in selected for table in COUNTED):
        # It imports the mechanisms of both releases, which other runs are spared.
        from whenwhere.pipelines.commands.release import draw_first_aggregates

        # A mistake in the command must not spend anything.
        refuse_bad_selection(project, selected, shards)
        draw_first_aggregates(project)
        selected = [*selected, RELEASES.name]
    return update_tables(project, selected, shards, is_unattended)
