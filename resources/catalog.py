"""`whenwhere.duckdb`: a commented view of each table, and the macros, for any DuckDB client.

A client that has the file open locks it. So all views are made at the first run, before their
tables exist, and the file is opened again only when a definition changes.
"""

import logging
from collections.abc import Container, Iterable
from pathlib import Path

import duckdb

from whenwhere.base.database import connect
from whenwhere.base.files import replacing
from whenwhere.base.fingerprints import digest
from whenwhere.base.full_disk import why_no_room
from whenwhere.lifelog.diary.macros import MACROS
from whenwhere.store.queries import SEARCHED
from whenwhere.store.store import Store
from whenwhere.store.views import OURS, lasting_query, macro_definition, stand_ins, view_definition
from whenwhere.tables import TABLES
from whenwhere.tables.schema import Table

CATALOG_FILE = "whenwhere.duckdb"
# A broken footer raises the base class itself.
_OF_DAMAGE = (
    duckdb.IOException,
    duckdb.TransactionException,
    duckdb.InvalidInputException,
    duckdb.Error,
)
_LOG = logging.getLogger("whenwhere")


def refresh_catalog(
    catalog: Path, store: Store, tables: Iterable[Table], staged_logs: Container[Table]
) -> None:
    """Gives the catalog the macros, and views of these tables and no others of ours.

    `staged_logs` has those of the tables whose rows are the staged ones.
    """
    stamp = store.folder / "catalog.txt"
    definitions = {
        t: view_definition(t, lasting_query(store, t, is_staged_log=t in staged_logs))
        for t in tables
    }
    macros = MACROS if definitions.keys() >= SEARCHED else ()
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
            # A view of a table that no run builds would fail a client that looks at them all.
            for name in TABLES.keys() - statements.keys() - taken:
                connection.execute(f"drop view if exists {name}").fetchall()
            with stand_ins(store, definitions):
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
    # A view of the staged rows cannot be made while one of their files is damaged.
    except duckdb.Error as error:
        if type(error) not in _OF_DAMAGE or why_no_room(error):
            raise
        _LOG.warning("The views in %s will be updated by a later run: %s", catalog, error)
    else:
        stamp.write_text(wanted)


def _names_of_the_users_own(connection: duckdb.DuckDBPyConnection) -> set[str]:
    listed = "select lower(table_name), table_comment from information_schema.tables"
    macros = "select lower(function_name), comment from duckdb_functions() where not internal"
    rows = connection.sql(f"{listed} where table_schema = 'main' union all {macros}").fetchall()
    return {name for name, comment in rows if not (comment or "").endswith(OURS)}
