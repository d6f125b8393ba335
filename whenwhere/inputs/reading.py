"""The plan for reading one file, what a reader offers, and the errors that it may raise."""

import csv
import datetime as dt
import errno
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Protocol, TypeVar

import fastexcel
import polars as pl
import pyarrow as pa

from whenwhere.base.errors import UserError, summarised, summary_of
from whenwhere.base.fingerprints import digest
from whenwhere.inputs.app_rules.matching import Rule
from whenwhere.inputs.containers.layout import Layout, find_column
from whenwhere.inputs.containers.maps.shapefiles import parts_of
from whenwhere.inputs.containers.streams import MalformedError
from whenwhere.inputs.shapes import Shape
from whenwhere.object_storage.paths import ObjectPath

# Some readers take a member of a zip, as well as a path.
_File_contra = TypeVar("_File_contra", contravariant=True)
UNREADABLE = (
    OSError,
    UnicodeDecodeError,
    pa.ArrowException,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    fastexcel.FastExcelError,
)
BROKEN = "is cut short or damaged"
"""What the UI says of a file that `is_broken`."""


@dataclass(frozen=True)
class ReadPlan:
    """A read plan is everything but a file's bytes that decides which rows come out of it."""

    is_sample: ClassVar[bool] = False

    shape: Shape
    format: str = "table"
    layout: Layout = field(default_factory=Layout)
    fields: dict[str, int] = field(default_factory=dict)
    # Values of every row. They replace any that the file has.
    constants: dict[str, str] = field(default_factory=dict)
    # What the header says of a column: the zone of its times, or the size of its unit in ours.
    zones: dict[str, str] = field(default_factory=dict)
    scales: dict[str, float] = field(default_factory=dict)
    # The names of categories that the file gives by number or by column.
    categories: dict[str, str] = field(default_factory=dict)
    time_format: str | None = None
    input_timezone: str | None = None
    timezone: str = "UTC"
    first_date: dt.date | None = None
    last_date: dt.date | None = None
    h3_resolution: int | None = None
    rules: tuple[Rule, ...] = ()

    def unread_columns(self, header: tuple[str, ...]) -> dict[int, str]:
        """Returns the named columns that are neither a field nor a constant, by position."""
        used = {*self.fields.values(), *(find_column(header, name) for name in self.constants)}
        return {
            at: name.strip() for at, name in enumerate(header) if name.strip() and at not in used
        }


class SamplePlan(ReadPlan):
    """Plans a look at a file's first batch, which need not wait for the file's end.

    Of a recording of over a batch, it may thus keep fixes that only the end shows to be virtual.
    """

    is_sample = True


@dataclass(frozen=True)
class InputFile:
    """Holds a file to read, the setting that names it (`role`), and its `name` in messages."""

    role: str
    name: str
    path: Path
    plan: ReadPlan


class Format(Protocol[_File_contra]):
    """A format is a reader's module. To add one, write it and list it in `formats.FORMATS`."""

    def recognises(self, path: _File_contra) -> bool:
        """Returns whether a file is in this format, from its name and its first bytes."""

    def read(self, path: _File_contra, plan: ReadPlan) -> Iterator[pl.DataFrame]:
        """Yields `line` and any of the shape's columns, `problem`, `skipped` and `repeated`."""


def stamp_of(path: Path) -> str:
    """Returns a file's inode, size and times as a text that changes whenever the file may have."""
    return " ".join(map(_stamp_of_part, parts_of(path)))


def _stamp_of_part(path: Path) -> str:
    if isinstance(path, ObjectPath):
        # An ETag need not differ from that of another object.
        return digest([str(path), path.version])
    status = path.stat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def is_broken(error: BaseException | None) -> bool:
    """Returns whether a file's own bytes caused an error, and not a limit, a setting or a disk."""
    if isinstance(error, UserError):
        return isinstance(error, MalformedError) or is_broken(error.__cause__)
    # A damaged zip can send its reader to a position before its start.
    is_the_systems = isinstance(error, OSError) and error.errno not in (None, errno.EINVAL)
    return isinstance(error, UNREADABLE) and not (is_the_systems or isinstance(error, MemoryError))


def cause_of(error: BaseException) -> str:
    """Returns what is wrong with a file, in words that name nobody, from a reader's error."""
    if summary := summary_of(error.args[0] if error.args else None):
        return summary
    if is_broken(error):
        return f"{BROKEN}."
    if isinstance(error, OSError) and error.errno:
        return f"cannot be read: {os.strerror(error.errno)}."
    return "cannot be read as the settings say."


def file_error(name: str | Path, error: Exception, subject: str = "A file") -> UserError:
    """Returns a reader's error with the file's name before it, and `subject` before its summary."""
    message, cause = f"{name} cannot be read: {error}", cause_of(error)
    if isinstance(error, UserError):
        message = f"{name} {error}"
    elif isinstance(error, UnicodeEncodeError):
        cause = "has a name that is not UTF-8. Rename it."
        message = f"{str(name)!a} {cause}"
    named = UserError(summarised(message, f"{subject} {cause}"))
    named.__cause__ = error
    return named


@contextmanager
def about_file(name: str | Path, setting: str | None = None) -> Iterator[None]:
    """Puts the file's name before the messages of the readers, which do not know it.

    Their summaries get the `setting` that names the file.
    """
    try:
        yield
    except (UserError, *UNREADABLE, UnicodeError) as error:
        raise file_error(name, error, f"A file of {setting}" if setting else "A file") from error
