"""The statements that give DuckDB a commented view of a stored table, or one of our macros."""

from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from whenwhere.base.database import parquet_pattern, statement
from whenwhere.store.staged_log import STAGED_LOG, is_view, staged_table
from whenwhere.store.store import Store
from whenwhere.store.table_files import TableFiles
from whenwhere.tables.internal import USAGE_STATUSES
from whenwhere.tables.schema import Table

OURS = " [whenwhere]"
"""Ends our comments, which tells our views and macros from a user's own."""


def lasting_query(store: Store, table: Table, *, is_staged_log: bool) -> str:
    """Returns a query of what is published of a table when it is run, for `whenwhere.duckdb`."""

    def pattern(files: TableFiles, names: str) -> str:
        return _literal(f"{parquet_pattern(files.published_folder)}/{names}")

    sources = _sources(store, table, is_staged_log=is_staged_log)
    whole = statement("views/whole")
    guards = (whole.format(table=table.name, folder=pattern(files, "*")) for files in sources)
    query = _query([pattern(files, "*.parquet") for files in sources])
    return f"{query} where {' and '.join(guards)}"


def present_query(store: Store, table: Table) -> str:
    """Returns a query of the parts that a table has now."""

    def listed(files: TableFiles) -> str:
        parts = (part for part in files.index().all_parts if part.has_table_rows)
        ordered = sorted(parts, key=lambda part: (part.label, part.dates))
        return list_literal(map(files.location, ordered))

    is_staged_log = is_view(store.table(table.name).index())
    return _query([*map(listed, _sources(store, table, is_staged_log=is_staged_log))])


def list_literal(paths: Iterable[Path]) -> str:
    """Returns a list of files as DuckDB takes it."""
    return f"[{', '.join(_literal(parquet_pattern(path)) for path in paths)}]"


def rows_in(files: str) -> str:
    """Returns the words that read Parquet files, which are given as SQL."""
    return f"read_parquet({files}, hive_partitioning = false)"


def view_definition(table: Table, query: str, stored: Container[str] | None = None) -> str:
    """Returns the statements that make a table's view, and comment on it and its columns.

    `stored` names the columns to comment on, since an earlier version may not have written all.
    """
    statements = [
        f"create or replace view {table.name} as {query}",
        f"comment on view {table.name} is {_literal(table.description + OURS)}",
        *(
            f'comment on column {table.name}."{column.name}" is {_literal(column.description)}'
            for column in table.columns
            if stored is None or column.name in stored
        ),
    ]
    return ";\n".join(statements)


def macro_definition(macro: str) -> str:
    """Returns the statements that make a macro of `sql/`, with its first line as its comment."""
    text = statement(macro)
    comment = text.partition("\n")[0].removeprefix("-- ") + OURS
    kind = "macro table" if ") as table\n" in text else "macro"
    return f"{text};\ncomment on {kind} {Path(macro).name} is {_literal(comment)}"


@contextmanager
def stand_ins(store: Store, tables: Iterable[Table]) -> Iterator[None]:
    """Gives each table an empty published file during the block, since a view needs one.

    Afterwards a query of a table that is not built fails, as it should.
    """
    schemas = {store.table(table.name): table.schema for table in (*tables, USAGE_STATUSES)}
    schemas[staged_table(store, "usage")] = STAGED_LOG
    # They sort first, so a view gets the declared columns even if older files have others.
    paths = {files.published_folder / "!empty.parquet": schema for files, schema in schemas.items()}
    try:
        for path, schema in paths.items():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            pl.DataFrame(schema=schema).write_parquet(path)
        yield
    finally:
        for path in paths:
            path.unlink(missing_ok=True)


def _sources(store: Store, table: Table, *, is_staged_log: bool) -> list[TableFiles]:
    """Returns a table's files and, for the staged log, the staged rows and their statuses."""
    others = [staged_table(store, "usage"), store.table(USAGE_STATUSES.name)]
    return [store.table(table.name), *(others if is_staged_log else ())]


def _query(files: list[str]) -> str:
    """Returns the query of a table from the files of its `_sources`."""
    if len(files) == 1:
        return f"select * from {rows_in(files[0])}"
    return statement("views/usage_log").format(staged=files[1], statuses=rows_in(files[2]))


def _literal(text: str) -> str:
    """Returns the text as an SQL string literal, for statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
