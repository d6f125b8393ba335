"""How a table is declared, and how a frame is held to its declaration."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from whenwhere.base.database import repeated_rows

TEXT = pl.String()
INTEGER = pl.Int64()
REAL = pl.Float64()
FLAG = pl.Boolean()
DATE = pl.Date()
INSTANT = pl.Datetime("us", "UTC")
WALL_CLOCK = pl.Datetime("us")
NAMED_TEXTS = pl.List(pl.Struct({"name": TEXT, "value": TEXT}))
"""The cells of a side table's own columns, in the file's order. An empty cell's value is null."""
_WINDOW = (
    " It covers the log's window: the last `usage.window_days` days, or the last million rows if "
    "those reach further back."
)
_SQL_TYPES = (
    (TEXT, "VARCHAR"),
    (INTEGER, "BIGINT"),
    (REAL, "DOUBLE"),
    (FLAG, "BOOLEAN"),
    (DATE, "DATE"),
    (INSTANT, "TIMESTAMPTZ"),
    (WALL_CLOCK, "TIMESTAMP"),
)


class Column(NamedTuple):
    """Declares a column, whose unit is the end of its name: `_m`, `_km`, `_minutes`, `_hour`."""

    name: str
    dtype: pl.DataType
    description: str
    nullable: bool = False


@dataclass(frozen=True)
class Table:
    """Declares a table. Its checks, its view and its docs are made from this.

    `grain` says what one row is, and no two rows share a `key`. A `sharded` table is stored in
    shards of users. A `personal` one holds personal data. Any other has exact figures of the log,
    unless it is made `from_releases` alone. A `dated` one is stored by its `date_column`, and a
    `windowed` one is made from the usage log's window. Users never see an `internal` one.
    """

    name: str
    grain: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    sharded: bool = False
    personal: bool = True
    from_releases: bool = False
    dated: bool = False
    windowed: bool = False
    internal: bool = False

    @property
    def description(self) -> str:
        """Returns the grain and any window, with a warning unless it is made from the releases."""
        grain = self.grain + _WINDOW * self.windowed
        if self.personal:
            return f"{grain} Holds personal data."
        exact = " Its figures are outside the privacy budget, so it is not for handing out."
        return grain + ("" if self.from_releases else exact)

    @property
    def date_column(self) -> str:
        """Returns the column by which a dated table is stored. A month is its first date."""
        return "month" if "month" in self.key else "local_date"

    @cached_property
    def schema(self) -> pl.Schema:
        """Returns the columns' Polars types, in the stored order."""
        return pl.Schema({column.name: column.dtype for column in self.columns})

    @property
    def sql_types(self) -> dict[str, str]:
        """Returns the DuckDB type of each column, by name."""
        return {column.name: _sql_type(column.dtype) for column in self.columns}

    def pick(self, *names: str) -> list[Column]:
        """Returns the named columns, for another table that repeats them."""
        by_name = {column.name: column for column in self.columns}
        return [by_name[name] for name in names]

    def conform(self, rows: pl.DataFrame | pl.LazyFrame) -> pl.LazyFrame:
        """Selects the declared columns, in order and type. A missing or uncastable one raises."""
        return rows.lazy().select(pl.col(column.name).cast(column.dtype) for column in self.columns)

    def complete(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Returns the rows, or raises `ValueError` if a required column has a null."""
        if missing := [c.name for c in self.columns if not c.nullable and rows[c.name].has_nulls()]:
            raise ValueError(f"{self.name} may not have nulls in {', '.join(missing)}")
        return rows

    def repeated_keys(self, rows: pl.LazyFrame) -> int:
        """Counts the rows whose key an earlier row has. A table without a key has none."""
        return len(repeated_rows(rows, self.key)) if self.key else 0


def _sql_type(dtype: object) -> str:
    if isinstance(dtype, pl.List):
        return f"{_sql_type(dtype.inner)}[]"
    if isinstance(dtype, pl.Struct):
        return f"STRUCT({', '.join(f'{f.name} {_sql_type(f.dtype)}' for f in dtype.fields)})"
    return next((name for known, name in _SQL_TYPES if known == dtype), str(dtype))


USER_ID = Column("user_id", TEXT, "The user, exactly as in the input.")
FILE = Column("file", TEXT, "The input file, relative to the project folder if it is inside.")
LINE = Column(
    "line", INTEGER, "The line of that file, from 1. In Parquet the row, in JSON the entry."
)
LOCAL_TIME = Column("local_time", WALL_CLOCK, "The local wall clock.")
LOCAL_DATE = Column("local_date", DATE, "The local date.")


TOWN = Column("town", TEXT, "The town that is nearest for its size; null 25 km from any.", True)
COUNTRY = Column("country", TEXT, "The country's ISO code, such as `NL`; null at sea.", True)


def position(of_what: str) -> tuple[Column, Column]:
    """Returns the nullable `latitude` and `longitude`. `of_what` ends their descriptions."""
    return (
        Column("latitude", REAL, f"Degrees north {of_what}.", nullable=True),
        Column("longitude", REAL, f"Degrees east {of_what}.", nullable=True),
    )
