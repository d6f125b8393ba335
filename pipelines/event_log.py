"""Makes a run's thousands of writes to Dagster's SQLite files cheap, by SQLAlchemy's own hooks."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from sqlalchemy import Connection, Dialect, Engine, event

# Any other is a run's own file.
_SHARED_DATABASES = ("index.db", "runs.db")


class _KeptConnection(sqlite3.Connection):
    """Stays open when SQLAlchemy closes it, to be handed out again."""

    def __init__(self, path: str, **options: Any) -> None:  # noqa: ANN401
        super().__init__(path, **options)
        self.path, self.is_idle, self._changes = path, False, 0
        self._cursors = WeakSet[sqlite3.Cursor]()
        self.execute("pragma synchronous = normal")

    def cursor(self) -> sqlite3.Cursor:  # type: ignore[override]
        self._cursors.add(cursor := super().cursor())
        return cursor

    def close(self) -> None:
        # A cursor with rows left would hold on to an old state of the database.
        while self._cursors:
            self._cursors.pop().close()
        self.rollback()
        if self.total_changes > self._changes and Path(self.path).name not in _SHARED_DATABASES:
            # The UI's live log watches a run's file, and not that file's write-ahead log. Failing
            # this, the events are shown when the run ends.
            with suppress(OSError):
                os.utime(self.path)
        self.is_idle, self._changes = True, self.total_changes


class _Statements(dict[Any, Any]):
    """Holds compiled statements for all engines, though each has its own copy of the dialect."""

    def get(self, key: Any, default: Any = None) -> Any:  # noqa: ANN401
        return super().get(self._for_any_engine(key), default)

    def __setitem__(self, key: Any, compiled: Any) -> None:  # noqa: ANN401
        super().__setitem__(self._for_any_engine(key), compiled)

    @staticmethod
    def _for_any_engine(key: tuple[object, ...]) -> tuple[object, ...]:
        return tuple(type(part) if isinstance(part, Dialect) else part for part in key)


@contextmanager
def with_lasting_connections() -> Iterator[None]:
    """Keeps this thread's SQLite connections, and its compiled statements, until the block ends.

    Dagster makes an engine for each event, which opens the database and compiles its statement
    anew, and SQLite syncs a database whenever its last connection closes. Now a power cut can lose
    the last few events, but cannot damage the database.
    """
    kept: list[_KeptConnection] = []
    statements, thread = _Statements(), threading.current_thread()

    def is_ours(dialect: Dialect) -> bool:
        return dialect.name == "sqlite" and threading.current_thread() is thread

    def connect(
        dialect: Dialect, _: object, arguments: list[str], options: dict[str, Any]
    ) -> sqlite3.Connection | None:
        if not is_ours(dialect):
            return None
        connection = next((c for c in kept if c.is_idle and c.path == arguments[0]), None)
        if connection is None:
            kept.append(connection := _KeptConnection(arguments[0], **options))
            stack.callback(sqlite3.Connection.close, connection)
        connection.is_idle = False
        return connection

    def share_statements(connection: Connection) -> None:
        if is_ours(connection.dialect):
            connection.execution_options(compiled_cache=statements)

    with ExitStack() as stack:
        for name, listener in (("do_connect", connect), ("engine_connect", share_statements)):
            event.listen(Engine, name, listener)
            stack.callback(event.remove, Engine, name, listener)
        yield
