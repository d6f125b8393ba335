import sqlite3
import threading
from contextlib import closing

import dagster as dg
import sqlalchemy as sa

from whenwhere.pipelines.event_log import with_lasting_connections


def test_the_live_log_shows_a_step_while_it_runs(tmp_path):
    seen = threading.Event()

    def on_event(entry, _cursor):
        if entry.user_message == "half way":
            seen.set()

    @dg.op
    def step(context):
        ui.watch_event_logs(context.run_id, None, on_event)
        context.log.info("half way")
        assert seen.wait(timeout=30)

    @dg.job
    def job():
        step()

    with (
        dg.DagsterInstance.local_temp(str(tmp_path)) as instance,
        dg.DagsterInstance.local_temp(str(tmp_path)) as ui,
        with_lasting_connections(),
    ):
        assert job.execute_in_process(instance=instance).success


def test_a_kept_connection_sees_what_another_has_written_since(tmp_path):
    def engine():
        return sa.create_engine(f"sqlite:///{tmp_path}/runs.db", poolclass=sa.NullPool)

    runs = sa.table("runs", sa.column("id"))
    with closing(sqlite3.connect(tmp_path / "runs.db")) as other, with_lasting_connections():
        other.executescript(
            "pragma journal_mode = wal; create table runs (id); "
            "insert into runs values (1), (2), (3)"
        )
        with engine().connect() as connection:
            half_read = connection.execute(sa.select(runs).where(runs.c.id >= 1))
            assert half_read.fetchone() == (1,)
            first = connection.connection.dbapi_connection
        other.executescript("insert into runs values (4)")
        with engine().connect() as connection:
            assert connection.connection.dbapi_connection is first
            assert connection.execute(sa.select(runs).where(runs.c.id >= 3)).all() == [(3,), (4,)]
