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
    """Reads the tables of a project that `whenwhere run` has built. Make one with `open`.

    Each call reads the tables as they then are. It changes nothing, and waits for no run.

    Attributes
    ----------
    folder : pathlib.Path
        The project's folder.
    """

    folder: Path

    def table(self, name: str) -> pl.DataFrame:
        """Reads a whole table into memory.

        Parameters
        ----------
        name : str
            The name of a built table, such as "events".

        Returns
        -------
        polars.DataFrame
            The table, with instants in UTC. docs/reference/tables.md lists each table's columns.
        """
        if name not in TABLES:
            raise UserError(f"There is no table {name!r}. {suggest(name, TABLES)}")
        with open_tables(ProjectFolder(self.folder), [TABLES[name]]) as connection:
            return instants_in_utc(connection.sql(f"from {name}").pl())

    def features(self, name: str = "daily_features") -> pl.DataFrame:
        """Reads a table of features in the wide form that `whenwhere export` writes.

        Parameters
        ----------
        name : str, default="daily_features"
            One of "daily_features", "segment_features" and "survey_features".

        Returns
        -------
        polars.DataFrame
            The columns that the method of `Diary` with that name returns, and any of the
            project's own columns about participants.
        """
        names = [table.name for table in FEATURE_TABLES]
        if name not in names:
            raise UserError(f"The tables of features are {', '.join(names)}, and not {name!r}.")
        with open_tables(ProjectFolder(self.folder)) as connection:
            return wide_features(connection, name)

    def sql(self, query: str) -> pl.DataFrame:
        """Runs one DuckDB query on the built tables.

        Parameters
        ----------
        query : str
            A statement that only reads. "show tables" lists what is built.

        Returns
        -------
        polars.DataFrame
            The query's result, with instants in UTC.
        """
        with open_tables(ProjectFolder(self.folder), with_comments=True) as connection:
            return instants_in_utc(select(connection, query).pl())


def open(folder: str | os.PathLike[str] = ".") -> BuiltProject:  # noqa: A001
    """Opens a project that `whenwhere run` has built, for reading.

    Parameters
    ----------
    folder : str or path, default="."
        The folder that holds `whenwhere.toml`.

    Returns
    -------
    BuiltProject
        Its methods `table(name)`, `features(name)` and `sql(query)` return Polars frames.
    """
    project = ProjectFolder(Path(folder))
    project.last_warehouse()
    return BuiltProject(project.folder)
