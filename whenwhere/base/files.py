"""Files that no reader, and no crash, ever sees half of, in folders that no stranger sees."""

import json
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary name to write to, which becomes `path` if the block ends well."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield temporary
        sync(temporary)
        temporary.replace(path)
        sync(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Makes a file's bytes, or the names in a folder, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path) -> None:
    """Makes a folder and any parents, which outlast a power cut and only their owner enters."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
        sync(folder.parent)


def stamp_of_files(*paths: Path) -> tuple[int, ...]:
    """Returns numbers that change whenever one of these files or folders comes, goes or changes."""
    numbers: list[int] = []
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.stat()
            numbers += status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return tuple(numbers)


def read_cache(path: Path) -> dict[str, Any]:
    """Reads a JSON object that can be worked out again. A missing or unreadable one is empty."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def write_json(path: Path, value: object) -> None:
    """Replaces a file atomically with a value's JSON, and makes its folder if need be."""
    make_folder(path.parent)
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(value))


def make_private(folder: Path) -> None:
    """Makes a folder, if need be, that only its owner can enter.

    A folder that is there to be shared, such as /tmp or another user's, is left as it is.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = folder.stat().st_mode
    if mode & (stat.S_IRWXG | stat.S_IRWXO) and not mode & stat.S_ISVTX:
        with suppress(PermissionError):
            folder.chmod(mode & ~(stat.S_IRWXG | stat.S_IRWXO))
