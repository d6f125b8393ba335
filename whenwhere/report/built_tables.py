"""The built tables, as the report reads them. Its queries are in `sql/report/`."""

from dataclasses import dataclass
from functools import cached_property

import duckdb
import polars as pl

from whenwhere.database import statement


@dataclass(frozen=True)
class Tables:
    """`connection` has a view of each table that is built."""

    connection: duckdb.DuckDBPyConnection

    @cached_property
    def names(self) -> set[str]:
        """The tables that were built when this was first asked."""
        return {name for (name,) in self.connection.sql("show tables").fetchall()}

    def has(self, *names: str) -> bool:
        """Whether all of these tables are built."""
        return self.names >= set(names)

    def has_column(self, name: str, column: str) -> bool:
        """A table that an earlier version stored may lack one until the next run."""
        return column in self.connection.table(name).columns

    def read(self, name: str) -> pl.DataFrame:
        """A small table, whole."""
        return pl.DataFrame(self.connection.table(name).pl())

    def ask(self, name: str, **parameters: object) -> pl.DataFrame:
        """Runs `sql/report/NAME.sql` with these parameters."""
        rows = self.connection.sql(statement(f"report/{name}"), params=parameters or None)
        return pl.DataFrame(rows.pl())
