"""Checks on the order of rows, for code that compares each row with its neighbours."""

import polars as pl


def require_sorted(frame: pl.DataFrame, *columns: str) -> None:
    """Raise ValueError unless the rows ascend by `columns`, nulls first. Takes linear time.

    A leading `user_id` need only keep each user's rows together: tables are stored in shards of
    users, so the users themselves come in any order.
    """
    keys = [pl.col(name) for name in columns]
    is_grouped = pl.lit(True)
    if columns[0] == "user_id":
        is_grouped = keys[0].rle().len() == keys[0].n_unique()
        keys[0] = keys[0].rle_id()
    steps_back = pl.lit(False)
    for key in reversed(keys):
        before = key.shift()
        is_lower = (key < before).fill_null(before.is_not_null())
        steps_back = is_lower | (key.eq_missing(before) & steps_back)
    if frame.height and not frame.select(is_grouped & ~steps_back.any()).item():
        raise ValueError(f"The rows must be sorted by {', '.join(columns)}.")
