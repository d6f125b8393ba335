"""The statements that give DuckDB a commented view of a stored table, or one of our macros."""

from collections.abc import Container
from pathlib import Path

from whenwhere.base.database import statement
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables.schema import Table

OURS = " [whenwhere]"
"""Ends our comments, which tells our views and macros from a user's own."""


def view_definition(
    warehouse: Warehouse, table: Table, stored: Container[str] | None = None
) -> str:
    """Returns the statements that make a table's view, and comment on it and its columns.

    `stored` names the columns in the files, if an earlier version may have written them.
    """
    files, guard = _literal(warehouse.pattern(table)), ""
    if table.sharded:
        shards = _literal(warehouse.pattern(table, "[0-9]*"))
        guard = " " + statement("views/whole").format(table=table.name, shards=shards)
    statements = [
        f"create or replace view {table.name} as "
        f"select * from read_parquet({files}, hive_partitioning = false){guard}",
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


def _literal(text: str) -> str:
    """Returns the text as an SQL string literal, for statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
