"""A shard's readings with numbers for users and times, as the detectors take them."""

from itertools import pairwise, starmap
from typing import Literal

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints, run_offsets
from whenwhere.inputs.shapes import MODE_LABEL

SENSOR = pl.col("sensor")
EVENT_TIMES_US = pl.col("start_time", "end_time").dt.epoch("us").name.replace("_time", "_us")
IS_FIX = ((SENSOR == "location") | (SENSOR == "cell")) & pl.col("latitude").is_not_null()
IS_GIVEN = (
    ((SENSOR == "place") | (SENSOR == "trip"))
    & pl.col("end_time").is_not_null()
    & pl.col("category").ne_missing(MODE_LABEL)
)


def numbered(actions: pl.LazyFrame) -> tuple[pl.LazyFrame, pl.DataFrame]:
    """Returns readings with `user` and `time_us`, and each user's id, `first_us` and `last_us`."""
    time_us = pl.col("time").dt.epoch("us")
    ids, times = actions.select("user_id", time_us).collect(engine="in-memory")
    # Rows mostly come user by user, so an id is looked up once for each run of them.
    lengths, ids = ids.rle().struct.unnest()
    first = run_offsets(lengths.to_numpy())[:-1]
    runs = pl.DataFrame(
        {
            "user_id": ids,
            "first_us": np.minimum.reduceat(times.to_numpy(), first),
            "last_us": np.maximum.reduceat(times.to_numpy(), first),
        }
    )
    users = runs.group_by("user_id").agg(pl.min("first_us"), pl.max("last_us")).sort("user_id")
    number = runs.select(user_number(users)).to_series().to_numpy()
    user = pl.Series(np.repeat(number, lengths.to_numpy()))
    return actions.with_columns(user=user, time_us=time_us), users


def user_number(users: pl.DataFrame) -> pl.Expr:
    """Returns the column `user`: the row of each `user_id` among the users from `numbered`."""
    return (
        pl.col("user_id").cast(pl.Enum(users["user_id"])).to_physical().cast(pl.Int32).alias("user")
    )


class ByUser:
    """Holds some columns of readings, sorted by user and time. Index it by a user's number."""

    def __init__(self, readings: pl.LazyFrame, *columns: pl.Expr) -> None:
        rows = readings.select("user", "time_us", *columns).collect()
        self.rows = rows.sort(rows.columns)
        self._user = self.rows["user"].to_numpy()

    def __getitem__(self, user: int) -> pl.DataFrame:
        return self.rows[rows_of(self._user, user)]


def rows_of(sorted_users: Ints, user: int) -> slice:
    """Returns the slice that holds one user's rows, found by binary search."""
    return slice(*sorted_users.searchsorted(np.array([user, user + 1], sorted_users.dtype)))


def search_moments(
    user: Ints, time_us: Ints, wanted_user: Ints, wanted_us: Ints, side: Literal["left", "right"]
) -> Ints:
    """Works as `np.searchsorted` on moments sorted by user and time. Wanted users must ascend."""
    everyone = np.arange(wanted_user.max(initial=0) + 2, dtype=user.dtype)
    starts, wanted_starts = user.searchsorted(everyone), wanted_user.searchsorted(everyone)
    found = np.empty(len(wanted_user), np.int64)
    for (start, end), own in zip(
        pairwise(starts), starmap(slice, pairwise(wanted_starts)), strict=True
    ):
        found[own] = start + time_us[start:end].searchsorted(wanted_us[own], side)
    return found
