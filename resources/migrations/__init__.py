"""Brings a store of an earlier format to the present one, a step at a time.

A step reads one released format and writes the next with code of its own, so that it stays as it
is when today's classes change. It can be repeated after a kill, and it writes the new number into
`state.json` last. For a new format, add a step to `STEPS` and raise `FORMAT_VERSION`.
"""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from whenwhere.base.files import read_cache
from whenwhere.resources.ledger import Ledger
from whenwhere.resources.migrations import format_1_to_2, format_2_to_3
from whenwhere.store.state import STATE_FILE

_LOG = logging.getLogger("whenwhere")


class Migration(NamedTuple):
    """A migration is the step from the format `from_version` to the next."""

    from_version: int
    # Tells a store of that format by its other files, where `state.json` is lost.
    recognises: Callable[[Path], bool]
    # Takes the store, the time zone in the settings, the forgotten users' keys and the ledger.
    apply: Callable[[Path, str, Sequence[int], Ledger], None]


STEPS = (
    Migration(1, format_1_to_2.is_format_1, format_1_to_2.migrate),
    Migration(2, format_2_to_3.is_format_2, format_2_to_3.migrate),
)


def due_steps(store: Path) -> list[Migration]:
    """Returns the steps that the store still needs, in order. It changes nothing."""
    version = read_cache(store / STATE_FILE).get("format_version")
    if not isinstance(version, int):
        version = next((step.from_version for step in STEPS if step.recognises(store)), None)
    return [step for step in STEPS if version is not None and step.from_version >= version]


def migrate_store(store: Path, timezone: str, forgotten: Sequence[int], ledger: Ledger) -> None:
    """Applies the steps that the store still needs. Hold the project's lock."""
    for step in due_steps(store):
        _LOG.warning("Bringing %s to format %d.", store, step.from_version + 1)
        step.apply(store, timezone, forgotten, ledger)
