"""Runs the statements in `sql/` on an in-memory DuckDB, of which a process has one."""

import atexit
import functools
import glob
import operator
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

from whenwhere.base.errors import UserError

SQL_FOLDER = Path(__file__).parents[1] / "sql"
# For all queries together. Past it they spill to disk, so that an outsized shard costs time and
# not memory. DuckDB has a thread for each core, and each needs some room.
_QUERY_MEMORY_MB = max(1500, 256 * pl.thread_pool_size())

Rows = pl.DataFrame | pl.LazyFrame | Sequence[Path]
"""A table: a frame, or the Parquet files that hold it. A query reads all of a lazy frame."""


@contextmanager
def connect(timezone: str = "UTC", file: Path | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """Opens a separate DuckDB that downloads nothing, and spills only to a private folder."""
    with tempfile.TemporaryDirectory(prefix="whenwhere-") as spill_folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "temp_directory": spill_folder,
        }
        with duckdb.connect(file or ":memory:", config=config) as connection:
            _configure_session(connection, timezone)
            yield connection


def _configure_session(connection: duckdb.DuckDBPyConnection, timezone: str) -> None:
    connection.execute("set enable_progress_bar = false").fetchall()
    # Where DuckDB expects few rows, as it does if the first shard is empty, it would compare every
    # pair of rows in an `asof` join.
    connection.execute("set asof_loop_join_threshold = 0").fetchall()
    connection.execute("set session TimeZone = $zone", {"zone": timezone}).fetchall()


class _SharedDatabase:
    """Gives all threads their sessions on one database, so that one memory limit holds."""

    def __init__(self) -> None:
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._entrance = threading.Lock()
        self._session_ended = threading.Condition()
        self._sessions = 0

    @contextmanager
    def session(self, timezone: str, *, alone: bool) -> Iterator[duckdb.DuckDBPyConnection]:
        """Opens a connection with its own views, macros and zone. `alone` makes others wait."""
        with ExitStack() as stack:
            with ExitStack() as entering:
                (stack if alone else entering).enter_context(self._entrance)
                with self._session_ended:
                    self._session_ended.wait_for(lambda: not (alone and self._sessions))
                    self._sessions += 1
                stack.callback(self._end_session)
                self._connection = self._connection or self._open()
                cursor = stack.enter_context(self._connection.cursor())
            _configure_session(cursor, timezone)
            # Never committed, so the schema and all that is in it go with the cursor.
            schema = f"session_{uuid.uuid4().hex}"
            cursor.execute(f"begin; create schema {schema}; use {schema}").fetchall()
            yield cursor

    def _end_session(self) -> None:
        with self._session_ended:
            self._sessions -= 1
            self._session_ended.notify()

    @staticmethod
    def _open() -> duckdb.DuckDBPyConnection:
        until_exit = ExitStack()
        atexit.register(until_exit.close)
        connection = until_exit.enter_context(connect())
        connection.execute(f"set memory_limit = '{_QUERY_MEMORY_MB}MB'").fetchall()
        # It would hold on to the bytes of files that have since been replaced or erased.
        connection.execute("set enable_external_file_cache = false").fetchall()
        # It would otherwise keep what a query has freed until the next query.
        connection.execute("set allocator_background_threads = true").fetchall()
        return connection


_DATABASE = _SharedDatabase()


@functools.cache
def statement(name: str) -> str:
    """Returns the text of `sql/NAME.sql`."""
    return (SQL_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def query(
    name: str,
    tables: Mapping[str, Rows],
    *,
    timezone: str = "UTC",
    macros: Sequence[str] = (),
    **parameters: object,
) -> pl.DataFrame:
    """Runs `sql/NAME.sql` over the given tables. Wall-clock casts use `timezone`."""

    def run(*, alone: bool) -> pl.DataFrame:
        with _DATABASE.session(timezone, alone=alone) as connection:
            for table, rows in tables.items():
                register(connection, table, rows)
            for macro in macros:
                connection.execute(statement(macro)).fetchall()
            return instants_in_utc(connection.sql(statement(name), params=parameters or None).pl())

    # Not every step can spill, so a query may need the memory that others hold.
    with suppress(duckdb.OutOfMemoryException):
        return run(alone=False)
    return run(alone=True)


def register(connection: duckdb.DuckDBPyConnection, table: str, rows: Rows) -> None:
    """Gives a frame, or Parquet files, a table's name in this connection."""
    if isinstance(rows, pl.DataFrame | pl.LazyFrame):
        connection.register(table, rows.lazy().collect().to_arrow())
    else:
        patterns = [parquet_pattern(path) for path in rows]
        connection.read_parquet(patterns, hive_partitioning=False).create_view(table)


def parquet_pattern(path: Path) -> str:
    """Returns the pattern by which DuckDB finds this file or folder, and no other."""
    # Absolute, because DuckDB takes a leading ~ for the home folder.
    whole = path.absolute()
    if any("\\" in name for name in whole.parts[1:]):
        raise UserError(f"DuckDB cannot read {whole}, because of the backslash. Rename the folder.")
    return glob.escape(str(whole))


def instants_in_utc(frame: pl.DataFrame) -> pl.DataFrame:
    """Converts a frame's instants from the DuckDB session's zone to UTC, as tables hold them."""
    return frame.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))


def scan(paths: Sequence[Path]) -> pl.LazyFrame:
    """Scans Parquet files lazily, whatever characters their folders' names hold."""
    return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)


def as_lazy(rows: Rows) -> pl.LazyFrame:
    """Returns a frame, or Parquet files, as a lazy frame."""
    return rows.lazy() if isinstance(rows, pl.DataFrame | pl.LazyFrame) else scan(rows)


def repeated_rows(rows: pl.LazyFrame, columns: Sequence[str]) -> pl.Series:
    """Returns the positions of the rows that equal an earlier row in these columns.

    Only rows that share a hash are ever held whole, so memory stays near 30 bytes a row.
    """
    each = (pl.col(name).hash(seed) for seed, name in enumerate(columns))
    hashes = rows.select(functools.reduce(operator.xor, each)).collect().to_series()
    ordered = np.sort(hashes.to_numpy())
    if not len(shared := ordered[1:][ordered[1:] == ordered[:-1]]):
        return pl.Series("position", dtype=pl.get_index_type())
    suspects = hashes.is_in(pl.Series(shared).implode()).arg_true().implode()
    numbered = rows.select(columns).with_row_index("position")
    candidates = numbered.filter(pl.col("position").is_in(suspects)).collect()
    return candidates.filter(~pl.struct(columns).is_first_distinct())["position"]
