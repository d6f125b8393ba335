"""The second kind of evidence: a partition that names a date has had its files exchanged."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

import polars as pl

from whenwhere.inputs.staging.manifest import StagedFile

# Such as dt=2025-03-03, 20250303 or year=2025/month=3/day=3, as whole folders of a path.
_DATE = re.compile(
    r"/(\w+=)?(19|20)\d\d"
    r"((0[1-9]|1[0-2])[0-3]\d|[-_/](\w+=)?(0?[1-9]|1[0-2])[-_/](\w+=)?[0-3]?\d)"
    r"([-_T]?[0-2]\d)?/"
)
_COMPARABLE_SHARE = 2 / 3


class Exchange(NamedTuple):
    """Lists the files that have left a partition, those that came since, and those that stayed."""

    old: list[StagedFile]
    new: list[StagedFile]
    staying: list[StagedFile]


def dated_partition(name: str) -> str | None:
    """Returns the folder of a file, if it or a folder above it is named after a date."""
    folder = f"/{PurePath(name).parent}/"
    return folder if _DATE.search(folder) else None


def exchanges(files: Sequence[StagedFile], changed: Collection[int]) -> Iterator[Exchange]:
    """Yields the partitions that some files have left, and that others have come to since."""
    partitions = defaultdict(list)
    for file in files:
        if partition := dated_partition(file.name):
            partitions[partition].append(file)
    for own in partitions.values():
        gone = [file for file in own if file.state != "present" and file.contents.rows_valid]
        # Format 2 noted no departures.
        departures = [file.departure or file.arrival + 1 for file in gone]
        # Once a part of an exchange is dropped, the other parts no longer make one.
        since = max(departures + [f.arrival + 1 for f in own if f.is_dropped], default=0)
        present = [file for file in own if file.state == "present"]
        new = [file for file in present if file.arrival >= since]
        keys = {file.content_key for file in new}
        old = [file for file in gone if keys.isdisjoint(file.restored_from)]
        if old and new and any(file.file_id in changed for file in (*old, *new)):
            yield Exchange(old, new, [file for file in present if file.arrival < since])


def count_sides(
    rows: pl.DataFrame, old_ids: Collection[int], new_ids: Collection[int]
) -> pl.DataFrame:
    """Returns a shard's old and new rows by minute, and how many of them match by writer.

    `staying` counts the rows that the old files' writers have in any other file.
    """
    is_old, is_new = (pl.col("file_id").is_in(list(ids)) for ids in (old_ids, new_ids))
    sides = {"old_rows": is_old.sum(), "new_rows": is_new.sum()}
    minutes = rows.group_by(minute=pl.col("time").dt.truncate("1m")).agg(**sides)
    writers = rows.group_by("writer").agg(**sides, staying=(~is_old & ~is_new).sum())
    matched = writers.select(
        matched=pl.min_horizontal(*sides).sum(),
        staying=pl.col("staying").filter(pl.col("old_rows") > 0).sum(),
    )
    return pl.concat([minutes, matched], how="diagonal")


def is_comparable(counts: pl.DataFrame) -> bool:
    """Returns whether the new files have about as many rows, of the same users and hours.

    Otherwise they are late rows, other users' parts, or the next hour's files. Rows that stay
    count on both sides, since one batch of late rows does not replace the batch before it.
    """
    sides = [pl.col(name).cast(pl.Int64) for name in ("old_rows", "new_rows")]

    def quartile(rows: pl.Expr, share: float) -> pl.Expr:
        return pl.col("minute").filter(rows.cum_sum() >= share * rows.sum()).first()

    most_rows = pl.max_horizontal(rows.sum() for rows in sides) + pl.sum("staying")
    is_as_large = pl.sum("matched") > _COMPARABLE_SHARE * most_rows
    latest_start = pl.max_horizontal(quartile(rows, 1 / 4) for rows in sides)
    earliest_end = pl.min_horizontal(quartile(rows, 3 / 4) for rows in sides)
    return bool(counts.sort("minute").select(is_as_large & (latest_start <= earliest_end)).item())
