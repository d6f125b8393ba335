"""Prints the data dictionary. `make docs` stores it as docs/reference/tables.md."""

from whenwhere.tables import TABLES
from whenwhere.tables.schema import Table

_PREFACE = """\
# Tables

`make docs` writes this page from the declarations in `whenwhere/tables/`. A type with `?` may be
null. Ids are text, exactly as in the input. Instants have the local wall clock beside them, so a
query is right in any client's time zone.
"""


def data_dictionary() -> str:
    """Returns the text of docs/reference/tables.md, made from the tables' declarations."""
    return "\n".join([_PREFACE, *map(_markdown_section, TABLES.values())])


def _markdown_section(table: Table) -> str:
    key = f" Key: `{', '.join(table.key)}`." if table.key else ""
    sharded = " Partitioned by user shard." if table.sharded else ""
    rows = "".join(
        f"| `{column.name}` | {table.sql_types[column.name]}{'?' * column.nullable} "
        f"| {column.description} |\n"
        for column in table.columns
    )
    head = "| Column | Type | Meaning |\n|---|---|---|\n"
    return f"## {table.name}\n\n{table.description}{key}{sharded}\n\n{head}{rows}"


if __name__ == "__main__":
    print(data_dictionary(), end="")
