"""Makes a Dagster asset, with its description, schema and checks, from a recipe."""

import inspect
import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg

from assets.failures import summarising_errors
from resources.build.checks import Problems, checks_of, run_checks, unchecked_paths
from resources.build.damage import looking_for_damage, set_aside_unreadable
from resources.build.engine import Build
from resources.build.recipes import Recipe
from whenwhere.database import scan
from whenwhere.errors import UserError, impersonal, summarised, summary_of
from whenwhere.report.highlights import key_figures, key_plot
from whenwhere.shards import Shard, all_shards
from whenwhere.tables.schema import Table
from whenwhere.tables.traces import RELEASE_TABLES

# Dagster is pinned to a minor version, so there is nothing for a user to do about this.
warnings.filterwarnings("ignore", ".*backfill_policy", dg.BetaWarning)


def shard_partitions(shard_count: int) -> dg.StaticPartitionsDefinition:
    """One partition for each shard. Their keys hold the count, so a new count makes new ones."""
    return dg.StaticPartitionsDefinition([shard.key for shard in all_shards(shard_count)])


def make_asset(recipe: Recipe, shard_count: int, why_personal: str | None) -> dg.AssetsDefinition:
    """`why_personal` says why what comes from the releases counts as personal data, if it does."""
    table = recipe.table
    command = f"whenwhere run --select {table.name}"
    is_exposed = why_personal is not None and table in RELEASE_TABLES
    notice = f" It counts as personal data: {why_personal}." if is_exposed else ""

    # One run covers all the selected shards. Otherwise a backfill would run the fit once for each.
    @dg.asset(
        name=table.name,
        description=f"{table.description}{notice}\n\n{inspect.getdoc(recipe.builder)}",
        group_name=recipe.graph or "inputs",
        deps=[upstream.name for upstream in (*recipe.after, *recipe.reads)],
        partitions_def=shard_partitions(shard_count) if table.sharded else None,
        backfill_policy=dg.BackfillPolicy.single_run(),
        kinds={"parquet"},
        tags={"personal_data": str(table.personal or is_exposed).lower()},
        metadata={"dagster/column_schema": _column_schema(table), "dagster/table_name": table.name},
        check_specs=[
            dg.AssetCheckSpec(name, asset=table.name, description=check.__doc__)
            for name, check in checks_of(recipe).items()
        ],
        required_resource_keys={"build"},
    )
    def asset(
        context: dg.AssetExecutionContext,
    ) -> Iterator[dg.MaterializeResult[Any]]:
        build: Build = context.resources.build
        parts: list[Shard | None] = [None]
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
            if build.is_left_out(table):
                context.log.info("No app was used during a stay, so there is nothing to build.")
                parts = []
                if not recipe.bridged:
                    build.discard(table)
            with looking_for_damage(build.project):
                set_aside_unreadable(unchecked_paths(build, recipe, parts))
                rebuilt = build.update(recipe, parts)
                problems = run_checks(build, recipe, parts)
            metadata = _describe(context, build, table, parts, rebuilt)
        context.log.info("Built %d of %d parts; the rest were current.", len(rebuilt), len(parts))
        results = _check_results(recipe, problems, command)
        yield dg.MaterializeResult(metadata=metadata, check_results=results)
        with summarising_errors(f"{table.name} fails its checks", command):
            _refuse_failed_checks(recipe, problems, command)

    return asset


def _check_results(recipe: Recipe, problems: Problems, command: str) -> list[dg.AssetCheckResult]:
    return [
        dg.AssetCheckResult(
            severity=dg.AssetCheckSeverity("WARN" if check in recipe.warnings else "ERROR"),
            check_name=name,
            passed=name not in problems,
            description=_shown(problems[name], command) if name in problems else None,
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


def _describe(
    context: dg.AssetExecutionContext,
    build: Build,
    table: Table,
    parts: list[Shard | None],
    rebuilt: list[Shard | None],
) -> dict[str, Any]:
    """Records each shard's figures, and returns the whole table's."""
    warehouse = build.project.warehouse
    for shard in filter(None, parts):
        count = {"dagster/partition_row_count": warehouse.row_count(table, shard)}
        context.add_asset_metadata(count, partition_key=shard.key)
    highlights: dict[str, Any] = {}
    if parts and warehouse.is_built(table):
        rows = scan(warehouse.paths(table))
        plot = key_plot(table.name, rows)
        highlights = key_figures(table.name, rows) | (
            {"plot": dg.MetadataValue.md(plot)} if plot else {}
        )
    return highlights | {
        "dagster/row_count": warehouse.total_rows(table),
        "parts_rebuilt": len(rebuilt),
        "fingerprint": build.fingerprint(table),
    }
