"""Prints the data dictionary. `make docs` stores it as docs/reference/tables.md."""

from collections.abc import Iterator
from itertools import groupby

from whenwhere.tables import TABLES
from whenwhere.tables.schema import Table

_PREFACE = """\
# Tables

`make docs` writes this page from the declarations in `whenwhere/tables/`. A type with `?` may be
null. Ids are text, exactly as in the input. Instants have the local wall clock beside them, so a
query is right in any client's time zone.
"""
_MIN_REPEATED_COLUMNS = 3


def data_dictionary() -> str:
    """Returns the text of docs/reference/tables.md, made from the tables' declarations."""
    first_tables: dict[str, str] = {}
    sections = [_markdown_section(table, first_tables) for table in TABLES.values()]
    return "\n".join([_PREFACE, *sections])


def _markdown_section(table: Table, first_tables: dict[str, str]) -> str:
    key = f" Key: `{', '.join(table.key)}`." if table.key else ""
    sharded = " Partitioned by user shard." if table.sharded else ""
    rows = "".join(_markdown_rows(table, first_tables))
    head = "| Column | Type | Meaning |\n|---|---|---|\n"
    return f"## {table.name}\n\n{table.description}{key}{sharded}\n\n{head}{rows}"


def _markdown_rows(table: Table, first_tables: dict[str, str]) -> Iterator[str]:
    """Yields a row for each column, or one for a run of columns that an earlier table has too.

    `first_tables` gives the table in which each row first stood, and gains this table's rows.
    """
    rows = {
        column.name: f"| `{column.name}` | {table.sql_types[column.name]}{'?' * column.nullable} "
        f"| {column.description} |\n"
        for column in table.columns
    }
    for first, run in groupby(rows, lambda name: first_tables.setdefault(rows[name], table.name)):
        names = list(run)
        if first != table.name and len(names) >= _MIN_REPEATED_COLUMNS:
            yield f"| `{'`, `'.join(names)}` | | As in [`{first}`](#{first}). |\n"
        else:
            yield from (rows[name] for name in names)


if __name__ == "__main__":
    print(data_dictionary(), end="")
