"""Where formats 1 and 2 kept their tables, so that they can be queried before they are migrated."""

import json
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

JOURNAL_FILE = "migrating.json"
"""Lies in a store whose files are being moved, so that it has neither format."""


def earlier_parts(store: Path, table: str) -> dict[Path, dict[str, Any]]:
    """Returns each of a table's files that can be opened, with the provenance in its footer."""
    parts = {}
    for path in sorted((store / "tables" / table).glob("[0-9a]*.parquet")):
        try:
            footer = pyarrow.parquet.read_metadata(path).metadata or {}
        except PermissionError:
            raise
        except (OSError, pyarrow.ArrowInvalid):
            continue
        if b"whenwhere" in footer:
            parts[path] = json.loads(footer[b"whenwhere"])
    return parts


def shard_count_of(path: Path) -> int:
    """Returns how many shards a table has, from the name of a file such as `03of08.parquet`."""
    return int(path.stem.partition("of")[2] or 1)


def earlier_table(store: Path, table: str) -> list[Path]:
    """Returns a table's files, or none unless all its shards are there."""
    paths = [*earlier_parts(store, table)]
    return paths if paths and len(paths) == shard_count_of(paths[0]) else []
