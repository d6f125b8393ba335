"""The part of a log that predictors are fitted on, which is bounded however large the log is."""

import datetime as dt

import polars as pl

from whenwhere.base.database import Rows, query

# Habits are learned from less, but not much less. Past this, it is users who are left out.
_ROWS_PER_USER = 1500


def sample_recent(
    usage_records: Rows, users: int, rows: int, seed: int, first_date: dt.date = dt.date.min
) -> pl.DataFrame:
    """Returns the latest days of a seeded sample of users, sorted, and the same for any sharding.

    There are at most this many `users`, and about this many `rows`.
    """
    tables = {"usage_records": usage_records}
    return query(
        "usage/sample_recent",
        tables,
        seed=str(seed),
        first_date=first_date,
        users=users,
        rows=rows,
        rows_per_user=_ROWS_PER_USER,
    )
