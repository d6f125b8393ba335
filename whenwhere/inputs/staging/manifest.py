"""The list of what is staged. Replacing it is the one step that commits a change."""

import datetime as dt
import re
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.base.files import replacing
from whenwhere.base.fingerprints import digest
from whenwhere.inputs import shapes
from whenwhere.inputs.staging.checksums import DamageFoundError, checksum_of

MANIFEST_FILE = "manifest.json"
DateRange = tuple[dt.date, dt.date]
ALL_DATES: DateRange = (dt.date.min, dt.date.max)
SET_ASIDE_DAYS = 30
_WITH_CHECKSUM = re.compile(rb'\{"checksum":"(\w{8})",(.*)', re.DOTALL)


class Contents(BaseModel):
    """Sums up one file's stored rows with counts and hashes, by shard and by date."""

    rows_valid: int = 0
    rows_rejected: int = 0
    shard_hashes: dict[int, int] = Field(default_factory=dict)
    # These three are of a log's valid rows. The span is from the first to the last.
    rows_by_date: dict[dt.date, int] = Field(default_factory=dict)
    hashes_by_date: dict[dt.date, int] = Field(default_factory=dict)
    span: tuple[dt.datetime, dt.datetime] | None = None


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
        """Returns a number for the content and its owner, which outlasts renaming and packing."""
        sha256 = self.unpacked_sha256 or self.content_sha256 or self.file_id
        return int(digest([sha256, self.owner_key])[:15], 16)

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
    """Describes a folder of Parquet files, never changed, with the rows of some input files."""

    name: str
    form: Form
    files: list[StagedFile]
    part_bytes: dict[str, int]
    # A group that was written without checksums gets them at the next update.
    part_checksums: dict[str, int] = Field(default_factory=dict)

    def part(self, area: Path, name: str | int) -> Path | None:
        """Returns a shard's file, or that of `rejected` or `unmatched`, once it is found whole.

        An empty part is not written, and gives None.
        """
        if str(name) not in self.part_bytes:
            return None
        path = area / self.name / f"{name}.parquet"
        if not self._is_whole(path, verify=True):
            raise DamageFoundError(
                impersonal("Some kept rows are damaged. The next run reads their files again.")
            )
        return path

    def damaged_parts(self, area: Path, *, verify: bool = True) -> set[str]:
        """Returns the parts that are missing, or are no longer as they were written.

        Without `verify`, only those in which damage has been met before are read.
        """
        paths = (area / self.name / f"{name}.parquet" for name in self.part_bytes)
        suspects = {path.stem for path in (area / self.name).glob("*.suspect")}
        return {p.stem for p in paths if not self._is_whole(p, verify or p.stem in suspects)}

    def unlisting(self, file_ids: Collection[int]) -> Self:
        """Returns the file group without these files' entries. Its parts stay as they are."""
        files = [file for file in self.files if file.file_id not in file_ids]
        return self.model_copy(update={"files": files})

    def with_checksums(self, area: Path) -> Self:
        """Returns the file group with the checksums that format 2 did not write."""
        if self.part_checksums:
            return self
        paths = {name: area / self.name / f"{name}.parquet" for name in self.part_bytes}
        checksums = {name: checksum_of(path) for name, path in paths.items()}
        return self.model_copy(update={"part_checksums": checksums})

    def _is_whole(self, path: Path, verify: bool) -> bool:
        """Returns whether a part has its size and, if `verify`, its checksum. It marks damage."""
        if not path.exists() or path.stat().st_size != self.part_bytes[path.stem]:
            return False
        checksum = self.part_checksums.get(path.stem)
        if not verify or checksum is None or checksum == checksum_of(path):
            return True
        path.with_suffix(".suspect").touch()
        return False


class Manifest(BaseModel):
    """Lists everything that is staged for one role, such as `usage` or `lifelog.labels`."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    file_groups: list[FileGroup] = Field(
        default=[], validation_alias="segments", serialization_alias="segments"
    )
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
    def load(cls, area: Path) -> Self | None:
        """Returns the manifest, or None if there is none. A damaged one raises `UserError`."""
        try:
            text = (area / MANIFEST_FILE).read_bytes()
        except FileNotFoundError:
            return None
        # Format 2 wrote no checksum.
        if (found := _WITH_CHECKSUM.fullmatch(text)) and found[1] != _checksum(found[2]):
            raise unusable_manifest(area, "is damaged")
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise unusable_manifest(area, "is damaged") from None

    def save(self, area: Path) -> None:
        """Writes the manifest, with a checksum, in place of the last one."""
        fields = self.model_dump_json(exclude_defaults=True).encode().removeprefix(b"{")
        with replacing(area / MANIFEST_FILE) as path:
            path.write_bytes(b'{"checksum":"%s",%s' % (_checksum(fields), fields))


def unusable_manifest(area: Path, fault: str) -> UserError:
    """Returns the error that stops a command where the list of kept rows cannot be trusted."""
    message = (
        f"{area / MANIFEST_FILE} {fault}. It lists the kept rows, so nothing was changed. Put a "
        f"backup of the whole folder {area} in its place. If every raw file is still there, you "
        "can instead move that folder away, and the files are read again."
    )
    return UserError(summarised(message, f"The list of the kept rows of {area.name} {fault}."))


def _checksum(text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(text)
