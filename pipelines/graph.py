"""The Dagster definitions of one project: its assets, their job, its schedule and its sensor."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import dagster as dg

from assets.factory import make_asset
from assets.failures import SummarisedFailure, summarising_errors
from assets.registry import recipes_for, start_build
from pipelines.commands.export import why_traces_are_personal
from resources.build.engine import Build
from resources.build.plan import WAITING
from resources.project import Project
from whenwhere.errors import UserError
from whenwhere.shards import Shard, all_shards

JOB = "build_all"
_SENSOR_INTERVAL_S = 60
_UNATTENDED = "whenwhere/unattended"


def shard_range(shards: Sequence[Shard]) -> dict[str, str]:
    """The tags that make one run cover these consecutive shards."""
    return {
        "dagster/asset_partition_range_start": shards[0].key,
        "dagster/asset_partition_range_end": shards[-1].key,
    }


def build_defs(project: Project, build: Build | None = None) -> dg.Definitions:
    """Unless a `build` is given, each run starts its own, and so sees the folder as it then is."""
    shard_count, folder = project.shard_count, project.folder
    every_shard = shard_range(all_shards(shard_count))
    job = dg.define_asset_job(
        JOB, description="Builds every table that is missing or out of date, in one run."
    )

    recipes = recipes_for(project.settings)

    def unattended_run(log: logging.Logger, run_key: str | None) -> dg.RunRequest:
        with summarising_errors("The run could not be planned", "whenwhere status"):
            current = Project(folder)
            plan = Build(current, recipes, current.compute, is_unattended=True)
            waiting = [name for name, r in recipes.items() if plan.waits_for_release(r.table)]
        tags = every_shard | {_UNATTENDED: "true"}
        if not waiting:
            return dg.RunRequest(run_key=run_key, tags=tags)
        log.warning("%s wait: %s", ", ".join(waiting), WAITING)
        return dg.RunRequest(
            run_key=run_key,
            tags=tags | {"whenwhere/waiting_for_first_release": ", ".join(waiting)},
            asset_selection=[dg.AssetKey(name) for name in recipes if name not in waiting],
        )

    @dg.schedule(
        job=job,
        cron_schedule="30 3 * * *",
        execution_timezone=project.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def nightly_backfill(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Backfills every shard of both graphs at 03:30 local time."""
        return unattended_run(context.log, None)

    @dg.sensor(
        job=job,
        minimum_interval_seconds=_SENSOR_INTERVAL_S,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def changed_inputs(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts a run once the input files have changed, and then lain still for a minute."""
        try:
            with summarising_errors("The input files could not be listed", "whenwhere status"):
                unread = Project(folder).unread_inputs()
        except SummarisedFailure as failure:
            return dg.SkipReason(failure.description)
        earlier = context.cursor
        context.update_cursor(unread)
        if unread is None or unread != earlier:
            return dg.SkipReason("The files are changing." if unread else "No file has changed.")
        return unattended_run(context.log, unread)

    why_personal = _why_personal(project)
    return dg.Definitions(
        assets=[make_asset(recipe, shard_count, why_personal) for recipe in recipes.values()],
        jobs=[job],
        schedules=[nightly_backfill],
        sensors=[changed_inputs],
        resources={"build": build or _build_resource(folder)},
        # A process for each step would cost seconds. Shards are spread over threads instead.
        executor=dg.in_process_executor,
    )


def _why_personal(project: Project) -> str | None:
    try:
        return why_traces_are_personal(project)
    except UserError:
        return "the ledger of releases cannot be read"


def _build_resource(folder: Path) -> dg.ResourceDefinition:
    def held_for_the_run(context: dg.InitResourceContext) -> Iterator[Build]:
        is_unattended = context.run is not None and _UNATTENDED in context.run.tags
        with (
            summarising_errors("The run could not start", "whenwhere run"),
            Project(folder).lock(),
        ):
            yield start_build(Project(folder), is_unattended)

    return dg.ResourceDefinition(
        held_for_the_run, description="The project folder, its warehouse and the compute back end."
    )
