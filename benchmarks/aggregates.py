"""Prints as Markdown the error of the private aggregates against the exact counts.

Usage: python benchmarks/aggregates.py DIR..., where each DIR has `usage_records` built, and
towers' positions or cells. Nothing is stored, so no budget is spent.
"""

import sys
from pathlib import Path

import polars as pl

from whenwhere.pipelines.registry import start_build
from whenwhere.privacy.aggregates.contributions import Scope, ZoneVisits
from whenwhere.privacy.aggregates.margins import MARGIN_SDS
from whenwhere.privacy.aggregates.release import COUNTED, AggregateRelease
from whenwhere.resources.engine.step import Step
from whenwhere.resources.planned_releases import PlannedAggregates, terms_for
from whenwhere.resources.project import Project
from whenwhere.tables.schema import Table
from whenwhere.tables.traces import RELEASES
from whenwhere.tables.usage import USAGE_RECORDS

DRAWS = 3
COLUMNS = {
    "Rows": "{:,.0f}",
    "Least margin": "{:,.0f}",
    "Median error": "{:.1%}",
    "Within margin": "{:.1%}",
    "Empty cells": "{:.1f}",
    "Share of the total": "{:.0%}",
    "Clipped": "{:.1%}",
    "Clipped, as estimated": "{:.1%}",
    "Give or take": "{:.1%}",
}


def errors(release: AggregateRelease, table: Table, by_user: pl.DataFrame) -> list[float]:
    """The figures of `COLUMNS`, against counts that are neither clipped nor noisy."""
    noisy, count = release.tables[table.name], pl.col("count")
    kept = count * (noisy.bound / (count**2).sum().over("user_id").sqrt()).clip(0, 1)
    exact = by_user.with_columns(kept=kept).group_by(table.key).agg(pl.sum("count", "kept"))
    rows = release.rows(table).join(exact, on=table.key, how="left").fill_null(0)
    error = (pl.col(COUNTED[table]) - count).abs()
    figures = rows.select(
        rows=pl.len(),
        margin=pl.min("margin"),
        error=(error / count).median(),
        within=(error <= pl.col("margin")).mean(),
        empty=(count == 0).sum(),
        share=count.sum() / exact["count"].sum(),
        clipped=1 - pl.sum("kept") / count.sum(),
    )
    return [
        *figures.row(0),
        1 - noisy.kept / noisy.unclipped,
        MARGIN_SDS * noisy.totals_noise_sd / noisy.unclipped,
    ]


def measure(folder: Path) -> None:
    """Prints a row for each table, with public zones and with selected ones."""
    build = start_build(Project(folder))
    step = Step(build, build.recipes[RELEASES.name], None)
    terms = terms_for(step, None, None, None)
    public, selected = (PlannedAggregates(step, terms, is_public) for is_public in (True, False))
    scope, exact = Scope(public.terms, public.zones), {table: [] for table in COUNTED}
    for path in step.paths(USAGE_RECORDS):
        shard = ZoneVisits(path, scope)
        for table, parts in exact.items():
            parts.append(shard.exact(table))
    by_user = {table: pl.concat(parts) for table, parts in exact.items()}
    users = max(rows["user_id"].n_unique() for rows in by_user.values())
    for name, chosen in (("Public", public), ("Selected", selected)):
        releases = [chosen.draw() for _ in range(DRAWS)]
        for table in COUNTED:
            draws = [errors(release, table, by_user[table]) for release in releases]
            means = pl.DataFrame(draws, dict.fromkeys(COLUMNS, float), orient="row").mean().row(0)
            cells = [f"{users:,}", f"{name} ({releases[0].zones})", f"`{table.name}`"]
            cells += [
                "" if mean is None else form.format(mean)
                for form, mean in zip(COLUMNS.values(), means, strict=True)
            ]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    print("| Users | Zones | Table |", " | ".join(COLUMNS), "|")
    for argument in sys.argv[1:]:
        measure(Path(argument))
