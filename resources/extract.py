"""A project's OpenStreetMap extract, as an input that tables rest on."""

from functools import cached_property
from pathlib import Path

from whenwhere.base.files import stamp_of_files
from whenwhere.base.fingerprints import digest
from whenwhere.inputs.staging.hashes import are_hashed, hash_files
from whenwhere.osm.files import find_extract
from whenwhere.resources.compute import Threads
from whenwhere.store.store import Store
from whenwhere.tables.maps import OSM_EXTRACT


class Extract:
    """Holds the file that `osm` names, as it was when first looked at."""

    def __init__(self, folder: Path, name: str, store: Store) -> None:
        self.path = find_extract(folder, name)
        self.stamp = digest(stamp_of_files(self.path))
        self._cache_folder = store.table(OSM_EXTRACT.name).cache_folder

    @property
    def is_hashed(self) -> bool:
        """Tells whether `fingerprint` is known without reading the file."""
        return are_hashed(self._cache_folder, [self.stamp])

    @cached_property
    def fingerprint(self) -> str:
        """Returns a hash of the file's bytes, so moving or touching it makes nothing stale."""
        return hash_files(self._cache_folder, {self.path: self.stamp}, Threads(1))[self.stamp][0]
