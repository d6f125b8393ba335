"""Users are spread over shards, and work is spread over the shards."""

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, Self, TypeVar

import duckdb
import polars as pl

from whenwhere.database import register, statement

Item = TypeVar("Item")
Result = TypeVar("Result")


class Shard(NamedTuple):
    number: int
    total: int

    @property
    def key(self) -> str:
        """Such as `03of16`. The count is in it, so that a new count makes new partitions."""
        width = max(2, len(str(self.total)))
        return f"{self.number:0{width}}of{self.total:0{width}}"

    @classmethod
    def from_key(cls, key: str) -> Self:
        return cls(*map(int, key.split("of")))


def all_shards(total: int) -> list[Shard]:
    return [Shard(number, total) for number in range(total)]


def user_keys(user_ids: pl.Series) -> pl.Series:
    """A number for each id, the same in every release. It sets the shard and the random draws."""
    users = user_ids.to_frame("user_id")
    # Every batch of every file asks, and a new database would cost more than the hashing.
    with _database().cursor() as cursor:
        register(cursor, "users", users.unique())
        keys = cursor.sql(statement("inputs/user_keys")).pl()
    return users.join(keys, on="user_id", maintain_order="left")["user_key"]


@functools.cache
def _database() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


class Compute(Protocol):
    """Where work runs. Functions and items must be picklable; results keep the items' order."""

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]: ...
