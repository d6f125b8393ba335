"""What Dagster loads: `defs` in whenwhere's own UI, and `build_definitions` in a team's."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import dagster as dg

from whenwhere.pipelines.graph.assembly import BACKFILL, build_defs, locked_build, project_defs
from whenwhere.pipelines.graph.failures import impersonal_warnings, summarising_errors
from whenwhere.pipelines.graph.naming import Names
from whenwhere.pipelines.instance import PROJECT_VARIABLE
from whenwhere.resources.configurable import ComputeResource, ProjectResource
from whenwhere.resources.engine.build import Build
from whenwhere.resources.project import Project

__all__ = ["ComputeResource", "ProjectResource", "build_definitions", "defs"]
_NOT_LOADED = "The project could not be loaded"


@dg.definitions
def defs() -> dg.Definitions:
    """Loads the project in WHENWHERE_PROJECT, or in the current folder, anew at each Reload."""
    folder = Path(os.environ.get(PROJECT_VARIABLE, "."))
    with summarising_errors(_NOT_LOADED, "whenwhere status", folder):
        return build_defs(Project(folder))


def build_definitions(
    project_folder: str | os.PathLike[str],
    key_prefix: str | Sequence[str] = (),
    compute: ComputeResource | None = None,
) -> dg.Definitions:
    """Returns a project's assets, job, schedule and sensor, for a team's own Dagster.

    With the prefix `city`, the resources to configure are `city_project` and `city_compute`. No
    executor is chosen, and the schedule and the sensor are off until they are turned on.
    """
    names = Names((key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix))
    project_key, compute_key = names.resource("project"), names.resource("compute")

    @dg.resource(
        BACKFILL,
        required_resource_keys={project_key, compute_key},
        description="Holds the project's lock, and works out what is stale.",
    )
    def build(context: dg.InitResourceContext) -> Iterator[Build]:
        folder = Path(getattr(context.resources, project_key).folder)
        with impersonal_warnings(folder), locked_build(folder, context) as started:
            started.compute = getattr(context.resources, compute_key).back_end(started.project)
            yield started

    given = Path(project_folder)
    with impersonal_warnings(given), summarising_errors(_NOT_LOADED, "whenwhere status", given):
        project = Project(given)
        resources = {
            project_key: ProjectResource(folder=str(project.folder)),
            compute_key: compute or ComputeResource(),
            names.resource("build"): build,
        }
        return project_defs(project, names, resources, starts_on=False)
