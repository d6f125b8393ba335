"""A project folder: its settings, its input files and what is stored in it."""

import datetime as dt
import logging
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from whenwhere.base.errors import UserError, counted, impersonal
from whenwhere.base.files import make_folder, make_private, stamp_of_files
from whenwhere.base.fingerprints import digest
from whenwhere.base.shards import Compute
from whenwhere.geography.calendars import Calendar
from whenwhere.inputs.calendar_table import read_calendar
from whenwhere.inputs.discovery.known_layouts import LAYOUTS_FILE, KnownLayouts
from whenwhere.inputs.discovery.paths import path_in
from whenwhere.inputs.discovery.sources import LIFELOG_ROLES, USAGE_ROLES, list_inputs, role_of
from whenwhere.inputs.shapes import APP_LOG, PERIOD, USAGE_LOG, Shape
from whenwhere.inputs.staging.area import StagingArea
from whenwhere.inputs.staging.forgotten_periods import (
    ForgottenPeriod,
    keys_in_sensor_logs,
    periods_in_side_tables,
)
from whenwhere.inputs.staging.manifest import Manifest
from whenwhere.inputs.staging.requests import ask_to_read_again
from whenwhere.inputs.staging.roster import Roster
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.inputs.staging.towers import Towers
from whenwhere.resources.catalog import CATALOG_FILE, refresh_catalog
from whenwhere.resources.compute import Cluster, Threads
from whenwhere.resources.extract import Extract
from whenwhere.resources.ledger import Ledger
from whenwhere.resources.migrations import due_steps, migrate_store
from whenwhere.store.folder import ProjectFolder
from whenwhere.store.staged_log import is_view, staged_table
from whenwhere.store.state import FORMAT_VERSION, STATE_FILE, State
from whenwhere.store.store import Store
from whenwhere.store.table_files import TableFiles
from whenwhere.store.warehouse import Warehouse
from whenwhere.tables import TABLES
from whenwhere.tables.inputs import LIFELOG_FILES, USAGE_FILES
from whenwhere.tables.schema import Table

ROLES = (*USAGE_ROLES, *LIFELOG_ROLES)
LOG_ROLES = {"usage": USAGE_FILES, "lifelog.sources": LIFELOG_FILES}
PERSONAL_SIDE_TABLES = ("lifelog.labels", "lifelog.corrections", "lifelog.surveys")
FILE_SETTINGS = ("calendar", "osm")
"""Each stands for what its file holds, and gives an object with a `fingerprint` of that."""
COMMITS = "commits"
"""Names the input, in a table of files, that says which commit of the log it was built from."""
_MIN_SHARDS, _MAX_SHARDS = 4, 512
_TEXT_BYTES_PER_SHARD = 128 << 20
_TYPICAL_COMPRESSION = 6
_LOG = logging.getLogger("whenwhere")
_PACKED = (".gz", ".zst", ".zstd", ".parquet", ".pq", ".xlsx")


class Project(ProjectFolder):
    """Holds a project as it was when last loaded, so that one run sees one set of inputs.

    Nothing is written until `lock`.
    """

    def __init__(self, folder: Path) -> None:
        # What staging has had to say since the project was opened.
        self.news: list[str] = []
        # The tables that `whenwhere.duckdb` was last told to have a view of.
        self._viewed: list[Table] = []
        super().__init__(folder)

    def reload(self) -> None:
        """Looks at the store and the inputs afresh, since a run may have changed them."""
        self._seen: list[object] | None = self._stamps()
        self._is_outdated = bool(due_steps(self.store.folder))
        super().reload()
        self.ledger = Ledger(self.folder / "whenwhere.releases", self.store.folder / "releases.txt")
        self._areas: dict[str, StagingArea] = {}
        self._layouts = {
            role: KnownLayouts(self.staged(role).cache_folder / LAYOUTS_FILE) for role in ROLES
        }
        self._staged_files: dict[str, StagedFiles] = {}
        self._calendar: Calendar | None = None
        self._extract: Extract | None = None
        self.forgotten_periods = self._read_forgotten_periods()

    def forgotten_in(self, role: str) -> tuple[tuple[int, ...], tuple[ForgottenPeriod, ...]]:
        """Returns the keys whose rows a role must skip, and the forgotten periods among them."""
        periods, roster = self.forgotten_periods, None
        if role == "lifelog.sources":
            return tuple(keys_in_sensor_logs(self.forgotten, periods)), periods
        if not (periods and role in PERSONAL_SIDE_TABLES):
            return self.forgotten, ()
        # If it is damaged, staging reads the table again or says what is lost.
        with suppress(UserError, OSError, pl.exceptions.PolarsError):
            roster = self.roster()
        periods = tuple(periods_in_side_tables(periods, roster))
        return tuple(sorted({*self.forgotten, *(period.key for period in periods)})), periods

    def setting(self, name: str) -> Any:  # noqa: ANN401
        """Returns a setting's value as a builder gets it."""
        return getattr(self, name) if name in FILE_SETTINGS else self.settings.lookup(name)

    @property
    def calendar(self) -> Calendar:
        """Returns the calendar that `country` and the side table give."""
        self._calendar = self._calendar or read_calendar(self.folder, self.settings)
        return self._calendar

    @property
    def osm(self) -> Extract | None:
        """Returns the OpenStreetMap extract, or None if the settings name none."""
        if self.settings.osm and not self._extract:
            self._extract = Extract(self.folder, self.settings.osm, self.store)
        return self._extract

    @property
    def compute(self) -> Compute:
        """Returns the cluster that the settings name, or else threads."""
        address = self.settings.scheduler
        return Cluster(address, self.folder) if address else Threads(self.settings.threads)

    @cached_property
    def shard_count(self) -> int:
        """Returns the number of shards: as set, as stored, or else to suit the inputs' size."""
        stored = self.state.shards if self.state else None
        return self.settings.shards or stored or self._shards_for_inputs()

    @cached_property
    def warehouse(self) -> Warehouse:
        """Returns the tables that a run writes, in `shard_count` shards."""
        return Warehouse(self.store, self.shard_count)

    def staged(self, role: str) -> TableFiles:
        """Returns the stored files of the rows that are staged for a role."""
        return staged_table(self.store, role)

    def staging_area(self, role: str) -> StagingArea:
        """Returns the raw and staged files of a role, such as `usage` or `lifelog.labels`."""
        self.migrate()
        if role not in self._areas:
            keys, periods = self.forgotten_in(role)
            area = StagingArea(
                self.staged(role),
                self.folder,
                self.settings,
                role,
                self.shard_count,
                keys,
                Threads(),
                self._layouts[role],
                periods,
            )
            self.refuse_lost_history(role, area.inventory.manifest)
            self._areas[role] = area
        return self._areas[role]

    def roster(self) -> Roster | None:
        """Returns the staged table of participants, or None if the settings name none."""
        return self.staging_area("lifelog.participants").files.as_roster(self.settings.timezone)

    def towers(self) -> Towers | None:
        """Returns the locations of the staged table of towers, or None if it has no periods."""
        files = self.staging_area("usage.locations").files
        # A run mends damage before it builds anything, and `status` must work until then.
        if not files or any(group.damaged_parts(files.area) for group in files.file_groups):
            return None
        ends = pl.any_horizontal(pl.col(PERIOD).is_not_null().any())
        if not files.valid_rows().select(ends).collect().item():
            return None
        return Towers.from_rows(kept_rows(files).collect(), self.settings.timezone)

    def has_tower_periods(self) -> bool:
        """Returns whether the table of towers, raw or staged, may change what location ids mean."""
        found = self.staging_area("usage.locations").inventory.found
        is_in_raw = any(file.plan.fields.keys() & PERIOD for file, _ in found)
        return is_in_raw or self.staged_files("usage").towers is not None

    def staged_files(self, role: str) -> StagedFiles:
        """Returns the staged files of one role. A log comes with its roster, or its towers."""
        if role not in self._staged_files:
            files = self.staging_area(role).files
            if role == "lifelog.sources" and self.settings.lookup("lifelog.participants"):
                files = replace(files, roster=self.roster())
            if role == "usage" and (towers := self.towers()):
                files = replace(files, towers=towers)
            self._staged_files[role] = files
        return self._staged_files[role]

    @property
    def usage_kind(self) -> Shape:
        """Returns the shape that says which of users, apps and locations the usage log has."""
        if self.settings.is_usage_from_lifelog and not self.settings.lifelog_may_locate:
            return APP_LOG
        try:
            return self.staging_area("usage").inventory.usage_kind
        except UserError:
            # Whatever goes on to read the files reports it.
            return USAGE_LOG

    def stage(self, role: str, compute: Compute) -> None:
        """Reads the role's new files. Hold the lock."""
        if not self.staging_area(role).is_current:
            self.news += self._areas[role].update(compute)
            self._areas[role] = self._areas[role].after_update()
            self._staged_files = {}

    def inputs_stamp(self) -> str:
        """Returns a digest that changes whenever an input file comes, goes or is touched."""
        inventories = (self.staging_area(role).inventory for role in ROLES)
        stamps = [[*inventory.stamps.values(), *inventory.left_out] for inventory in inventories]
        stamps += [[self.osm.stamp]] if self.osm else []
        return digest([stamps, self.calendar.fingerprint])

    def has_unread_inputs(self) -> bool:
        """Returns whether the files have changed since a run staged them. It hashes none."""
        areas = map(self.staging_area, ROLES)
        if self.state and self.osm and not self.osm.is_hashed:
            return True
        return self.state is not None and not all(area.has_seen_its_files() for area in areas)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Holds the project's lock, so that runs take turns, and migrates an outdated store."""
        with self._file_lock():
            self.migrate()
            yield

    @contextmanager
    def _file_lock(self) -> Iterator[None]:
        """Waits for the lock, which the system frees if its holder dies, and reloads if need be."""
        make_private(self.folder)
        make_folder(self.store.folder)
        lock = FileLock(self.store.folder / "lock", is_singleton=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            _LOG.warning("Another run is using %s. Waiting for it to finish.", self.folder)
            lock.acquire()
            self._seen = None
        try:
            self.store.finish_publishing()
            # Another run may also have ended between our look and now.
            if lock.lock_counter == 1 and self._seen != self._stamps():
                self.reload()
            yield
        finally:
            lock.release()

    def update_state(self, **changes: object) -> None:
        """Changes these fields of the state, and saves it. Hold the lock."""
        # A new store holds nobody, so it has nobody to erase.
        new = State(format_version=FORMAT_VERSION, shards=None, erased=self.forgotten)
        self.state = (self.state or new).model_copy(update=changes)
        self.state.save(self.store)

    def ask_for_refit(self) -> None:
        """Notes that the next fit starts from nothing, and rebuilds the periodic tables."""
        with self.lock():
            if self.state:
                self.update_state(refits_asked=self.state.refits_done + 1)

    def ask_for_backfill(self, first: dt.date | None, last: dt.date | None, run_id: str) -> None:
        """Has the files with these dates read again, and makes all that rests on them stale.

        An end that is None is open. A run may ask several times.
        """
        dates = first or dt.date.min, last or dt.date.max
        if dates[0] > dates[1]:
            raise UserError(
                impersonal(f"The backfill would start on {first}, after its end on {last}.")
            )
        with self.lock():
            if self.state and run_id not in self.state.backfills:
                for role in LOG_ROLES:
                    manifest = self.staging_area(role).inventory.manifest
                    ask_to_read_again(self.staged(role), manifest, dates)
                self.update_state(backfills=self.state.backfills | {run_id: dates})
                self.reload()

    def prepare(self, tables: Iterable[Table]) -> None:
        """Makes the store, notes the number of shards, and gives each table its view."""
        with self.lock():
            self.update_state(shards=self.shard_count)
            self.ledger.settle()
            self._viewed = [*tables]
            self._refresh_catalog()

    def publish(self) -> None:
        """Shows a run's work to queries. Hold the lock."""
        self.store.publish()
        if self._viewed:
            self._refresh_catalog()

    def _refresh_catalog(self) -> None:
        """Makes the views fit the published tables or, before there are any, the settings."""
        usage_log = TABLES["usage_log"]
        index = Store(self.store.folder, sees_pending=False).table(usage_log.name).index()
        is_staged = is_view(index) if index.shards else not self.settings.is_usage_from_lifelog
        refresh_catalog(
            self.folder / CATALOG_FILE, self.store, self._viewed, [usage_log] * is_staged
        )

    def migrate(self) -> None:
        """Brings a store of an earlier format up to date."""
        if self._is_outdated:
            with self._file_lock():
                migrate_store(
                    self.store.folder, self.settings.timezone, self.forgotten, self.ledger
                )
                self.reload()
                self._viewed = [t for name, t in TABLES.items() if name in self.store.names()]
                self._refresh_catalog()

    def refuse_lost_history(self, role: str, manifest: Manifest | None = None) -> None:
        """Raises if a role's manifest is lost or outdated, so a run would give up kept rows."""
        manifest = manifest or Manifest.load(self.staged(role))
        table, stored = LOG_ROLES.get(role), Warehouse(self.store, 1)
        if not (table and (made_from := stored.provenance(table, None))):
            return
        if manifest.commits and manifest.commits >= int(made_from.inputs.get(COMMITS, 0)):
            return
        staged = {(file.name, file.content_sha256) for file in manifest.files}
        lost = [
            row["file"]
            for row in stored.scan(table).collect().to_dicts()
            if row["rows_kept"] and role_of(row["role"]) == role
            if (row["file"], row["content_sha256"]) not in staged
            if (row["versions"] or 1) > 1
            or not path_in(self.folder, row["file"], self.settings.cloud_metadata).exists()
        ]
        if lost:
            raise UserError(
                f"{self.staged(role).published_folder} is missing, damaged, or older than the "
                f"tables. It held the only copy of the rows of {counted(len(lost), 'raw file')}, "
                f"such as {lost[0]}. Restore it from a backup, or put the raw files back. To go "
                f"on without those rows, delete {stored.files(table).published_folder}."
            )

    def _stamps(self) -> list[object]:
        """Returns a value that changes whenever a run commits staged rows or the state."""
        own = stamp_of_files(self.store.folder / STATE_FILE, self.forgotten_path)
        return [own, *(self.staged(role).stamp() for role in ROLES)]

    def _read_forgotten_periods(self) -> tuple[ForgottenPeriod, ...]:
        """Returns the periods in `whenwhere.forgotten` of people whose keys it still lists."""
        wanted = (
            line for line in self._forgotten_lines if len(line.split()) > 1 and line[0].isdigit()
        )
        try:
            periods = [ForgottenPeriod.from_line(line) for line in wanted]
        except ValueError as error:
            raise UserError(f"{self.forgotten_path} is damaged. Restore it.") from error
        return tuple(period for period in periods if period.person_key in self.forgotten)

    def _shards_for_inputs(self) -> int:
        """Returns a number of shards, a power of two, that suits the size of the raw logs."""
        files = (
            file
            for role in LOG_ROLES
            for file in list_inputs(
                self.folder, self.settings, role, lambda _: bool(self.state), self._layouts[role]
            ).files
        )
        text_bytes = sum(
            path.stat().st_size * (_TYPICAL_COMPRESSION if path.suffix.lower() in _PACKED else 1)
            for path in (file.path for file in files)
        )
        wanted = max(text_bytes / _TEXT_BYTES_PER_SHARD, _MIN_SHARDS)
        return min(1 << math.ceil(math.log2(wanted)), _MAX_SHARDS)
