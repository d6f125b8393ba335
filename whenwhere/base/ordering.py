"""The order of rows, for code that compares each row with its neighbours."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints, run_starts


def require_sorted(frame: pl.DataFrame, *columns: str) -> None:
    """Raises ValueError unless the rows ascend by `columns`, nulls first. Takes linear time.

    A leading `user_id` need only keep each user's rows together: tables are stored in shards of
    users, so the users themselves come in any order.
    """
    keys = [pl.col(name) for name in columns]
    is_grouped = pl.lit(True)
    if columns[0] == "user_id":
        is_grouped = keys[0].rle().len() == keys[0].n_unique()
        keys[0] = keys[0].rle_id()
    if frame.height and not frame.select(is_grouped & _ascends(keys)).item():
        raise ValueError(f"The rows must be sorted by {', '.join(columns)}.")


def in_order(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Sorts rows stably. Those of one recording are mostly in order, which is quicker to see."""
    # A column with one value decides nothing, and would only slow the sort.
    keys = [name for name in columns if frame[name].ne_missing(frame[name].head(1)).any()]
    if not keys or frame.select(_ascends([pl.col(name) for name in keys])).item():
        return frame
    return frame.sort(keys, maintain_order=True)


def _ascends(keys: list[pl.Expr]) -> pl.Expr:
    """Tells whether all the rows are in the order of the keys, nulls first."""
    steps_back = pl.lit(False)
    for key in reversed(keys):
        before = key.shift()
        is_lower = (key < before).fill_null(before.is_not_null())
        steps_back = is_lower | (key.eq_missing(before) & steps_back)
    return ~steps_back.any()


def sorted_runs(keys: pl.DataFrame) -> tuple[Ints, Ints]:
    """Returns the order that sorts the rows, and where in it each run of equal rows starts.

    The columns are categorical or 32-bit integers, without nulls. Together they make one integer,
    which sorts several times faster than they would.
    """
    combined, combinations = np.zeros(keys.height, np.int64), 1
    for column in keys if keys.height else ():
        ranks, count = _ranks(column)
        if combinations * count >= 2**63:
            seen, combined = np.unique(combined, return_inverse=True)
            combinations = len(seen)
        combined *= count
        combined += ranks
        combinations *= count
    order = np.argsort(combined)
    return order, run_starts(combined[order])


def _ranks(column: pl.Series) -> tuple[Ints, int]:
    """Returns numbers from 0 that sort as the column's values do, and a bound above them."""
    values = column.to_physical().to_numpy()
    if not isinstance(column.dtype, pl.Categorical):
        least = int(values.min())
        return np.subtract(values, least, dtype=np.int64), int(values.max()) - least + 1
    ranks = column.dtype.categories.to_series().rank("ordinal").cast(pl.Int32).to_numpy() - 1
    return ranks[values], len(ranks)
