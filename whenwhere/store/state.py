"""`.whenwhere/state.json`: the store's format, its shards, and what `forget` has finished."""

import logging
from typing import Self

from pydantic import BaseModel, ValidationError

from whenwhere.base.dates import DateRange
from whenwhere.base.files import replacing
from whenwhere.store.store import Store

FORMAT_VERSION = 3
STATE_FILE = "state.json"
_LOG = logging.getLogger("whenwhere")


class State(BaseModel):
    """Holds a store's format, its number of shards, and how far `forget` and fits have come."""

    format_version: int
    # None where a damaged state left nothing to tell it by.
    shards: int | None
    # The keys of the forgotten users of whom nothing is stored any more.
    erased: tuple[int, ...] = ()
    # The ledger's fingerprint of a migrated release's input, by a digest of the log's file hashes.
    release_inputs: dict[str, str] = {}
    # How many fits were finished, how often `--refit` was asked for, and how often that was done.
    fits: int = 0
    refits_asked: int = 0
    refits_done: int = 0
    # A second copy of each table's next free id, so that no damage makes an id be used again.
    next_ids: dict[str, int] = {}
    # The tables that were built before a `forget`, until they are built again.
    to_rebuild: tuple[str, ...] = ()
    # The dates that each backfill has asked for, by the run that asked.
    backfills: dict[str, DateRange] = {}

    @classmethod
    def load(cls, store: Store) -> Self | None:
        """Returns the state, or None if nothing is built. A lost one is inferred from the files."""
        try:
            return cls.model_validate_json((store.folder / STATE_FILE).read_bytes())
        except (FileNotFoundError, ValidationError):
            if (store.folder / "tables").exists() and not store.stamp():
                return cls(format_version=FORMAT_VERSION - 1, shards=None)
            if not ((store.folder / STATE_FILE).exists() or store.names()):
                return None
        indexes = (store.table(name).index() for name in store.names())
        shards = max((index.shard_count for index in indexes if index.parts), default=None)
        return cls(format_version=FORMAT_VERSION, shards=shards)

    def save(self, store: Store) -> None:
        """Writes the state into the store, unless the file already says the same."""
        path, text = store.folder / STATE_FILE, self.model_dump_json(exclude_defaults=True).encode()
        earlier = path.read_bytes() if path.exists() else text[:0]
        if earlier == text:
            return
        if store.names() and not earlier.rstrip().endswith(b"}"):
            _LOG.warning("%s was missing or damaged, and is written again.", path)
        with replacing(path) as temporary:
            temporary.write_bytes(text)
