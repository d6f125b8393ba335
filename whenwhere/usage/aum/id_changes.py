"""Counts the pattern or segment ids that a build has kept, added and ended."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from whenwhere.base.files import read_cache, write_json

_EARLIER_IDS = "earlier_ids.json"


class IdChanges(NamedTuple):
    """Counts the ids that a build kept, added and ended.

    `ended` is None where the earlier table had been deleted, as `forget` does.
    """

    kept: int
    new: int
    ended: int | None

    @property
    def are_all_replaced(self) -> bool:
        """Returns whether the earlier table had ids, and none of them is left."""
        return self.kept == 0 and self.ended != 0


def note_earlier_ids(
    work_folder: Path, next_id: int, earlier: pl.DataFrame | None, column: str
) -> None:
    """Saves a table's ids before a build replaces them. A resumed build keeps its first note."""
    if not (path := work_folder / _EARLIER_IDS).exists():
        ids = None if earlier is None else earlier[column].unique().sort().to_list()
        write_json(path, {"column": column, "ids": ids, "next_id": next_id})


def id_changes(work_folder: Path, rows: pl.LazyFrame) -> IdChanges | None:
    """Compares a table's ids with those that its build noted. Returns None if it noted none."""
    if not (noted := read_cache(work_folder / _EARLIER_IDS)):
        return None
    ids = set(rows.select(pl.col(noted["column"]).unique()).collect().to_series())
    # Once the next free id is lost, ids count from 0 again, and the same number is another id.
    kept = {number for number in ids if number < noted["next_id"]}
    if noted["ids"] is None:
        return IdChanges(len(kept), len(ids - kept), None if noted["next_id"] else 0)
    kept &= set(noted["ids"])
    return IdChanges(len(kept), len(ids - kept), len(noted["ids"]) - len(kept))
