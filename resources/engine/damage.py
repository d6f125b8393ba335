"""Parquet files of the store that open, but whose rows cannot be read."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet

from whenwhere.base.errors import impersonal
from whenwhere.base.full_disk import why_no_room
from whenwhere.inputs.staging.checksums import DamageFoundError
from whenwhere.resources.project import Project

_READING_ERRORS = (
    pl.exceptions.ComputeError,
    pl.exceptions.PanicException,
    duckdb.Error,
    pyarrow.ArrowException,
    OSError,
)


def set_aside_unreadable(paths: Iterable[Path]) -> bool:
    """Swaps each unreadable file for an empty one, which counts as damaged. Tells if any was."""
    unreadable = [path for path in paths if path.exists() and not _is_readable(path)]
    for path in unreadable:
        path.replace(path.with_suffix(".damaged"))
        path.touch()
    return bool(unreadable)


@contextmanager
def looking_for_damage(project: Project) -> Iterator[None]:
    """Reads the whole store for a damaged file, after an error that one could have caused."""
    try:
        yield
    except _READING_ERRORS as error:
        is_the_system = (isinstance(error, OSError) and error.errno) or why_no_room(error)
        files = project.store.glob("tables/*/*.parquet")
        if is_the_system or not set_aside_unreadable(files):
            raise
        message = "A stored file was damaged. The next run builds it again."
        raise DamageFoundError(impersonal(message)) from error


def _is_readable(path: Path) -> bool:
    try:
        # An empty one is already known to be damaged.
        if path.stat().st_size:
            with pyarrow.parquet.ParquetFile(path) as file:
                return sum(map(len, file.iter_batches())) == int(file.metadata.num_rows)
    except (OSError, pyarrow.ArrowException) as error:
        if getattr(error, "errno", None):
            raise
        return False
    return True
