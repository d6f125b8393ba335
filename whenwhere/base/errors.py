"""The error that a user can put right, and how much of a message the UI may show."""

import difflib
import re
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the settings, inputs or command. Shown as one message, with no traceback."""


class _Summarised(str):
    """Text that is made from this is a plain `str` again, which the UI does not show."""

    summary: str


def summarised(message: str, summary: str) -> str:
    """An error's or a check's message, with what the UI shows in its place, such as a count."""
    text = _Summarised(message)
    text.summary = summary
    return text


def impersonal(message: str) -> str:
    """A message that the UI may show whole: it has no id, position, file name or input text."""
    return summarised(message, message)


def summary_of(message: object) -> str | None:
    """What the UI may show of a message. By default, that is nothing."""
    return message.summary if isinstance(message, _Summarised) else None


def printable(text: str) -> str:
    """Names from a file must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def counted(count: int, noun: str) -> str:
    """Such as `1 file` or `2,000 files`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def suggest(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence that names the nearest known word or, where none is near, all of them."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return otherwise or f"Choose from: {', '.join(by_folded.values())}."
