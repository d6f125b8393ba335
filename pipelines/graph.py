"""The Dagster definitions of one project: its assets, the job over them and its schedule."""

from pathlib import Path

import dagster as dg

from assets.factory import make_asset
from assets.registry import recipes_for
from resources.compute import Threads
from resources.project import Project
from resources.recipes import Build
from whenwhere.shards import all_shards

JOB = "build_all"


def start_build(project: Project) -> Build:
    recipes = recipes_for(project.settings)
    project.prepare(recipe.table for recipe in recipes.values())
    return Build(project, recipes, Threads(project.settings.threads))


def every_shard(shard_count: int) -> dict[str, str]:
    """The tags that make one run cover all shards."""
    shards = all_shards(shard_count)
    return {
        "dagster/asset_partition_range_start": shards[0].key,
        "dagster/asset_partition_range_end": shards[-1].key,
    }


def build_defs(project: Project, build: Build | None = None) -> dg.Definitions:
    """Unless a `build` is given, each run starts its own, and so sees the folder as it then is."""
    shard_count, folder = project.shard_count, project.folder
    job = dg.define_asset_job(
        JOB, description="Builds every table that is missing or out of date, in one run."
    )

    @dg.schedule(
        job=job,
        cron_schedule="30 3 * * *",
        execution_timezone=project.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def nightly_backfill() -> dg.RunRequest:
        """Backfills every shard of both graphs at 03:30 local time."""
        return dg.RunRequest(tags=every_shard(shard_count))

    return dg.Definitions(
        assets=[
            make_asset(recipe, shard_count) for recipe in recipes_for(project.settings).values()
        ],
        jobs=[job],
        schedules=[nightly_backfill],
        resources={"build": build or _build_resource(folder)},
        # A process for each step would cost seconds. Shards are spread over threads instead.
        executor=dg.in_process_executor,
    )


def _build_resource(folder: Path) -> dg.ResourceDefinition:
    return dg.ResourceDefinition(
        lambda _: start_build(Project(folder)),
        description="The project folder, its warehouse and the threads.",
    )
