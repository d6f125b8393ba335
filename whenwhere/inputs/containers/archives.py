"""The members of a zip, held to the limits. None is ever written under its own name."""

import io
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import limits
from whenwhere.inputs.containers import streams
from whenwhere.inputs.containers.litter import is_litter
from whenwhere.inputs.containers.streams import Member

_ZIPS = (".zip", ".kmz")
_ENCRYPTED_FLAGS, _PATCHED_FLAG = 0x41, 0x20
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class _BoundedReads(io.BufferedReader):
    """Refuses a read past the limit, since `zipfile` reads its list of members in one piece."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size and size > limits.ZIP_DIRECTORY_BYTES:
            raise limits.exceeded("has a list of members of", limits.ZIP_DIRECTORY_BYTES, "bytes")
        return super().read(size)


def is_zip(member: Member) -> bool:
    """Returns whether a member is named as a zip or a KMZ."""
    return member.name.lower().endswith(_ZIPS)


def members(path: Path, is_wanted: Callable[[Path], bool]) -> Iterator[Member]:
    """Yields a zip's members whose names are wanted, in order. A wanted zip gives its own.

    Each can be opened until the next is asked for. A damaged zip within the zip is given itself.
    """
    with _BoundedReads(path.open("rb", buffering=0)) as file:
        try:
            yield from _members(file, is_wanted, float("inf"), depth=1)
        except NotImplementedError as error:
            raise zipfile.BadZipFile(error) from error


def _members(
    file: _BoundedReads, is_wanted: Callable[[Path], bool], max_bytes: float, depth: int
) -> Iterator[Member]:
    """Yields the wanted members of an open zip, which together may expand to `max_bytes`."""
    size_bytes = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        wanted = _checked_members(archive, is_wanted)
        # Members can share their packed bytes, so their sum may be more than the zip has.
        packed_bytes = sum(info.compress_size for info in wanted)
        max_bytes = min(max_bytes, streams.max_expanded_bytes(min(packed_bytes, size_bytes)))
        if sum(info.file_size for info in wanted) > max_bytes:
            raise streams.too_compressed()
        for info in wanted:
            share_bytes = max_bytes * info.compress_size / max(packed_bytes, 1)
            member = Member(archive, info, max(share_bytes, info.file_size))
            if not is_zip(member):
                yield member
            elif depth == limits.ZIP_DEPTH:
                raise UserError(
                    impersonal(f"has zips over {depth} deep, the limit. Unpack it first.")
                )
            else:
                try:
                    yield from _inner_members(member, is_wanted, depth + 1)
                except (zipfile.BadZipFile, zlib.error, EOFError):
                    yield member


def _inner_members(
    member: Member, is_wanted: Callable[[Path], bool], depth: int
) -> Iterator[Member]:
    """Yields the members of a zip within a zip, from a temporary copy that allows seeking."""
    with tempfile.TemporaryFile() as copy, member.archive.open(member.info) as packed:
        shutil.copyfileobj(packed, copy)
        copy.flush()
        inner = _BoundedReads(io.FileIO(copy.fileno(), closefd=False))
        for each in _members(inner, is_wanted, member.max_bytes, depth):
            yield each._replace(within=f"{member.name}/")


def _checked_members(
    archive: zipfile.ZipFile, is_wanted: Callable[[Path], bool]
) -> list[zipfile.ZipInfo]:
    """Returns the wanted members by name. Raises if one is locked, oddly packed or too large."""
    if len(archive.infolist()) > limits.ZIP_MEMBERS:
        raise limits.exceeded("has", limits.ZIP_MEMBERS, "members")
    wanted = [
        info
        for info in archive.infolist()
        if not (info.is_dir() or Path(info.filename).name[:1] == "." or is_litter(info.filename))
        and is_wanted(Path(info.filename))
    ]
    for info in wanted:
        if info.flag_bits & _ENCRYPTED_FLAGS:
            raise UserError(impersonal("needs a password. Unpack it first."))
        # `zipfile` puts no bound on what one chunk of the other methods expands to.
        if info.compress_type not in _METHODS or info.flag_bits & _PATCHED_FLAG:
            raise UserError(
                impersonal("is compressed by another method than Deflate. Unpack it first.")
            )
        if info.file_size > streams.max_expanded_bytes(info.compress_size):
            raise streams.too_compressed()
    return sorted(wanted, key=lambda info: info.filename)
