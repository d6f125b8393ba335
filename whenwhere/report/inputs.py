"""The section on what was read, and how complete it is."""

import polars as pl

from whenwhere.inputs.discovery.sources import SHAPES, sources_of
from whenwhere.report import usage_charts
from whenwhere.report.blocks import Block, Grid, Section
from whenwhere.report.built_tables import Tables
from whenwhere.settings import SensorSource, Settings, Source

_STATUSES = (
    "A row is skipped by a rule, such as the project's dates. A duplicate counts once. A rejected "
    "row could not be read, and `rejected_rows` says why."
)


def section(tables: Tables) -> Section:
    """Returns the section on the input: the statuses of its rows, and the rows of each day."""
    files = [tables.read(name) for name in ("usage_files", "lifelog_files") if tables.has(name)]
    counts = pl.col("^rows_(read|kept|skipped|duplicate|rejected)$").sum()
    roles = pl.concat(files).group_by("role").agg(pl.len().alias("files"), counts)
    # The rows of a source that the settings no longer name are still kept.
    named = _sources(tables.settings).join(roles, on="role", how="right", maintain_order="left")
    source = pl.coalesce("source", pl.lit("No longer in the settings"))
    statuses = named.with_columns(source=source).drop("role").head(40)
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


def _sources(settings: Settings) -> pl.DataFrame:
    """Returns what each `source` holds, and its `path`, by its `role` in the tables of files."""
    rows = [
        (setting, _contents(role, source), ", ".join(source.path))
        for role in SHAPES
        for setting, source in sources_of(settings, role).items()
    ]
    return pl.DataFrame(rows, dict.fromkeys(("role", "source", "path"), pl.String), orient="row")


def _contents(role: str, source: Source) -> str:
    """Names a source by its sensor, its format, or else the kind of table that it is."""
    if isinstance(source, SensorSource):
        kind = source.sensor or ("sensor" if source.format == "table" else source.format)
        return f"{kind} readings"
    return "usage log" if role == "usage" else f"table of {role.rpartition('.')[2]}"
