"""A shard's readings with numbers for users and times, as the detectors take them."""

import numpy as np
import polars as pl

from whenwhere.arrays import Ints
from whenwhere.inputs.shapes import MODE_LABEL

SENSOR = pl.col("sensor")
IS_FIX = SENSOR.is_in(["location", "cell"]) & pl.col("latitude").is_not_null()
IS_GIVEN = (
    SENSOR.is_in(["place", "trip"])
    & pl.col("end_time").is_not_null()
    & pl.col("category").ne_missing(MODE_LABEL)
)


def numbered(actions: pl.LazyFrame) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """The readings with `user` and `time_us`, and each user's id, `first_us` and `last_us`."""
    time_us = pl.col("time").dt.epoch("us")
    spans = actions.group_by("user_id").agg(first_us=time_us.min(), last_us=time_us.max())
    users = spans.sort("user_id").collect()
    user = pl.col("user_id").cast(pl.Enum(users["user_id"])).to_physical().cast(pl.Int32)
    return actions.with_columns(user=user, time_us=time_us), users


class ByUser:
    """Some columns of some readings, sorted by time within each user."""

    def __init__(self, readings: pl.LazyFrame, *columns: pl.Expr) -> None:
        rows = readings.select("user", "time_us", *columns).collect()
        self.rows = rows.sort(rows.columns)
        self._user = self.rows["user"].to_numpy()

    def __getitem__(self, user: int) -> pl.DataFrame:
        return self.rows[rows_of(self._user, user)]


def rows_of(sorted_users: Ints, user: int) -> slice:
    """The slice that holds one user's rows, found by binary search."""
    return slice(*np.searchsorted(sorted_users, np.array([user, user + 1], sorted_users.dtype)))
