"""What a table is made from: its inputs, its settings and the code."""

import datetime as dt
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from whenwhere.base.fingerprints import digest


class Provenance(BaseModel):
    """Records what a part was made from, inside its Parquet file, so both change together."""

    inputs: dict[str, str]
    settings: dict[str, Any]
    code: str
    # The files that its builder left in its work folder. They are results, not inputs.
    work_bytes: dict[str, int] = {}
    # For a periodic table: a digest of all that it is made from but the logs' rows, and the rows
    # and hash of each of the logs' dates when it was built.
    basis: str = ""
    log_days: dict[str, dict[dt.date, tuple[int, int]]] = {}
    # By role, the first date that each of its logs had when it was built.
    first_dates: dict[str, dt.date] = {}

    @property
    def fingerprint(self) -> str:
        """Returns a digest of the inputs, settings and code that the part was made from."""
        return digest(self.model_dump(include={"inputs", "settings", "code"}))


def of_parts(parts: Iterable[Provenance]) -> str:
    """Returns the fingerprint of a whole table, from the provenance of its parts."""
    fingerprints = [part.fingerprint for part in parts]
    return fingerprints[0] if len(set(fingerprints)) == 1 else digest(fingerprints)
