"""Makes a run's thousands of writes to Dagster's SQLite files cheap, by SQLAlchemy's own hook."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from sqlalchemy import Engine, event

# A run's own file is not among them: the UI's live log shows an event when that file changes.
_SHARED_DATABASES = ("index.db", "runs.db")
_BUSY_TIMEOUT_S = 30


@contextmanager
def without_syncing_each_event() -> Iterator[None]:
    """Leaves the events in the shared databases' write-ahead logs until the block ends.

    Dagster opens a database anew for each event, and SQLite syncs it whenever its last connection
    closes. An idle connection puts that off. A power cut can then lose the last few events, but
    cannot damage the database.
    """
    idle: dict[str, sqlite3.Connection] = {}

    def on_connect(connection: object, _: object) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        connection.execute("pragma synchronous = normal")
        _, _, path = connection.execute("pragma database_list").fetchone()
        if Path(path).name in _SHARED_DATABASES:
            if path not in idle:
                opened = sqlite3.connect(path, _BUSY_TIMEOUT_S, check_same_thread=False)
                idle[path] = stack.enter_context(closing(opened))
            # A connection joins the log by reading, once Dagster has made the log.
            idle[path].execute("pragma schema_version").fetchall()

    with ExitStack() as stack:
        event.listen(Engine, "connect", on_connect)
        stack.callback(event.remove, Engine, "connect", on_connect)
        yield
