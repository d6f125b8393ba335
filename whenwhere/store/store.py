"""The store: every table's files, and the one step that shows a run's work to queries."""

import random
import shutil
from dataclasses import dataclass
from pathlib import Path

from whenwhere.base.files import make_folder, stamp_of_files, sync
from whenwhere.store.table_files import (
    CACHE,
    INDEX_FILE,
    PENDING,
    PUBLISHED,
    PUBLISHING,
    SCRATCH,
    TableFiles,
    delete_unlisted,
    mark_of,
)

_VERIFIED_BYTES = 128 << 20


@dataclass(frozen=True)
class Store:
    """Holds staged rows, tables, and what one night hands to the next, all in the same way.

    A run commits each table as pending, where later steps and later runs find it. Queries see none
    of that until `publish`.
    """

    folder: Path
    sees_pending: bool = True

    def table(self, name: str) -> TableFiles:
        """Returns the files of a table, whether or not it has any."""
        return TableFiles(self.folder, name, self.sees_pending)

    def names(self) -> list[str]:
        """Returns the names of all the tables that have ever had a file."""
        folders = (self.folder / name for name in (PUBLISHED, PUBLISHING, PENDING))
        return sorted({path.name for folder in folders for path in folder.glob("*/")})

    def pending_names(self) -> list[str]:
        """Returns the names of the tables with a commit that queries do not see yet."""
        return sorted(path.parent.name for path in self.folder.glob(f"{PENDING}/*/{INDEX_FILE}"))

    def stamp(self) -> tuple[int, ...]:
        """Returns a value that changes whenever the store is published."""
        return stamp_of_files(self.folder / PUBLISHED)

    def publish(self) -> None:
        """Shows all pending commits to queries at once, and deletes what they replace.

        The published folder has another name meanwhile, so a query that starts then fails, and
        none sees a mixture. Hold the project's lock.
        """
        if self.pending_names() and not (self.folder / PUBLISHING).exists():
            make_folder(self.folder / PUBLISHED)
            (self.folder / PUBLISHED).rename(self.folder / PUBLISHING)
            sync(self.folder)
        self.finish_publishing()
        for folder in (self.folder / PENDING).glob("*/"):
            # What a killed run left without a commit.
            if not self.table(folder.name).has_damaged_index:
                shutil.rmtree(folder)
        shutil.rmtree(self.folder / SCRATCH, ignore_errors=True)

    def delete_all_but_tables(self, *spared_cache_files: str) -> None:
        """Deletes every folder that holds no table, such as the history of runs, and the caches."""
        for folder in self.folder.glob("*/"):
            if folder.name not in (PUBLISHED, PENDING, CACHE):
                shutil.rmtree(folder)
        for path in (self.folder / CACHE).glob("*/*"):
            if path.name not in spared_cache_files:
                path.unlink()

    def find_rot(self) -> bool:
        """Reads parts at random, all of a small store, and returns whether any has changed.

        A night reads few old parts, so their damage would otherwise outlast the raw files.
        """
        tables = map(self.table, self.names())
        parts = [(table, part) for table in tables for part in table.index().all_parts]
        random.shuffle(parts)
        size_bytes, is_found = 0, False
        while parts and size_bytes < _VERIFIED_BYTES:
            table, part = parts.pop()
            size_bytes += part.size_bytes
            is_found |= bool(table.damaged([part], verify=True))
        return is_found

    def finish_publishing(self) -> None:
        """Finishes a `publish` that has begun, even one that was killed. Hold the lock."""
        if not (publishing := self.folder / PUBLISHING).exists():
            return
        for folder in sorted((self.folder / PENDING).glob("*/")):
            _move_in(self.table(folder.name), publishing / folder.name)
        # A view's stand-in, or a user's own `mkdir`, may have taken the name.
        shutil.rmtree(self.folder / PUBLISHED, ignore_errors=True)
        publishing.rename(self.folder / PUBLISHED)
        sync(self.folder)


def _move_in(table: TableFiles, target: Path) -> None:
    """Moves a table's pending commit into its published folder. It can be repeated."""
    if table.has_damaged_index:
        # Nothing says which of its files are wanted.
        return
    pending, index = table.pending_folder, table.index()
    if index.commits:
        make_folder(target)
        for part in (part for part in index.all_parts if (pending / part.name).exists()):
            make_folder((target / part.name).parent)
            (pending / part.name).replace(target / part.name)
        for folder in {(target / part.name).parent for part in index.all_parts} - {target}:
            if folder.exists():
                sync(folder)
        if (pending / INDEX_FILE).exists():
            # Without its marks, a pending folder that lacks its index is not taken for damaged.
            for mark in pending.glob("commit-*"):
                mark.unlink()
            (pending / INDEX_FILE).replace(target / INDEX_FILE)
        (target / mark_of(index)).touch()
        delete_unlisted(target, index)
        sync(target)
    shutil.rmtree(pending)
