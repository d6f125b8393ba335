"""Makes a Dagster asset, with its description, schema and checks, from a recipe."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import dagster as dg

from assets.failures import summarising_errors
from assets.metadata import describe_part
from assets.naming import Names
from assets.registry import impossible_tables, stage_of
from resources.build.checks import Problems, checks_of, known_problems, run_checks, unchecked_paths
from resources.build.damage import looking_for_damage, set_aside_unreadable
from resources.build.engine import Build
from resources.build.lineage import essential_parents, parents_of, with_all_read, with_ancestors
from resources.build.plan import Part
from resources.build.recipes import Recipe
from resources.project import Project
from whenwhere.errors import UserError, impersonal, summarised, summary_of
from whenwhere.fingerprints import digest
from whenwhere.shards import Shard, all_shards
from whenwhere.tables import TABLES
from whenwhere.tables.inputs import USAGE_FILES
from whenwhere.tables.schema import Table
from whenwhere.tables.traces import RELEASE_TABLES

# Dagster is pinned to a minor version, so there is nothing for a user to do about this.
warnings.filterwarnings("ignore", ".*backfill_policy", dg.BetaWarning)


def shard_partitions(shard_count: int) -> dg.StaticPartitionsDefinition:
    """One partition for each shard. Their keys hold the count, so a new count makes new ones."""
    return dg.StaticPartitionsDefinition([shard.key for shard in all_shards(shard_count)])


def make_asset(
    recipe: Recipe,
    recipes: Mapping[str, Recipe],
    project: Project,
    names: Names,
    why_personal: str | None,
) -> dg.AssetsDefinition:
    """`why_personal` says why what comes from the releases counts as personal data, if it does."""
    table, shard_count = recipe.table, project.shard_count
    key, resource = names.asset(table.name), names.resource("build")
    command = f"whenwhere run --select {table.name}"
    is_exposed = why_personal is not None and table in RELEASE_TABLES
    notice = f" It counts as personal data: {why_personal}." if is_exposed else ""
    upstream = [recipes[name] for name in sorted(with_ancestors(table.name, recipes))]

    # One run covers all the selected shards. Otherwise a backfill would run the fit once for each.
    @dg.asset(
        key=key,
        description=f"{table.description}{notice}\n\n{_method(recipe)}",
        group_name=names.group(stage_of(table.name, recipes)),
        deps=[*map(names.asset, essential_parents(table.name, recipes))],
        code_version=_code_version(recipe, recipes, project),
        partitions_def=shard_partitions(shard_count) if table.sharded else None,
        backfill_policy=dg.BackfillPolicy.single_run(),
        kinds={"parquet"},
        tags={"personal_data": str(table.personal or is_exposed).lower()},
        metadata={"dagster/column_schema": _column_schema(table), "dagster/table_name": table.name},
        check_specs=[
            dg.AssetCheckSpec(name, asset=key, description=check.__doc__)
            for name, check in checks_of(recipe).items()
        ],
        required_resource_keys={resource},
    )
    def asset(
        context: dg.AssetExecutionContext,
    ) -> Iterator[dg.MaterializeResult[Any]]:
        build: Build = getattr(context.resources, resource)
        # A step in a process of its own would otherwise refuse over a file that has just come.
        in_run = context.job_def.asset_layer.executable_asset_keys
        build.tables_in_run = {name for name in recipes if names.asset(name) in in_run}
        for earlier in upstream:
            if (
                earlier.stages
                and earlier is not recipe
                and names.asset(earlier.table.name) in in_run
            ):
                build.staged_roles.update(earlier.files)
        parts: list[Part] = [None]
        if table.sharded:
            parts = [*map(Shard.from_key, context.partition_keys)]
        files: set[str] = set()
        with summarising_errors(f"{table.name} could not be built", command, files):
            if build.project.shard_count != shard_count:
                raise UserError(
                    impersonal("The number of shards has changed. Reload the definitions.")
                )
            areas = map(build.project.staging_area, recipe.files)
            files.update(file.name for area in areas for file, _ in area.survey.found)
            if why := build.why_left_out(table):
                context.log.info("There is nothing to build: %s.", why)
                parts = []
                if not recipe.bridged:
                    build.discard(table)
            with looking_for_damage(build.project):
                set_aside_unreadable(unchecked_paths(build, recipe, parts))
                rebuilt = build.update(recipe, parts)
                if table is USAGE_FILES:
                    _discard_impossible(build)
                problems = run_checks(build, recipe, parts)
                for part in parts:
                    figures = describe_part(build, recipe, part, rebuilt)
                    context.add_asset_metadata(figures, partition_key=part.key if part else None)
            # A check speaks for the whole table, whichever shards this run covers.
            results = _check_results(recipe, known_problems(build, recipe), command)
            version = dg.DataVersion(build.fingerprint(table))
        context.log.info("Built %d of %d parts; the rest were current.", len(rebuilt), len(parts))
        yield dg.MaterializeResult(
            metadata={"parts_rebuilt": len(rebuilt)}, data_version=version, check_results=results
        )
        with summarising_errors(f"{table.name} fails its checks", command):
            _refuse_failed_checks(recipe, problems, command)

    return asset


def _discard_impossible(build: Build) -> None:
    """Once a log of another kind is staged, what only the earlier one could give is outdated."""
    for name in impossible_tables(build.project.settings, build.project.usage_kind):
        build.discard(TABLES[name])


def _method(recipe: Recipe) -> str:
    """The lineage leaves out arrows that others imply, so the description names every input."""
    parents = ", ".join(f"`{name}`" for name in sorted(parents_of(recipe)))
    needs = f" It needs {parents}." if parents and not recipe.is_report else ""
    return f"{inspect.getdoc(recipe.builder)}{needs}"


def _code_version(recipe: Recipe, recipes: Mapping[str, Recipe], project: Project) -> str:
    """Dagster does not pass staleness down, so this covers the code and settings upstream too."""
    return digest(
        [
            (read.code_version, [*map(project.settings.lookup, read.settings)])
            for read in with_all_read(recipe.table, recipes)
        ]
    )


def _check_results(recipe: Recipe, problems: Problems, command: str) -> list[dg.AssetCheckResult]:
    return [
        dg.AssetCheckResult(
            severity=dg.AssetCheckSeverity("WARN" if check in recipe.warnings else "ERROR"),
            check_name=name,
            passed=name not in problems,
            description=_shown(problems[name], command) if name in problems else None,
            # Dagster plots only numbers.
            metadata={"failing": int(name in problems)},
        )
        for name, check in checks_of(recipe).items()
    ]


def _refuse_failed_checks(recipe: Recipe, problems: Problems, command: str) -> None:
    for name, check in checks_of(recipe).items():
        if name in problems and check not in recipe.warnings:
            start, problem = f"{recipe.table.name} fails its checks. ", problems[name]
            raise UserError(summarised(start + problem, start + _shown(problem, command)))


def _shown(problem: str, command: str) -> str:
    summary = summary_of(problem)
    return str(problem) if summary == problem else f"{summary}. `{command}` gives the details."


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
