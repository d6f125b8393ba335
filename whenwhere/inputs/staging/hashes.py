"""The hashes of raw files, which are worked out once for as long as a file is not touched."""

import hashlib
from collections.abc import Collection, Mapping
from pathlib import Path

from whenwhere.base.errors import UserError
from whenwhere.base.files import read_cache, write_json
from whenwhere.base.fingerprints import digest
from whenwhere.base.progress import track
from whenwhere.base.shards import Compute
from whenwhere.inputs.containers.maps.shapefiles import parts_of
from whenwhere.inputs.containers.streams import content_suffix, open_bytes

HASHES_FILE = "hashes.json"


def hash_files(
    cache_folder: Path, stamps: Mapping[Path, str], threads: Compute
) -> dict[str, tuple[str, str | None]]:
    """Returns, by stamp, the hash of each file and, if it is compressed, of what it unpacks to."""
    known = _known(cache_folder)
    new = {stamp: path for path, stamp in stamps.items() if stamp not in known}
    found = track(threads.map(_hashes_of, new.values()), "hashing", len(new), "file")
    hashes = {stamp: known[stamp] for stamp in stamps.values() if stamp in known}
    hashes |= dict(zip(new, found, strict=True))
    if hashes != known:
        entries = {stamp: [*both, digest([stamp, *both])] for stamp, both in hashes.items()}
        write_json(cache_folder / HASHES_FILE, entries)
    return hashes


def are_hashed(cache_folder: Path, stamps: Collection[str]) -> bool:
    """Returns whether `hash_files` would have to read none of these files."""
    return _known(cache_folder).keys() >= set(stamps)


def _known(cache_folder: Path) -> dict[str, tuple[str, str | None]]:
    """Returns the entries that match their checksums. A damaged hash would pass for a new file."""
    return {
        stamp: (entry[0], entry[1])
        for stamp, entry in read_cache(cache_folder / HASHES_FILE).items()
        if isinstance(entry, list) and entry[2:] == [digest([stamp, *entry[:2]])]
    }


def _hashes_of(path: Path) -> tuple[str, str | None]:
    """Returns the SHA-256 of a file and, if it is compressed, of what it unpacks to."""
    hashed = hashlib.sha256()
    # A shapefile's is that of its parts, one after another.
    for part in parts_of(path):
        with part.open("rb") as file:
            packed = hashlib.file_digest(file, lambda: hashed).hexdigest()
    if content_suffix(path) == path.suffix.lower():
        return packed, None
    try:
        with open_bytes(path) as stream:
            return packed, hashlib.file_digest(stream, "sha256").hexdigest()
    except (OSError, UserError):
        # Its reader says what is wrong with it.
        return packed, None
