"""`whenwhere.duckdb`: a commented view of each table, and the macros, for any DuckDB client.

A client that has the file open locks it. So all views are made at the first run, before their
tables exist, and the file is opened again only when a definition changes.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl

from whenwhere.base.database import connect
from whenwhere.base.files import replacing
from whenwhere.base.fingerprints import digest
from whenwhere.base.full_disk import why_no_room
from whenwhere.lifelog.diary.macros import MACROS
from whenwhere.store.views import OURS, macro_definition, view_definition
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.diary import DIARY
from whenwhere.tables.schema import Table

_LOG = logging.getLogger("whenwhere")


def refresh_catalog(
    catalog: Path, stamp: Path, warehouse: Warehouse, tables: Iterable[Table]
) -> None:
    """Gives the catalog the tables' views and the macros, unless `stamp` says that it has them."""
    definitions = {table: view_definition(warehouse, table) for table in tables}
    macros = MACROS if DIARY in definitions else ()
    wanted = digest([*definitions.values(), *map(macro_definition, macros)])
    if catalog.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    # A catalog that is made anew must not pass for current if the run is killed now.
    stamp.unlink(missing_ok=True)
    if not catalog.exists():
        # DuckDB never again opens a file whose first blocks found no room on the disk.
        with replacing(catalog) as empty, connect(file=empty):
            pass
    try:
        with connect(file=catalog) as connection:
            taken = _names_of_the_users_own(connection)
            statements = {table.name: text for table, text in definitions.items()}
            statements |= {Path(macro).name: macro_definition(macro) for macro in macros}
            with _stand_ins(warehouse, definitions):
                # Each of a thousand comments would otherwise wait for the disk. But a statement
                # that fails over a name of the user's would take the others with it.
                if not taken:
                    connection.begin()
                for name, text in statements.items():
                    if name in taken:
                        _LOG.warning("%s keeps your own %s in place of ours.", catalog, name)
                        continue
                    try:
                        connection.execute(text).fetchall()
                    except (duckdb.BinderException, duckdb.CatalogException):
                        if not taken:
                            raise
                        _LOG.warning("%s has no %s, which needs a name you took.", catalog, name)
                if not taken:
                    connection.commit()
    except (duckdb.IOException, duckdb.TransactionException) as error:
        if why_no_room(error):
            raise
        _LOG.warning("The views in %s will be updated by a later run: %s", catalog, error)
    else:
        stamp.write_text(wanted)


def _names_of_the_users_own(connection: duckdb.DuckDBPyConnection) -> set[str]:
    listed = "select lower(table_name), table_comment from information_schema.tables"
    macros = "select lower(function_name), comment from duckdb_functions() where not internal"
    rows = connection.sql(f"{listed} where table_schema = 'main' union all {macros}").fetchall()
    return {name for name, comment in rows if not (comment or "").endswith(OURS)}


@contextmanager
def _stand_ins(warehouse: Warehouse, tables: Iterable[Table]) -> Iterator[None]:
    """Gives each table an empty file during the block, since a view needs one to be made.

    Afterwards a query of a table that is not built fails, as it should.
    """
    # They sort first, so a view gets the declared columns even if older files have others.
    firsts = {table: warehouse.paths(table)[0] for table in tables}
    paths = {table: first.with_name(f"!{first.name}") for table, first in firsts.items()}
    try:
        for table, path in paths.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            pl.DataFrame(schema=table.schema).write_parquet(path)
        yield
    finally:
        for path in paths.values():
            path.unlink(missing_ok=True)
