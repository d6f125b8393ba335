import json

import polars as pl
import pytest

from pipelines.commands.person_report import write_person_page
from pipelines.commands.table_export import export_tables
from resources.project import Project
from tests.browser import chromium
from tests.support import ask, build, write_project
from whenwhere.errors import UserError
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings
from whenwhere.report.page import project_page
from whenwhere.store.queries import open_tables
from whenwhere.tables import TABLES

NASTY = "<script>alert(1)</script>"
SETTINGS = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "log.csv"\napps = "apps.csv"\n'


@pytest.fixture(scope="module")
def visit():
    """Opens a page, and fails on any error, dialog or request."""
    with chromium() as browser:

        def open_page(path):
            page, events = browser.new_page(), []
            for kind in ("console", "pageerror", "dialog", "request"):
                page.on(kind, lambda event: events.append(getattr(event, "url", event)))
            page.goto(path.as_uri(), wait_until="networkidle")
            assert len(events) == 1, events
            assert page.locator("script").count() == 0
            for figure in page.locator("figure").all():
                assert figure.locator("svg").bounding_box()["height"] > 40
                assert figure.locator(".role-mark path, .role-mark line").count(), (
                    figure.inner_text()
                )
            return page

        yield open_page


def test_every_section_draws(city, visit):
    page = visit(city / "report.html")
    assert page.locator("body > *").first.inner_text().startswith("This page holds personal data")
    titles = page.locator("h2").all_inner_texts()
    assert titles[:5] == ["The input", "Load", "Patterns", "Prediction", "Synthetic traces"]
    assert [title[:9] for title in titles[5:]] == ["Diary of "] * 3
    assert page.locator("figure").count() == 21
    assert "weekday mornings around " in page.inner_text("body")


def test_text_stays_text_and_only_what_the_inputs_allow_is_shown(tmp_path, visit):
    log = "user_id,time,location_id,app_id\n" + "".join(
        f"<b>,2024-01-0{day} 09:00,l,{NASTY}\n<b>,2024-01-0{day} 21:00,m,other\n"
        for day in range(1, 6)
    )
    build(write_project(tmp_path, SETTINGS, log=log, apps=f"app_id,category\n{NASTY},{NASTY}\n"))
    page = visit(tmp_path / "report.html")
    assert f"around 09:00, {NASTY} apps" in " ".join(page.locator("li").all_inner_texts())
    assert NASTY in page.locator("svg text").all_text_contents()
    assert "Diary" not in page.inner_text("body")
    own = visit(write_person_page(Project(tmp_path), "<b>", None))
    assert own.inner_text("h1").endswith("<b>")
    assert NASTY in own.locator("td").all_inner_texts()
    (tmp_path / "report.html").unlink()
    assert build(tmp_path) == {"report"}


def test_the_page_of_any_one_person(city, tmp_path, visit):
    page = visit(write_person_page(Project(city), "u000012", tmp_path / "own.html"))
    assert page.locator("h3").all_inner_texts()[:2] == ["Days", "Routines"]
    with pytest.raises(UserError, match="no user 'nobody'"):
        write_person_page(Project(city), "nobody", None)


def test_the_report_does_without_a_release_and_says_what_waits(city):
    drawn = ("releases", "synthetic_traces", "fidelity_", "privacy_metrics", "private_")
    others = [table for name, table in TABLES.items() if not name.startswith(drawn)]
    with open_tables(Project(city), others) as connection:
        sentences = findings(Tables(connection))
        page = project_page(Tables(connection), sentences)
    (waiting,) = sentences.filter(topic="Synthetic traces")["sentence"]
    assert "wait for `whenwhere run`, or a run launched in the UI" in waiting
    assert ">Prediction</h2>" in page
    assert "may be shared" not in page


def test_tables_leave_in_three_formats_and_personal_ones_need_the_flag(city, tmp_path):
    with pytest.raises(UserError, match="places holds personal data"):
        export_tables(Project(city), tmp_path, ["patterns", "places"], "csv", personal=False)
    assert not any(tmp_path.iterdir())
    for suffix in ("csv", "parquet", "geojson"):
        export_tables(Project(city), tmp_path, ["places", "diary"], suffix, personal=True)
    places = ask(city, "from places")
    assert pl.read_parquet(tmp_path / "places.parquet").equals(places)
    assert (
        len(pl.read_csv(tmp_path / "diary.csv")) == ask(city, "select count(*) from diary").item()
    )
    features = json.loads((tmp_path / "places.geojson").read_text())["features"]
    points = [(f["properties"]["place_id"], *f["geometry"]["coordinates"]) for f in features]
    assert points == places.select("place_id", "longitude", "latitude").drop_nulls().rows()
