"""Prints as Markdown the error of the private aggregates against the exact counts.

Usage: python benchmarks/aggregates.py DIR..., where each DIR has `usage_records` built, and
towers' positions or cells. Nothing is stored, so no budget is spent.
"""

import sys
from pathlib import Path

import polars as pl

from whenwhere.base.database import scan
from whenwhere.pipelines.registry import start_build
from whenwhere.privacy.aggregates.grains import MEASURES, Grain
from whenwhere.privacy.aggregates.own_counts import hours_of, write_own_counts
from whenwhere.privacy.aggregates.release import AggregateRelease
from whenwhere.resources.engine.step import Step
from whenwhere.resources.planned_aggregates import PlannedAggregates
from whenwhere.resources.planned_releases import terms_for
from whenwhere.resources.project import Project
from whenwhere.tables.aggregates import COUNTED
from whenwhere.tables.traces import RELEASES

DRAWS = 3
COLUMNS = {
    "Rows": "{:,.0f}",
    "Median margin": "{:,.0f}",
    "Median error": "{:.0%}",
    "Within margin": "{:.0%}",
    "Share": "{:.0%}",
    "Share so far": "{:.1%}",
    "Least": "{:.1%}",
}


def exact_counts(planned: PlannedAggregates, release: AggregateRelease) -> dict[str, pl.DataFrame]:
    """Returns each measure's counts at its finest grain, with neither clipping nor noise."""
    hours = hours_of(release.dates, release.terms)
    hours = hours[release.end_hours[0] : len(hours) - 23 + release.end_hours[1]]
    with planned.counted_rows() as (shards, _):
        tasks = [(shard, shard.with_suffix("")) for shard in shards]
        written = [write_own_counts(planned.terms, planned.side_tables, hours, t) for t in tasks]
        batches = [batch for own in written for batch in own]
        return {
            measure: scan([batch / measure for batch in batches])
            .group_by(pl.exclude("user_id", "count"))
            .agg(pl.sum("count"))
            .collect(engine="streaming")
            for measure in MEASURES
        }


def errors(release: AggregateRelease, grains: tuple[Grain, ...], exact: pl.DataFrame) -> list[list]:
    """Returns each drawn grain's name and figures. A share is of the exact total."""
    rest, total, figures = exact, exact["count"].sum(), []
    for grain in (grain for grain in grains if grain.name in release.tables):
        rows = release.rows(grain.table)
        rows = rows.filter(grain=grain.label) if grain.label else rows
        pooled = rest.group_by(grain.key).agg(pl.sum("count"))
        rows = rows.join(pooled, on=grain.key, how="left")
        rest = rest.join(rows, on=grain.key, how="anti")
        true = pl.col("count").fill_null(0) / (pl.col("hours") if "hours" in rows else 1)
        error = (pl.col(COUNTED[grain.table]) - true).abs()
        own = rows.select(
            rows=pl.len(),
            margin=pl.median("margin"),
            error=(error / true).median(),
            within=(error <= pl.col("margin")).mean(),
            share=pl.sum("count") / total,
        )
        so_far = 1 - rest["count"].sum() / total
        figures.append([grain.name, *own.row(0), so_far, so_far])
    return figures


def measure(folder: Path) -> None:
    """Prints a row for each grain, with the zones public or selected as the settings say."""
    project = Project(folder)
    build = start_build(project)
    step = Step(build, build.recipes[RELEASES.name], None)
    is_public = project.settings.privacy.public_side_tables
    planned = PlannedAggregates(step, terms_for(step, None, None, None), is_public)
    releases = [planned.draw() for _ in range(DRAWS)]
    exact = exact_counts(planned, releases[0])
    print(
        f"\n{releases[0].users:,} users, {len(releases[0].dates)} dates, {releases[0].zones} zones"
    )
    print("| Grain |", " | ".join(COLUMNS), "|")
    for name, grains in MEASURES.items():
        draws = [row for release in releases for row in errors(release, grains, exact[name])]
        figures = pl.DataFrame(draws, {"grain": str} | dict.fromkeys(COLUMNS, float), orient="row")
        by_grain = figures.group_by("grain", maintain_order=True)
        for grain, *means in by_grain.agg(pl.exclude("Least").mean(), pl.min("Least")).rows():
            cells = zip(COLUMNS.values(), means, strict=True)
            texts = ("" if mean is None else form.format(mean) for form, mean in cells)
            print(f"| `{grain}` |", " | ".join(texts), "|", flush=True)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure(Path(argument))
