"""The report, which comes after everything else."""

import polars as pl

from assets.registry import builds
from resources.build.step import Step
from whenwhere.files import replacing
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings
from whenwhere.report.page import project_page
from whenwhere.store.queries import open_tables
from whenwhere.tables.report import REPORT


@builds(REPORT, graph="report", is_report=True)
def report(step: Step) -> pl.DataFrame:
    """Writes `report.html` in the project folder, and keeps the findings that it opens with."""
    plan = step.plan
    current = [
        table
        for table in step.recipe.reads
        if not (plan.is_left_out(table) or plan.waits_for_release(table))
    ]
    with open_tables(plan.project, current) as connection:
        tables = Tables(connection)
        sentences = findings(tables)
        with replacing(step.plan.project.report_path) as path:
            path.touch(mode=0o600)
            path.write_text(project_page(tables, sentences), encoding="utf-8")
    return sentences
