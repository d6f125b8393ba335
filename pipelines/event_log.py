"""Makes a run's thousands of writes to Dagster's SQLite files cheap, by SQLAlchemy's own hook."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sqlalchemy import Engine, event
from sqlalchemy.pool import ConnectionPoolEntry

# Any other is a run's own file.
_SHARED_DATABASES = ("index.db", "runs.db")
_RUN_FILE = "whenwhere_run_file"
_BUSY_TIMEOUT_S = 30


@contextmanager
def without_syncing_each_event() -> Iterator[None]:
    """Leaves the events in the databases' write-ahead logs until the block ends.

    Dagster opens a database anew for each event, and SQLite syncs it whenever its last connection
    closes. An idle connection puts that off. A power cut can then lose the last few events, but
    cannot damage the database.
    """
    idle: dict[str, sqlite3.Connection] = {}
    thread = threading.current_thread()

    def on_connect(connection: object, entry: ConnectionPoolEntry) -> None:
        # Another thread might use an idle connection just as the block closes it.
        if threading.current_thread() is not thread or not isinstance(
            connection, sqlite3.Connection
        ):
            return
        connection.execute("pragma synchronous = normal")
        _, _, path = connection.execute("pragma database_list").fetchone()
        if path not in idle:
            opened = sqlite3.connect(path, _BUSY_TIMEOUT_S, check_same_thread=False)
            idle[path] = stack.enter_context(closing(opened))
        # A connection joins the log by reading, once Dagster has made the log.
        idle[path].execute("pragma schema_version").fetchall()
        if Path(path).name not in _SHARED_DATABASES:
            entry.info[_RUN_FILE] = path

    with ExitStack() as stack:
        for name, listener in (("connect", on_connect), ("checkin", _touch_if_written)):
            event.listen(Engine, name, listener)
            stack.callback(event.remove, Engine, name, listener)
        yield


def _touch_if_written(connection: object, entry: ConnectionPoolEntry) -> None:
    """Tells the UI's live log of a new event. It watches a run's file, and not that file's log."""
    was_written = isinstance(connection, sqlite3.Connection) and connection.total_changes
    if was_written and _RUN_FILE in entry.info:
        # The events are then shown when the run ends.
        with suppress(OSError):
            os.utime(entry.info[_RUN_FILE])
