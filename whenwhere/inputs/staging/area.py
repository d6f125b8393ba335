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
from whenwhere.inputs.staging.commits import begin, commit, last_commit
from whenwhere.inputs.staging.forgotten_periods import ForgottenPeriod
from whenwhere.inputs.staging.hashes import are_hashed, hash_files
from whenwhere.inputs.staging.manifest import Form, Manifest, Segment, StagedFile
from whenwhere.inputs.staging.merging import merge_small
from whenwhere.inputs.staging.removal import (
    has_expired_rows,
    without_expired,
    without_files,
    without_users,
)
from whenwhere.inputs.staging.retention import first_kept_date
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.inputs.staging.segments import Unread, read_files, rewrite
from whenwhere.inputs.staging.survey import Survey
from whenwhere.inputs.usage_kinds import refuse_mixed_kinds
from whenwhere.settings import KeptSource, Settings

_SEGMENTS_OF_A_RUN = 16
_LEAST_SEGMENT_BYTES, _MOST_SEGMENT_BYTES = 4 << 20, 256 << 20
# A segment has a Parquet file for each shard, so with many shards it may be larger.
_BYTES_OF_A_PART = 2 << 20
# Opening a file takes about as long as reading this much of it.
_OPENING_BYTES = 10_000
_LOG = logging.getLogger("whenwhere")


@dataclass(frozen=True)
class StagingArea:
    """The folder of one role, such as `usage.pois`, as it is when first looked at."""

    folder: Path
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
    def survey(self) -> Survey:
        """The raw files beside the manifest."""
        manifest = last_commit(self.folder)
        layouts = self.layouts or KnownLayouts(self.folder / LAYOUTS_FILE)
        return Survey(
            self.project_folder, self.settings, self.role, manifest, self.forgotten, layouts
        )

    @cached_property
    def files(self) -> StagedFiles:
        """What is staged, as far as the settings name it."""
        return self._view(self.survey.manifest.segments, self.survey.claimed)

    @cached_property
    def is_current(self) -> bool:
        """Whether `update` has nothing to do. It hashes the files that are new or were touched."""
        manifest = self.survey.manifest
        dropped = manifest.dropped_contents()
        return not (
            self._changes
            or damaged_files(self.folder, manifest, verify=False)[0]
            or manifest.to_replace
            or not all(set_aside.is_settled(file, dropped) for file in manifest.files)
            or any(has_expired_rows(segment, self._first_date) for segment in manifest.segments)
            or any(segment.form != self._form for segment in manifest.segments)
            or any(s.part_bytes and not s.part_checksums for s in manifest.segments)
            or (manifest.segments and not set(self.forgotten) <= set(manifest.forgotten))
        )

    def has_seen_its_files(self) -> bool:
        """`is_current`, but False at once if a file would have to be hashed."""
        return are_hashed(self.folder, self.survey.stamps.values()) and self.is_current

    def update(self, compute: Compute) -> list[str]:
        """Reads what is new, and commits it in one step. This object is out of date afterwards.

        Returns sentences on the rows that came back, were replaced or are in doubt.
        """
        if self.is_current:
            return []
        manifest = self.survey.manifest
        damaged, lost = damaged_files(self.folder, manifest, verify=True)
        changes = self._changes_with(damaged) if damaged else self._changes
        self._report_damage(damaged, lost - changes.to_remove)
        begin(self.folder, manifest)
        if changes.to_read:
            announce(f"Reading {self.role}: {_files({f.entry.name for f in changes.to_read})} new")
        groups = list(_grouped(changes.to_read, self._form.shard_count))
        read = functools.partial(
            read_files, self.folder, self._form, self.forgotten, self.forgotten_periods
        )
        new = list(track(compute.map(read, groups), "reading", len(groups), "batch"))
        dropped = manifest.dropped_contents()
        old = compute.map(
            functools.partial(
                _revised,
                self.folder,
                self._form,
                changes.to_remove | self._unclaimed_side_tables,
                changes.updates,
                dropped,
                tuple(set(self.forgotten) - set(manifest.forgotten)),
                self.forgotten_periods,
            ),
            manifest.segments,
        )
        segments = [segment for segment in (*old, *new) if segment.files]
        files = self._view(segments, self._named(segments))
        if files.shape is PARTICIPANTS:
            # A wrong table is refused before it takes the place of the last one.
            files.as_roster(self.settings.timezone)
        refusals.refuse_mostly_rejected(files)
        refusals.refuse_long_span(files)
        news: list[str] = []
        if files.shape.is_log:
            segments, news = self._with_replacements(segments, changes)
            files = self._view(segments, self._named(segments))
            refuse_mixed_kinds(f.name_and_shape for f in files.files if f.contents.rows_valid)
            first_date = first_kept_date(files, self.settings.keep_days)
            expire = functools.partial(without_expired, self.folder, first_date)
            segments = [segment for segment in compute.map(expire, segments) if segment.files]
            segments = merge_small(self.folder, segments)
        patterns = {digest(p) for source in self.survey.sources.values() for p in source.path}
        patterns.update(manifest.patterns)
        commit(
            self.folder,
            Manifest(
                segments=segments,
                forgotten=self.forgotten,
                patterns=sorted(patterns),
                commits=manifest.commits,
                dropped=dropped,
            ),
        )
        return news

    def after_update(self) -> "StagingArea":
        """The area as `update` left it. Raw files that came since are for the next run."""
        area, manifest = replace(self), last_commit(self.folder)
        vars(area)["survey"] = self.survey.beside(manifest)
        return area

    def notices(self) -> Iterator[str]:
        """What the user should know of files that are gone. They name no file."""
        survey, claimed = self.survey, self.files.files
        present = {file.name for file in claimed if file.state == "present"}
        if gone := {file.name for file in claimed} - present:
            yield f"{self.role}: {_files(gone)} gone, and the rows are kept"
        rules = {(f.settings or {}).get("rules") for f in claimed if f.state == "present"}
        unapplied: dict[str, set[str]] = {}
        for file in (file for file in claimed if file.state != "present"):
            keys = survey.unapplied_settings(file)
            if rules and file.settings is not None and file.settings.get("rules") not in rules:
                keys.add("usage.rules")
            for key in keys:
                unapplied.setdefault(key, set()).add(file.name)
        for key, names in sorted(unapplied.items()):
            yield (
                f"{key} has changed, but {_files(names)} gone or overwritten and cannot be read "
                "again; the rows stay as they were read"
            )
        if unnamed := {f.name for f in survey.manifest.files} - {f.name for f in survey.claimed}:
            yield (
                f"{self.role}: {_files(unnamed)} kept, but left out of the tables, since no `path` "
                "in the settings fits"
            )

    @property
    def _form(self) -> Form:
        if not SHAPES[self.role].is_log:
            return Form(1, "UTC", None)
        resolution = self.settings.lookup("usage.h3_resolution") if self.role == "usage" else None
        zone = self.settings.timezone
        return Form(self.shard_count, zone, resolution, zone_rules(zone))

    @cached_property
    def _first_date(self) -> dt.date:
        return first_kept_date(self.files, self.settings.keep_days)

    @cached_property
    def _present(self) -> list[Unread]:
        hashes = hash_files(self.folder, self.survey.stamps, self.threads)
        self.survey.layouts.save()
        present = self.survey.describe({stamp: packed for stamp, (packed, _) in hashes.items()})
        for file in present:
            file.entry.unpacked_sha256 = hashes[file.stamp][1]
        return present

    @cached_property
    def _changes(self) -> Changes:
        return self._changes_with(())

    def _changes_with(self, damaged: Collection[int]) -> Changes:
        survey, is_log = self.survey, SHAPES[self.role].is_log
        return work_out_changes(
            self._present,
            survey.claimed,
            survey.manifest,
            damaged,
            self.forgotten,
            self._first_date,
            is_log,
        )

    @property
    def _unclaimed_side_tables(self) -> set[int]:
        """A side table has no history: other files under its setting take its place."""
        if SHAPES[self.role].is_log or not self.survey.present:
            return set()
        claimed = {file.file_id for file in self.survey.claimed}
        return {file.file_id for file in self.survey.manifest.files} - claimed

    def _view(self, segments: list[Segment], files: list[StagedFile]) -> StagedFiles:
        shape = self.survey.usage_kind if self.role == "usage" else SHAPES[self.role]
        shard_count, dates = self._form.shard_count, self.survey.dates
        counting = [file for file in files if not file.is_replaced]
        replaced = tuple(file for file in files if file.is_replaced)
        return StagedFiles(
            self.folder, segments, counting, shape.name, shard_count, dates, replaced=replaced
        )

    def _named(self, segments: Sequence[Segment]) -> list[StagedFile]:
        entries = (*self.survey.claimed, *(file.entry for file in self._present))
        roles = {file.file_id: file.role for file in reversed(entries)}
        return [
            file.in_role(roles[file.file_id])
            for segment in segments
            for file in segment.files
            if file.file_id in roles
        ]

    def _report_damage(self, damaged: set[int], lost: set[int]) -> None:
        lost = lost - self._unclaimed_side_tables
        if names := {file.name for file in self.survey.manifest.files if file.file_id in lost}:
            message = (
                f"{self.folder} has lost rows, and {_files(names)} not there to be read again, "
                f"such as {min(names)}. Restore that folder from a backup, or put the raw files "
                "back. To go on without them: `whenwhere run --drop NAME`."
            )
            summary = f"Kept rows of {self.role} are damaged, and {_files(names)} gone."
            raise UserError(summarised(message, summary))
        if damaged:
            _LOG.warning("Some staged rows of %s were damaged, and are read again.", self.role)

    def _with_replacements(
        self, segments: list[Segment], changes: Changes
    ) -> tuple[list[Segment], list[str]]:
        """Returns the segments with the replaced rows set aside, and what the run says of them."""
        manifest, files = self.survey.manifest, self._named(segments)
        dropped = manifest.dropped_contents()
        back = {
            file.file_id: sum(aside.contents.rows_valid for aside in returning.values())
            for file in manifest.files
            if (returning := set_aside.returning(file, dropped))
        }
        changed = {f.file_id for f in files if manifest.commits + 1 in (f.arrival, f.departure)}
        sources = self.survey.sources.items()
        rules = {
            role: source.new_files for role, source in sources if isinstance(source, KeptSource)
        }
        segments = replace_rows(
            self.folder, segments, files, {*changed, *back}, manifest.to_replace, rules
        )
        news = [*name_changes(self.role, files, self._named(segments), self.project_folder)]
        if back:
            rows = counted(sum(back.values()), "replaced row")
            news.insert(0, impersonal(f"{self.role}: {rows} came back"))
        return segments, news


def _revised(
    area: Path,
    form: Form,
    removed: set[int],
    updates: dict[int, dict[str, object]],
    dropped: Collection[int],
    newly_forgotten: tuple[int, ...],
    periods: Sequence[ForgottenPeriod],
    segment: Segment,
) -> Segment:
    files = [
        file.model_copy(update=updates[file.file_id]) if file.file_id in updates else file
        for file in segment.files
    ]
    segment = without_files(area, segment.model_copy(update={"files": files}), removed)
    if segment.files and (segment.form != form or segment.damaged_parts(area)):
        segment = rewrite(area, segment, form)
    segment = set_aside.settle(area, segment, dropped)
    spent = {file.file_id for file in segment.files if file.is_replaced and not file.set_aside}
    segment = without_users(area, without_files(area, segment, spent), newly_forgotten, periods)
    return segment.with_checksums(area) if segment.files else segment


def _grouped(files: Sequence[Unread], shard_count: int) -> Iterator[list[Unread]]:
    """Small files share a segment, so that thousands of them make few Parquet files."""
    ordered = sorted(files, key=lambda file: (file.entry.name, file.entry.file_id))
    sizes = [file.source.path.stat().st_size + _OPENING_BYTES for file in ordered]
    ceiling = max(_MOST_SEGMENT_BYTES, _BYTES_OF_A_PART * shard_count)
    most = min(max(sum(sizes) / _SEGMENTS_OF_A_RUN, _LEAST_SEGMENT_BYTES), ceiling)
    group: list[Unread] = []
    total = 0
    for file, size in zip(ordered, sizes, strict=True):
        if group and (total + size > most or file.entry.shape != group[0].entry.shape):
            yield group
            group, total = [], 0
        group.append(file)
        total += size
    if group:
        yield group


def _files(names: set[str]) -> str:
    return "1 file is" if len(names) == 1 else f"{len(names):,} files are"
