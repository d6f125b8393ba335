"""The plan for reading one file."""

import csv
import datetime as dt
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import fastexcel
import pyarrow as pa

from whenwhere.errors import UserError
from whenwhere.inputs.app_rules.matching import Rule
from whenwhere.inputs.containers.layout import Layout
from whenwhere.inputs.shapes import Shape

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


@dataclass(frozen=True)
class Reading:
    """Everything but a file's bytes that decides which rows come out of it."""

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


@dataclass(frozen=True)
class InputFile:
    """A file to read. `role` is the setting that names it, and `name` is how messages show it."""

    role: str
    name: str
    path: Path
    reading: Reading


def stamp_of(path: Path) -> str:
    """Changes whenever the file may have."""
    status = path.stat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@contextmanager
def about_file(name: str | Path) -> Iterator[None]:
    """Puts the file's name before the messages of the readers, which do not know it."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{name} {error}") from error
    except UnicodeEncodeError as error:
        raise UserError(f"{str(name)!a} has a name that is not UTF-8. Rename it.") from error
    except (*UNREADABLE, UnicodeError) as error:
        raise UserError(f"{name} cannot be read: {error}") from error
