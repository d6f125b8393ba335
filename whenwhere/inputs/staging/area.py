"""One role's staged files, and bringing them up to date with its raw files."""

import datetime as dt
import functools
import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from whenwhere.base.errors import UserError, counted, impersonal, summarised
from whenwhere.base.fingerprints import digest
from whenwhere.base.progress import announce, track
from whenwhere.base.shards import Compute
from whenwhere.geography.timezones import zone_rules
from whenwhere.inputs.discovery.known_layouts import LAYOUTS_FILE, KnownLayouts
from whenwhere.inputs.discovery.sources import SHAPES
from whenwhere.inputs.replacement import set_aside
from whenwhere.inputs.replacement.replacing import name_changes, replace_rows
from whenwhere.inputs.shapes import PARTICIPANTS
from whenwhere.inputs.staging import refusals
from whenwhere.inputs.staging.changes import Changes, damaged_files, work_out_changes
from whenwhere.inputs.staging.file_groups import Unread, read_files, rewrite
from whenwhere.inputs.staging.forgotten_periods import ForgottenPeriod
from whenwhere.inputs.staging.hashes import are_hashed, hash_files
from whenwhere.inputs.staging.inventory import Inventory
from whenwhere.inputs.staging.manifest import FileGroup, Form, Manifest, StagedFile
from whenwhere.inputs.staging.merging import merge_small
from whenwhere.inputs.staging.removal import (
    has_expired_rows,
    without_expired,
    without_files,
    without_users,
)
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.inputs.staging.zones import refuse_wrong_zones
from whenwhere.inputs.usage_kinds import refuse_mixed_kinds
from whenwhere.settings import KeptSource, Settings
from whenwhere.store.table_files import TableFiles

_FILE_GROUPS_PER_RUN = 16
_MIN_FILE_GROUP_BYTES, _MAX_FILE_GROUP_BYTES = 4 << 20, 256 << 20
# A group has a Parquet file for each shard, so many shards raise its limit by this much each.
_BYTES_PER_PART = 2 << 20
# Opening a file takes about as long as reading this much of it.
_OPENING_BYTES = 10_000
_LOG = logging.getLogger("whenwhere")


@dataclass(frozen=True)
class StagingArea:
    """Holds one role's raw and staged files, as first seen, and stages what has changed."""

    stored: TableFiles
    project_folder: Path
    settings: Settings
    role: str
    shard_count: int
    forgotten: tuple[int, ...]
    # Hashes new files, on this machine.
    threads: Compute
    # Those of an earlier look at the same raw files.
    layouts: KnownLayouts | None = None
    # Of the sensor log. Their keys are among `forgotten`.
    forgotten_periods: tuple[ForgottenPeriod, ...] = ()

    @cached_property
    def inventory(self) -> Inventory:
        """Returns the role's raw files, compared with its manifest."""
        manifest = Manifest.load(self.stored)
        layouts = self.layouts or KnownLayouts(self.stored.cache_folder / LAYOUTS_FILE)
        return Inventory(
            self.project_folder, self.settings, self.role, manifest, self.forgotten, layouts
        )

    @cached_property
    def files(self) -> StagedFiles:
        """Returns the staged files that the settings name."""
        return self._view(self.inventory.manifest.file_groups, self.inventory.configured_files)

    @cached_property
    def is_current(self) -> bool:
        """Returns whether `update` has nothing to do. It hashes new and touched files."""
        manifest = self.inventory.manifest
        dropped = manifest.dropped_contents()
        return not (
            self._changes
            or damaged_files(self.stored, manifest)[0]
            or manifest.to_replace
            or not all(set_aside.is_settled(file, dropped) for file in manifest.files)
            or any(has_expired_rows(group, self._first_date) for group in manifest.file_groups)
            or any(group.form != self._wanted_form for group in manifest.file_groups)
            or manifest.to_read_again
            or (manifest.file_groups and not set(self.forgotten) <= set(manifest.forgotten))
        )

    def has_seen_its_files(self) -> bool:
        """Returns whether the area `is_current`, but False if only hashing a file could tell."""
        return (
            are_hashed(self.stored.cache_folder, self.inventory.stamps.values()) and self.is_current
        )

    def update(self, compute: Compute) -> list[str]:
        """Reads what is new, and commits it in one step. This object is out of date afterwards.

        Returns sentences on the rows that came back, were replaced or are in doubt.
        """
        if self.is_current:
            return []
        manifest = self.inventory.manifest
        damaged, lost = damaged_files(self.stored, manifest)
        again = damaged | set(manifest.to_read_again)
        changes = self._changes_with(again) if again else self._changes
        self._report_damage(damaged, lost - changes.to_remove)
        if changes.to_read:
            announce(f"Reading {self.role}: {_files({f.entry.name for f in changes.to_read})} new")
        batches = list(_grouped(changes.to_read, self._wanted_form.shard_count))
        read = functools.partial(
            read_files, self.stored, self._wanted_form, self.forgotten, self.forgotten_periods
        )
        new = list(track(compute.map(read, batches), "reading", len(batches), "batch"))
        dropped = manifest.dropped_contents()
        old = compute.map(
            functools.partial(
                _revised,
                self.stored,
                self._wanted_form,
                changes.to_remove | self._unconfigured_side_tables,
                changes.updates,
                dropped,
                tuple(set(self.forgotten) - set(manifest.forgotten)),
                self.forgotten_periods,
            ),
            manifest.file_groups,
        )
        file_groups = [file_group for file_group in (*old, *new) if file_group.files]
        files = self._view(file_groups, self._named(file_groups))
        if files.shape is PARTICIPANTS:
            # A wrong table is refused before it takes the place of the last one.
            files.as_roster(self.settings.timezone)
        if self.role == "usage.zones":
            refuse_wrong_zones(files)
        refusals.refuse_mostly_rejected(files)
        refusals.refuse_long_span(files)
        news: list[str] = []
        if files.shape.is_log:
            file_groups, news = self._with_replacements(file_groups, changes)
            files = self._view(file_groups, self._named(file_groups))
            refuse_mixed_kinds(f.name_and_shape for f in files.files if f.contents.rows_valid)
            first_date = files.first_kept_date(self.settings.keep_days)
            expire = functools.partial(without_expired, self.stored, first_date)
            file_groups = [group for group in compute.map(expire, file_groups) if group.files]
            file_groups = merge_small(self.stored, file_groups)
        patterns = {digest(p) for source in self.inventory.sources.values() for p in source.path}
        patterns.update(manifest.patterns)
        Manifest(
            file_groups=file_groups,
            forgotten=self.forgotten,
            patterns=sorted(patterns),
            dropped=dropped,
        ).commit(self.stored)
        return news

    def after_update(self) -> "StagingArea":
        """Returns the area as `update` left it. Raw files that came since wait for a new run."""
        area, manifest = replace(self), Manifest.load(self.stored)
        vars(area)["inventory"] = self.inventory.beside(manifest)
        return area

    def notices(self) -> Iterator[str]:
        """Yields sentences, which name no file, on kept files that are gone or left out."""
        inventory, configured = self.inventory, self.files.files
        present = {file.name for file in configured if file.state == "present"}
        if gone := {file.name for file in configured} - present:
            yield f"{self.role}: {_files(gone)} gone, and the rows are kept"
        rules = {(f.settings or {}).get("rules") for f in configured if f.state == "present"}
        unapplied: dict[str, set[str]] = {}
        for file in (file for file in configured if file.state != "present"):
            keys = inventory.unapplied_settings(file)
            if rules and file.settings is not None and file.settings.get("rules") not in rules:
                keys.add("usage.rules")
            for key in keys:
                unapplied.setdefault(key, set()).add(file.name)
        for key, names in sorted(unapplied.items()):
            yield (
                f"{key} has changed, but {_files(names)} gone or overwritten and cannot be read "
                "again; the rows stay as they were read"
            )
        named = {file.name for file in inventory.configured_files}
        if unnamed := {file.name for file in inventory.manifest.files} - named:
            yield (
                f"{self.role}: {_files(unnamed)} kept, but left out of the tables, since no `path` "
                "in the settings fits"
            )

    @property
    def _wanted_form(self) -> Form:
        """Returns the shards, zone and size of cell for the rows. A side table has one shard."""
        if not SHAPES[self.role].is_log:
            return Form(1, "UTC", None)
        resolution = self.settings.lookup("usage.h3_resolution") if self.role == "usage" else None
        zone = self.settings.timezone
        return Form(self.shard_count, zone, resolution, zone_rules(zone))

    @cached_property
    def _first_date(self) -> dt.date:
        """Returns the first date whose rows `keep_days` keeps."""
        return self.files.first_kept_date(self.settings.keep_days)

    @cached_property
    def _present(self) -> list[Unread]:
        """Hashes the raw files, and returns each with the entry that it would be staged under."""
        hashes = hash_files(self.stored.cache_folder, self.inventory.stamps, self.threads)
        self.inventory.layouts.save()
        return self.inventory.describe(hashes)

    @cached_property
    def _changes(self) -> Changes:
        return self._changes_with(())

    def _changes_with(self, read_again: Collection[int]) -> Changes:
        """Returns the changes to make, if the files with these ids must be read again too."""
        inventory, is_log = self.inventory, SHAPES[self.role].is_log
        return work_out_changes(
            self._present,
            inventory.configured_files,
            inventory.manifest,
            read_again,
            self.forgotten,
            self._first_date,
            is_log,
        )

    @property
    def _unconfigured_side_tables(self) -> set[int]:
        """Returns the ids of a side table's staged files that other files have succeeded."""
        if SHAPES[self.role].is_log or not self.inventory.present:
            return set()
        configured = {file.file_id for file in self.inventory.configured_files}
        return {file.file_id for file in self.inventory.manifest.files} - configured

    def _view(self, file_groups: list[FileGroup], files: list[StagedFile]) -> StagedFiles:
        """Returns these files as `StagedFiles`, with the wholly replaced ones set apart."""
        shape = self.inventory.usage_kind if self.role == "usage" else SHAPES[self.role]
        shard_count, dates = self._wanted_form.shard_count, self.inventory.dates
        counting = [file for file in files if not file.is_replaced]
        replaced = tuple(file for file in files if file.is_replaced)
        return StagedFiles(
            self.stored, file_groups, counting, shape.name, shard_count, dates, replaced=replaced
        )

    def _named(self, file_groups: Sequence[FileGroup]) -> list[StagedFile]:
        """Returns the files of these groups that the settings name, each in its present role."""
        entries = (*self.inventory.configured_files, *(file.entry for file in self._present))
        roles = {file.file_id: file.role for file in reversed(entries)}
        return [
            file.in_role(roles[file.file_id])
            for file_group in file_groups
            for file in file_group.files
            if file.file_id in roles
        ]

    def _report_damage(self, damaged: set[int], lost: set[int]) -> None:
        """Raises if `lost` files cannot be read again, and warns of other `damaged` ones."""
        lost = lost - self._unconfigured_side_tables
        if names := {file.name for file in self.inventory.manifest.files if file.file_id in lost}:
            message = (
                f"{self.stored.published_folder} has lost rows, and {_files(names)} not there to "
                f"be read again, such as {min(names)}. Restore that folder from a backup, or put "
                "the raw files back. To go on without them: `whenwhere run --drop NAME`."
            )
            summary = f"Kept rows of {self.role} are damaged, and {_files(names)} gone."
            raise UserError(summarised(message, summary))
        if damaged:
            _LOG.warning("Some staged rows of %s were damaged, and are read again.", self.role)

    def _with_replacements(
        self, file_groups: list[FileGroup], changes: Changes
    ) -> tuple[list[FileGroup], list[str]]:
        """Returns the file groups with replaced rows set aside, and what the run says of them."""
        manifest, files = self.inventory.manifest, self._named(file_groups)
        dropped = manifest.dropped_contents()
        back = {
            file.file_id: sum(aside.contents.rows_valid for aside in returning.values())
            for file in manifest.files
            if (returning := set_aside.returning(file, dropped))
        }
        changed = {f.file_id for f in files if manifest.commits + 1 in (f.arrival, f.departure)}
        sources = self.inventory.sources.items()
        rules = {
            role: source.new_files for role, source in sources if isinstance(source, KeptSource)
        }
        file_groups = replace_rows(
            self.stored, file_groups, files, {*changed, *back}, manifest.to_replace, rules
        )
        news = [*name_changes(self.role, files, self._named(file_groups), self.project_folder)]
        if back:
            rows = counted(sum(back.values()), "replaced row")
            news.insert(0, impersonal(f"{self.role}: {rows} came back"))
        return file_groups, news


def _revised(
    area: TableFiles,
    form: Form,
    removed: set[int],
    updates: dict[int, dict[str, object]],
    dropped: Collection[int],
    newly_forgotten: tuple[int, ...],
    periods: Sequence[ForgottenPeriod],
    file_group: FileGroup,
) -> FileGroup:
    """Returns a file group in the wanted form, with its entries updated.

    It loses the removed files, the newly forgotten users, and the set-aside rows that are due.
    """
    files = [
        file.model_copy(update=updates[file.file_id]) if file.file_id in updates else file
        for file in file_group.files
    ]
    # The update has already made sure that no rows are lost with these.
    damaged = file_group.damaged_parts(area, verify=False)
    file_group = file_group.without_parts(damaged).model_copy(update={"files": files})
    file_group = without_files(area, file_group, removed)
    if file_group.files and (file_group.form != form or damaged):
        file_group = rewrite(area, file_group, form)
    file_group = set_aside.settle(area, file_group, dropped)
    spent = {file.file_id for file in file_group.files if file.is_replaced and not file.set_aside}
    return without_users(area, without_files(area, file_group, spent), newly_forgotten, periods)


def _grouped(files: Sequence[Unread], shard_count: int) -> Iterator[list[Unread]]:
    """Yields the files of each new group. Small ones share one, to make few Parquet files."""
    ordered = sorted(files, key=lambda file: (file.entry.name, file.entry.file_id))
    sizes = [file.source.path.stat().st_size + _OPENING_BYTES for file in ordered]
    ceiling = max(_MAX_FILE_GROUP_BYTES, _BYTES_PER_PART * shard_count)
    max_bytes = min(max(sum(sizes) / _FILE_GROUPS_PER_RUN, _MIN_FILE_GROUP_BYTES), ceiling)
    group: list[Unread] = []
    total = 0
    for file, size in zip(ordered, sizes, strict=True):
        if group and (total + size > max_bytes or file.entry.shape != group[0].entry.shape):
            yield group
            group, total = [], 0
        group.append(file)
        total += size
    if group:
        yield group


def _files(names: set[str]) -> str:
    """Returns the start of a sentence that counts the names, such as "2 files are"."""
    return "1 file is" if len(names) == 1 else f"{len(names):,} files are"
