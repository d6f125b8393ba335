"""The event storage of a run from the command line: Dagster's own, with lasting connections.

Dagster makes an engine for each of a run's thousands of reads and writes, which opens the database
and compiles its statement anew, and SQLite syncs a database whenever its last connection closes.
The methods here are those that every SQL storage of Dagster's gives. They are outside its public
interface, so it is pinned closely.
"""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log import SqliteEventLogStorage

Transaction = AbstractContextManager[sa.Connection]

_BUSY_TIMEOUT_S = 30


class LastingEventLog(SqliteEventLogStorage):
    """Keeps each database open. A power cut can lose the last few events, but damages nothing."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:  # noqa: ANN401
        # By the run's id. The index of all runs has none.
        self._engines: dict[str | None, sa.Engine] = {}
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "LastingEventLog":  # noqa: ANN401
        """Returns the storage that an instance's `event_log_storage` describes."""
        return cls(inst_data=inst_data, **config_value)

    def run_connection(self, run_id: str | None = None) -> Transaction:
        """Returns a transaction in one run's database."""
        own = super().run_connection
        return self._transaction(run_id, lambda: own(run_id))

    def index_connection(self) -> Transaction:
        """Returns a transaction in the index of all runs."""
        return self._transaction(None, super().index_connection)

    def store_event(self, event: dg.EventLogEntry) -> None:
        """Stores an event, and lets the UI's live log know of it."""
        super().store_event(event)
        # That watches a run's file, and not the file's write-ahead log. Failing this, the events
        # are shown when the run ends.
        with suppress(OSError):
            os.utime(str(self._engines[event.run_id].url.database))

    def dispose(self) -> None:
        """Closes every database."""
        while self._engines:
            self._engines.popitem()[1].dispose()
        super().dispose()

    @contextmanager
    def _transaction(
        self, run_id: str | None, dagsters_own: Callable[[], Transaction]
    ) -> Iterator[sa.Connection]:
        if run_id not in self._engines:
            # Dagster's first connection makes the tables.
            with dagsters_own() as first:
                self._engines[run_id] = _lasting_engine(first.engine.url)
        with self._engines[run_id].begin() as connection:
            cursors = connection.info["cursors"] = list[sqlite3.Cursor]()
            try:
                yield connection
            finally:
                # One with rows left would hold on to an old state of the database.
                for cursor in cursors:
                    cursor.close()


def _lasting_engine(url: sa.URL) -> sa.Engine:
    """Returns an engine with a pool of connections, each of which lists its `cursors`."""
    engine = sa.create_engine(url, connect_args={"timeout": _BUSY_TIMEOUT_S})

    @sa.event.listens_for(engine, "connect")
    def sync_seldom(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("pragma synchronous = normal")

    @sa.event.listens_for(engine, "after_cursor_execute")
    def note_cursor(connection: sa.Connection, cursor: sqlite3.Cursor, *_: object) -> None:
        connection.info["cursors"].append(cursor)

    return engine
