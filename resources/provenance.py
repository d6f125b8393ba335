"""What a table is made from: its inputs, its settings and the code."""

import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pydantic_core
from pydantic import BaseModel

import whenwhere

_ROOT = Path(whenwhere.__file__).parents[1]
_GRAPHS = {"usage", "lifelog", "report"}


def digest(value: object) -> str:
    return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()[:24]


class Provenance(BaseModel):
    """Stored inside each Parquet file, so that it is replaced together with the rows."""

    inputs: dict[str, str]
    settings: dict[str, Any]
    code: str

    @property
    def fingerprint(self) -> str:
        return digest(self)


def of_parts(parts: Iterable[Provenance]) -> str:
    """The fingerprint of a whole table."""
    fingerprints = [part.fingerprint for part in parts]
    return fingerprints[0] if len(set(fingerprints)) == 1 else digest(fingerprints)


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
