"""Runs the statements in `sql/` on a private, in-memory DuckDB."""

import functools
import glob
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

SQL_FOLDER = Path(__file__).parents[1] / "sql"
# Past this a query spills to disk, so that an outsized shard costs time and not memory.
_QUERY_MEMORY_MB = max(1500, 256 * pl.thread_pool_size())

Rows = pl.DataFrame | Sequence[Path]
"""A table: a frame, or the Parquet files that hold it."""


@contextmanager
def connect(timezone: str = "UTC", file: Path | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection that downloads nothing, and spills only to a folder of its owner's."""
    with tempfile.TemporaryDirectory(prefix="whenwhere-") as spill_folder:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "temp_directory": spill_folder,
        }
        with duckdb.connect(file or ":memory:", config=config) as connection:
            connection.execute("set enable_progress_bar = false").fetchall()
            connection.execute("set TimeZone = $zone", {"zone": timezone}).fetchall()
            yield connection


@functools.cache
def statement(name: str) -> str:
    return (SQL_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def query(
    name: str,
    tables: Mapping[str, Rows],
    *,
    timezone: str = "UTC",
    macros: Sequence[str] = (),
    **parameters: object,
) -> pl.DataFrame:
    """Run `sql/NAME.sql` over the given tables. Wall-clock casts use `timezone`."""
    with connect(timezone) as connection:
        connection.execute(f"set memory_limit = '{_QUERY_MEMORY_MB}MB'").fetchall()
        for table, rows in tables.items():
            register(connection, table, rows)
        for macro in macros:
            connection.execute(statement(macro)).fetchall()
        result = connection.sql(statement(name), params=parameters or None).pl()
    return instants_in_utc(result)


def register(connection: duckdb.DuckDBPyConnection, table: str, rows: Rows) -> None:
    if isinstance(rows, pl.DataFrame):
        connection.register(table, rows.to_arrow())
    else:
        patterns = [glob.escape(str(path)) for path in rows]
        connection.read_parquet(patterns, hive_partitioning=False).create_view(table)


def instants_in_utc(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))


def scan(paths: Sequence[Path]) -> pl.LazyFrame:
    """Parquet files, whatever characters their folders' names hold."""
    return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)


def repeated_rows(rows: pl.LazyFrame, columns: Sequence[str]) -> pl.Series:
    """The positions of the rows that equal an earlier one in these columns.

    Only rows that share a hash are ever held whole, so memory stays near 30 bytes a row.
    """
    hashes = rows.select(pl.struct(columns).hash()).collect().to_series()
    suspects = hashes.is_duplicated().arg_true().implode()
    numbered = rows.select(columns).with_row_index("position")
    candidates = numbered.filter(pl.col("position").is_in(suspects)).collect()
    return candidates.filter(~pl.struct(columns).is_first_distinct())["position"]
