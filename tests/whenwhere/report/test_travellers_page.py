"""The page of someone who lives in Berlin, and is in New York when its clocks go back."""

import datetime as dt
import shutil

import numpy as np
import polars as pl
import pytest

from tests.support import METRES_PER_DEGREE, ask, build, write_project
from whenwhere.pipelines.commands.report import write_person_page
from whenwhere.report.built_tables import DIARY_TABLES, Tables
from whenwhere.resources.pages import write_page
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables
from whenwhere.tables import TABLES
from whenwhere.tables.internal import CONDENSED_ACTIONS

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = """timezone = "Europe/Berlin"
shards = 1
[lifelog]
{}
[[lifelog.sources]]
path = "*.csv"
sensor = "location"
"""
HOME, STOP, GYM = ((52.5 + metres / METRES_PER_DEGREE, 13.4) for metres in (0, 600, 8000))
HOTEL, BAR = ((40.73 + metres / METRES_PER_DEGREE, -73.99) for metres in (0, 1500))
# Stays in UTC. On 3 November, New York has 01:00 to 02:00 twice, from 05:00 to 07:00 in UTC.
STAYS = [
    ("10-25 00:00", "10-28 09:00", HOME),
    ("10-28 09:08", "10-28 09:20", STOP),
    ("10-28 09:32", "10-28 11:00", GYM),
    ("10-28 11:14", "10-29 16:00", HOME),
    ("10-29 16:14", "10-29 18:00", GYM),
    ("10-29 18:14", "11-01 14:00", HOME),
    ("11-01 23:00", "11-03 01:00", HOTEL),
    ("11-03 01:20", "11-03 06:30", BAR),
    ("11-03 06:50", "11-05 00:00", HOTEL),
    ("11-05 08:00", "11-09 12:00", HOME),
]
SILENCES = [
    ("10-25 22:00", "10-26 07:00"),
    ("10-26 08:00", "10-26 22:30"),
    ("11-01 14:00", "11-01 23:00"),
    ("11-05 00:00", "11-05 08:00"),
]


def utc(text):
    return dt.datetime.fromisoformat(f"2024-{text}Z")


@pytest.fixture(scope="module")
def traveller(tmp_path_factory):
    turns = [(utc(time).timestamp(), *at) for *times, at in STAYS for time in times]
    known, latitudes, longitudes = zip(*turns, strict=True)
    seconds = np.arange(known[0], known[-1], 120)
    for start, end in SILENCES:
        seconds = seconds[(seconds <= utc(start).timestamp()) | (seconds >= utc(end).timestamp())]
    fixes = pl.DataFrame(
        {
            "user_id": "=ann",
            "time": seconds.astype(int),
            "latitude": np.interp(seconds, known, latitudes),
            "longitude": np.interp(seconds, known, longitudes),
        }
    )
    folder = tmp_path_factory.mktemp("traveller")
    write_project(folder, SETTINGS.format(""), gps=fixes.write_csv())
    write_person_page(Project(folder), "=ann", folder / "page.html")
    return folder


def open_day(page, day):
    page(f"@calendar [aria-label*=' {day} 2024']").click()


def test_a_hardly_recorded_day_is_a_gap_and_not_a_still_day(traveller, visit):
    page = visit(traveller / "page.html")
    thin, still = (page(f"@calendar [aria-label*=' {day} Oct']") for day in (26, 30))
    assert [day.get_attribute("data-level") for day in (thin, still)] == ["partial", "0"]
    thin.click()
    assert page.texts("@date") == ["Saturday 26 October 2024 · hardly recorded"]
    assert page("@thin").is_visible()
    still.click()
    assert page.texts("@date") == ["Wednesday 30 October 2024 · 0 km"]
    assert not page("@thin").is_visible()


def test_journeys_towns_and_holidays(traveller, visit):
    page = visit(traveller / "page.html", width=390)
    open_day(page, "28 Oct")
    (journey,) = page.texts("@events .journey")
    assert journey.startswith("Journey from Home to Place 4, Berlin")
    assert page.texts("@events .joined .what")[1] == "2 · Wait at Place 5, Berlin"
    # To the gym and back twice, and to the bar and back. A silence alone is no journey.
    counts = page("[aria-label=Journeys] td:nth-child(2)").all_inner_texts()
    assert sum(map(int, counts)) == 6
    countries = ["Germany 13 Sat 9 Nov 2024", "United States 4 Mon 4 Nov 2024"]
    assert page.texts("@countries tr") == countries
    (holiday,) = page.texts("@holidays li")
    assert holiday.startswith("Fri 1 Nov 2024 to Tue 5 Nov 2024 · 4 nights (1 on the way")
    assert holiday.endswith("· United States")
    page("@holidays button").click()
    assert page.texts("@date")[0].startswith("Friday 1 November")
    assert page.page.evaluate("document.documentElement.scrollWidth") == 390


def test_the_page_does_without_journeys_towns_and_holidays(traveller, tmp_path, visit):
    project, needed = Project(traveller), [TABLES[name] for name in DIARY_TABLES]
    with open_tables(project, [*needed, CONDENSED_ACTIONS]) as connection:
        tables = Tables(connection, project.settings)
        page = visit(write_page(project, tables, "=ann", out=tmp_path / "page.html"))
    open_day(page, "28 Oct")
    assert (len(page.texts("@events .trip")), page.texts("@events .journey")) == (3, [])
    assert "Towns and holidays" not in page.texts("h2")


def correct(page, day, item, **fields):
    """Fills in the form of the day's nth stay, trip or gap, by the first words of its labels."""
    open_day(page, day)
    page("@events .correct").nth(item).press("Enter")
    for label, value in fields.items():
        field = page(f".correcting label:has(span:text-matches('^{label}')) :is(select, input)")
        if label in ("From", "Until"):
            field.fill(value)
        else:
            field.select_option(value)
    page(".correcting button:text('Keep')").click()


def save(page, path):
    with page.page.expect_download() as download:
        page("@saveCorrections").click()
    assert download.value.suggested_filename.startswith("corrections_20")
    download.value.save_as(path)


def test_corrections_are_saved_and_mend_the_diary_abroad_and_as_the_clocks_change(
    traveller, tmp_path, visit
):
    folder = shutil.copytree(traveller, tmp_path / "traveller")
    own = "user_id,start_time,end_time,mode\n'=ann,2024-10-29 17:00,2024-10-29 17:14,walk\n"
    write_project(folder, SETTINGS.format('corrections = "own.csv"'), own=own)
    page = visit(folder / "page.html")
    correct(page, "3 Nov", 1, Made="road")
    # The bar was left at 01:30 of the second round, and the reader says at 01:10.
    correct(page, "3 Nov", 0, Until="2024-11-03T01:10")
    correct(page, "29 Oct", 1, Made="cycle")
    # The form opens with what was said before.
    correct(page, "29 Oct", 1)
    correct(page, "28 Oct", 2, This="trip")
    correct(page, "29 Oct", 2, At="Place 5, Berlin (7.4 km away)")
    correct(page, "1 Nov", 1, This="trip", Made="air")
    correct(page, "30 Oct", 0, This="gap")
    page("@events button:text('Undo')").click()
    assert page.texts("@corrected") == ["6 corrections to save"]
    save(page, folder / "corrections_2025-03-03T094500Z.csv")
    open_day(page, "3 Nov")
    assert not page("@events .correct").first.is_visible()
    # This file's name sorts first, and it was saved later.
    later = visit(folder / "page.html")
    correct(later, "3 Nov", 1, Made="cycle")
    save(later, folder / "corrections_2025-03-03T094500Z (1).csv")
    build(folder, "legs")

    def at(time):
        holds = f"start_time <= '{utc(time)}' and end_time > '{utc(time)}'"
        found = f"(from events where {holds}) left join (from legs where {holds}) using (event_id)"
        return ask(folder, f"select state, mode from {found}").row(0)

    assert at("11-03 06:40") == at("10-29 16:07") == ("moving", "cycle")
    assert [at(f"11-03 06:{minute}")[0] for minute in ("09", "11")] == ["stationary", "moving"]
    assert at("10-28 09:14")[0] == "moving"
    moved = "select latitude from events where local_date = '2024-10-29' and state = 'stationary'"
    assert ask(folder, f"{moved} order by event_id")["latitude"][0] == pytest.approx(STOP[0])
    assert at("11-01 18:00") == ("moving", "air")
    assert at("10-30 12:00") == ("stationary", None)
