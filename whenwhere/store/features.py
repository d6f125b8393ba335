"""The stored tables of features, in their wide form."""

import duckdb
import polars as pl

from whenwhere.base.database import instants_in_utc
from whenwhere.lifelog.features.wide import spread_features


def wide_features(connection: duckdb.DuckDBPyConnection, name: str) -> pl.DataFrame:
    """Returns a table of features in wide form, with the columns of `participants` if built."""
    rows = instants_in_utc(connection.sql(f"from {name}").pl())
    has_participants = ("participants",) in connection.sql("show tables").fetchall()
    participants = connection.sql("from participants").pl() if has_participants else None
    return spread_features(rows.sort("user_id", maintain_order=True), participants)
