"""The tables of a project that `whenwhere run` has built."""

import os
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from whenwhere.base.database import instants_in_utc
from whenwhere.base.errors import UserError, suggest
from whenwhere.store.features import wide_features
from whenwhere.store.folder import ProjectFolder
from whenwhere.store.queries import open_tables, select
from whenwhere.tables import TABLES
from whenwhere.tables.features import FEATURE_TABLES


@dataclass(frozen=True)
class BuiltProject:
    """Each call reads the tables as they then are. It changes nothing, and waits for no run."""

    folder: Path

    def table(self, name: str) -> pl.DataFrame:
        """A whole table, such as `events`. docs/tables.md lists them."""
        if name not in TABLES:
            raise UserError(f"There is no table {name!r}. {suggest(name, TABLES)}")
        with open_tables(ProjectFolder(self.folder), [TABLES[name]]) as connection:
            return instants_in_utc(connection.sql(f"from {name}").pl())

    def features(self, name: str = "daily_features") -> pl.DataFrame:
        """A table of features as `export` writes it, with answers and the like in columns."""
        names = [table.name for table in FEATURE_TABLES]
        if name not in names:
            raise UserError(f"The tables of features are {', '.join(names)}, and not {name!r}.")
        with open_tables(ProjectFolder(self.folder)) as connection:
            return wide_features(connection, name)

    def sql(self, query: str) -> pl.DataFrame:
        """The result of one DuckDB query that only reads. `show tables` lists what is built."""
        with open_tables(ProjectFolder(self.folder)) as connection:
            return instants_in_utc(select(connection, query).pl())


def open(folder: str | os.PathLike[str] = ".") -> BuiltProject:  # noqa: A001
    """A built project, for its `table(name)` and `sql(query)`."""
    project = ProjectFolder(Path(folder))
    project.last_warehouse()
    return BuiltProject(project.folder)
