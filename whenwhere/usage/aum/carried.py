"""What one night hands to the next: rows about users, a few facts, and the next free id."""

import json
import logging
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from whenwhere.base.database import scan
from whenwhere.base.files import make_folder, replacing, sync, write_json
from whenwhere.base.shards import Shard

# The next id is in a folder's name, where damage to the files cannot make it be used again.
_VERSION = re.compile(r"version_(\d+)_next_id_(\d+)")
_FACTS = "facts.json"
_DAMAGE = (FileNotFoundError, ValueError, KeyError, TypeError)
_LOG = logging.getLogger("whenwhere")


@dataclass(frozen=True)
class Carried:
    """Holds one version of what a night's build leaves for the next.

    Only its rows, which have a `user_id`, may say anything of a person.
    """

    parts: list[Path]
    facts: dict[str, Any]

    @classmethod
    def load(cls, folder: Path, what: str) -> Self | None:
        """Reads the folder's latest version. Returns None if it is missing or damaged."""
        *_, version = _latest(folder)
        if version is None:
            return None
        try:
            stored = json.loads((version / _FACTS).read_bytes())
            parts = [part_path(version, number) for number in range(stored["parts"])]
            for path in parts:
                scan([path]).collect()
            return cls(parts, stored["facts"])
        except (*_DAMAGE, pl.exceptions.PolarsError, pl.exceptions.PanicException):
            _LOG.warning("The carried %s were damaged. They are fitted afresh, with new ids.", what)
            return None

    def rows_of(self, user_ids: pl.Series, shard: Shard) -> pl.DataFrame:
        """Returns the carried rows of a shard's users, even if the shards have changed."""
        if shard.total == len(self.parts):
            return scan([self.parts[shard.number]]).collect()
        is_theirs = pl.col("user_id").is_in(user_ids.unique().implode())
        return scan(self.parts).filter(is_theirs).collect()


def next_free_id(folder: Path) -> int:
    """Returns an id above every id that any version in this folder has used."""
    return _latest(folder)[1]


def part_path(version: Path, number: int) -> Path:
    """Returns the file in which a version keeps the rows of one shard."""
    return version / f"{number}.parquet"


def write_part(version: Path, number: int, rows: pl.DataFrame) -> None:
    """Writes one shard's rows into the folder that `next_version` gave."""
    with replacing(part_path(version, number)) as temporary:
        rows.write_parquet(temporary)


@contextmanager
def next_version(
    folder: Path, parts: int, facts: Mapping[str, object], highest_id: int
) -> Iterator[Path]:
    """Yields a folder for the parts, which becomes the latest version if the block ends well."""
    number, next_id, _ = _latest(folder)
    draft = folder / "unfinished"
    shutil.rmtree(draft, ignore_errors=True)
    make_folder(draft)
    yield draft
    write_json(draft / _FACTS, {"parts": parts, "facts": facts})
    version = draft.rename(folder / f"version_{number + 1}_next_id_{max(next_id, highest_id + 1)}")
    sync(folder)
    for earlier in set(folder.glob("version_*/")) - {version}:
        shutil.rmtree(earlier)


def _latest(folder: Path) -> tuple[int, int, Path | None]:
    """Returns the latest version's number, next free id and folder, or (0, 0, None)."""
    names = filter(None, (_VERSION.fullmatch(path.name) for path in folder.glob("*/")))
    return max(((int(n[1]), int(n[2]), folder / n[0]) for n in names), default=(0, 0, None))
