"""The report, which comes after everything else."""

import polars as pl

from whenwhere.geography.calendars import Calendar
from whenwhere.report.attention import Problem
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings
from whenwhere.resources.engine.checks import known_problems
from whenwhere.resources.engine.declarations import builds
from whenwhere.resources.engine.recipes import Kind
from whenwhere.resources.engine.step import Step
from whenwhere.resources.pages import renew_pages, write_report
from whenwhere.store.queries import open_tables
from whenwhere.tables.internal import CONDENSED_ACTIONS
from whenwhere.tables.report import REPORT
from whenwhere.tables.traces import SYNTHETIC_TRACES


@builds(REPORT, graph="report", kind=Kind.REPORT, settings=["calendar"])
def report(step: Step, calendar: Calendar) -> pl.DataFrame:
    """Writes `report.html` in the project folder, and keeps the findings that it opens with."""
    plan, project = step.plan, step.plan.project
    current = [
        table
        for table in step.recipe.reads
        if not (plan.is_left_out(table) or plan.waits_for_release(table))
    ]
    problems = [
        Problem(table.name, check, message)
        for table in current
        for check, message in known_problems(plan, plan.recipes[table.name]).items()
    ]
    with open_tables(project, [*current, CONDENSED_ACTIONS], sees_pending=True) as connection:
        tables = Tables(
            connection, project.settings, SYNTHETIC_TRACES in step.recipe.reads, calendar
        )
        sentences = findings(tables, problems)
        renew_pages(project, tables)
        write_report(project, tables, sentences)
    return sentences
