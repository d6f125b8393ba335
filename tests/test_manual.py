"""Runs the commands and the SQL that the manual shows."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from pipelines.cli import app
from resources.project import Project
from tests.support import write_project
from whenwhere.store.queries import open_tables

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("whenwhere ")]


def visit(day):
    times = {
        "startTime": f"2024-01-0{day}T20:00:00+01:00",
        "endTime": f"2024-01-0{day + 1}T08:00:00+01:00",
    }
    place = {"placeId": "a", "placeLocation": {"latLng": "48.85°, 2.29°"}}
    return times | {"visit": {"topCandidate": place}}


FIXES = "time,latitude,longitude\n" + "".join(f"2024-01-01 09:{m}0,48.85,2.29\n" for m in range(6))
FILES = {
    "logs/monday.csv": "user_id,time,location_id,app_id\n"
    + "".join(f"u{n % 2},2024-01-01 {n:02}:00,t1,a\n" for n in range(8)),
    "towers.csv": "location_id,latitude,longitude\nt1,31.2,121.4\n",
    "sensors/gps_p01.csv": FIXES,
    "sensors/gps_p02.csv": FIXES.replace("2.29", "2.3"),
    "Timeline.json": json.dumps({"semanticSegments": [visit(1), visit(2)]}),
    "questions.csv": "query_id,user_id,time\n1,u000001,2025-03-17 09:00\n",
}


@pytest.mark.parametrize("name", sorted(name for name, page in PAGES.items() if commands(page)))
def test_the_commands_run(name, city, tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path, "", files=FILES))
    shutil.copytree(city, "demo")
    for command in commands(PAGES[name]):
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, (command, result.output)


def test_the_sql_runs_and_finds_rows(city):
    text = "".join(block for page in PAGES.values() for block in blocks(page, "sql"))
    with open_tables(Project(city)) as connection:
        for query in connection.extract_statements(text):
            assert connection.sql(query).fetchall() or "rejected_rows" in query.query, query.query


def test_every_command_has_an_example_and_is_in_the_readme():
    for name, command in get_command(app).commands.items():
        assert f"Example: whenwhere {name}" in command.epilog
        assert f"`whenwhere {name}" in PAGES["README.md"]


def test_links_lead_somewhere():
    for name, page in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page):
            folder = ROOT if name == "README.md" else ROOT / "docs"
            assert (folder / file).exists(), (name, file)
            titles = re.findall(r"^#+ (.*)", PAGES.get(Path(file).name or name, ""), re.M)
            assert not anchor or anchor in [t.lower().replace(" ", "-") for t in titles], (
                name,
                anchor,
            )
