"""Makes a Dagster asset, with its description, schema and checks, from a recipe."""

import inspect
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from whenwhere.base.errors import UserError, impersonal, summarised, summary_of
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Shard, all_shards
from whenwhere.pipelines.graph.failures import summarising_errors
from whenwhere.pipelines.graph.metadata import describe_shard
from whenwhere.pipelines.graph.naming import Names
from whenwhere.pipelines.graph.shown_commands import with_folder
from whenwhere.pipelines.registry import discard_left_out, impossible_tables, stage_of
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.checks import (
    Problems,
    checks_of,
    known_problems,
    run_checks,
)
from whenwhere.resources.engine.lineage import parents_of, with_all_read, with_ancestors
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.resources.project import Project
from whenwhere.tables.inputs import USAGE_FILES
from whenwhere.tables.schema import Table
from whenwhere.tables.traces import RELEASE_TABLES

RELOAD = "The tables or the number of shards have changed. Reload the definitions."
_BACKFILL_TAG = "dagster/backfill"

# Dagster is pinned to a minor version, so there is nothing for a user to do about this.
warnings.filterwarnings("ignore", ".*backfill_policy", dg.BetaWarning)


def shard_partitions(shard_count: int) -> dg.StaticPartitionsDefinition:
    """Returns a partition for each shard. Keys hold the count, so a new count makes new ones."""
    return dg.StaticPartitionsDefinition([shard.key for shard in all_shards(shard_count)])


def make_asset(
    recipe: Recipe,
    recipes: Mapping[str, Recipe],
    project: Project,
    names: Names,
    why_personal: str | None,
    why_left_out: str | None,
) -> dg.AssetsDefinition | dg.AssetSpec:
    """Returns a table's asset or, if no run can build the table, only its description.

    `why_personal` says why what comes from the releases counts as personal data, if it does.
    """
    table, shard_count, folder = recipe.table, project.shard_count, project.folder
    key, resource = names.asset(table.name), names.resource("build")
    command = f"whenwhere run --select {table.name}"
    is_exposed = why_personal is not None and table in RELEASE_TABLES
    notice = f" It counts as personal data: {why_personal}." if is_exposed else ""
    notice += f" It is not built: {why_left_out}." if why_left_out else ""
    upstream = [recipes[name] for name in sorted(with_ancestors(table.name, recipes))]
    described: dict[str, Any] = {
        "key": key,
        "description": with_folder(f"{table.description}{notice}\n\n{_method(recipe)}", folder),
        "group_name": names.group(stage_of(table.name, recipes)),
        "deps": [*map(names.asset, _dependencies(recipe, upstream))],
        "partitions_def": shard_partitions(shard_count) if table.sharded else None,
        "kinds": {"parquet"},
        "tags": {"personal_data": str(table.personal or is_exposed).lower()},
        "metadata": {
            "dagster/column_schema": _column_schema(table),
            "dagster/table_name": table.name,
        },
    }
    if why_left_out:
        return dg.AssetSpec(**described)

    def asset(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult[Any]]:
        build: Build = getattr(context.resources, resource)
        # A later step would otherwise refuse over a file that has come in the meantime.
        launched = _launched_together(context)
        build.tables_in_run = {name for name in recipes if names.asset(name) in launched}
        build.unfinished.add(table.name)
        for earlier in upstream:
            is_launched = names.asset(earlier.table.name) in launched
            build.roles_in_run.update(earlier.files)
            if earlier.kind is Kind.FILES and earlier is not recipe and is_launched:
                build.staged_roles.update(earlier.files)
        shards: list[Shard | None] = [None]
        if table.sharded:
            shards = [*map(Shard.from_key, context.partition_keys)]
        files: set[str] = set()
        with summarising_errors(f"{table.name} could not be built", command, folder, files):
            if build.project.shard_count != shard_count or table.name not in build.recipes:
                raise UserError(impersonal(RELOAD))
            areas = map(build.project.staging_area, recipe.files)
            files.update(file.name for area in areas for file, _ in area.inventory.found)
            if why := build.why_left_out(table):
                context.log.info("There is nothing to build: %s.", why)
                shards = []
            told = len(build.project.news)
            try:
                rebuilt, problems = build_and_check(build, recipe, shards)
                for shard in shards:
                    figures = describe_shard(build, recipe, shard, rebuilt)
                    context.add_asset_metadata(figures, partition_key=shard.key if shard else None)
            finally:
                # What staging did is committed, whatever fails after it.
                for sentence in build.project.news[told:]:
                    context.log.info("%s.", with_folder(summary_of(sentence) or "", folder))
            # A check speaks for the whole table, whichever shards this run covers.
            results = _check_results(recipe, known_problems(build, recipe), command, folder)
            version = dg.DataVersion(build.fingerprint(table))
        context.log.info("Built %d of %d shards; the rest were current.", len(rebuilt), len(shards))
        yield dg.MaterializeResult(
            metadata={"parts_rebuilt": len(rebuilt)} | ({"left_out": why} if why else {}),
            data_version=version,
            check_results=results,
        )
        with summarising_errors(f"{table.name} fails its checks", command, folder):
            _refuse_failed_checks(recipe, problems)
        build.unfinished.discard(table.name)

    defined: dg.AssetsDefinition = dg.asset(
        asset,
        **described,
        code_version=_code_version(recipe, recipes, project),
        # One run covers all the selected shards. Otherwise a backfill would fit once for each.
        backfill_policy=dg.BackfillPolicy.single_run(),
        check_specs=[
            dg.AssetCheckSpec(name, asset=key, description=check.__doc__)
            for name, check in checks_of(recipe).items()
        ],
        required_resource_keys={resource},
    )
    return defined


def _launched_together(context: dg.AssetExecutionContext) -> set[dg.AssetKey]:
    """Returns the assets of this run, and of all other stages of its backfill."""
    backfill_id = context.run.tags.get(_BACKFILL_TAG)
    backfill = context.instance.get_backfill(backfill_id) if backfill_id else None
    of_backfill = backfill.asset_selection if backfill else None
    return {*context.job_def.asset_layer.executable_asset_keys, *(of_backfill or ())}


def _dependencies(recipe: Recipe, upstream: Sequence[Recipe]) -> list[str]:
    """Returns a table's parents and, if it is sharded, all the sharded tables that it rests on.

    Dagster hands a backfill's shards down only along arrows between the chosen sharded tables, and
    drops in silence any that it does not reach that way.
    """
    sharded = {r.table.name for r in upstream if r.table.sharded and r is not recipe}
    return sorted(parents_of(recipe) | (sharded if recipe.table.sharded else set()))


def build_and_check(
    build: Build, recipe: Recipe, shards: list[Shard | None]
) -> tuple[list[Shard | None], Problems]:
    """Does an asset's work on these shards, and returns those it rebuilt and their problems."""
    if build.is_left_out(recipe.table) and not recipe.is_log_of_lifelog:
        build.discard(recipe.table)
    rebuilt = build.update(recipe, shards)
    if recipe.table is USAGE_FILES:
        # Once a log of another kind is staged, what only the earlier one could give is outdated.
        discard_left_out(build, impossible_tables(build.project.settings, build.project.usage_kind))
    return rebuilt, run_checks(build, recipe, shards)


def _method(recipe: Recipe) -> str:
    """Returns what the builder does, and names its inputs, which not every arrow leads from."""
    parents = ", ".join(f"`{name}`" for name in sorted(parents_of(recipe)))
    needs = f" It needs {parents}." if parents and recipe.kind is not Kind.REPORT else ""
    return f"{inspect.getdoc(recipe.builder)}{needs}"


def _code_version(recipe: Recipe, recipes: Mapping[str, Recipe], project: Project) -> str:
    """Returns a digest of the code and settings of a table, and of all that it reads.

    Dagster does not pass staleness down by itself.
    """
    return digest(
        [
            (read.code_version, [*map(project.settings.lookup, read.settings)])
            for read in with_all_read(recipe.table, recipes)
        ]
    )


def _check_results(
    recipe: Recipe, problems: Problems, command: str, folder: Path
) -> list[dg.AssetCheckResult]:
    return [
        dg.AssetCheckResult(
            severity=dg.AssetCheckSeverity("WARN" if check in recipe.warnings else "ERROR"),
            check_name=name,
            passed=name not in problems,
            description=_shown(problems[name], command, folder) if name in problems else None,
            # Dagster plots only numbers.
            metadata={"failing": int(name in problems)},
        )
        for name, check in checks_of(recipe).items()
    ]


def _refuse_failed_checks(recipe: Recipe, problems: Problems) -> None:
    for name, check in checks_of(recipe).items():
        if name in problems and check not in recipe.warnings:
            message = f"{recipe.table.name} fails its checks. {problems[name]}"
            raise UserError(summarised(message, summary_of(problems[name]) or name))


def _shown(problem: str, command: str, folder: Path) -> str:
    """Returns a check's problem as the UI may show it, with a command for any hidden details."""
    summary = summary_of(problem)
    text = problem if summary == problem else f"{summary}. `{command}` gives the details."
    return with_folder(str(text), folder)


def _column_schema(table: Table) -> dg.TableSchema:
    columns = [
        dg.TableColumn(
            column.name,
            table.sql_types[column.name],
            column.description,
            dg.TableColumnConstraints(nullable=column.nullable),
        )
        for column in table.columns
    ]
    return dg.TableSchema(columns)
