"""The section on what was read, and how complete it is."""

import polars as pl

from whenwhere.report import usage_charts
from whenwhere.report.blocks import Block, Grid, Section
from whenwhere.report.built_tables import Tables

_STATUSES = (
    "A row is skipped by a rule, such as the project's dates. A duplicate counts once. A rejected "
    "row could not be read, and `rejected_rows` says why."
)


def section(tables: Tables) -> Section:
    """Returns the section on the input: the statuses of its rows, and the rows of each day."""
    files = [tables.read(name) for name in ("usage_files", "lifelog_files") if tables.has(name)]
    counts = pl.col("^rows_(read|kept|skipped|duplicate|rejected)$").sum()
    roles = pl.concat(files).group_by(setting="role", maintain_order=True)
    statuses = roles.agg(pl.len().alias("files"), counts).head(40)
    blocks: list[Block] = [Grid("What became of the rows", statuses, _STATUSES)]
    if tables.has("rejected_rows"):
        blocks.append(Grid("Why rows were rejected", tables.ask("rejections")))
    if tables.has("usage_days") and tables.has_usage_log:
        blocks.append(usage_charts.daily_rows(tables.read("usage_days")))
    if tables.has("usage_quality") and tables.has_usage_log:
        measures = tables.ask("usage_quality")
        measures = measures.filter((pl.col("measure") != "Apps") | (pl.col("value") > 0))
        blocks.append(usage_charts.cumulative_shares(measures, "How much each person has"))
    if tables.has("lifelog_coverage", "lifelog_days"):
        blocks.append(usage_charts.daily_rows(tables.read("lifelog_days")))
        blocks.append(Grid("Coverage of each sensor", tables.ask("study/coverage")))
    return Section("The input", blocks)
