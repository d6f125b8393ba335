"""The schedule and the sensor. Their runs are unattended, and so draw no first release."""

import logging
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from whenwhere.base.errors import UserError, impersonal
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard, all_shards
from whenwhere.pipelines.graph.factory import RELOAD
from whenwhere.pipelines.graph.failures import summarising_errors
from whenwhere.pipelines.graph.naming import Names
from whenwhere.pipelines.graph.shown_commands import with_folder
from whenwhere.pipelines.registry import plan_for
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.release_policy import WAITING
from whenwhere.resources.project import Project
from whenwhere.tables.schema import Table

UNATTENDED = "whenwhere/unattended"
_SENSOR_INTERVAL_S = 60
_BUILT = "built:"
_NO_RELEASE = "It draws no private release, but for finished periods under `privacy.period`."


def shard_range(first: Shard, last: Shard) -> dict[str, str]:
    """Returns the tags that make one run cover these two shards, and those between them."""
    return {
        "dagster/asset_partition_range_start": first.key,
        "dagster/asset_partition_range_end": last.key,
    }


@dataclass(frozen=True)
class Automation:
    """Asks for runs of `job`. The shards and the tables are as when the job was defined."""

    folder: Path
    names: Names
    job: str
    shard_count: int
    tables: frozenset[str]
    # Those that had no release, and so are not in the job.
    undrawn: frozenset[str]
    starts_on: bool

    def schedule(self, timezone: str) -> dg.ScheduleDefinition:
        """Returns the schedule that builds whatever is stale, in every shard, once a night."""

        @dg.schedule(
            name=self.names.definition("nightly_backfill"),
            description=f"Builds whatever is stale, in all shards, every night. {_NO_RELEASE}",
            job_name=self.job,
            cron_schedule="30 3 * * *",
            execution_timezone=timezone,
            default_status=dg.DefaultScheduleStatus("RUNNING" if self.starts_on else "STOPPED"),
        )
        def nightly_backfill(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
            with summarising_errors(
                "The run could not be planned", "whenwhere status", self.folder
            ):
                return self._request(self._plan(), context.log)

        return nightly_backfill

    def sensor(self) -> dg.SensorDefinition:
        """Returns the sensor that starts a run once changed input files are left alone.

        Its cursor names the state of the files, and says if that was tried, or is built.
        """

        @dg.sensor(
            name=self.names.definition("changed_inputs"),
            description="Builds whatever is stale, once new or changed input files have been left "
            "alone for a minute. After a run that fails, it waits until the files or the settings "
            f"change. {_NO_RELEASE}",
            job_name=self.job,
            minimum_interval_seconds=_SENSOR_INTERVAL_S,
            default_status=dg.DefaultSensorStatus("RUNNING" if self.starts_on else "STOPPED"),
        )
        def changed_inputs(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
            with summarising_errors(
                "The input files could not be listed", "whenwhere status", self.folder
            ):
                return self._tick(context)

        return changed_inputs

    def _tick(self, context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Asks for a run if there is work, and the files are as at the last tick but untried."""
        plan, earlier = self._plan(), context.cursor
        project = plan.project
        # Files that have turned bad get a run to fail in, since a failed tick is easily missed.
        refusal = _refusal(project) if earlier else None
        files = digest(refusal) if refusal else project.inputs_stamp()
        if earlier == _BUILT + files:
            return dg.SkipReason("No file has changed.")
        if not (refusal or _has_work(plan)):
            context.update_cursor(_BUILT + files)
            return dg.SkipReason("Every table is built from the files as they are.")
        attempt = digest([files, project.settings.model_dump(mode="json")])
        if earlier == f"{files}:{attempt}":
            return dg.SkipReason("A run was started for these files and settings already.")
        if not (earlier and earlier.startswith(files)):
            context.update_cursor(files)
            return dg.SkipReason("The files are changing.")
        context.update_cursor(f"{files}:{attempt}")
        return self._request(plan, context.log)

    def _plan(self) -> Plan:
        """Returns a plan for the project as it is now. Raises if the definitions are outdated."""
        plan = plan_for(Project(self.folder), is_unattended=True)
        is_same = plan.project.shard_count == self.shard_count and {*plan.recipes} == self.tables
        if not is_same or any(_is_due(plan, plan.recipes[name].table) for name in self.undrawn):
            raise UserError(impersonal(RELOAD))
        return plan

    def _request(self, plan: Plan, log: logging.Logger) -> dg.RunRequest:
        """Returns a request for all shards of the tables that do not wait for a release."""
        shards = all_shards(self.shard_count)
        tags = shard_range(shards[0], shards[-1]) | {UNATTENDED: "true"}
        waiting = [name for name, r in plan.recipes.items() if plan.waits_for_release(r.table)]
        if not waiting:
            return dg.RunRequest(tags=tags)
        log.warning("%s wait: %s", ", ".join(waiting), with_folder(WAITING, self.folder))
        selected = self.tables - self.undrawn - {*waiting}
        return dg.RunRequest(
            tags=tags | {"whenwhere/waiting_for_first_release": ", ".join(waiting)},
            asset_selection=[*map(self.names.asset, sorted(selected))],
        )


def _refusal(project: Project) -> str | None:
    """Returns why a run would refuse the input files, as it does one with a renamed column."""
    try:
        project.inputs_stamp()
    except UserError as error:
        return str(error)
    return None


def _has_work(plan: Plan) -> bool:
    """Returns whether any input file is unread, or any table is due to be built."""
    # Unread files are known without hashing them, for which a tick has no time.
    return plan.project.has_unread_inputs() or any(
        _is_due(plan, recipe.table) for recipe in plan.recipes.values()
    )


def _is_due(plan: Plan, table: Table) -> bool:
    """Returns whether a table has stale shards that an unattended run may build."""
    if plan.waits_for_release(table) or plan.is_left_out(table):
        return False
    return bool(plan.stale_shards(table))
