"""Short names for a value, or for the code, that change when it does."""

import functools
import hashlib
from pathlib import Path

import pydantic_core

_ROOT = Path(__file__).parents[1]
_GRAPHS = {"usage", "lifelog", "report"}


def digest(value: object) -> str:
    """Of anything that Pydantic can write as JSON."""
    return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()[:24]


@functools.cache
def code_fingerprint(graph: str | None) -> str:
    """Of the code that a graph's tables can depend on; with None, the code that reads files."""
    unrelated = {"simulator", "setup", *(_GRAPHS - {graph})}
    files = sorted(
        path.relative_to(_ROOT)
        for pattern in (
            "whenwhere/**/*.py",
            "assets/**/*.py",
            "sql/**/*.sql",
            "whenwhere/**/*.html",
        )
        for path in _ROOT.glob(pattern)
    )
    related = (file for file in files if unrelated.isdisjoint(file.with_suffix("").parts))
    return digest([(_ROOT / file).read_text(encoding="utf-8") for file in related])


def reader_version() -> str:
    """Raw files that are still there are read again when it changes."""
    return code_fingerprint(None)
