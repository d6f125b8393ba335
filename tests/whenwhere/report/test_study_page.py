import datetime as dt
from urllib.parse import parse_qsl

import duckdb
import polars as pl
import pytest

from tests.whenwhere.lifelog.test_compliance import day, study
from tests.whenwhere.report.test_odd_logs import MONDAY, load_of, tables_of
from whenwhere.report import built_tables, inputs, load
from whenwhere.report import study as people
from whenwhere.report.attention import Problem
from whenwhere.report.blocks import Section
from whenwhere.report.built_tables import Tables
from whenwhere.report.findings import findings
from whenwhere.report.page import render
from whenwhere.settings import Settings

ODD_ID = "`from` <b>&#=+ é"
SOURCES = [{"path": "gps/*.csv", "sensor": "location"}, {"path": "<i>db", "format": "aware"}]


def tables_of_study(sent):
    connection = duckdb.connect()
    compliance, participants, coverage = study(sent, [])
    roles = ["lifelog.sources.2", "lifelog.apps", "lifelog.sources.1", "lifelog.sources.1"]
    files = pl.DataFrame({"role": roles, "rows_read": [1, 2, 30, 40]})
    frames = {"compliance": compliance, "participants": participants, "lifelog_files": files}
    for name, rows in (frames | {"lifelog_coverage": coverage}).items():
        connection.register(name, rows.to_arrow())
    lifelog = {"sources": SOURCES, "apps": "apps.csv"}
    return Tables(connection, Settings(timezone="UTC", lifelog=lifelog))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Forty-five people from 1 March to 20 March 2024. Two stop, and one brings old calls."""
    sent = {(f"p{number}", "gps"): range(1, 21) for number in range(1, 45)}
    sent |= {("p7", "gps"): range(1, 15), (ODD_ID, "gps"): range(1, 4)}
    sent |= {("p44", "gps"): range(1, 21, 3), ("p2", "call"): range(-200, 0), ("p3", "call"): [9]}
    tables, folder = tables_of_study(sent), tmp_path_factory.mktemp("finished")
    sections = [people.section(tables, {"p3": "p3.html"}), inputs.section(tables)]
    (folder / "report.html").write_bytes(render("Study", findings(tables), sections).encode())
    (folder / "p3.html").write_text("<h1>p3</h1>")
    return folder / "report.html"


def test_a_finished_study_says_who_stopped_and_when(finished, visit):
    page = visit(finished)
    (lead,) = page.texts(".lead")
    assert "from 2024-03-01 to 2024-03-20, and 2 of 45 participants stopped" in lead
    assert page.texts("#attention li") == [
        f"{ODD_ID} has sent nothing since 2024-03-03. Show the person",
        "p7 has sent nothing since 2024-03-14. Show the person",
        "p44 has sent something on only 7 of their 20 days. Show the person",
    ]
    page("@order").select_option("last")
    assert page.texts("@people li")[1:3] == ["p7 70% 14 Mar 2024", "p44 35% 19 Mar 2024"]
    assert page.texts("@people .stopped") == ["3 Mar 2024", "14 Mar 2024"]
    page("@find").fill("p2")
    cells, grid = page.marks("@grid"), page("@grid").bounding_box()
    assert cells[0]["width"] == pytest.approx(grid["width"] / 20, rel=0.05)
    assert page.texts("td:nth-child(-n+4)") == [
        *("location readings", "gps/*.csv", "2", "70"),
        *("aware readings", "<i>db", "1", "1"),
        *("table of apps", "apps.csv", "1", "2"),
    ]


def test_back_and_a_reload_keep_the_view(finished, visit):
    page = visit(finished)

    def view():
        controls = [page(part).input_value() for part in ("@sensor", "@order", "@find")]
        return controls, page.texts("@people li"), [c["height"] for c in page.marks("@grid")]

    page.page.evaluate("history.replaceState({ other: 1 }, '')")
    page("@sensor").select_option("call")
    page("@order").select_option("compliance")
    page("@find").fill("p")
    page("@later").click()
    assert page.page.evaluate("history.state.other") == 1
    chosen = view()
    assert chosen[2]
    assert chosen[1][-1] == "p3 5.0% 9 Mar 2024"
    page("nav a").first.click()
    page("@people a").click()
    page.page.wait_for_url("**/p3.html")
    page.page.go_back()
    assert view() == chosen
    page.page.reload()
    assert view() == chosen


def test_a_link_leads_to_its_person_on_any_page_of_the_list(finished, visit):
    page = visit(finished, width=390)
    for item, user_id in ((2, "p44"), (0, ODD_ID), (0, ODD_ID)):
        page("@find").fill("nobody")
        page("#attention a").nth(item).click()
        page("@people li:focus").wait_for()
        assert page.texts("@people li:focus > :first-child") == [user_id]
        assert 0 < page("@people li:focus").bounding_box()["y"] < 800
    assert page.page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_running_study_names_a_silent_sensor_as_the_run_does(monkeypatch):
    monkeypatch.setattr(built_tables, "today_in", lambda _: day(21))
    days = {("ann", "gps"): 17, ("ann", "app"): 20, ("bob", "gps"): 19}
    tables = tables_of_study({key: range(1, last + 1) for key, last in days.items()})
    assert findings(tables)["sentence"].to_list() == [
        "bob has sent nothing since 2024-03-19.",
        "ann has sent no gps since 2024-03-17.",
    ]
    assert people.section(tables, {}).lead.endswith("1 of 2 participants has stopped sending.")


def test_each_item_comes_once_with_its_link_and_only_our_words_are_code(tmp_path, visit):
    starts = pl.Series([MONDAY + dt.timedelta(days, hours=18) for days in (1, 13, 12)])
    anomalies = pl.DataFrame(
        {"location_id": ["old", ODD_ID, None], "kind": ["drop", "surge", "feed"]}
    ).with_columns(
        rank=pl.int_range(3),
        local_start_time=starts,
        start_time=starts,
        end_time=starts + dt.timedelta(minutes=90),
        measure=pl.lit("uses"),
        expected=40.0,
        observed=1200,
    )
    tables = tables_of(60, location_load=load_of(60, 5), load_anomalies=anomalies)
    problems = [
        Problem("load_anomalies", "last_day_has_usual_load", "the log's last day has 1 surge"),
        Problem("usage_files", "can_be_read", "a`b`.csv is cut short. Mend `path`"),
        Problem("lifelog_files", "can_be_read", "a`b`.csv is cut short. Mend `path`"),
        Problem("releases", "is_new", "Old" + " word" * 40 + " `whenwhere release --from D`"),
    ]
    sentences = findings(tables, problems)
    sections = [Section(title, [], "Text") for title in ("Privacy", "The input")]
    sections.insert(0, load.section(tables))
    (tmp_path / "page.html").write_bytes(render("Load", sentences, sections).encode())
    page = visit(tmp_path / "page.html")
    amounts = "for 1.5 h: 1,200 uses, where about 40 are usual."
    assert page.texts("#attention li") == [
        f"{ODD_ID} had a surge on 2024-01-14 at 18:00, {amounts} Show the location",
        f"The feed had a fault on 2024-01-13 at 18:00, {amounts} See the anomalies",
        "a`b`.csv is cut short. Mend path. See the input",
        "Old" + " word" * 40 + " … See Privacy",
    ]
    assert page.texts("#attention code") == ["path"]
    tower, *others = page("#attention a").evaluate_all("all => all.map(link => link.hash)")
    assert dict(parse_qsl(tower[1:])) == {"location": ODD_ID, "time": "2024-01-14T18:00"}
    headings = [["The anomalies of the last 7 days"], ["The input"], ["Privacy"]]
    assert [page.texts(link) for link in others] == headings
