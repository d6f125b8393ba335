"""A project folder: its settings, its input files and what is stored in it."""

import json
import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from resources.catalog import refresh_catalog
from resources.compute import Cluster, Threads
from resources.ledger import Ledger
from resources.provenance import digest
from resources.staging_area import StagingArea, stamp_of
from resources.warehouse import Warehouse
from whenwhere.errors import UserError
from whenwhere.files import make_private, replacing
from whenwhere.inputs.reading import InputFile
from whenwhere.inputs.sources import LIFELOG_ROLES, USAGE_ROLES, find_inputs, without_users
from whenwhere.inputs.staging import StagedFile
from whenwhere.settings import load_settings
from whenwhere.shards import Compute
from whenwhere.tables.schema import Table

FORMAT_VERSION = 1
_MIN_SHARDS, _MAX_SHARDS = 4, 512
_TEXT_BYTES_PER_SHARD = 128 << 20
_TYPICAL_COMPRESSION = 6
_LOG = logging.getLogger("whenwhere")
_PACKED = (".gz", ".zst", ".zstd", ".parquet", ".pq", ".xlsx")


class Project:
    """The folder as it is when first looked at, so that one run sees one set of inputs.

    Nothing is written until `prepare`.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder.expanduser().resolve()
        self.settings = load_settings(self.folder)
        self.store = self.folder / ".whenwhere"
        self._state_path = self.store / "state.json"
        self.ledger = Ledger(self.folder / "whenwhere.releases", self.store / "releases.txt")
        self.forgotten_path = self.folder / "whenwhere.forgotten"
        self.report_path = self.folder / "report.html"
        self._look()

    def _look(self) -> None:
        """At what another run may have changed."""
        self._state = json.loads(self._state_path.read_text()) if self._state_path.exists() else {}
        if self.format_version > FORMAT_VERSION:
            raise UserError(f"{self.folder} was built by a newer whenwhere. Upgrade to open it.")
        lines = self.forgotten_path.read_text().splitlines() if self.forgotten_path.exists() else []
        self.forgotten = tuple(int(line) for line in lines if line.strip().isdigit())
        self._inputs: dict[str, list[InputFile]] = {}
        self._staged: dict[str, list[StagedFile]] = {}

    @property
    def format_version(self) -> int:
        return int(self._state.get("format_version", FORMAT_VERSION))

    @property
    def compute(self) -> Compute:
        address = self.settings.scheduler
        return Cluster(address, self.folder) if address else Threads(self.settings.threads)

    @cached_property
    def shard_count(self) -> int:
        return self.settings.shards or self._state.get("shards") or self._shards_for_inputs()

    @cached_property
    def warehouse(self) -> Warehouse:
        """Where a run writes."""
        return Warehouse(self.store / "tables", self.shard_count)

    def last_warehouse(self) -> Warehouse:
        """Where the last run wrote, whatever the settings now say."""
        if not self._state:
            raise UserError(f"Nothing is built in {self.folder} yet. Start with `whenwhere run`.")
        return Warehouse(self.store / "tables", self._state["shards"])

    def work_folder(self, table: Table, fingerprint: str) -> Path:
        """For what belongs to one version of a table beside its rows, such as a fit's state."""
        return self.store / "work" / table.name / fingerprint

    def staging_area(self, role: str) -> StagingArea:
        return StagingArea(self.store / "staged" / role, self.shard_count)

    def input_files(self, role: str) -> list[InputFile]:
        if role not in self._inputs:
            files = find_inputs(self.folder, self.settings, role)
            self._inputs[role] = without_users(files, self.forgotten)
            if files and not self._inputs[role]:
                del self._inputs[role]
                raise UserError(f"Every file of {role} is a forgotten user's, so nothing is left.")
        return self._inputs[role]

    def staged_files(self, role: str) -> list[StagedFile]:
        """Where each input file is staged, or will be."""
        if role not in self._staged:
            self._staged[role] = self.staging_area(role).locate(self.input_files(role))
        return self._staged[role]

    def unread_inputs(self) -> str | None:
        """A name for the state of the input files, if a run has yet to see it. It reads no rows."""
        paths = {role: self.input_files(role) for role in (*USAGE_ROLES, *LIFELOG_ROLES)}
        if not self._state or all(
            self.staging_area(r).has_seen(files) for r, files in paths.items()
        ):
            return None
        return digest([stamp_of(file.path) for files in paths.values() for file in files])

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Held for a whole run, so that runs take turns. The system frees it if its holder dies."""
        make_private(self.folder)
        self.store.mkdir(mode=0o700, exist_ok=True)
        lock = FileLock(self.store / "lock", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            _LOG.warning("Another run is using %s. Waiting for it to finish.", self.folder)
            lock.acquire()
            self._look()
        try:
            yield
        finally:
            lock.release()

    def prepare(self, tables: Iterable[Table]) -> None:
        """Make the store, remember the number of shards, and give each table its view."""
        state = {"format_version": FORMAT_VERSION, "shards": self.shard_count}
        with self.lock():
            if state != self._state:
                with replacing(self._state_path) as path:
                    path.write_text(json.dumps(state))
                self._state = state
            self.ledger.update_witness()
            catalog = self.folder / "whenwhere.duckdb"
            refresh_catalog(catalog, self.store / "catalog.txt", self.warehouse, tables)

    def _shards_for_inputs(self) -> int:
        paths = [
            file.path for role in ("usage", "lifelog.sources") for file in self.input_files(role)
        ]
        text_bytes = sum(
            path.stat().st_size * (_TYPICAL_COMPRESSION if path.suffix.lower() in _PACKED else 1)
            for path in paths
        )
        wanted = max(text_bytes / _TEXT_BYTES_PER_SHARD, _MIN_SHARDS)
        return min(1 << math.ceil(math.log2(wanted)), _MAX_SHARDS)
