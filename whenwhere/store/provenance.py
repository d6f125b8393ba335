"""What a table is made from: its inputs, its settings and the code."""

import datetime as dt
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, field_serializer
from pydantic_core import to_jsonable_python

from whenwhere.base.fingerprints import digest


class Provenance(BaseModel):
    """Records what one shard of a table, or all of a table without shards, was made from."""

    inputs: dict[str, str]
    settings: dict[str, Any]
    code: str
    # For a periodic table: a digest of all that it is made from but the logs' rows, and the rows
    # and hash of each of the logs' dates when it was built.
    basis: str = ""
    log_days: dict[str, dict[dt.date, tuple[int, int]]] = {}
    # By role, the first date that each of its logs had when it was built.
    first_dates: dict[str, dt.date] = {}

    @field_serializer("settings", when_used="json")
    def _with_defaults(self, settings: dict[str, Any]) -> object:
        """Keeps the defaults within a section of the settings, though an index omits its own."""
        return to_jsonable_python(settings)

    @property
    def fingerprint(self) -> str:
        """Returns a digest of the inputs, settings and code that the shard was made from."""
        return digest(self.model_dump(include={"inputs", "settings", "code"}))


def of_shards(shards: Iterable[Provenance]) -> str:
    """Returns the fingerprint of a whole table, from the provenance of its shards."""
    fingerprints = [shard.fingerprint for shard in shards]
    return fingerprints[0] if len(set(fingerprints)) == 1 else digest(fingerprints)
