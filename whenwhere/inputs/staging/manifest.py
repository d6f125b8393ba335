"""The list of what is staged for one role. It is committed with the index of the staged rows."""

import datetime as dt
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from whenwhere.base.dates import ALL_DATES, DateRange
from whenwhere.base.errors import UserError, summarised
from whenwhere.base.fingerprints import digest
from whenwhere.inputs import shapes
from whenwhere.store.index import Index
from whenwhere.store.parts import WHOLE, Part, PartWriter
from whenwhere.store.staged_log import STAGED_LOG
from whenwhere.store.table_files import DamagedIndexError, TableFiles

SET_ASIDE_DAYS = 30


class Contents(BaseModel):
    """Sums up one file's stored rows with counts and hashes, by shard and by date."""

    rows_valid: int = 0
    rows_rejected: int = 0
    shard_hashes: dict[int, int] = Field(default_factory=dict)
    # These three are of a log's valid rows. The span is from the first to the last.
    rows_by_date: dict[dt.date, int] = Field(default_factory=dict)
    hashes_by_date: dict[dt.date, int] = Field(default_factory=dict)
    span: tuple[dt.datetime, dt.datetime] | None = None
    # The latest end of a usage log's sessions, if it has any.
    last_end: dt.datetime | None = None


class SetAside(BaseModel):
    """Describes the rows of one file that another has replaced, and the date of that run."""

    since: dt.date
    contents: Contents = Field(default_factory=Contents)

    @property
    def is_due(self) -> bool:
        """Returns whether the rows have been set aside long enough to be deleted."""
        return (dt.date.today() - self.since).days > SET_ASIDE_DAYS


class StagedFile(BaseModel):
    """Describes one version of one input file. Its rows carry its `file_id`."""

    file_id: int
    name: str
    role: str
    content_sha256: str
    # Of a compressed log: the hash of what it unpacks to.
    unpacked_sha256: str | None = None
    # Digests of the source's settings by key; None where they are unknown, as in a migrated file.
    settings: dict[str, str] | None
    # A digest of everything else that decided which rows came out of it.
    reader: str
    shape: str
    h3_resolution: int | None = None
    # The key of the user whose file it is, and whose id its name may hold.
    owner_key: int | None = None
    # The date in its path, if its rows have only a time of day.
    path_date: str | None = None
    dates_read: DateRange = ALL_DATES
    state: Literal["present", "gone", "overwritten"] = "present"
    # The commit that first brought its content.
    arrival: int = 0
    # The commit that found it gone or overwritten.
    departure: int = 0
    is_dropped: bool = False
    rows_read: int = 0
    rows_skipped: int = 0
    rows_unmatched: int = 0
    rows_repeated: int = 0
    rows_replaced: int = 0
    # Of the forgotten users who had rows in it.
    forgotten_keys: list[int] = Field(default_factory=list)
    contents: Contents = Field(default_factory=Contents)
    # By the `content_key` of the file that replaced them.
    set_aside: dict[int, SetAside] = Field(default_factory=dict)
    # The `content_key` of each file whose replacing of its rows `--restore` has undone.
    restored_from: list[int] = Field(default_factory=list)
    # The earlier rows that it may have been meant to replace, and when a run said so.
    rows_in_doubt: int = 0
    doubted_on: dt.date | None = None

    @property
    def content_key(self) -> int:
        """Returns a number for the content, owner and date, which outlasts renaming and packing."""
        sha256 = self.unpacked_sha256 or self.content_sha256 or self.file_id
        dated = [self.path_date] if self.path_date else []
        return int(digest([sha256, self.owner_key, *dated])[:15], 16)

    def set_aside_id(self, replacer_key: int) -> int:
        """Returns the id that rows carry in place of `file_id` while they are set aside."""
        return self.file_id ^ replacer_key

    @property
    def stored(self) -> dict[int, Contents]:
        """Returns the summaries of the counting and the set-aside rows, by the id they carry."""
        aside = {self.set_aside_id(key): rows.contents for key, rows in self.set_aside.items()}
        return {self.file_id: self.contents} | aside

    @property
    def is_replaced(self) -> bool:
        """Returns whether later files have replaced all the file's rows."""
        return bool(self.rows_replaced) and not self.contents.shard_hashes

    @property
    def name_and_shape(self) -> tuple[str, shapes.Shape]:
        """Returns the file's name, and the shape that tells which kind of usage log it is."""
        return self.name, getattr(shapes, self.shape)

    def in_role(self, role: str) -> Self:
        """Returns the entry with the `role` of the source that names the file now."""
        return self if role == self.role else self.model_copy(update={"role": role})


class Form(NamedTuple):
    """Holds the settings that stored rows can be converted to without their raw file."""

    shard_count: int
    timezone: str
    h3_resolution: int | None
    # A digest of the zone's offsets, which governments change.
    zone_rules: str = ""


class FileGroup(BaseModel):
    """Describes the parts that hold the rows of some input files, and of no others."""

    form: Form
    files: list[StagedFile]
    # By the number of a shard, or `rejected` or `unmatched`. An empty part is not written.
    parts: dict[str, Part]

    def part(self, area: TableFiles, label: str | int) -> Path | None:
        """Returns the file of one of its parts, once it is found whole, or None if it has none."""
        return area.path(self.parts[str(label)]) if str(label) in self.parts else None

    def damaged_parts(self, area: TableFiles, *, verify: bool = True) -> set[str]:
        """Returns the labels of the parts that are missing, or are no longer as they were written.

        Without `verify`, it reads only those that have been touched.
        """
        return {part.label for part in area.damaged(self.parts.values(), verify=verify)}

    def without_parts(self, labels: Collection[str]) -> Self:
        """Returns the file group without these parts, so that the rest of it can be copied."""
        parts = {label: part for label, part in self.parts.items() if label not in labels}
        return self.model_copy(update={"parts": parts})

    def unlisting(self, file_ids: Collection[int]) -> Self:
        """Returns the file group without these files' entries. Its parts stay as they are."""
        files = [file for file in self.files if file.file_id not in file_ids]
        return self.model_copy(update={"files": files})


class Manifest(BaseModel):
    """Lists everything that is staged for one role, such as `usage` or `lifelog.labels`."""

    file_groups: list[FileGroup] = []
    # The keys of the users whose rows no file group holds.
    forgotten: tuple[int, ...] = ()
    # Digests of the `path` patterns that have had files. They may match none later.
    patterns: list[str] = []
    # Counts up, which tells an older copy of it from the one that the tables were built from.
    commits: int = 0
    # The rows of each dropped file, by its `content_key`. They outlast the file's entry.
    dropped: dict[int, int] = {}
    # The `content_key` of each file that `--replace` has named since the last update.
    to_replace: list[int] = []
    # The `file_id` of each file that a backfill has asked to be read again since then.
    to_read_again: list[int] = []

    @property
    def files(self) -> list[StagedFile]:
        """Returns every staged file, whether or not the settings name it now."""
        return [file for file_group in self.file_groups for file in file_group.files]

    def dropped_contents(self) -> dict[int, int]:
        """Returns `dropped` with the files that are marked so, unless a copy of them is kept."""
        if not (marked := {f.content_key: f.rows_read for f in self.files if f.is_dropped}):
            return self.dropped
        kept = {file.content_key for file in self.files if not file.is_dropped}
        return self.dropped | {key: rows for key, rows in marked.items() if key not in kept}

    @classmethod
    def load(cls, area: TableFiles) -> Self:
        """Returns the manifest, which is empty before the first commit.

        It raises if that is missing, damaged or outdated, since a commit would delete kept rows.
        """
        try:
            index = area.trusted_index()
        except DamagedIndexError as error:
            message = (
                f"{error.path} {error.fault}. It lists the kept rows, so nothing was changed. Put "
                f"a backup of {area.store_folder} in its place. If every raw file is still there, "
                f"you can instead move {error.path.parent} away, and the files are read again."
            )
            summary = f"The list of the kept rows in {area.name} {error.fault}."
            raise UserError(summarised(message, summary)) from None
        parts = {part.name: part for part in index.all_parts}
        groups = [
            group | {"parts": {parts[name].label: parts[name] for name in group["parts"]}}
            for group in index.facts.get("file_groups", ())
        ]
        return cls.model_validate(index.facts | {"file_groups": groups, "commits": index.commits})

    def commit(self, area: TableFiles) -> None:
        """Makes this the role's manifest, less its empty file groups, and deletes other work."""
        kept = [file_group for file_group in self.file_groups if file_group.files]
        manifest = self.model_copy(update={"file_groups": kept})
        facts = manifest.model_dump(mode="json", exclude_defaults=True, exclude={"commits"})
        parts: dict[str, list[Part]] = {}
        for file_group, described in zip(kept, facts.get("file_groups", ()), strict=True):
            described["parts"] = [part.name for part in file_group.parts.values()]
            for label, part in file_group.parts.items():
                parts.setdefault(label, []).append(part)
        if not any(part.has_table_rows for own in parts.values() for part in own):
            parts[WHOLE] = [_empty_part(area)]
        shard_count = max((file_group.form.shard_count for file_group in kept), default=1)
        area.commit(Index(shard_count=shard_count, parts=parts, facts=facts))
        shutil.rmtree(area.scratch_folder, ignore_errors=True)


def _empty_part(area: TableFiles) -> Part:
    """Writes a part with no rows, since a view of the staged rows needs a file."""
    writer = PartWriter(area.pending_folder, WHOLE)
    writer.add(STAGED_LOG.to_frame())
    return writer.finish()
