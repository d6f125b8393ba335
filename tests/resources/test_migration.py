"""A project of an earlier format opens whole, even without its raw files.

`format_1.tar.gz` was written by commit 5656045, from three days of three invented users: `run`,
`forget` of `cyd`, and `run` again. Its Dagster history and its catalog, which hold paths, are cut.
`format_1_fitted.tar.gz` is the same after that commit's `run --select predictions`.

`format_2.tar.gz` was written by commit 18080f9, and is cut likewise. After a run on four files,
`gone.csv` was deleted and `latest.csv` overwritten, and a second run dropped `dropped.csv`.
`format_2_fitted.tar.gz` is from that commit too: a run on three days of `tests/nights/logs.py`,
`forget` of `u4`, a label, and a run with a fourth day. Its raw files are gone.
"""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.nights.logs import HEADERS, USAGE, usage_day
from tests.support import ask_among_all as ask
from tests.support import build, command, snapshot, write_project
from whenwhere.base.errors import UserError
from whenwhere.base.shards import user_keys
from whenwhere.pipelines.registry import start_build
from whenwhere.resources.project import Project
from whenwhere.store.queries import open_tables

TABLES = ("releases", "places", "rejected_rows")
# Each is compared in the columns that it had, since `usage_log` has gained `end_time`.
QUERIES = (
    "from usage_log",
    "select user_id, time, local_time, latitude, file, line from lifelog_actions",
    "from rejected_rows",
    "from app_features",
    "select user_id, place_id, label from places",
    "select release, drawn_at, total_epsilon, is_older_than_input from releases",
    "select role, file, columns('rows_(read|kept|skipped|duplicate|rejected)') from usage_files",
)


@pytest.fixture
def folder(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.gz"), tmp_path)
    return tmp_path / "project"


def clear_away_raw_files(folder):
    for path in folder.rglob("*.csv"):
        path.unlink()


@pytest.mark.parametrize("has_raw_files", [True, False])
def test_its_tables_are_the_same_after_a_run(folder, request, has_raw_files):
    before = [ask(folder, f"{query} order by all") for query in QUERIES]
    ledger = (folder / "whenwhere.releases/ledger.json").read_bytes()
    if has_raw_files:
        request.getfixturevalue("without_dagster")
    else:
        clear_away_raw_files(folder)
    assert "usage_log" in build(folder, *TABLES)
    assert Project(folder).format_version == 3
    for query, rows in zip(QUERIES, before, strict=True):
        assert_frame_equal(ask(folder, f"{query} order by all")[rows.columns], rows)
    assert (folder / "whenwhere.releases/ledger.json").read_bytes() == ledger
    assert "Bakery" in before[4]["label"]


@pytest.mark.usefixtures("without_dagster")
def test_it_goes_on_forgetting_and_taking_new_days(folder):
    fourth = (folder / "logs/3.csv").read_text().replace("01-03", "01-04")
    settings = (folder / "whenwhere.toml").read_text().replace("shards = 2", "shards = 3")
    clear_away_raw_files(folder)
    command("forget", write_project(folder, settings, files={"logs/4.csv": fourth}), "bob")
    rows = "select user_id, count(distinct local_date), count(*) from usage_log group by all"
    assert ask(folder, rows).rows() == [("ann", 4, 32)]
    assert (
        ask(folder, "select file from lifelog_files where role like '%.1'").item() == "gps/ann.csv"
    )


@pytest.mark.usefixtures("without_dagster")
def test_a_forget_that_was_cut_short_before_the_upgrade_is_finished(folder):
    with (folder / "whenwhere.forgotten").open("a") as file:
        file.write(f"{user_keys(pl.Series(['bob'])).item()}\n")
    clear_away_raw_files(folder)
    assert (
        command("sql", folder, "select distinct user_id from usage_log", "--csv") == "user_id ann"
    )


@pytest.mark.parametrize("has_state", [True, False])
def test_a_migration_that_is_cut_short_again_and_again_loses_nothing(
    folder, monkeypatch, has_state
):
    def cut_short(_):
        if not next(syncs_left):
            raise KeyboardInterrupt

    clear_away_raw_files(folder)
    if not has_state:
        (folder / ".whenwhere/state.json").unlink()
    for syncs in itertools.count():
        syncs_left = itertools.count(syncs, -1)
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(os, "fsync", cut_short)
            Project(folder).migrate()
            break
    project = Project(folder)
    roles = ("usage", "usage.apps", "lifelog.sources", "lifelog.labels")
    rows = [project.staged_files(role).valid_rows().collect().height for role in roles]
    assert (rows, syncs > 4, project.is_erasing) == ([48, 2, 96, 1], True, False)
    assert not any(folder.rglob("tally.json"))


@pytest.mark.usefixtures("without_dagster")
def test_format_2_keeps_its_gone_and_overwritten_files_and_leaves_out_a_dropped_one(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_2.tar.gz"), tmp_path)
    folder, queries = tmp_path / "project", (QUERIES[0], QUERIES[2], QUERIES[-1])
    before = [ask(folder, f"{query} order by all") for query in queries]
    assert set(before[0]["app_id"]) == {"gone", "first", "second", "stays"}
    assert "usage_log" in build(folder, "usage_log", "rejected_rows")
    for query, rows in zip(queries, before, strict=True):
        assert_frame_equal(ask(folder, f"{query} order by all")[rows.columns], rows)


@pytest.mark.usefixtures("without_dagster")
def test_it_predicts_as_it_did_and_draws_a_page_before_any_whole_run(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1_fitted.tar.gz"), tmp_path)
    folder, questions = tmp_path / "project", tmp_path / "questions.csv"
    questions.write_text("query_id,user_id,time\n1,ann,2024-01-04 09:00\n")
    first = command("predict", folder, questions, "--target", "location").split()[1].split(",")
    # What that commit answered.
    assert (first[2], float(first[3])) == ("881fb05853fffff", pytest.approx(0.98908, abs=1e-4))
    command("report", folder, "--user", "ann", "--out", folder / "ann.html")
    assert "The diary of ann" in (folder / "ann.html").read_text()


LASTING = (
    "select columns(lambda name: name != 'end_time') from usage_log",
    "from lifelog_actions",
    "select pattern_id, records from patterns",
    "select user_id, bin_start, pattern_id from record_patterns",
    "select user_id, segment_id from user_segments",
    "from prediction_history",
    "select user_id, place_id, label from places",
    "select release, drawn_at, total_epsilon from releases",
)
FIFTH_DAY = "\n".join([HEADERS[USAGE], *usage_day(4)])
LASTING_TABLES = ("prediction_history", "user_segments", "record_patterns", "releases", "places")


@pytest.fixture
def fitted(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_2_fitted.tar.gz"), tmp_path)
    return tmp_path / "project"


def lasting_rows(folder):
    with open_tables(Project(folder)) as connection:
        return [connection.sql(f"{query} order by all").pl().rows() for query in LASTING]


@pytest.mark.usefixtures("without_dagster")
def test_format_2_keeps_all_that_nights_handed_on_through_a_kill_at_any_step(fitted, monkeypatch):
    def cut_short(_):
        if not next(syncs_left):
            raise KeyboardInterrupt

    before, kills = lasting_rows(fitted), 0
    assert all(before)
    # Each try gets further, and starts from what the last has left.
    for syncs in itertools.count(0, 3):
        syncs_left = itertools.count(syncs, -1)
        with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(os, "fsync", cut_short)
            Project(fitted).migrate()
            break
        kills += 1
    assert kills > 10
    assert lasting_rows(fitted) == before
    assert not {"tables", "staged", "carried", "work"} & {
        path.name for path in fitted.glob(".whenwhere/*")
    }
    assert "patterns" in build(fitted, *LASTING_TABLES)
    assert lasting_rows(fitted) == before

    write_project(fitted, (fitted / "whenwhere.toml").read_text(), files={"logs/4.csv": FIFTH_DAY})
    build(fitted, "prediction_history")
    with duckdb.connect(fitted / "whenwhere.duckdb") as stock:
        scored = stock.sql("select distinct day(local_date) from prediction_history").fetchall()
        users = stock.sql("select count(distinct user_id), count(*) from usage_log").fetchall()
    assert (sorted(scored), users) == ([(4,), (5,)], [(4, 5 * 4 * 12)])


def test_kept_rows_of_format_2_have_checksums_once_they_are_migrated(fitted):
    Project(fitted).migrate()
    part = next(fitted.glob(".whenwhere/data/staged.usage/*.parquet"))
    part.write_bytes(part.read_bytes()[::-1])
    with pytest.raises(UserError, match="has lost rows"):
        build(fitted, "usage_records")


def test_a_stock_duckdb_reads_the_tables_as_soon_as_they_are_migrated(fitted):
    command("status", fitted)
    # As a run does that is then killed.
    start_build(Project(fitted))
    with duckdb.connect(fitted / "whenwhere.duckdb") as stock:
        assert stock.sql("select count(*) from usage_log").fetchall() == [(4 * 4 * 12,)]


def test_a_damaged_manifest_of_format_2_stops_the_migration_before_it_changes_anything(fitted):
    (fitted / ".whenwhere/staged/usage/manifest.json").write_text("{")
    before = snapshot(fitted / ".whenwhere/staged")
    with pytest.raises(UserError, match="is damaged"):
        Project(fitted).migrate()
    assert snapshot(fitted / ".whenwhere/staged") == before


def test_an_earlier_copy_on_top_of_a_migrated_store_is_refused_before_anything_moves(fitted):
    (fitted / ".whenwhere/data/usage_log").mkdir(parents=True)
    before = snapshot(fitted / ".whenwhere/staged")
    with pytest.raises(UserError, match="two formats"):
        Project(fitted).migrate()
    assert snapshot(fitted / ".whenwhere/staged") == before
