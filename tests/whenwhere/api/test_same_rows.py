"""The API against a project's tables, and the page that describes it."""

import re
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whenwhere as ww
from tests.support import snapshot
from whenwhere.simulator.clock import TIMEZONE
from whenwhere.tables import TABLES

ROOT = Path(__file__).parents[3]


def assert_is_table(rows, town, name):
    stored = ww.open(town).table(name)
    if "file" in stored:
        stored = stored.with_columns(file=f"{town}/" + pl.col("file"))
    assert rows.height
    assert rows.schema == TABLES[name].schema
    key = TABLES[name].key
    assert_frame_equal(rows.sort(key), stored.sort(key))


def test_the_diary_is_the_projects(town):
    with pytest.warns(UserWarning, match="labels.csv holds labels"):
        readings = ww.read_lifelog(town / "inputs", TIMEZONE)
    assert_is_table(readings, town, "lifelog_actions")
    shuffled = readings.sample(fraction=1, shuffle=True, seed=0).to_pandas()
    bare = readings.drop("timezone", "is_carried", "local_time", "file", "line")
    for frame in (readings, shuffled, bare):
        diary = ww.Diary.from_readings(frame, TIMEZONE, labels=town / "inputs/labels.csv")
        assert_is_table(diary.events, town, "events")
        assert_is_table(diary.legs, town, "legs")
        assert_is_table(diary.journeys, town, "journeys")
        assert_is_table(diary.places, town, "places")
        assert_is_table(diary.routines, town, "event_clusters")
        assert_is_table(diary.days, town, "daily_features")


def test_the_patterns_are_the_projects(town):
    log = ww.read_usage(f"{town}/inputs/usage/*.csv", TIMEZONE)
    assert_is_table(log, town, "usage_log")
    fit = ww.UsagePatterns.fit(log, TIMEZONE)
    # Only the project has the tables of POIs and apps, which add to a name.
    names = ww.open(town).table("patterns").sort("pattern_id")["name"]
    when = r"^[^,#]*[^,# ]"
    assert fit.patterns["name"].str.extract(when, 0).equals(names.str.extract(when, 0))
    assert_is_table(fit.patterns.with_columns(names), town, "patterns")
    assert_is_table(fit.record_patterns, town, "record_patterns")
    assert_is_table(fit.user_segments, town, "user_segments")
    assert_is_table(fit.user_patterns, town, "user_patterns")
    assert_is_table(fit.transform(log).drop("pattern_id", "probability"), town, "usage_records")


def test_a_project_is_only_read(town, tmp_path):
    before, project = snapshot(town), ww.open(str(town))
    assert project.sql("select count(*) from events").item() == project.table("events").height
    for mistake, message in (
        (lambda: project.table("event"), "Did you mean 'events'"),
        (lambda: project.table("predictions"), "run --select predictions"),
        (lambda: project.sql(f"copy events to '{town}/e.csv'"), "only reads"),
        (lambda: project.sql("select nothing from events"), "nothing"),
        (lambda: ww.open(tmp_path), "no whenwhere.toml"),
    ):
        with pytest.raises(ww.UserError, match=message):
            mistake()
    assert snapshot(town) == before


def test_the_examples_run_without_dagster_and_leave_nothing(town, tmp_path, monkeypatch):
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/how-to/api.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", pages, re.S)
    check = """
import sys
found = sys.modules.keys() & {"dagster", "whenwhere.resources", "whenwhere.pipelines"}
assert not found, found
"""
    before = snapshot(town.parent)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    command = [sys.executable, "-W", "error::UserWarning", "-c", "\n".join([*blocks, check])]
    result = subprocess.run(command, cwd=town.parent, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "Phoenix" in result.stdout.partition("┘")[0]
    assert "Studio" in result.stdout
    assert (snapshot(town.parent), list(tmp_path.iterdir())) == (before, [])


def test_the_names_are_listed_and_loaded_when_used():
    code = "import sys, whenwhere; print({'polars', 'numpy', 'duckdb'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT) == b"set()\n"
    assert [name for name in dir(ww) if name[0] != "_"] == ww.__all__
    assert all(getattr(ww, name).__doc__ for name in ww.__all__)
    assert not hasattr(ww, "read")
