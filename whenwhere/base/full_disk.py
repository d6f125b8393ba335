"""Recognises a write that found no room, which each library reports in its own way."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from whenwhere.base.errors import UserError, impersonal

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite has a code for a full disk, but reports a quota, or its shared memory, as any failed write.
_SQLITE_WRITES = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")


class FullDiskError(Exception):
    """Reports a write that found no room. It is no `UserError`, which some callers go on after."""


def why_no_room(error: BaseException | None) -> str | None:
    """Returns the system's message if the error, or one behind it, is a write without room."""
    while error is not None:
        if isinstance(error, sqlite3.Error):
            name = getattr(error, "sqlite_errorname", None)
            if name in _SQLITE_WRITES:
                return str(error) if name == "SQLITE_IOERR_WRITE" else os.strerror(errno.ENOSPC)
        # Polars and DuckDB keep only the words. Our own messages may quote a user's text.
        elif not isinstance(error, UserError):
            for reason in map(os.strerror, _NO_ROOM):
                if reason in str(error):
                    return reason
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def explaining_full_disk(advice: str = "Make room on the disk, and try again.") -> Iterator[None]:
    """Turns whatever a write without room has raised into a `FullDiskError`."""
    try:
        yield
    except (FullDiskError, KeyboardInterrupt, SystemExit):
        raise
    # A panic in Polars is no `Exception`.
    except BaseException as error:
        if reason := why_no_room(error):
            message = f"A file could not be written: {reason}. Nothing is lost. {advice}"
            raise FullDiskError(impersonal(message)) from error
        raise
