"""A table's index names its parts, and says what each shard and each date was made from."""

import datetime as dt
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from whenwhere.base.dates import ALL_DATES, Block, DateRange
from whenwhere.store.parts import Part
from whenwhere.store.provenance import Provenance

Contents = dict[dt.date, tuple[int, int]]
"""By local date: the number of rows, and a hash of them that their order does not change."""


class BuiltBlock(NamedTuple):
    """Holds a block of dates, and a digest of what its inputs were when it was built."""

    block: Block
    # It is empty once rows have been taken out of the block.
    inputs: str


class BuiltShard(BaseModel):
    """Records what one shard of a table, or all of a table without shards, was made from."""

    model_config = ConfigDict(frozen=True)

    # None in a table that is only for other tables' use.
    provenance: Provenance | None = None
    # These two are of a table by date.
    blocks: list[BuiltBlock] = []
    contents: Contents = {}
    # The dates that have changed since its checks last passed, and the version of those checks.
    unchecked: list[DateRange] = [ALL_DATES]
    checks: str = ""
    # By the name of each check that failed: its message, and a summary that names nobody.
    problems: dict[str, tuple[str, str]] = {}


class Index(BaseModel):
    """Lists all that is stored of one table. Replacing it is the one step that changes a table."""

    model_config = ConfigDict(frozen=True)

    # Counts up, which tells an older copy of the index from the latest.
    commits: int = 0
    # It is 1 for a table without shards.
    shard_count: int = 1
    # Both are by label. Staged rows have no `shards`, since nothing is built of them.
    parts: dict[str, list[Part]] = {}
    shards: dict[str, BuiltShard] = {}
    # Whatever else the table's builder must know next time.
    facts: dict[str, Any] = {}

    @property
    def all_parts(self) -> list[Part]:
        """Returns the parts of every label."""
        return [part for parts in self.parts.values() for part in parts]

    @property
    def lacks_shards(self) -> bool:
        """Returns whether some shards have been built, and others have not."""
        return 0 < len(self.shards) < self.shard_count

    def with_shard(self, label: str, built: BuiltShard, parts: list[Part]) -> "Index":
        """Returns the index with one shard's record and parts in place of its earlier ones."""
        update = {"shards": self.shards | {label: built}, "parts": self.parts | {label: parts}}
        return self.model_copy(update=update)

    def without_shard(self, label: str) -> "Index":
        """Returns the index as if one shard had never been built."""
        update = {
            name: {key: value for key, value in getattr(self, name).items() if key != label}
            for name in ("shards", "parts")
        }
        return self.model_copy(update=update)
