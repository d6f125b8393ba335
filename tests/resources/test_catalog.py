import subprocess
import sys

import duckdb
import pytest

from tests.support import OF_A_WHOLE_RUN, ask, build, write_project
from whenwhere.tables import TABLES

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
        command = ["-c", "from pipelines.cli import main; main()", "run", tmp_path]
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
    assert len(list((folder / ".whenwhere/tables/usage_log").iterdir())) == 3
