"""A part is a file that is never changed, and is checked whenever it is read."""

import functools
import io
import os
import uuid
import zlib
from collections.abc import Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet
from pydantic import BaseModel, ConfigDict

from whenwhere.base.dates import ALL_DATES, DateRange, spanning
from whenwhere.base.errors import UserError
from whenwhere.base.files import make_folder, stamp_of_files, sync

WHOLE = "all"
"""Labels the rows of a table without shards."""
_CHUNK_BYTES = 1 << 20
_ROWS_PER_ROW_GROUP = 122_880
# These columns are stored as their differences.
_RISING = ("line", "time", "local_time", "bin_start")
# These, and floats, have too many values for a dictionary.
_VARIED = ("bytes", "end_time")


class DamageFoundError(UserError):
    """Says that a stored file is damaged. The next run knows it, and mends it if it can."""


class Part(BaseModel):
    """Describes one file of a table: a shard's rows on some dates, or a file beside the rows."""

    model_config = ConfigDict(frozen=True)

    # Its path within the table's folder. Only the table's own rows lie at the top.
    name: str
    # The key of its shard, `WHOLE`, or the name of something that is kept beside the rows.
    label: str
    rows: int = 0
    dates: DateRange = ALL_DATES
    size_bytes: int
    checksum: int
    modified_ns: int

    @property
    def has_table_rows(self) -> bool:
        """Returns whether the part holds rows of the table itself, and so is in its view."""
        return "/" not in self.name

    def is_whole(self, path: Path, *, verify: bool) -> bool:
        """Returns whether the file is as it was written. Without `verify`, an untouched one is."""
        try:
            status = path.stat()
        except FileNotFoundError:
            return False
        is_touched = status.st_mtime_ns != self.modified_ns
        if status.st_size != self.size_bytes:
            return False
        if not (verify or is_touched) or checksum_of(path) == self.checksum:
            return True
        if not is_touched:
            # From now on, even a quick look finds the damage.
            os.utime(path)
        return False


def checksum_of(path: Path) -> int:
    """Returns the CRC-32 of a file. A process reads an untouched file only once for this."""
    return _checksum(path, stamp_of_files(path))


@functools.lru_cache(maxsize=1 << 17)
def _checksum(path: Path, _stamp: tuple[int, ...]) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
    return checksum


def describe_file(
    folder: Path, name: str, label: str, rows: int = 0, dates: DateRange = ALL_DATES
) -> Part:
    """Makes a finished file in a table's folder outlast a power cut, and returns it as a part."""
    sync(path := folder / name)
    status = path.stat()
    return Part(
        name=name,
        label=label,
        rows=rows,
        dates=dates,
        size_bytes=status.st_size,
        checksum=checksum_of(path),
        modified_ns=status.st_mtime_ns,
    )


class PartWriter:
    """Writes a Parquet part that is open only while it grows, since few may be open at once.

    Nothing reads it until an index lists it. With `is_beside`, it is kept out of the table's view.
    """

    def __init__(
        self, folder: Path, label: str, date_column: str = "local_date", *, is_beside: bool = False
    ) -> None:
        self._folder, self._label, self._date_column = folder, label, date_column
        self._name = f"{label}{'/' if is_beside else '-'}{uuid.uuid4().hex[:16]}.parquet"
        self._waiting: list[pa.Table] = []
        self._rows = 0
        self._dates: list[DateRange] = []
        self._bytes = io.BytesIO()
        self._writer: pyarrow.parquet.ParquetWriter | None = None

    def add(self, rows: pl.DataFrame) -> None:
        """Adds rows, which wait in memory until `write` or `finish`."""
        if rows.height and self._date_column in rows:
            dates = rows[self._date_column]
            self._dates.append((dates.min(), dates.max()))  # type: ignore[arg-type]
        # Text is not copied, unless Arrow must write it within lists.
        has_lists = any(dtype.is_nested() for dtype in rows.dtypes)
        self._waiting.append(
            rows.to_arrow(compat_level=None if has_lists else pl.CompatLevel.newest())
        )
        self._rows += rows.height

    def write(self) -> None:
        """Writes the waiting rows to the end of the file."""
        if self._waiting:
            rows, self._waiting = pa.concat_tables(self._waiting), []
            self._writer = self._writer or self._begin(rows.schema)
            self._writer.write_table(rows, _ROWS_PER_ROW_GROUP)
            self._append()

    def finish(self) -> Part:
        """Closes the file, to which rows must have been added, even if none. Returns its part."""
        self.write()
        if self._writer:
            self._writer.close()
        self._append()
        dates = spanning(self._dates or [ALL_DATES])
        return describe_file(self._folder, self._name, self._label, self._rows, dates)

    def _begin(self, schema: pa.Schema) -> pyarrow.parquet.ParquetWriter:
        make_folder((self._folder / self._name).parent)
        rising = [name for name in _RISING if name in schema.names]
        # Arrow knows a column within a list only by its path in the file.
        empty = io.BytesIO()
        pyarrow.parquet.ParquetWriter(empty, schema).close()
        columns = pyarrow.parquet.read_metadata(empty).schema
        paths = [c.path for c in columns if c.physical_type not in ("FLOAT", "DOUBLE")]
        return pyarrow.parquet.ParquetWriter(
            self._bytes,
            schema,
            compression="zstd",
            compression_level=1,
            use_dictionary=[path for path in paths if path not in (*rising, *_VARIED)],
            # Whole numbers of bytes do not rise, but this halves the time of writing them.
            column_encoding=dict.fromkeys(
                (*rising, *(c.path for c in columns if c.path == "bytes" and c.path in paths)),
                "DELTA_BINARY_PACKED",
            ),
            store_schema=False,
        )

    def _append(self) -> None:
        with (self._folder / self._name).open("ab") as file:
            file.write(self._bytes.getvalue())
        self._bytes.seek(0)
        self._bytes.truncate()


def scan_parts(paths: Sequence[Path], schema: pl.Schema) -> pl.LazyFrame:
    """Scans parts, with nulls for any column that an earlier version did not write."""
    if not paths:
        return pl.LazyFrame(schema=schema)
    return pl.scan_parquet(
        list(paths),
        glob=False,
        hive_partitioning=False,
        schema=schema,
        missing_columns="insert",
        extra_columns="ignore",
    )
