"""Chooses the sections of `report.html`, and of one person's page, by what is built."""

from collections.abc import Mapping

import polars as pl

from whenwhere.report import inputs, load, patterns, person, prediction, privacy, study, zones
from whenwhere.report.basemap import Basemap, with_basemap
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import person_findings
from whenwhere.report.page import render
from whenwhere.report.tiles import Tiles


def project_page(
    tables: Tables,
    findings: pl.DataFrame,
    links: Mapping[str, str] | None = None,
    tiles: Tiles | None = None,
) -> str:
    """Returns the HTML of a project's report. `links` has the address of each person's page."""
    if (user_id := tables.sole_user) is not None:
        sections = [*person.sections(tables, user_id), inputs.section(tables)]
        page = render("Your diary", findings, sections, tiles)
        return with_basemap(page, Basemap.of_person(tables, user_id))
    of_usage = [module.section(tables) for module in (load, zones, patterns, prediction, privacy)]
    of_study = study.section(tables, links or {})
    sections = [*of_usage, of_study] if tables.has_usage_log else [of_study, *of_usage]
    page = render("whenwhere report", findings, [*sections, inputs.section(tables)], tiles)
    return with_basemap(page, Basemap.of_network(tables))


def person_page(tables: Tables, user_id: str, tiles: Tiles | None = None) -> str:
    """Returns the HTML of the report on one person, which holds nobody else's rows."""
    findings = person_findings(tables, user_id)
    title = f"The {'diary' if tables.has_diary_of(user_id) else 'phone use'} of {user_id}"
    page = render(title, findings, person.sections(tables, user_id), tiles)
    return with_basemap(page, Basemap.of_person(tables, user_id))
