import csv
import io
import logging
import shutil
import sys

import dagster as dg
import polars as pl
import pytest

from tests.pipelines.dagster_support import LOG, SETTINGS
from tests.support import ask, snapshot, write_project
from whenwhere.pipelines.cli import main
from whenwhere.pipelines.commands.output import write_csv
from whenwhere.resources.engine.build import Build


@pytest.fixture
def whenwhere(monkeypatch, capfd, caplog):
    # The handler that `main` adds would outlive this test's standard error.
    monkeypatch.setattr(logging.getLogger("whenwhere"), "handlers", [])
    # So would its level, which `caplog` puts back.
    caplog.set_level(logging.INFO, "whenwhere.progress")

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["whenwhere", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capfd.readouterr().out

    return call


@pytest.mark.usefixtures("without_dagster")
def test_the_demo_prints_findings(whenwhere, city, tmp_path):
    folder = shutil.copytree(city, tmp_path / "demo")
    for table in ("usage_files", "report"):
        shutil.rmtree(folder / ".whenwhere/data" / table)
    status, out = whenwhere("demo", folder)
    assert status == 0
    assert all(text in out for text in ("0 rejected", "”, holds ", "Load peaks at", "Try next"))


def test_sql_takes_the_current_folder_and_prints_local_times(whenwhere, city, monkeypatch):
    monkeypatch.chdir(city)
    status, out = whenwhere("sql", "select min(bin_start)::date as day from usage_records", "--csv")
    assert (status, out) == (0, "day\n2025-03-03\n")
    assert "12" in whenwhere("sql", "select count(distinct user_id) from events")[1]
    assert whenwhere("sql", "select 1 as n where false", "--csv") == (0, "n\n")


def test_sql_can_read_what_a_column_means(whenwhere, city):
    query = "select comment from duckdb_columns() where table_name = 'events' and column_index = 1"
    assert "The user, exactly as in the input." in whenwhere("sql", city, query, "--csv")[1]


def test_csv_keeps_formulas_from_running(whenwhere, city):
    query = "select unnest(['=SUM(A1)', '@x', '-2+cmd', '+15550100', '-1.5e-07', 'a=b']) as t"
    safe = "t\n'=SUM(A1)\n'@x\n'-2+cmd\n+15550100\n-1.5e-07\na=b\n"
    assert whenwhere("sql", city, query, "--csv") == (0, safe)
    assert whenwhere("sql", city, query, "--csv", "--verbatim") == (0, safe.replace("'", ""))


@pytest.mark.parametrize(
    "dtype", [pl.String, pl.Categorical, pl.Enum(["=1+1", "\tx", "\rx", "-4"])]
)
def test_csv_guards_names_and_every_kind_of_text(dtype):
    values = pl.Series(["=1+1", "\tx", "\rx", "-4"], dtype=dtype)
    rows, file = pl.DataFrame(dict.fromkeys(["=a", "'=a", "*", "^b$", "+49"], values)), io.BytesIO()
    write_csv([rows, rows.head(0)], file)
    assert [*csv.reader(io.StringIO(file.getvalue().decode(), newline=""))] == [
        ["'=a", "'=a", "*", "^b$", "+49"],
        *([value] * 5 for value in ("'=1+1", "'\tx", "'\rx", "-4")),
    ]


def test_a_pivot_writes_no_formula(whenwhere, city):
    query = "pivot (select '=cmd()' as app_id) on app_id"
    assert whenwhere("sql", city, query, "--csv") == (0, "'=cmd()\n1\n")
    assert whenwhere("sql", city, query, "--csv", "--verbatim") == (0, "=cmd()\n1\n")


@pytest.mark.parametrize(
    "query",
    [
        "copy events to 'out.csv'",
        "select 1; drop view events",
        "copy (pivot events on state) to 'out.csv'",
    ],
)
def test_sql_only_reads(whenwhere, city, tmp_path, monkeypatch, query):
    monkeypatch.chdir(tmp_path)
    assert "only reads" in whenwhere("sql", city, query)[0]
    assert snapshot(tmp_path) == {}


def test_sql_can_pivot(whenwhere, city):
    status, out = whenwhere("sql", city, "pivot (select state from events) on state", "--csv")
    assert (status, out.splitlines()[0]) == (0, "moving,stationary,unknown")


def test_predict_says_where_someone_works(whenwhere, city, tmp_path):
    questions = tmp_path / "questions.csv"
    questions.write_text(
        "query_id,user_id,time\n007,u000001,2025-03-19 15:00\n2,nobody,2025-03-19\n"
    )
    status, out = whenwhere("predict", city, questions, "--target", "location", "--top", 2)
    answers = pl.read_csv(io.StringIO(out), infer_schema=False)
    assert (status, answers.columns) == (
        0,
        ["query_id", "rank", "location_id", "probability", "unknown"],
    )
    assert answers.select("query_id", "rank").rows() == [
        ("007", "1"),
        ("007", "2"),
        ("2", "1"),
        ("2", "2"),
    ]
    assert answers["unknown"].to_list() == [None, None, "user_id", "user_id"]
    near_work = ask(
        city,
        "select location_id from locations l, places p where user_id = 'u000001' and label = 'Work'"
        " order by abs(l.latitude - p.latitude) + abs(l.longitude - p.longitude) limit 3",
    )
    assert answers["location_id"][0] in near_work["location_id"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("query_id,user_id\n", (), "has no column 'time'"),
        ("query_id,user_id,time\n1,u,soon\n", (), "line 2: time is not in a known format"),
        ("query_id,user_id,time\n", ("--model", "papr"), "Did you mean 'paper'?"),
    ],
)
def test_a_mistake_in_predict_is_one_message(whenwhere, city, tmp_path, text, options, message):
    (tmp_path / "q.csv").write_text(text)
    status, out = whenwhere("predict", city, tmp_path / "q.csv", "--target", "app", *options)
    assert (message in status, out) == (True, "")


def test_no_questions_get_no_answers(whenwhere, city, tmp_path):
    (tmp_path / "q.csv").write_text("query_id,user_id,time\n")
    assert (
        whenwhere(
            "predict", city, tmp_path / "q.csv", "--target", "app", "--out", tmp_path / "a.parquet"
        )[0]
        == 0
    )
    assert pl.read_parquet(tmp_path / "a.parquet").shape == (0, 5)


def test_a_folder_without_settings_is_one_message(whenwhere, tmp_path):
    assert whenwhere("run", tmp_path)[0].startswith("Error: There is no whenwhere.toml")


def test_an_interrupted_run_ends_without_a_traceback(whenwhere, tmp_path, monkeypatch):
    def interrupt(*_):
        # Within a step, Dagster's handler of the signal raises this.
        raise dg.DagsterExecutionInterruptedError

    monkeypatch.setattr(Build, "update", interrupt)
    write_project(tmp_path, SETTINGS, log=LOG)
    assert whenwhere("run", tmp_path, "--select", "usage_files") == (130, "")


def test_a_name_in_an_error_or_a_warning_does_not_steer_the_terminal(whenwhere, tmp_path, capfd):
    write_project(tmp_path, SETTINGS, files={"log\x1b[2J.csv": "user_id\nu\n"})
    assert "log\ufffd[2J.csv" in whenwhere("run", tmp_path)[0]
    logging.getLogger("whenwhere").warning("Left out: %s", "\x1b[2J")
    assert capfd.readouterr().err == "Left out: \ufffd[2J\n"


@pytest.mark.parametrize("model", ["paper", "repeat_previous", "LAW"])
def test_predict_takes_another_model_and_the_previous_record(whenwhere, city, tmp_path, model):
    home = ask(city, "select mode(location_id) from usage_log where user_id = 'u000001'").item()
    header = "query_id,user_id,time,previous_time,previous_location_id\n"
    (tmp_path / "q.csv").write_text(f"{header}1,u000001,2025-03-19 23:30,2025-03-19 23:00,{home}")
    options = "--target", "location", "--top", 1, "--model", model
    status, out = whenwhere("predict", city, tmp_path / "q.csv", *options)
    assert (status, out.splitlines()[1].split(",")[:3]) == (0, ["1", "1", home])
