import sqlite3
import threading
from contextlib import closing

import dagster as dg
import sqlalchemy as sa

from tests.pipelines.dagster_support import SETTINGS
from tests.support import write_project
from whenwhere.pipelines.event_log import LastingEventLog
from whenwhere.pipelines.instance import open_instance
from whenwhere.resources.project import Project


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

    project = Project(write_project(tmp_path, SETTINGS))
    with open_instance(project, is_for_one_run=True) as instance, open_instance(project) as ui:
        assert job.execute_in_process(instance=instance).success


def test_a_kept_connection_sees_what_another_has_written_since(tmp_path):
    runs, log = sa.table("runs", sa.column("id")), LastingEventLog(str(tmp_path))
    with closing(sqlite3.connect(tmp_path / "index.db")) as other:
        other.executescript("create table runs (id); insert into runs values (1), (2), (3)")
        with log.index_connection() as connection:
            half_read = connection.execute(sa.select(runs).where(runs.c.id >= 1))
            assert half_read.fetchone() == (1,)
            first = connection.connection.dbapi_connection
        other.executescript("insert into runs values (4)")
        with log.index_connection() as connection:
            assert connection.connection.dbapi_connection is first
            assert connection.execute(sa.select(runs).where(runs.c.id >= 3)).all() == [(3,), (4,)]
    log.dispose()
    assert not [*tmp_path.glob("*-wal")]
