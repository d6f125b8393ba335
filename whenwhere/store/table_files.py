"""One table's files: its parts, and the index that commits them."""

import functools
import gzip
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from whenwhere.base.errors import impersonal
from whenwhere.base.files import make_folder, replacing, stamp_of_files, sync
from whenwhere.store.index import Index
from whenwhere.store.parts import DamageFoundError, Part

PUBLISHED, PENDING, PUBLISHING = "data", "pending", "publishing"
"""The folders of what queries see, of what a run adds, and of the first while it takes that in."""
SCRATCH, CACHE = "scratch", "cache"
# Gzip's own checksum shows any damage.
INDEX_FILE = "index.json.gz"
# An empty file beside the index has the number of its commit, and of the parts that a view needs.
_MARK = re.compile(r"commit-(\d+)-of-\w+")
# By folder: the index that was last read there, with the stamp that the folder then had.
_READ: dict[Path, tuple[tuple[int, ...], Index | None]] = {}


class DamagedIndexError(Exception):
    """Says that an index cannot be trusted. Its `fault` reads on from its `path`."""

    def __init__(self, path: Path, fault: str) -> None:
        super().__init__(path, fault)
        self.path, self.fault = path, fault


@dataclass(frozen=True)
class TableFiles:
    """Reads and commits the files of one table, as a run sees them or else as queries do."""

    store_folder: Path
    name: str
    sees_pending: bool = True

    @property
    def pending_folder(self) -> Path:
        """Returns the folder in which new parts are written."""
        return _joined(self.store_folder, PENDING, self.name)

    @property
    def published_folder(self) -> Path:
        """Returns the folder that a view of the table reads."""
        return _joined(self.store_folder, PUBLISHED, self.name)

    @property
    def scratch_folder(self) -> Path:
        """Returns the folder for unfinished work, which is cleared away when a run is published."""
        return _joined(self.store_folder, SCRATCH, self.name)

    @property
    def cache_folder(self) -> Path:
        """Returns the folder for facts that hold no row or name, and can be worked out again."""
        return _joined(self.store_folder, CACHE, self.name)

    def stamp(self) -> list[tuple[int, ...]]:
        """Returns a value that changes with each commit, and when a part is deleted."""
        return [stamp_of_files(folder, folder / INDEX_FILE) for folder in self._folders]

    def trusted_index(self) -> Index:
        """Returns the index, which is empty before the first commit. Raises `DamagedIndexError`."""
        for folder in self._folders:
            stamp = stamp_of_files(folder, _joined(folder, INDEX_FILE))
            if not (known := _READ.get(folder)) or known[0] != stamp:
                index = _read_index(folder, may_hold_strays=folder == self.pending_folder)
                known = _READ[folder] = stamp, index
            if known[1]:
                return known[1]
        return Index()

    def index(self) -> Index:
        """Returns the index, or an empty one if it is damaged, for a table that can be rebuilt."""
        try:
            return self.trusted_index()
        except DamagedIndexError:
            return Index()

    @property
    def has_damaged_index(self) -> bool:
        """Returns whether the index is cut short, changed, missing or older than its parts."""
        try:
            self.trusted_index()
        except DamagedIndexError:
            return True
        return False

    def location(self, part: Part) -> Path:
        """Returns where a part's file is, or would be, without checking it."""
        paths = [_joined(folder, part.name) for folder in self._folders]
        return next(filter(Path.exists, paths), paths[-1])

    def path(self, part: Part) -> Path:
        """Returns a part's file, once it is found whole. Raises `DamageFoundError` otherwise."""
        if not part.is_whole(path := self.location(part), verify=True):
            message = (
                "A stored file is damaged. The next run builds it again, or says what is lost."
            )
            raise DamageFoundError(impersonal(message))
        return path

    def damaged(self, parts: Iterable[Part], *, verify: bool = False) -> list[Part]:
        """Returns the missing and changed ones. Without `verify` it reads only touched files."""
        return [part for part in parts if not part.is_whole(self.location(part), verify=verify)]

    def commit(self, index: Index, *, is_still_writing: bool = False) -> None:
        """Makes this the table's index for runs. Queries see it once the store is published.

        New files that it does not list are deleted, unless others are still being written.
        """
        marks = (number for folder in self._folders for number in _marks(folder))
        commits = max(self.index().commits, *marks, 0) + 1
        parts = {label: [*map(self._with_present_time, own)] for label, own in index.parts.items()}
        index = index.model_copy(update={"commits": commits, "parts": parts})
        make_folder(folder := self.pending_folder)
        for inner in {(folder / part.name).parent for part in index.all_parts} - {folder}:
            if inner.exists():
                sync(inner)
        with replacing(folder / INDEX_FILE) as path:
            text = index.model_dump_json(exclude_defaults=True).encode()
            path.write_bytes(gzip.compress(text, compresslevel=3, mtime=0))
        (folder / mark_of(index)).touch()
        if not is_still_writing:
            delete_unlisted(folder, index)
        _READ[folder] = stamp_of_files(folder, folder / INDEX_FILE), index

    def delete(self) -> None:
        """Commits the table as if it had never been built, unless it never was."""
        if self.has_damaged_index or self.index().parts or self.index().shards:
            self.commit(Index())

    @property
    def _folders(self) -> list[Path]:
        """Returns the folders that may hold the table's files, with the newest first."""
        publishing = _joined(self.store_folder, PUBLISHING)
        if publishing.exists():
            # What is pending is then as good as published.
            return [self.pending_folder, publishing / self.name, self.published_folder]
        return [self.pending_folder] * self.sees_pending + [self.published_folder]

    def _with_present_time(self, part: Part) -> Part:
        """Notes the time of a whole file that was touched, as by a copy, to spare it a reading."""
        path = self.location(part)
        if not path.exists() or (modified_ns := path.stat().st_mtime_ns) == part.modified_ns:
            return part
        is_whole = part.is_whole(path, verify=True)
        return part.model_copy(update={"modified_ns": modified_ns}) if is_whole else part


@functools.lru_cache(maxsize=1 << 12)
def _joined(folder: Path, *names: str) -> Path:
    """Returns a path within a folder. A run asks for the same few many thousands of times."""
    return folder.joinpath(*names)


def mark_of(index: Index) -> str:
    """Returns the name of the empty file by which a view knows that no part is missing."""
    parts = sum(part.has_table_rows for part in index.all_parts)
    is_whole = (parts or index.shards) and not index.lacks_shards
    return f"commit-{index.commits}-of-{parts if is_whole else 'none'}"


def delete_unlisted(folder: Path, index: Index) -> None:
    """Deletes whatever is in a table's folder and is not this index, its mark or its parts."""
    names = INDEX_FILE, mark_of(index), *(part.name for part in index.all_parts)
    listed = {folder / name for name in names}
    # In this order, a folder comes after its files.
    for path in sorted(set(folder.rglob("*")) - listed, reverse=True):
        if not path.is_dir():
            path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()


def _marks(folder: Path) -> list[int]:
    """Returns the numbers of the commits whose marks are in a folder."""
    return [int(found[1]) for p in folder.glob("commit-*") if (found := _MARK.fullmatch(p.name))]


def _read_index(folder: Path, *, may_hold_strays: bool) -> Index | None:
    """Returns the index in a folder, or None if nothing was committed there."""
    # The marks are read first, since a run may commit meanwhile.
    marks, path = _marks(folder), folder / INDEX_FILE
    try:
        index = Index.model_validate_json(gzip.decompress(path.read_bytes()))
    except FileNotFoundError:
        if (marks and _marks(folder)) or (
            not may_hold_strays and any(folder.glob("[!!]*.parquet"))
        ):
            raise DamagedIndexError(path, "is missing") from None
        return None
    except (gzip.BadGzipFile, EOFError, zlib.error, ValidationError):
        raise DamagedIndexError(path, "is damaged") from None
    if index.commits < max(marks, default=0):
        raise DamagedIndexError(path, "is older than the rows beside it")
    return index
