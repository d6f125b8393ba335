"""`whenwhere.duckdb`: a commented view of each table, for any DuckDB client.

A client that has the file open locks it. So all views are made at the first run, before their
tables exist, and the file is opened again only when a definition changes.
"""

import logging
from collections.abc import Container, Iterable
from pathlib import Path

import duckdb
import polars as pl

from resources.provenance import digest
from resources.warehouse import Warehouse
from whenwhere.database import connect
from whenwhere.tables.schema import Table

_OURS = " [whenwhere]"
_LOG = logging.getLogger("whenwhere")


def refresh_catalog(
    catalog: Path, stamp: Path, warehouse: Warehouse, tables: Iterable[Table]
) -> None:
    """`stamp` records the definitions that the catalog was last given."""
    definitions = {table: view_definition(warehouse, table) for table in tables}
    wanted = digest(list(definitions.values()))
    if catalog.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    try:
        with connect(file=catalog) as connection:
            taken = _names_of_the_users_own(connection)
            for table, definition in definitions.items():
                if table.name in taken:
                    _LOG.warning(
                        "%s keeps your own %s, and has no view of ours.", catalog, table.name
                    )
                else:
                    _define(connection, warehouse, table, definition)
    except duckdb.IOException as error:
        _LOG.warning("The views in %s will be updated by a later run: %s", catalog, error)
    else:
        stamp.write_text(wanted)


def view_definition(
    warehouse: Warehouse, table: Table, stored: Container[str] | None = None
) -> str:
    """`stored` are the columns in the files, if an earlier version may have written them."""
    files = _literal(warehouse.pattern(table))
    statements = [
        f"create or replace view {table.name} as "
        f"select * from read_parquet({files}, hive_partitioning = false)",
        f"comment on view {table.name} is {_literal(table.description + _OURS)}",
        *(
            f'comment on column {table.name}."{column.name}" is {_literal(column.description)}'
            for column in table.columns
            if stored is None or column.name in stored
        ),
    ]
    return ";\n".join(statements)


def _literal(text: str) -> str:
    """These statements take no parameters."""
    return "'" + text.replace("'", "''") + "'"


def _names_of_the_users_own(connection: duckdb.DuckDBPyConnection) -> set[str]:
    listed = "select lower(table_name), table_comment from information_schema.tables"
    rows = connection.sql(f"{listed} where table_schema = 'main'").fetchall()
    return {name for name, comment in rows if not (comment or "").endswith(_OURS)}


def _define(
    connection: duckdb.DuckDBPyConnection, warehouse: Warehouse, table: Table, definition: str
) -> None:
    """A view needs a file when it is made. Without one afterwards, a query fails, as it should."""
    first = warehouse.paths(table)[0]
    first.parent.mkdir(parents=True, exist_ok=True)
    # It sorts first, so the view gets the declared columns even if older files have others.
    stand_in = first.with_name(f"!{first.name}")
    pl.DataFrame(schema=table.schema).write_parquet(stand_in)
    try:
        connection.execute(definition).fetchall()
    finally:
        stand_in.unlink(missing_ok=True)
