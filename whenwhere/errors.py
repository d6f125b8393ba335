"""The error that a user can put right."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the settings, inputs or command. Shown as one message, with no traceback."""


def suggest(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    """A sentence that names the nearest known word or, where none is near, all of them."""
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return otherwise or f"Choose from: {', '.join(by_folded.values())}."
