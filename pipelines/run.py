"""`whenwhere run`: one Dagster run in this process, recorded for the UI."""

from collections.abc import Mapping, Sequence

import dagster as dg

from assets.registry import recipes_for
from pipelines.graph import JOB, build_defs, every_shard, start_build
from pipelines.instance import open_instance
from pipelines.output import Outcome
from resources.project import Project
from resources.recipes import Recipe
from whenwhere.errors import UserError, suggest
from whenwhere.tables import TABLES

# Progress bars and the closing message speak to the user. The UI still gets the whole log.
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def run(project: Project, selected: Sequence[str] = ()) -> Outcome:
    """Build the tables and what they need."""
    recipes = _with_upstream(selected, recipes_for(project.settings))
    # A missing file or column is found here, before anything is written.
    for recipe in recipes:
        for role in recipe.files:
            project.input_files(role)
    job = build_defs(project, start_build(project)).resolve_job_def(JOB)
    is_sharded = any(recipe.table.sharded for recipe in recipes)
    with open_instance(project) as instance:
        try:
            result = job.execute_in_process(
                run_config=_QUIET,
                instance=instance,
                asset_selection=[dg.AssetKey(recipe.table.name) for recipe in recipes],
                tags=every_shard(project.shard_count) if is_sharded else None,
            )
        except dg.Failure as failure:
            raise UserError(failure.description) from failure
    rebuilt = {
        event.asset_key: event.step_materialization_data.materialization.metadata["parts_rebuilt"]
        for event in result.get_asset_materialization_events()
    }
    if left_out := [name for name in selected if dg.AssetKey(name) not in rebuilt]:
        raise UserError(f"{left_out[0]} needs a usage log, or apps that were used during a stay.")
    tables = {dg.AssetKey(recipe.table.name): recipe.table for recipe in recipes}
    return Outcome(
        {table: bool(rebuilt[key].value) for key, table in tables.items() if key in rebuilt},
        [
            str(check.description)
            for check in result.get_asset_check_evaluations()
            if not check.passed
        ],
    )


def _with_upstream(selected: Sequence[str], recipes: Mapping[str, Recipe]) -> list[Recipe]:
    for name in selected:
        if name not in TABLES:
            raise UserError(f"There is no table {name!r}. {suggest(name, recipes)}")
        if name not in recipes:
            raise UserError(f"{name} needs an input that the settings do not name.")
    needed, waiting = set(), list(selected or recipes)
    while waiting:
        recipe = recipes[waiting.pop()]
        needed.add(recipe.table.name)
        waiting += {table.name for table in (*recipe.after, *recipe.reads)} - needed
    return [recipe for name, recipe in recipes.items() if name in needed]
