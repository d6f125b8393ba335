"""The list of what is staged. Replacing it is the one step that commits a change."""

import datetime as dt
from pathlib import Path
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field, ValidationError

from whenwhere.files import replacing
from whenwhere.inputs import shapes

MANIFEST_FILE = "manifest.json"
DateRange = tuple[dt.date, dt.date]
ALL_DATES: DateRange = (dt.date.min, dt.date.max)


class Contents(BaseModel):
    """A summary of one file's stored rows."""

    rows_valid: int = 0
    rows_rejected: int = 0
    shard_hashes: dict[int, int] = Field(default_factory=dict)
    # These three are of a log's valid rows. The span leaves out a thin scatter at either end.
    rows_by_date: dict[dt.date, int] = Field(default_factory=dict)
    hashes_by_date: dict[dt.date, int] = Field(default_factory=dict)
    span: tuple[dt.datetime, dt.datetime] | None = None


class StagedFile(BaseModel):
    """One version of one input file. Its rows carry its `file_id`."""

    file_id: int
    name: str
    role: str
    content_sha256: str
    # Digests of the source's settings by key; None if format 1, which kept none, staged it.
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
    is_dropped: bool = False
    rows_read: int = 0
    rows_skipped: int = 0
    rows_unmatched: int = 0
    rows_repeated: int = 0
    rows_replaced: int = 0
    # Of the forgotten users who had rows in it.
    forgotten_keys: list[int] = Field(default_factory=list)
    contents: Contents = Field(default_factory=Contents)

    @property
    def name_and_shape(self) -> tuple[str, shapes.Shape]:
        """What tells the kind of a usage file."""
        return self.name, getattr(shapes, self.shape)

    def in_role(self, role: str) -> Self:
        """As the file of the source that names it now."""
        return self if role == self.role else self.model_copy(update={"role": role})


class Form(NamedTuple):
    """The settings that stored rows can be brought to without their raw file."""

    shard_count: int
    timezone: str
    h3_resolution: int | None
    # A digest of the zone's offsets, which governments change.
    zone_rules: str = ""


class Segment(BaseModel):
    """A folder of Parquet files with the rows of some input files. It is never changed."""

    name: str
    form: Form
    files: list[StagedFile]
    part_bytes: dict[str, int]

    def part(self, area: Path, name: str | int) -> Path | None:
        """A shard's file, or that of `rejected` or `unmatched`. An empty one is not written."""
        return area / self.name / f"{name}.parquet" if str(name) in self.part_bytes else None

    def damaged_parts(self, area: Path) -> set[str]:
        """Those that are missing, or no longer of their size."""
        paths = {name: area / self.name / f"{name}.parquet" for name in self.part_bytes}
        return {
            name
            for name, path in paths.items()
            if not path.exists() or path.stat().st_size != self.part_bytes[name]
        }


class Manifest(BaseModel):
    """Everything that is staged for one role, such as `usage` or `lifelog.labels`."""

    segments: list[Segment] = []
    # The keys of the users whose rows no segment holds.
    forgotten: tuple[int, ...] = ()
    # Digests of the `path` patterns that have had files. They may match none later.
    patterns: list[str] = []
    # Counts up, which tells an older copy of it from the one that the tables were built from.
    commits: int = 0

    @property
    def files(self) -> list[StagedFile]:
        """Every staged file, whether or not the settings name it now."""
        return [file for segment in self.segments for file in segment.files]

    @classmethod
    def load(cls, area: Path) -> Self | None:
        """None if it is missing or damaged."""
        try:
            return cls.model_validate_json((area / MANIFEST_FILE).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def save(self, area: Path) -> None:
        """Commits it."""
        with replacing(area / MANIFEST_FILE) as path:
            path.write_text(self.model_dump_json(exclude_defaults=True), encoding="utf-8")
