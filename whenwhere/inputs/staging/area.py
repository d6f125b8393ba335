"""One role's staged files, and bringing them up to date with its raw files."""

import datetime as dt
import functools
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from whenwhere.errors import UserError
from whenwhere.files import make_folder, read_cache, write_json
from whenwhere.fingerprints import digest
from whenwhere.inputs.discovery.known_layouts import LAYOUTS_FILE, KnownLayouts
from whenwhere.inputs.discovery.sources import SHAPES
from whenwhere.inputs.shapes import PARTICIPANTS
from whenwhere.inputs.staging import corrections, refusals
from whenwhere.inputs.staging.changes import Changes, damaged_files, work_out_changes
from whenwhere.inputs.staging.forgotten_periods import ForgottenPeriod
from whenwhere.inputs.staging.manifest import Form, Manifest, Segment, StagedFile
from whenwhere.inputs.staging.merging import merge_small
from whenwhere.inputs.staging.overlaps import find_overlaps
from whenwhere.inputs.staging.removal import HASHES_FILE, commit, without_files, without_users
from whenwhere.inputs.staging.retention import first_kept_date, has_expired_rows, without_expired
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.inputs.staging.segments import Unread, read_files, rewrite, sha256_of
from whenwhere.inputs.staging.survey import Survey
from whenwhere.inputs.usage_kinds import refuse_mixed_kinds
from whenwhere.progress import announce, track
from whenwhere.settings import Settings
from whenwhere.shards import Compute
from whenwhere.timezones import zone_rules

_MOST_DIFFERING_SHARE = 0.75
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
        manifest = Manifest.load(self.folder) or Manifest()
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
        return not (
            self._changes
            or self._damaged[0]
            or any(has_expired_rows(segment, self._first_date) for segment in manifest.segments)
            or any(segment.form != self._form for segment in manifest.segments)
            or (manifest.segments and not set(self.forgotten) <= set(manifest.forgotten))
        )

    def has_seen_its_files(self) -> bool:
        """`is_current`, but False at once if a file would have to be hashed."""
        known = read_cache(self.folder / HASHES_FILE)
        return known.keys() >= set(self.survey.stamps.values()) and self.is_current

    def update(self, compute: Compute) -> None:
        """Reads what is new, and commits it in one step. This object is out of date afterwards."""
        if self.is_current:
            return
        changes, manifest = self._changes, self.survey.manifest
        self._report_damage()
        make_folder(self.folder)
        if changes.to_read:
            announce(f"Reading {self.role}: {_files({f.entry.name for f in changes.to_read})} new")
        groups = list(_grouped(changes.to_read, self._form.shard_count))
        read = functools.partial(
            read_files, self.folder, self._form, self.forgotten, self.forgotten_periods
        )
        new = list(track(compute.map(read, groups), "reading", len(groups), "batch"))
        old = compute.map(
            functools.partial(
                _revised,
                self.folder,
                self._form,
                changes.to_remove | self._unclaimed_side_tables,
                changes.states,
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
        if files.shape.is_log:
            segments = self._corrected(files)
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
            ),
        )

    def after_update(self) -> "StagingArea":
        """The area as `update` left it. Raw files that came since are for the next run."""
        area, manifest = replace(self), Manifest.load(self.folder) or Manifest()
        vars(area)["survey"] = self.survey.beside(manifest)
        return area

    def notices(self) -> Iterator[str]:
        """What the user should know of files that are gone. They name no file."""
        survey, claimed = self.survey, self.survey.claimed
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
        if unnamed := {file.name for file in survey.manifest.files} - present - gone:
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
    def _damaged(self) -> tuple[set[int], set[int]]:
        return damaged_files(self.folder, self.survey.manifest)

    @cached_property
    def _changes(self) -> Changes:
        known = read_cache(self.folder / HASHES_FILE)
        hashes = {stamp: known.get(stamp) for stamp in self.survey.stamps.values()}
        new = {stamp: path for path, stamp in self.survey.stamps.items() if not hashes[stamp]}
        found = track(self.threads.map(sha256_of, new.values()), "hashing", len(new), "file")
        hashes |= dict(zip(new, found, strict=True))
        if hashes != known:
            write_json(self.folder / HASHES_FILE, hashes)
        self.survey.layouts.save()
        present = self.survey.describe({stamp: str(sha256) for stamp, sha256 in hashes.items()})
        is_log = SHAPES[self.role].is_log
        claimed, damaged = self.survey.claimed, self._damaged[0]
        return work_out_changes(present, claimed, damaged, self.forgotten, self._first_date, is_log)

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
        return StagedFiles(self.folder, segments, files, shape.name, shard_count, dates)

    def _named(self, segments: Sequence[Segment]) -> list[StagedFile]:
        entries = (*self.survey.claimed, *(file.entry for file in self._changes.to_read))
        roles = {file.file_id: file.role for file in entries}
        return [
            file.in_role(roles[file.file_id])
            for segment in segments
            for file in segment.files
            if file.file_id in roles
        ]

    def _report_damage(self) -> None:
        touched, lost = self._damaged
        lost = lost - self._changes.to_remove - self._unclaimed_side_tables
        if names := {file.name for file in self.survey.manifest.files if file.file_id in lost}:
            raise UserError(
                f"{self.folder} has lost rows, and {_files(names)} not there to be read again, "
                f"such as {min(names)}. Restore that folder from a backup, or put the raw files "
                "back. To go on without them: `whenwhere run --drop NAME`."
            )
        if touched:
            _LOG.warning("Some staged rows of %s were damaged, and are read again.", self.role)

    def _corrected(self, files: StagedFiles) -> list[Segment]:
        """The segments without replaced rows, and without the old files that have none left."""
        changes = self._changes
        old = [file for file in files.files if file.state != "present"]
        new = [file for file in files.files if file.file_id in changes.new]
        pairs = pl.concat([corrections.pair_files(old, new), *self._outdated_copies(files)])
        touched = set(pairs["old_id"])
        segments = []
        for rest in corrections.without_replaced(self.folder, files.segments, pairs):
            emptied = {
                file.file_id
                for file in rest.files
                if not file.contents.rows_valid
                and (file.state == "overwritten" or file.file_id in touched)
            }
            segments.append(without_files(self.folder, rest, emptied))
        return [segment for segment in segments if segment.files]

    def _outdated_copies(self, files: StagedFiles) -> Iterator[pl.DataFrame]:
        """A file that goes is corrected by a later one that covers the same moments.

        Files that came together may be parallel feeds, unless they agree in many of their rows.
        """
        leaving = {f.name: f for f in files.files if self._changes.states.get(f.file_id) == "gone"}
        latest = {file.name: file for file in files.files if file.state != "overwritten"}
        for overlap in find_overlaps(files) if leaving else ():
            agree = overlap.differing_moments <= _MOST_DIFFERING_SHARE * overlap.moments
            for one, other in (overlap[:2], overlap[1::-1]):
                if (old := leaving.get(one)) and (new := latest.get(other)):
                    is_twin = new.arrival == old.arrival and agree and new.state == "present"
                    if new.arrival > old.arrival or is_twin:
                        yield corrections.pair_files([old], [new])


def _revised(
    area: Path,
    form: Form,
    removed: set[int],
    states: dict[int, str],
    newly_forgotten: tuple[int, ...],
    periods: Sequence[ForgottenPeriod],
    segment: Segment,
) -> Segment:
    files = [
        file.model_copy(update={"state": states[file.file_id]}) if file.file_id in states else file
        for file in segment.files
    ]
    segment = without_files(area, segment.model_copy(update={"files": files}), removed)
    if segment.files and (segment.form != form or segment.damaged_parts(area)):
        segment = rewrite(area, segment, form)
    return without_users(area, segment, newly_forgotten, periods)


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
