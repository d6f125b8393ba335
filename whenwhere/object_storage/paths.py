"""A `Path` for an object, so that the readers need not know where a file lies."""

import errno
import io
import os
import re
import stat
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PosixPath
from typing import IO, Any, Self

from whenwhere.base.errors import UserError, impersonal
from whenwhere.object_storage.buckets import Bucket, Version
from whenwhere.object_storage.reading import ObjectReader

# A plain `Path`, as the command line makes, keeps only one of the two slashes.
_SCHEME = re.compile(r"^(s3|gs|az):/+")
_BUCKET = re.compile(r"[A-Za-z0-9$][\w.-]*")
_SIGNED = re.compile(r"[?&](sig|[\w-]*(signature|credential|token))=", re.I)


class ObjectPath(PosixPath):
    """Names an object or a prefix, as `s3://bucket/logs/monday.csv`.

    It keeps the version that it was listed with or first looked up, and reads no other.
    Of the methods of `Path` that touch a file, only those below may be used.
    """

    # It is the class's, since that is all which `parent` and `/` hand on in Python 3.11.
    _cloud_metadata = False

    def __str__(self) -> str:
        return _SCHEME.sub(r"\1://", super().__str__())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self),), vars(self)

    @cached_property
    def version(self) -> Version | None:
        """Returns the object's ETag and size, or None if no object has this name."""
        return self._bucket.version(self._key) if self._key else None

    def is_file(self, **_: bool) -> bool:
        """Returns whether an object has this name, and is not just the marker of a folder."""
        # Leave to read all below `logs/` does not cover looking up `logs` itself.
        if not (self.suffix or "version" in vars(self)) and self._has_objects:
            return False
        return self.version is not None and bool(self.version.size_bytes or not self._has_objects)

    def is_dir(self, **_: bool) -> bool:
        """Returns whether this is a bucket, or a prefix with objects below it."""
        return not self.is_file() and (self._has_objects or not self._key)

    def exists(self, **_: bool) -> bool:
        """Returns whether this is an object or a folder. Raises if the server does not tell."""
        return self.is_file() or self.is_dir()

    def stat(self, **_: bool) -> os.stat_result:
        """Returns a status that holds only the object's size."""
        return os.stat_result((stat.S_IFREG, 0, 0, 1, 0, 0, self._existing.size_bytes, 0, 0, 0))

    def resolve(self, strict: bool = False) -> Self:
        """Returns the path itself, which has no links and is not relative."""
        return self

    @property
    def parent(self) -> Self:
        """Returns the folder above. A bucket is its own, as the root of a disk is."""
        return self if len(self.parts) == 2 and is_url(self) else super().parent

    def open(self, mode: str = "r", buffering: int = -1) -> IO[bytes] | io.RawIOBase:  # type: ignore[override]
        """Opens the object to read its bytes."""
        if mode != "rb":
            raise io.UnsupportedOperation(f"An object cannot be opened in the mode {mode!r}.")
        raw = ObjectReader(self._bucket, self._key, self._existing)
        return io.BufferedReader(raw) if buffering else raw

    def iterdir(self) -> Generator[Self, None, None]:
        """Yields the objects and the folders just below this prefix."""
        objects, folders = self._bucket.within(self._key)
        yield from self._files(objects)
        yield from (self._at(key) for key in folders)

    def list_files(self, *, is_deep: bool) -> list[Self]:
        """Returns the objects just below this prefix, or at any depth. Raises if a page fails."""
        bucket = self._bucket
        return self._files(bucket.below(self._key) if is_deep else bucket.within(self._key)[0])

    def upload(self, file: Path) -> None:
        """Writes a local file to this name."""
        self._bucket.write(self._key, file)

    def unlink(self, missing_ok: bool = False) -> None:
        """Deletes the object."""
        self._bucket.delete(self._key)

    @property
    def _bucket(self) -> Bucket:
        return Bucket(self.parts[0].removesuffix(":"), self.parts[1], self._cloud_metadata)

    @property
    def _key(self) -> str:
        return "/".join(self.parts[2:])

    @property
    def _existing(self) -> Version:
        if self.version is None:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        return self.version

    @cached_property
    def _has_objects(self) -> bool:
        return self._bucket.has_objects(self._key)

    def _at(self, key: str) -> Self:
        return type(self)(*self.parts[:2], key)

    def _files(self, objects: Mapping[str, Version]) -> list[Self]:
        """Returns listed objects as paths, without the empty ones that consoles make as folders."""
        folders = {self._key, *(key.rpartition("/")[0] for key in objects)}
        files = []
        for key, version in objects.items():
            file = self._at(key)
            # obstore drops the slash that ends such a marker's name.
            if version.size_bytes or (file.suffix and key not in folders):
                vars(file).update(version=version, _has_objects=False)
                files.append(file)
        return files


class _PathWithCloudMetadata(ObjectPath):
    """Names an object for which the cloud's metadata service may be asked for credentials."""

    _cloud_metadata = True


def is_url(name: str | os.PathLike[str]) -> bool:
    """Returns whether a name starts with `s3://`, `gs://` or `az://`."""
    return bool(_SCHEME.match(os.fspath(name)))


def as_path(name: str | os.PathLike[str], cloud_metadata: bool = False) -> Path:
    """Returns an `ObjectPath` for a URL, and a local path for any other name."""
    if not is_url(name):
        return Path(name)
    path = (_PathWithCloudMetadata if cloud_metadata else ObjectPath)(os.fspath(name))
    if len(path.parts) < 2 or not _BUCKET.fullmatch(path.parts[1]) or _SIGNED.search(str(path)):
        raise UserError(
            impersonal(
                f"A path in object storage is {path.parts[0]}//BUCKET/NAME, with no wildcard in "
                "the bucket, and no key or signature. Credentials go in environment variables."
            )
        )
    return path


def refuse_url_as_project(folder: Path) -> None:
    """Raises if a project's folder is in object storage, which has no locks and no renaming."""
    if is_url(folder):
        raise UserError("The project folder must be local. Only its inputs and exports need not.")


@contextmanager
def path_or_stream(path: Path) -> Iterator[Path | IO[bytes]]:
    """Yields what a library can read: a local path as it is, and an object as an open file."""
    if isinstance(path, ObjectPath):
        with path.open("rb") as file:
            yield file  # type: ignore[misc]
    else:
        yield path
