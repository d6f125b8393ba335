"""Dagster runs in this process, recorded for the UI."""

import itertools
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from typing import TextIO

import dagster as dg
import duckdb

from whenwhere.base.errors import UserError
from whenwhere.base.shards import Shard
from whenwhere.pipelines.graph.assembly import JOB, build_defs
from whenwhere.pipelines.graph.automation import shard_range
from whenwhere.pipelines.graph.failures import SummarisedFailure
from whenwhere.pipelines.history import tidy_history
from whenwhere.pipelines.instance import open_instance
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.recipes import Recipe

# Progress bars and the closing message speak to the user. The UI still gets Dagster's log.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class _Terminal:
    """Wraps standard error, and drops what Dagster prints before it raises a failed write."""

    stream: TextIO

    def write(self, text: str) -> int:
        is_noise = text.startswith("Exception while writing logger call to event log")
        return len(text) if is_noise else self.stream.write(text)

    def flush(self) -> None:
        self.stream.flush()

    def __getattr__(self, name: str) -> object:
        return getattr(self.stream, name)


def execute(build: Build, recipes: Sequence[Recipe], shards: Sequence[Shard]) -> set[str]:
    """Builds these tables in Dagster, and returns the names of those that were rebuilt.

    Each unbroken range of shards gets one run.
    """
    job = build_defs(build.project, build).resolve_job_def(JOB)
    is_sharded = any(recipe.table.sharded for recipe in recipes)
    ranges = itertools.groupby(enumerate(shards), lambda pair: pair[1].number - pair[0])
    rebuilt = set()
    with open_instance(build.project, is_for_one_run=True) as instance:
        tidy_history(instance)
        for _, numbered in ranges:
            span = [shard for _, shard in numbered]
            try:
                with redirect_stderr(_Terminal(sys.stderr)):
                    result = job.execute_in_process(
                        run_config=_QUIET,
                        instance=instance,
                        asset_selection=[dg.AssetKey(recipe.table.name) for recipe in recipes],
                        tags=shard_range(span[0], span[-1]) if is_sharded else None,
                    )
            except dg.DagsterExecutionInterruptedError:
                # Dagster's name for Ctrl-C, which the command line would answer with a traceback.
                raise KeyboardInterrupt from None
            except SummarisedFailure as failure:
                if isinstance(failure.error, OSError | duckdb.IOException):
                    raise UserError(str(failure.error)) from failure.error
                raise failure.error from failure.error.__cause__
            for event in result.get_asset_materialization_events():
                made = event.step_materialization_data.materialization
                if made.metadata["parts_rebuilt"].value:
                    rebuilt.add(made.asset_key.path[0])
    return rebuilt
