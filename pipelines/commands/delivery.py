"""How an export's files reach a folder or a bucket, each only once it is whole."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from whenwhere.object_storage.paths import ObjectPath


@contextmanager
def workspace_for(out: Path, *, is_private: bool) -> Iterator[Path]:
    """Makes `out`, and yields a local folder for its unfinished files that no one else can read."""
    is_local = not isinstance(out, ObjectPath)
    if is_local:
        out.mkdir(mode=0o700 if is_private else 0o777, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=out if is_local else None) as name:
        yield Path(name)


def deliver(file: Path, target: Path, *, is_private: bool) -> None:
    """Moves a finished file to its place. In a bucket, the bucket's rules say who may read it."""
    if isinstance(target, ObjectPath):
        target.upload(file)
        file.unlink()
        return
    if is_private:
        file.chmod(0o600)
    file.replace(target)
