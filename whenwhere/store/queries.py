"""Read-only queries over the stored tables. They never open, or wait for, `whenwhere.duckdb`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import polars as pl

from whenwhere.base.database import connect, statement
from whenwhere.base.errors import UserError
from whenwhere.lifelog.diary.macros import MACROS
from whenwhere.store.earlier_formats import earlier_table
from whenwhere.store.folder import ProjectFolder
from whenwhere.store.state import FORMAT_VERSION
from whenwhere.store.views import list_literal, present_query, rows_in, view_definition
from whenwhere.tables import TABLES
from whenwhere.tables.diary import DIARY, DIARY_ACTIONS
from whenwhere.tables.features import DAILY_FEATURES
from whenwhere.tables.legs import LEGS
from whenwhere.tables.schema import Table

BATCH_ROWS = 100_000
SEARCHED = {DIARY, DIARY_ACTIONS, DAILY_FEATURES, LEGS}
"""The tables without which there are no macros."""


class NotBuiltError(UserError):
    """Says that a query names one of our tables, `table`, which is not built."""

    def __init__(self, table: str) -> None:
        super().__init__(
            f"{table} is not built, is damaged, or lacks some shards. "
            f"Build it with `whenwhere run --select {table}`."
        )
        self.table = table


@contextmanager
def open_tables(
    project: ProjectFolder,
    tables: Iterable[Table] = TABLES.values(),
    *,
    sees_pending: bool = False,
    with_comments: bool = False,
) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yields a connection with a view of each whole table. DuckDB's errors become `UserError`.

    All are as one run published them, unless the caller is a run that `sees_pending`. Comments
    on the columns take most of the time, and only a user's own query can read them.
    """
    built = _queries_of(project, [*tables], sees_pending)
    with connect(project.settings.timezone) as connection:
        try:
            for table, query in built.items():
                commented = connection.sql(query).columns if with_comments else ()
                connection.execute(view_definition(table, query, commented)).fetchall()
            if built.keys() >= SEARCHED:
                for macro in MACROS:
                    connection.execute(statement(macro)).fetchall()
            yield connection
        except duckdb.Error as error:
            if re.search(
                f"name .?({'|'.join(Path(m).name for m in MACROS)}).? does not", str(error)
            ):
                raise UserError("The diary is not built. Build it with `whenwhere run`.") from error
            unknown = re.search(r"Table with name \W?(\w+)\W? does not exist", str(error))
            if unknown and (name := unknown[1].lower()) in TABLES:
                raise NotBuiltError(name) from error
            raise UserError(str(error)) from error


def _queries_of(
    project: ProjectFolder, tables: list[Table], sees_pending: bool
) -> dict[Table, str]:
    """Returns a query of each of these tables that is built."""
    warehouse = project.last_warehouse(sees_pending=sees_pending)
    store = warehouse.store
    if project.format_version < FORMAT_VERSION:
        paths = {table: earlier_table(store.folder, table.name) for table in tables}
        return {t: f"from {rows_in(list_literal(own))}" for t, own in paths.items() if own}
    while True:
        stamp = store.stamp()
        built = (table for table in tables if warehouse.as_stored(table).is_built(table))
        queries = {table: present_query(store, table) for table in built}
        # Otherwise a run was published meanwhile.
        if store.stamp() == stamp:
            return queries


def select(connection: duckdb.DuckDBPyConnection, text: str) -> duckdb.DuckDBPyRelation:
    """Returns the result of a user's query. Raises `UserError` unless the query only reads."""
    kinds = [parsed.type for parsed in connection.extract_statements(text)]
    # Any statement with a PIVOT in it has this type, a COPY too. Only a query fits in brackets.
    if kinds == [duckdb.StatementType.MULTI]:
        with suppress(duckdb.ParserException):
            return connection.sql(f"from ({text.strip().rstrip(';')}\n)")
    if kinds != [duckdb.StatementType.SELECT]:
        raise UserError("Give one query that only reads, such as SELECT, DESCRIBE or SHOW TABLES.")
    return connection.sql(text)


def text_batches(result: duckdb.DuckDBPyRelation) -> Iterator[pl.DataFrame]:
    """Yields a result in batches, as DuckDB's text. The first has the columns and no rows."""
    reader = result.select("columns(*)::varchar").to_arrow_reader(BATCH_ROWS)
    yield pl.DataFrame(reader.schema.empty_table())
    yield from map(pl.DataFrame, reader)
