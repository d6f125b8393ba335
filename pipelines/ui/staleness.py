"""Has our own UI ask the build engine what is stale, as `whenwhere status` does.

From versions alone, Dagster never marks a sharded table as a whole, sees new files only once they
are read, and knows neither periodic tables nor causes such as a setting's name.
"""

from functools import cached_property
from pathlib import Path

import dagster as dg

from whenwhere.base.shards import Shard
from whenwhere.pipelines.graph.failures import SummarisedFailure, summarising_errors
from whenwhere.pipelines.registry import plan_for
from whenwhere.pipelines.ui.dagster_internals import (
    CachingStaleStatusResolver,
    ModuleTarget,
    StaleCause,
    StaleCauseCategory,
    StaleStatus,
    WorkspaceProcessContext,
    WorkspaceRequestContext,
)
from whenwhere.resources.engine.plan import Plan
from whenwhere.resources.engine.status import how_stale, is_unbuilt, on_which_dates, stale_reasons
from whenwhere.resources.project import Project


class EngineWorkspace(WorkspaceProcessContext):
    """Serves Dagster's workspace, with staleness from the project folder at each request."""

    def __init__(
        self, folder: Path, instance: dg.DagsterInstance, target: ModuleTarget, version: str
    ) -> None:
        self._folder = folder
        super().__init__(instance, target, version, code_server_log_level="WARNING")

    def create_request_context(self, source: object | None = None) -> WorkspaceRequestContext:
        """Returns a request's context, which asks the engine only if staleness is wanted."""
        context = super().create_request_context(source)
        context.stale_status_loader = _EngineResolver(self._folder, context)
        return context


class _EngineResolver(CachingStaleStatusResolver):
    """Answers Dagster's questions about staleness from our build engine."""

    def __init__(self, folder: Path, context: WorkspaceRequestContext) -> None:
        super().__init__(context.instance, lambda: context.asset_graph, context)
        self._folder = folder

    def get_status(self, key: dg.AssetKey, partition_key: str | None = None) -> StaleStatus:
        return self._state(key, partition_key)[0]

    def get_stale_root_causes(
        self, key: dg.AssetKey, partition_key: str | None = None
    ) -> list[StaleCause]:
        reasons = self._state(key, partition_key)[1]
        return [StaleCause(key, StaleCauseCategory.DATA, reason) for reason in reasons]

    @cached_property
    def _plan(self) -> Plan:
        return plan_for(Project(self._folder))

    def _state(self, key: dg.AssetKey, partition_key: str | None) -> tuple[StaleStatus, list[str]]:
        """Returns `state_of` an asset, or "may be stale" if the project cannot be loaded."""
        try:
            with summarising_errors("Its state is unknown", "whenwhere status", self._folder):
                return state_of(self._plan, key.path[-1], partition_key)
        except SummarisedFailure as failure:
            return StaleStatus.STALE, [f"may be stale: {failure.description}"]


def state_of(plan: Plan, name: str, shard_key: str | None) -> tuple[StaleStatus, list[str]]:
    """Returns the staleness of a shard or a table, with causes that read on from its name."""
    if name not in plan.recipes:
        return StaleStatus.STALE, ["is stale: the settings no longer name its input"]
    table = plan.recipes[name].table
    every = plan.project.warehouse.shards(table)
    shards: list[Shard | None] = [
        shard for shard in every if shard and shard.key == shard_key
    ] or every
    stale = [] if plan.is_left_out(table) else plan.stale_shards(table, shards)
    if not stale:
        return StaleStatus.FRESH, []
    if is_unbuilt(plan, table, shards):
        return StaleStatus.MISSING, []
    how = how_stale(stale, shards) + on_which_dates(plan, plan.recipes[name])
    return StaleStatus.STALE, [f"is {how}: {why}" for why in stale_reasons(plan, table, stale)]
