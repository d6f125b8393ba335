"""A project folder: its settings, its input files and what is stored in it."""

import json
import math
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from resources.catalog import refresh_catalog
from resources.ledger import Ledger
from resources.provenance import Provenance
from resources.staging_area import StagingArea
from resources.warehouse import Warehouse
from whenwhere.errors import UserError
from whenwhere.files import make_private, replacing
from whenwhere.inputs.reading import InputFile
from whenwhere.inputs.sources import find_inputs
from whenwhere.inputs.staging import StagedFile
from whenwhere.settings import load_settings
from whenwhere.tables.schema import Table

FORMAT_VERSION = 1
_MIN_SHARDS, _MAX_SHARDS = 4, 512
_TEXT_BYTES_PER_SHARD = 128 << 20
_TYPICAL_COMPRESSION = 6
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
        self._state = json.loads(self._state_path.read_text()) if self._state_path.exists() else {}
        if self._state.get("format_version", FORMAT_VERSION) > FORMAT_VERSION:
            raise UserError(f"{self.folder} was built by a newer whenwhere. Upgrade to open it.")
        self.ledger = Ledger(self.folder / "whenwhere.releases", self.store / "releases.txt")
        self._inputs: dict[str, list[InputFile]] = {}
        self._staged: dict[str, list[StagedFile]] = {}

    @cached_property
    def shard_count(self) -> int:
        return self.settings.shards or self._state.get("shards") or self._shards_for_inputs()

    @cached_property
    def release_number(self) -> int:
        """Of the latest release, or of the first if that is yet to be drawn."""
        return max(len(self.ledger.entries()), 1)

    @cached_property
    def warehouse(self) -> Warehouse:
        """Where a run writes."""
        return Warehouse(self.store / "tables", self.shard_count)

    def last_warehouse(self) -> Warehouse:
        """Where the last run wrote, whatever the settings now say."""
        if not self._state:
            raise UserError(f"Nothing is built in {self.folder} yet. Start with `whenwhere run`.")
        return Warehouse(self.store / "tables", self._state["shards"])

    def work_folder(self, table: Table, provenance: Provenance) -> Path:
        """For what belongs to one version of a table beside its rows, such as a fit's state."""
        return self.store / "work" / table.name / provenance.fingerprint

    def staging_area(self, role: str) -> StagingArea:
        return StagingArea(self.store / "staged" / role, self.shard_count)

    def input_files(self, role: str) -> list[InputFile]:
        if role not in self._inputs:
            self._inputs[role] = find_inputs(self.folder, self.settings, role)
        return self._inputs[role]

    def staged_files(self, role: str) -> list[StagedFile]:
        """Where each input file is staged, or will be."""
        if role not in self._staged:
            self._staged[role] = self.staging_area(role).locate(self.input_files(role))
        return self._staged[role]

    def lock(self) -> FileLock:
        """Held while a table is written, so that two runs take turns."""
        return FileLock(self.store / "lock")

    def prepare(self, tables: Iterable[Table]) -> None:
        """Make the store, remember the number of shards, and give each table its view."""
        state = {"format_version": FORMAT_VERSION, "shards": self.shard_count}
        make_private(self.folder)
        self.store.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self.store / "prepare.lock"):
            if state != self._state:
                with replacing(self._state_path) as path:
                    path.write_text(json.dumps(state))
                self._state = state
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
