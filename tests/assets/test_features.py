"""From a log and a survey to the wide table."""

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import whenwhere as ww
from tests.support import ask, write_project
from whenwhere.pipelines.cli import app
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = """timezone = "Europe/Paris"
shards = 1
[lifelog]
surveys = "mood.csv"
participants = "people.csv"
survey_hours = 4
segments = { lunch = "11:30-14" }
[[lifelog.sources]]
path = "log.csv"
"""
LOG = """user_id;time;sensor;value
ann;2024-01-01 09:00;pulse;60,5
ann;2024-01-01 12:00;pulse;80
ann;2024-01-01 12:00;app;chess
ann;2024-01-01 12:20;app;mail
bob;2024-01-01 12:00;pulse;70
"""
PEOPLE = "user_id,timezone,arm\nann,,a\nbob,,b\nBob,Asia/Tokyo,c\n"
MOOD = """user_id,time,mood,=cmd()
ann,2024-01-01 12:30,4,=1+1
bob,2024-01-01 12:30,,bobs secret
Bob,2024-01-01 12:30,2,typo
"""


def test_answers_are_exported_with_their_features_and_forgotten(tmp_path):
    folder = write_project(tmp_path / "study", SETTINGS, log=LOG, mood=MOOD, people=PEOPLE)
    outcome = run(Project(folder), ["survey_features", "segment_features"])
    assert any("mood.csv line 4" in warning for warning in outcome.warnings)
    export = ["export", str(folder), str(tmp_path), "--table", "survey_features", "--format", "csv"]
    assert CliRunner().invoke(app, export).exit_code
    assert not CliRunner().invoke(app, [*export, "--personal"]).exit_code
    wide = pl.read_csv(tmp_path / "survey_features.csv")
    assert wide.select("user_id", "mood", "'=cmd()", "pulse_mean").rows() == [
        ("Bob", 2, "typo", None),
        ("ann", 4, "'=1+1", 70.25),
        ("bob", None, "bobs secret", 70),
    ]
    assert not {"app_minutes", "pulse_sum"} & set(wide.columns)
    assert wide["arm"].to_list() == ["c", "a", "b"]

    project = ww.open(folder)
    diary = ww.Diary.from_readings(ww.read_lifelog(folder / "log.csv", "Europe/Paris"))
    lunches = diary.segment_features({"lunch": "11:30-14"})
    assert_frame_equal(lunches, project.features("segment_features").drop("arm"))
    with pytest.warns(UserWarning, match="such as 'Bob'"):
        answers = diary.survey_features(pd.read_csv(folder / "mood.csv", dtype=str), 4)
    stored = project.features("survey_features").drop("arm")
    assert_frame_equal(answers[1:], stored[1:])
    # Bob has no readings, and only the project knows that he lives in Tokyo.
    assert [rows["time"].dt.hour()[0] for rows in (answers, stored)] == [11, 3]

    assert not CliRunner().invoke(app, ["forget", str(folder), "bob"]).exit_code
    assert ask(folder, "select user_id from survey_features")["user_id"].to_list() == ["Bob", "ann"]
    for path in (folder / ".whenwhere").rglob("*.parquet"):
        assert "bobs secret" not in str(pl.read_parquet(path).rows())
