"""The `whenwhere` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import logging
import sys
from typing import TextIO

import typer

from whenwhere.base.errors import TransferError, UserError, printable
from whenwhere.base.full_disk import FullDiskError, explaining_full_disk
from whenwhere.pipelines.cli import building, querying, sharing, starting

app = typer.Typer(
    help="Turns phone logs into tables of when, where and how people use their phones.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (starting, building, querying, sharing):
    app.add_typer(group.app)


class _Terminal(logging.StreamHandler[TextIO]):
    """Prints log messages with any characters that a terminal would obey made harmless."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        # A command may list the input files more than once, and warns of each only once.
        if record.levelno < logging.WARNING or record.getMessage() not in self._said:
            self._said.add(record.getMessage())
            super().emit(record)

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main() -> None:
    """Runs a command. A mistake of the user's gets one message, and no traceback."""
    # The entries of thousands of files would otherwise be searched for cycles again and again.
    gc.set_threshold(700_000)
    logging.getLogger("whenwhere").addHandler(_Terminal())
    logging.getLogger("whenwhere.progress").setLevel(logging.INFO)
    try:
        with explaining_full_disk():
            app()
    except (UserError, FullDiskError, TransferError, OSError) as error:
        sys.exit(printable(f"Error: {error}"))
    finally:
        # Nor is the last search worth its tenths of a second.
        atexit.register(gc.freeze)
