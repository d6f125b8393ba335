"""A quicker way into Dagster's event log, for the length of a run."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import cast

import dagster as dg
from dagster._core.storage.event_log import SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from sqlalchemy import Connection, Engine, create_engine, event


@contextmanager
def without_syncing_each_commit() -> Iterator[None]:
    """A run makes thousands of commits. Dagster's databases have a write-ahead log, so a power cut
    can then lose the last few events, but cannot damage them."""

    def relax(connection: object, _: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            connection.execute("pragma synchronous = normal")

    event.listen(Engine, "connect", relax)
    try:
        yield
    finally:
        event.remove(Engine, "connect", relax)


@contextmanager
def keeping_connections(instance: dg.DagsterInstance) -> Iterator[None]:
    """Each database of the event log keeps one engine.

    Dagster makes a new one for every event. SQLAlchemy then compiles each statement again, and
    SQLite makes a checkpoint at each close.
    """
    storage = cast(SqliteEventLogStorage, instance.event_log_storage)
    connect_once, engines = storage._connect, dict[str, Engine]()

    @contextmanager
    def connect(shard: str) -> Iterator[Connection]:
        if shard not in engines:
            # Dagster's own connection makes the database and its tables.
            with connect_once(shard):
                url, wait = storage.conn_string_for_shard(shard), SQLITE_BUSY_TIMEOUT_SECONDS
                engines[shard] = create_engine(url, connect_args={"timeout": wait})
                stack.callback(engines[shard].dispose)
        with storage._db_lock, engines[shard].begin() as connection:
            yield connection

    with ExitStack() as stack:
        vars(storage)["_connect"] = connect
        stack.callback(vars(storage).pop, "_connect")
        yield
