"""Runs the commands and the SQL that the manual shows, and checks what it says they print."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import tomlkit
from typer.main import get_command
from typer.testing import CliRunner

from tests.support import write_project
from whenwhere.base.errors import UserError
from whenwhere.pipelines.cli import app
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]}


@pytest.fixture(autouse=True)
def in_one_shard(monkeypatch):
    """Each shard has a fixed cost, and no page shows how many there are."""
    monkeypatch.setattr("whenwhere.resources.project._MIN_SHARDS", 1)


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


@pytest.mark.usefixtures("without_dagster")
@pytest.mark.parametrize("name", sorted(name for name, page in PAGES.items() if commands(page)))
def test_the_commands_run(name, city, tmp_path, monkeypatch):
    monkeypatch.chdir(write_project(tmp_path, "", files=FILES))
    shutil.copytree(city, "demo")
    for command in commands(PAGES[name]):
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, (command, result.output)


def shows(shown, printed):
    """Whether these are the printed lines, where `...` is any part of a line, or any lines."""
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else re.escape(line).replace(r"\.\.\.", ".*") + r"\n"
        for line in lines
    )
    found = "".join(" ".join(line.split()) + "\n" for line in printed.splitlines() if line.strip())
    return re.fullmatch(pattern, found) is not None


def printed_by(line):
    """What a terminal shows. There, progress is a bar that vanishes, not a line with the time."""
    program, *arguments = shlex.split(line)
    if program != "whenwhere":
        options = {"text": True, "env": {"PATH": os.environ["PATH"], "LC_ALL": "C"}}
        return subprocess.check_output([program, *arguments], **options)
    try:
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    except UserError as error:
        return f"Error: {error}"
    assert result.exit_code == 0, (line, result.output)
    return re.sub(r"(?m)^\d\d:\d\d:\d\d .*\n", "", result.output)


def save(path, text):
    """Settings are added to their section. A new or other file is written whole."""
    if path.suffix == ".toml" and path.exists():
        settings = tomlkit.parse(path.read_text()).unwrap()
        for section, keys in tomlkit.parse(text).unwrap().items():
            settings[section] = settings.get(section, {}) | keys
        text = tomlkit.dumps(settings)
    path.write_text(text)


@pytest.mark.usefixtures("without_dagster")
@pytest.mark.parametrize("name", ["operators.md", "researchers.md", "your-own-history.md"])
def test_a_guide_prints_what_it_shows(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = re.findall(r"```(?:console|\w+ file=(\S+))\n(.*?)```", PAGES[name], re.S)
    assert len(steps) > 5
    for file, text in steps:
        if file:
            save(Path(file), text)
            continue
        for step in re.split(r"(?m)^\$ ", text)[1:]:
            line, _, shown = step.partition("\n")
            printed = printed_by(line)
            assert shows(shown, printed), f"$ {line}\n{printed}"


def test_other_output_than_a_guide_shows_is_noticed():
    assert shows("a  1\n...\nd ...", "a 1\nb\n\nc\nd 4\n")
    for printed in ("a 12\nd 4\n", "d 4\na 1\n", "a 1\nd 4\ne\n", ""):
        assert not shows("a  1\n...\nd ...", printed)


def test_the_sql_runs_and_finds_rows(city):
    text = ";".join(block for page in PAGES.values() for block in blocks(page, "sql"))
    with open_tables(Project(city)) as connection:
        for query in connection.extract_statements(text):
            assert connection.sql(query).fetchall() or "rejected_rows" in query.query, query.query


def test_every_command_has_an_example_and_is_in_the_reference():
    for name, command in get_command(app).commands.items():
        assert f"Example: whenwhere {name}" in command.epilog
        assert f"`whenwhere {name} " in PAGES["commands.md"]
