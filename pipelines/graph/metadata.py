"""The figures that Dagster records with a table. It plots each number over the runs."""

import datetime as dt
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import dagster as dg
import polars as pl

from whenwhere.base.shards import Shard
from whenwhere.report.highlights import NIGHTLY, key_figures, key_plot, nightly_figures
from whenwhere.report.zone_charts import CHARTED_DATES
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.checks import known_problems
from whenwhere.resources.engine.recipes import Kind, Recipe
from whenwhere.usage.aum.id_changes import id_changes


def describe_shard(
    build: Build, recipe: Recipe, shard: Shard | None, rebuilt: Sequence[Shard | None]
) -> dict[str, Any]:
    """Returns the row count, figures and plot of one shard, or of a table without shards."""
    table, warehouse = recipe.table, build.project.warehouse
    # No figure may cost a read of every date.
    rows = table.schema.to_frame().lazy() if table.dated else warehouse.scan(table, shard)
    count = CHARTED_DATES.get(table.name)
    latest = [*warehouse.contents(table, shard)][-count:] if count else []
    charted = warehouse.scan(table, shard, (latest[0], latest[-1])) if latest else rows
    plot = key_plot(table.name, charted)
    return {
        **(_overview(build) if recipe.kind is Kind.REPORT else key_figures(table.name, rows)),
        **_id_figures(build, recipe, rows),
        **({"plot": dg.MetadataValue.md(plot)} if plot else {}),
        f"dagster/{'partition_' if shard else ''}row_count": warehouse.row_count(table, shard),
        "parts_rebuilt": int(shard in rebuilt),
        "fingerprint": build.provenance(table, shard).fingerprint,
    }


def _id_figures(build: Build, recipe: Recipe, rows: pl.LazyFrame) -> dict[str, int]:
    """Returns `ids_kept`, `ids_new` and `ids_ended` for a table whose ids last."""
    folder = build.project.warehouse.attachments(recipe.table)
    changes = id_changes(folder, rows)
    counts = changes._asdict() if changes else {}
    return {f"ids_{name}": count for name, count in counts.items() if count is not None}


def _overview(build: Build) -> dict[str, float]:
    """Returns the key figures of all built tables, which show whether a night was normal."""
    warehouse, figures = build.project.warehouse, dict[str, float]()
    built = [recipe for recipe in build.recipes.values() if warehouse.is_built(recipe.table)]
    today = dt.datetime.now(ZoneInfo(build.project.settings.timezone)).date()
    for table in (recipe.table for recipe in built if recipe.table.name in NIGHTLY):
        figures |= nightly_figures(table.name, warehouse.scan(table), today)
    return figures | {"checks_failing": sum(len(known_problems(build, r)) for r in built)}
