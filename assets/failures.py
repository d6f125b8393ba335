"""What Dagster is told of an error. Other accounts can open its UI, so no person is in that."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import dagster as dg

from whenwhere.errors import UserError, counted, summary_of

_INTERRUPTS = (KeyboardInterrupt, SystemExit, GeneratorExit, dg.DagsterExecutionInterruptedError)


class SummarisedFailure(dg.Failure):
    """Dagster records the description alone. The command line shows `error`."""

    def __init__(self, description: str, error: BaseException) -> None:
        super().__init__(description, allow_retries=False)
        self.error = error


@contextmanager
def summarising_errors(what: str, command: str, files: Collection[str] = ()) -> Iterator[None]:
    """Turns any error into a `SummarisedFailure`.

    `what` says what failed, and `command` meets the same error in a terminal. Those of `files`
    that the message names are counted.
    """
    try:
        yield
    except _INTERRUPTS:
        raise
    # A panic in Polars is no `Exception`.
    except BaseException as error:
        try:
            raise SummarisedFailure(_summary(error, what, command, files), error) from None
        except SummarisedFailure as failure:
            # Dagster records the error that was being handled, even after `from None`.
            failure.__context__ = None
            raise


def _summary(error: BaseException, what: str, command: str, files: Collection[str]) -> str:
    if summary := summary_of(error.args[0] if error.args else None):
        return summary
    if named := sum(name in str(error) for name in files):
        cause = f"a problem with {counted(named, 'input file')}"
    elif isinstance(error, UserError):
        cause = "a problem with the input or the settings"
    elif isinstance(error, OSError) and error.errno:
        cause = f"the error “{os.strerror(error.errno)}”"
    else:
        cause = f"an unexpected {type(error).__name__}"
    return f"{what}, because of {cause}. The details may name people: `{command}` gives them."
