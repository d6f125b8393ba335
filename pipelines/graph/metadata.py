"""The figures that Dagster records with a table. It plots each number over the runs."""

import datetime as dt
from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

import dagster as dg
import polars as pl

from whenwhere.base.database import scan
from whenwhere.report.highlights import key_figures, key_plot, nightly_figures
from whenwhere.resources.engine.build import Build
from whenwhere.resources.engine.checks import known_problems
from whenwhere.resources.engine.plan import Part
from whenwhere.resources.engine.recipes import Recipe
from whenwhere.usage.aum.id_changes import id_changes


def describe_part(
    build: Build, recipe: Recipe, part: Part, rebuilt: Sequence[Part]
) -> dict[str, Any]:
    """Returns the row count, figures and plot of one shard, or of a table without shards."""
    table, warehouse = recipe.table, build.project.warehouse
    rows = scan([warehouse.path(table, part)])
    plot = key_plot(table.name, rows)
    return {
        **(_overview(build) if recipe.is_report else key_figures(table.name, rows)),
        **_id_figures(build, recipe, rows),
        **({"plot": dg.MetadataValue.md(plot)} if plot else {}),
        f"dagster/{'partition_' if part else ''}row_count": warehouse.row_count(table, part),
        "parts_rebuilt": int(part in rebuilt),
        "fingerprint": build.provenance(table, part).fingerprint,
    }


def _id_figures(build: Build, recipe: Recipe, rows: pl.LazyFrame) -> dict[str, int]:
    """Returns `ids_kept`, `ids_new` and `ids_ended` for a table whose ids last."""
    folder = build.project.work_folder(recipe.table, build.fingerprint(recipe.table))
    changes = id_changes(folder, rows)
    counts = changes._asdict() if changes else {}
    return {f"ids_{name}": count for name, count in counts.items() if count is not None}


def _overview(build: Build) -> dict[str, float]:
    """Returns the key figures of all built tables, which show whether a night was normal."""
    warehouse, figures = build.project.warehouse, dict[str, float]()
    built = [recipe for recipe in build.recipes.values() if warehouse.is_built(recipe.table)]
    today = dt.datetime.now(ZoneInfo(build.project.settings.timezone)).date()
    for recipe in built:
        figures |= nightly_figures(recipe.table.name, scan(warehouse.paths(recipe.table)), today)
    return figures | {"checks_failing": sum(len(known_problems(build, r)) for r in built)}
