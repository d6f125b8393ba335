"""Shows the tables' declared columns in `help()`."""

import inspect
import re
import textwrap
from collections.abc import Callable
from typing import TypeVar

from whenwhere.tables.schema import INSTANT, Column, Table

_Documented = TypeVar("_Documented")


def lists_columns(*tables: Table) -> Callable[[_Documented], _Documented]:
    """Returns a decorator that appends these tables' columns to a docstring."""

    def append(documented: _Documented) -> _Documented:
        own = inspect.cleandoc(documented.__doc__ or "")
        documented.__doc__ = "\n\n".join([own, *map(_section, tables)])
        return documented

    return append


def _section(table: Table) -> str:
    """Returns a docstring's section on a table: what one row is, and then each column."""
    title = f"Columns of `{table.name}`"
    columns = (
        f"{column.name} : {_type_name(column)}. {column.description}" for column in table.columns
    )
    lines = (re.sub(r"\[(.+?)\]\(.+?\)", r"\1", line) for line in (table.grain, *columns))
    wrapped = (textwrap.fill(line, 92, subsequent_indent="    ") for line in lines)
    return "\n".join([title, "-" * len(title), *wrapped])


def _type_name(column: Column) -> str:
    name = "Datetime in UTC" if column.dtype == INSTANT else str(column.dtype.base_type())
    return f"{name} or null" if column.nullable else name
