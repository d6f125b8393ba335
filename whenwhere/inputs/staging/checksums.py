"""Checksums of the staged files, which may be the only copy of their rows."""

import functools
import zlib
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.inputs.reading import stamp_of

_CHUNK_BYTES = 1 << 20


class DamageFoundError(UserError):
    """Says that a stored file is damaged. The file is marked, so the next run mends it."""


def checksum_of(path: Path) -> int:
    """Returns the CRC-32 of a file. A process reads an untouched file only once for this."""
    return _checksum(path, stamp_of(path))


@functools.lru_cache(maxsize=1 << 17)
def _checksum(path: Path, _stamp: str) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
