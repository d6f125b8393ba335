"""The report, which comes after everything else."""

import polars as pl

from assets.registry import builds
from resources.recipes import Step
from resources.sql_prompt import open_tables
from whenwhere.files import replacing
from whenwhere.report.findings import findings
from whenwhere.report.page import project_page
from whenwhere.report.source import Tables
from whenwhere.tables.report import REPORT


@builds(REPORT, graph="report", sums_up=True)
def report(step: Step) -> pl.DataFrame:
    """Writes `report.html` in the project folder, and keeps the findings that it opens with."""
    build = step.build
    current = [
        table
        for table in step.recipe.reads
        if not (build.is_left_out(table) or build.waits_for_release(table))
    ]
    with open_tables(step.build.project, current) as connection:
        tables = Tables(connection)
        sentences = findings(tables)
        with replacing(step.build.project.report_path) as path:
            path.touch(mode=0o600)
            path.write_text(project_page(tables, sentences), encoding="utf-8")
    return sentences
