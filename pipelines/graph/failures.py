"""What Dagster is told of an error. Other accounts can open its UI, so no person is in that."""

import logging
import os
import re
import tomllib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
import duckdb
from pydantic import ValidationError

from whenwhere.base.errors import UserError, counted, summary_of
from whenwhere.base.full_disk import explaining_full_disk
from whenwhere.pipelines.graph.shown_commands import with_folder
from whenwhere.settings import Settings
from whenwhere.settings.loading import SETTINGS_FILE

_INTERRUPTS = (KeyboardInterrupt, SystemExit, GeneratorExit, dg.DagsterExecutionInterruptedError)


class SummarisedFailure(dg.Failure):
    """Gives Dagster a description that names nobody, and keeps `error` for the command line."""

    def __init__(self, description: str, error: BaseException) -> None:
        super().__init__(description, allow_retries=False)
        self.error = error


@contextmanager
def summarising_errors(
    what: str, command: str, folder: Path, files: Collection[str] = ()
) -> Iterator[None]:
    """Turns any error into a `SummarisedFailure`.

    `what` says what failed, and `command` meets the same error in a terminal, once it is given the
    project's `folder`. Those of `files` that the message names are counted.
    """
    try:
        with explaining_full_disk():
            yield
    except _INTERRUPTS:
        raise
    # A panic in Polars is no `Exception`.
    except BaseException as error:
        description = with_folder(_summary(error, what, command, files), folder)
        try:
            raise SummarisedFailure(description, error) from None
        except SummarisedFailure as failure:
            # Dagster records the error that was being handled, even after `from None`.
            failure.__context__ = None
            raise


@contextmanager
def impersonal_warnings(folder: Path) -> Iterator[None]:
    """Leaves the values out of our warnings, for an instance that keeps what a run prints."""

    def leave_out_values(record: logging.LogRecord) -> bool:
        if record.args:
            bare = re.sub("%[a-z]", "…", record.msg)
            record.msg = with_folder(f"{bare} (`whenwhere run` says more.)", folder)
            record.args = ()
        return True

    log = logging.getLogger("whenwhere")
    log.addFilter(leave_out_values)
    try:
        yield
    finally:
        log.removeFilter(leave_out_values)


def _summary(error: BaseException, what: str, command: str, files: Collection[str]) -> str:
    """Returns a description of an error that names no person, with a command for the details."""
    message = error.args[0] if error.args else None
    if summary := summary_of(message):
        ending = "tries it in a terminal" if summary == message else "gives the details"
        return f"{what}: {summary.removesuffix('.')}. `{command}` {ending}."
    if mistake := _mistake_in_settings(error.__cause__):
        return f"{SETTINGS_FILE} {mistake}. `{command}` gives the details."
    if named := sum(name in str(error) for name in files):
        cause = f"a problem with {counted(named, 'input file')}"
    elif isinstance(error, UserError):
        cause = "a problem with the input or the settings"
    elif isinstance(error, MemoryError | duckdb.OutOfMemoryException):
        return f"{what}, because the memory ran out. Set more `shards`, or fewer `threads`."
    elif isinstance(error, OSError) and error.errno:
        cause = f"the error “{os.strerror(error.errno)}”"
    else:
        cause = f"an unexpected {type(error).__name__}"
    return f"{what}, because of {cause}. The details may name people: `{command}` gives them."


def _mistake_in_settings(cause: BaseException | None) -> str | None:
    """Describes a mistake in the settings, or returns None if `cause` is another error.

    Values may name people, and so may keys that the user chose. Only our own keys are shown.
    """
    if isinstance(cause, tomllib.TOMLDecodeError):
        return " ".join(
            ["is not valid TOML", *re.findall(r"\(at line \d+, column \d+\)$", str(cause))]
        )
    if not (isinstance(cause, ValidationError) and cause.title == Settings.__name__):
        return None
    schema = Settings.model_json_schema()
    ours = {
        key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())
    }
    mistakes = []
    for found in cause.errors():
        key = ".".join(str(part) for part in found["loc"] if part in ours) or "its top level"
        # Pydantic's own messages hold no value, unlike those of our validators.
        mistakes.append(key if found["type"] == "value_error" else f"{key} ({found['msg']})")
    return f"has a mistake in {', '.join(mistakes)}"
