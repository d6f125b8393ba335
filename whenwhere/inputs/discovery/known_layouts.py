"""Remembers what opening each file showed, so that an untouched file is not opened again."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from whenwhere.base.files import write_json
from whenwhere.base.fingerprints import digest
from whenwhere.inputs.containers.layout import Layout
from whenwhere.inputs.reading import stamp_of

LAYOUTS_FILE = "layouts.json"


class _Stored(BaseModel):
    layouts: list[Layout] = []
    # By a digest of the file's path, its stamp, and how it was looked at.
    positions: dict[str, int] = {}


class KnownLayouts:
    """Caches layouts, but not a misfit's: what passes for its header may be a person's row."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._seen: dict[str, Layout] = {}

    @contextmanager
    def layout_of(self, path: Path, method: str, look: Callable[[], Layout]) -> Iterator[Layout]:
        """Yields a file's layout, cached or from `look`, and keeps it if the block ends well.

        `method` changes with any setting or code that decides what `look` finds.
        """
        key = digest([os.fsencode(path).hex(), stamp_of(path), method])
        layout = self._seen.get(key) or self._stored_layouts.get(key) or look()
        yield layout
        self._seen[key] = layout

    def save(self) -> None:
        """Stores the layouts that were asked for, and lets the others go."""
        if self._path and self._seen.keys() != self._stored_layouts.keys():
            distinct = {layout: at for at, layout in enumerate(dict.fromkeys(self._seen.values()))}
            positions = {key: distinct[layout] for key, layout in self._seen.items()}
            layouts = list(map(dataclasses.asdict, distinct))
            write_json(self._path, {"layouts": layouts, "positions": positions})
            self._stored_layouts = dict(self._seen)

    @cached_property
    def _stored_layouts(self) -> dict[str, Layout]:
        try:
            stored = _Stored.model_validate_json(self._path.read_bytes() if self._path else "{}")
            return {key: stored.layouts[at] for key, at in stored.positions.items()}
        except (FileNotFoundError, ValidationError, IndexError):
            return {}
