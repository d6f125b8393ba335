"""An object as a file that can seek, read in ranges with no copy on disk."""

import errno
import io
import os
from typing import TYPE_CHECKING

from whenwhere.object_storage.buckets import Bucket, Version

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_MIN_RANGE_BYTES = 1 << 19
_MAX_RANGE_BYTES = 16 << 20


class ObjectReader(io.RawIOBase):
    """Reads one version of an object. Its ranges grow for as long as it is read in order."""

    def __init__(self, bucket: Bucket, key: str, version: Version) -> None:
        self._bucket, self._key, self._version = bucket, key, version
        self._position = self._range_start = 0
        self._range = memoryview(b"")

    def readable(self) -> bool:
        """Returns True."""
        return True

    def seekable(self) -> bool:
        """Returns True."""
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        """Moves to a position, and returns it. Nothing is requested until a read."""
        position = offset + (0, self._position, self._version.size_bytes)[whence]
        if position < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        """Fills the buffer from at most one range, and returns how many bytes it got."""
        if self._position >= self._version.size_bytes:
            return 0
        target, at = memoryview(buffer).cast("B"), self._position - self._range_start
        if not 0 <= at < len(self._range):
            ahead_bytes = 2 * len(self._range) if at == len(self._range) else 0
            size_bytes = min(max(len(target), ahead_bytes, _MIN_RANGE_BYTES), _MAX_RANGE_BYTES)
            stop = min(self._position + size_bytes, self._version.size_bytes)
            self._range = self._bucket.read(self._key, self._version, self._position, stop)
            self._range_start, at = self._position, 0
        part = self._range[at : at + len(target)]
        target[: len(part)] = part
        self._position += len(part)
        return len(part)
