"""`.whenwhere/state.json`: the store's format, its shards, and what `forget` has finished."""

import logging
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from whenwhere.base.files import replacing
from whenwhere.base.shards import Shard
from whenwhere.inputs.staging.manifest import MANIFEST_FILE, Manifest

FORMAT_VERSION = 2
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
    # The tables that were built before a `forget`, until they are built again.
    to_rebuild: tuple[str, ...] = ()

    @classmethod
    def load(cls, store: Path) -> Self | None:
        """Returns the state, or None if nothing is built. A lost one is inferred from the files."""
        try:
            return cls.model_validate_json((store / STATE_FILE).read_bytes())
        except (FileNotFoundError, ValidationError):
            if not any((store / name).exists() for name in (STATE_FILE, "tables")) and not any(
                store.glob(f"staged/*/{MANIFEST_FILE}")
            ):
                return None
        manifests = [*filter(None, map(Manifest.load, store.glob("staged/*/")))]
        stored = (Shard.from_key(p.stem).total for p in store.glob("tables/*/[0-9]*of*.parquet"))
        staged = (file_group.form.shard_count for m in manifests for file_group in m.file_groups)
        return cls(
            format_version=FORMAT_VERSION,
            shards=next(stored, None) or max(staged, default=None),
        )

    def save(self, store: Path) -> None:
        """Writes the state into the store, unless the file already says the same."""
        path, text = store / STATE_FILE, self.model_dump_json(exclude_defaults=True).encode()
        earlier = path.read_bytes() if path.exists() else text[:0]
        if earlier == text:
            return
        if (store / "tables").exists() and not earlier.rstrip().endswith(b"}"):
            _LOG.warning("%s was missing or damaged, and is written again.", path)
        with replacing(path) as temporary:
            temporary.write_bytes(text)
