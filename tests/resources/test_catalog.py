import subprocess
import sys

import duckdb
import polars as pl
import pytest

from tests.support import OF_A_WHOLE_RUN, ask, build, write_project
from whenwhere.pipelines.registry import start_build
from whenwhere.resources.project import Project
from whenwhere.tables import TABLES
from whenwhere.tables.usage import USAGE_LOG

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = 'timezone = "UTC"\nshards = 2\n[usage]\npath = "*.csv"\n'
LOG = "user_id,time,location_id,app_id\nu,2024-01-01,l,a\n"


def client(folder, query):
    with duckdb.connect(folder / "whenwhere.duckdb") as connection:
        return connection.execute(query).fetchall()


def test_every_table_has_a_commented_view_with_the_declared_types(city):
    with duckdb.connect(city / "whenwhere.duckdb", read_only=True) as connection:
        for table in map(TABLES.get, OF_A_WHOLE_RUN):
            described = "select column_name, comment from duckdb_columns() where table_name = ?"
            assert connection.sql(described, params=[table.name]).fetchall() == [
                (c.name, c.description) for c in table.columns
            ]
            types = [duckdb.sqltype(name) for name in table.sql_types.values()]
            assert connection.table(table.name).types == types
        assert connection.sql("select count(distinct user_id) from events").fetchall() == [(12,)]


def test_a_client_that_holds_the_catalog_sees_what_a_run_writes_meanwhile(tmp_path):
    build(write_project(tmp_path, SETTINGS, monday=LOG), "usage_log")
    with duckdb.connect(tmp_path / "whenwhere.duckdb") as connection:
        with pytest.raises(duckdb.IOException):
            connection.sql("from usage_records").fetchall()
        write_project(tmp_path, SETTINGS, tuesday=LOG.replace("01-01", "01-02"))
        command = ["-c", "from whenwhere.pipelines.cli import main; main()", "run", tmp_path]
        done = subprocess.run(
            [sys.executable, *command, "--select", "usage_records"], capture_output=True
        )
        # Standard error is no terminal here, so it has a line for each step, after the time.
        assert (done.returncode, [line[9:] for line in done.stderr.decode().splitlines()]) == (
            0,
            [
                "Reading usage: 1 file is new",
                *(f"Building usage_{name}" for name in ("files", "log", "records")),
            ],
        )
        assert connection.sql("select count(*) from usage_records").fetchall() == [(2,)]
        assert ask(tmp_path, "from usage_records").height == 2


def test_the_users_own_tables_survive_a_move_and_a_new_number_of_shards(tmp_path):
    folder = write_project(tmp_path / "before", SETTINGS, log=LOG)
    build(folder, "usage_log")
    client(
        folder,
        "create table mine as select 1; drop view patterns; create view patterns as select 2",
    )
    folder = write_project(folder.rename(tmp_path / "after"), SETTINGS.replace("= 2", "= 3"))
    build(folder, "usage_log")
    assert client(folder, "select mine.*, patterns.*, app_id from mine, patterns, usage_log") == [
        (1, 2, "a")
    ]
    assert Project(folder).warehouse.index(USAGE_LOG).shard_count == 3


@pytest.mark.parametrize(
    ("lost", "table"),
    [
        ("usage_records", "usage_records"),
        ("staged.usage", "usage_log"),
        ("usage_statuses", "usage_log"),
    ],
)
def test_a_view_fails_if_a_part_is_missing(tmp_path, lost, table):
    for name, day in (("monday", "01-01"), ("tuesday", "01-02")):
        write_project(tmp_path, SETTINGS, **{name: LOG.replace("01-01", day)})
        build(tmp_path, "usage_records")
    assert len(client(tmp_path, f"from {table}")) == 2
    next(tmp_path.glob(f".whenwhere/data/{lost}/*.parquet")).unlink()
    for query in (f"from {table}", f"select count(*) from {table}"):
        with pytest.raises(duckdb.Error, match=f"{table} lacks some shards or files"):
            client(tmp_path, query)


def test_a_table_of_the_users_own_costs_only_the_macros_that_need_its_name(tmp_path, caplog):
    settings = 'timezone = "UTC"\n[[lifelog.sources]]\npath = "gps.csv"\nsensor = "location"\n'
    write_project(tmp_path, settings, gps="time,latitude,longitude\n2024-01-01,1,1\n")
    client(tmp_path, "create table diary as select 'mine' as note")
    start_build(Project(tmp_path))
    assert "which needs a name you took" in caplog.text
    assert client(tmp_path, "from diary") == [("mine",)]
    assert ("events",) in client(tmp_path, "select view_name from duckdb_views()")


def test_a_deleted_catalog_gets_its_views_though_the_first_try_is_cut_short(tmp_path, monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    start_build(Project(write_project(tmp_path, SETTINGS, log=LOG)))
    (tmp_path / "whenwhere.duckdb").unlink()
    with monkeypatch.context() as patch:
        patch.setattr(pl.DataFrame, "write_parquet", die)
        with pytest.raises(KeyboardInterrupt):
            start_build(Project(tmp_path))
    start_build(Project(tmp_path))
    assert ("usage_log",) in client(tmp_path, "select view_name from duckdb_views()")
