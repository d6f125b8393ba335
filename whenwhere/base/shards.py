"""Users are spread over shards, and work is spread over the shards."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, Self, TypeVar

import polars as pl

from whenwhere.base.database import query

Item = TypeVar("Item")
Result = TypeVar("Result")


class Shard(NamedTuple):
    """A shard is the users whose key, divided by `total`, leaves `number`."""

    number: int
    total: int

    @property
    def key(self) -> str:
        """Returns the name, such as `03of16`. A new number of shards thus makes new partitions."""
        width = max(2, len(str(self.total)))
        return f"{self.number:0{width}}of{self.total:0{width}}"

    @classmethod
    def from_key(cls, key: str) -> Self:
        """Returns the shard that a name such as `03of16` stands for."""
        return cls(*map(int, key.split("of")))


def all_shards(total: int) -> list[Shard]:
    """Returns each of `total` shards, in the order of their numbers."""
    return [Shard(number, total) for number in range(total)]


def user_keys(user_ids: pl.Series) -> pl.Series:
    """Returns the number that sets each user's shard and random draws, alike in every release."""
    coded = (
        user_ids.cast(pl.String).to_arrow(compat_level=pl.CompatLevel.newest()).dictionary_encode()
    )
    users = pl.Series("user_id", coded.dictionary, pl.String).to_frame()
    keys = users.join(
        query("inputs/user_keys", {"users": users}), on="user_id", maintain_order="left"
    )
    return keys["user_key"].gather(pl.Series(coded.indices))


class Compute(Protocol):
    """Runs work on threads or a cluster. Work and items must pickle, and results keep order."""

    def map(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Iterable[Result]:
        """Applies `work` to each item."""
