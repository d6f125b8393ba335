"""The Dagster definitions of one project: its assets, their job, its schedule and its sensor."""

import datetime as dt
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from whenwhere.base.errors import UserError, impersonal
from whenwhere.pipelines.graph.automation import UNATTENDED, Automation
from whenwhere.pipelines.graph.factory import make_asset
from whenwhere.pipelines.graph.failures import summarising_errors
from whenwhere.pipelines.graph.naming import Names
from whenwhere.pipelines.history import marked_alive
from whenwhere.pipelines.registry import recipes_for, start_build
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.publishing import end_run
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.resources.exposure import why_traces_are_personal
from whenwhere.resources.project import Project

JOB = "build_all"
BACKFILL = {
    end: dg.Field(
        str, is_required=False, description=f"The {which} date to read again, as 2025-03-31."
    )
    for end, which in (("from", "first"), ("to", "last"))
}
"""The configuration of a run's resource `build`, which does what `run --from --to` does."""


def build_defs(project: Project, build: Build | None = None) -> dg.Definitions:
    """Returns the definitions for the project's own instance.

    Unless a `build` is given, each run starts its own. The UI has no login, so a run takes no
    configuration that could send the data elsewhere.
    """
    folder, names = project.folder, Names()

    @dg.resource(BACKFILL, description="The project folder, its store and the compute back end.")
    def held_for_the_run(context: dg.InitResourceContext) -> Iterator[Build]:
        with marked_alive(folder, context.run.run_id if context.run else ""):
            if build:
                yield build
            else:
                with locked_build(folder, context) as started:
                    yield started

    return project_defs(
        project,
        names,
        {names.resource("build"): held_for_the_run},
        starts_on=True,
        # A process for each step would cost seconds. Shards are spread over threads instead.
        executor=dg.in_process_executor,
    )


def project_defs(
    project: Project,
    names: Names,
    resources: Mapping[str, object],
    starts_on: bool,
    executor: dg.ExecutorDefinition | None = None,
) -> dg.Definitions:
    """Returns a project's assets, job, schedule and sensor, with these resources.

    `resources` has the `Build`. `starts_on` says whether the schedule and the sensor start on.
    """
    recipes = recipes_for(project.settings, project.usage_kind)
    why_personal, undrawn = _release_status(project, recipes)
    assets = [
        make_asset(recipe, recipes, project, names, why_personal, undrawn.get(name))
        for name, recipe in recipes.items()
    ]
    job = dg.define_asset_job(
        names.definition(JOB),
        [names.asset(name) for name in recipes if name not in undrawn],
        description="Builds every table that is missing or out of date, in one run.",
    )
    automation = Automation(
        project.folder,
        names,
        job.name,
        project.shard_count,
        frozenset(recipes),
        frozenset(undrawn),
        starts_on,
    )
    return dg.Definitions(
        assets=assets,
        jobs=[job],
        schedules=[automation.schedule(project.settings.timezone)],
        sensors=[automation.sensor()],
        resources=resources,
        executor=executor,
    )


@contextmanager
def locked_build(folder: Path, context: dg.InitResourceContext) -> Iterator[Build]:
    """Waits for the project's lock, and yields a build of the folder as it then is.

    It lasts for a run or, where each step has a process of its own, for a step.
    """
    is_unattended = context.run is not None and UNATTENDED in context.run.tags
    with (
        summarising_errors("The run could not start", "whenwhere run", folder),
        Project(folder).lock(),
    ):
        project = Project(folder)
        if any(dates := [_date(context.resource_config.get(end), end) for end in BACKFILL]):
            project.ask_for_backfill(dates[0], dates[1], context.run.run_id if context.run else "")
        build = start_build(project, is_unattended)
        build.release_policy.is_scheduled = is_unattended
        yield build
        has_failed = bool(build.unfinished) or _was_interrupted(context)
        end_run(build, build.roles_in_run, has_failed=has_failed, to_come=build.tables_in_run)


def _was_interrupted(context: dg.InitResourceContext) -> bool:
    """Tells whether the run is being terminated, which may stop a step before it can note that."""
    if not (context.instance and context.run):
        return False
    failures = context.instance.all_logs(context.run.run_id, dg.DagsterEventType.STEP_FAILURE)
    errors = (entry.get_dagster_event().step_failure_data.error for entry in failures)
    interrupts = dg.DagsterExecutionInterruptedError.__name__, KeyboardInterrupt.__name__
    return any(error and error.cls_name in interrupts for error in errors)


def _date(text: str | None, key: str) -> dt.date | None:
    """Returns the date in a run's configuration, or None if it has none."""
    try:
        return dt.date.fromisoformat(text) if text else None
    except ValueError:
        raise UserError(impersonal(f"`{key}` must be a date such as 2025-03-31.")) from None


def _release_status(
    project: Project, recipes: Mapping[str, Recipe]
) -> tuple[str | None, dict[str, str]]:
    """Returns why the traces are personal, and why tables wait for a release that no run draws."""
    plan = Plan(project, recipes)
    try:
        whys = {
            name: plan.why_left_out(r.table) for name, r in recipes.items() if r.uses_aggregates
        }
        return why_traces_are_personal(project), {name: why for name, why in whys.items() if why}
    except UserError:
        return "the ledger of releases cannot be read", {}
