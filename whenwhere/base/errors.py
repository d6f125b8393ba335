"""The error that a user can put right, and how much of a message the UI may show."""

import difflib
import re
from collections.abc import Iterable


class UserError(Exception):
    """Reports a mistake in the settings, inputs or command: one message, and no traceback."""


class TransferError(Exception):
    """Reports a failed download. It is no `UserError`, which would be put down to the file."""


class _Summarised(str):
    """Carries a message's summary for the UI. Text made from it is a plain `str`, with none."""

    summary: str


def summarised(message: str, summary: str) -> str:
    """Attaches to an error's or a check's message the summary that the UI shows in its place."""
    text = _Summarised(message)
    text.summary = summary
    return text


def impersonal(message: str) -> str:
    """Lets the UI show a message whole. It must have no id, position, file name or input text."""
    return summarised(message, message)


def summary_of(message: object) -> str | None:
    """Returns what the UI may show of a message, or None if the message has no summary."""
    return message.summary if isinstance(message, _Summarised) else None


def printable(text: str) -> str:
    """Replaces control characters, so that names from a file cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def counted(count: int, noun: str) -> str:
    """Returns a count with its noun, such as `1 file` or `2,000 files`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggest(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """Returns a sentence that names the nearest known word or, where none is near, all of them."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return otherwise or f"Choose from: {', '.join(by_folded.values())}."
