"""Sets replaced rows aside, brings them back, and deletes them once they have waited.

They stay in their file group under another id, so whatever erases or moves kept rows reaches them.
"""

import datetime as dt
from collections.abc import Collection, Mapping
from pathlib import Path

import polars as pl

from whenwhere.base.database import scan
from whenwhere.inputs.replacement.pairs import row_hash
from whenwhere.inputs.staging.file_groups import rewrite
from whenwhere.inputs.staging.manifest import FileGroup, SetAside, StagedFile
from whenwhere.store.table_files import TableFiles


def set_rows_aside(
    area: TableFiles, file_group: FileGroup, replacers: Mapping[int, Collection[int]], marks: Path
) -> FileGroup:
    """Returns the file group with some rows set aside, from today.

    `replacers` has the keys of the replacing files by the id of the old one. The folder `marks` has
    a folder of Parquet files for each shard, which give each `row` its `set_aside_id`.
    """
    if not any(file.file_id in replacers for file in file_group.files):
        return file_group

    def with_periods(file: StagedFile) -> StagedFile:
        periods = {key: SetAside(since=dt.date.today()) for key in replacers.get(file.file_id, ())}
        return file.model_copy(update={"set_aside": file.set_aside | periods})

    def mark(rows: pl.DataFrame, part: str) -> pl.DataFrame:
        if not (paths := [*(marks / part).glob("*.parquet")]):
            return rows
        hashed = rows.lazy().with_columns(row=row_hash())
        marked = hashed.join(scan(paths), on="row", how="left", maintain_order="left")
        marked = marked.with_columns(file_id=pl.coalesce("set_aside_id", "file_id"))
        return marked.select(rows.columns).collect()

    files = [with_periods(file) for file in file_group.files]
    marked = file_group.model_copy(update={"files": files})
    return rewrite(area, marked, file_group.form, mark, "rows_replaced")


def returning(file: StagedFile, dropped: Collection[int]) -> dict[int, SetAside]:
    """Returns the set-aside rows whose replacer was dropped, or that `--restore` has named."""
    undone = (key for key in file.set_aside if key in dropped or key in file.restored_from)
    return {key: file.set_aside[key] for key in undone}


def is_settled(file: StagedFile, dropped: Collection[int]) -> bool:
    """Returns whether none of the file's set-aside rows is to come back or to be deleted."""
    return not (returning(file, dropped) or any(rows.is_due for rows in file.set_aside.values()))


def settle(area: TableFiles, file_group: FileGroup, dropped: Collection[int]) -> FileGroup:
    """Returns the file group with the returning rows back, and without those that are due."""
    if all(is_settled(file, dropped) for file in file_group.files):
        return file_group
    own_ids: dict[int, int] = {}
    files = []
    for file in file_group.files:
        back = returning(file, dropped)
        own_ids |= {file.set_aside_id(key): file.file_id for key in back}
        kept = {key: rows for key, rows in file.set_aside.items() if key in back or not rows.is_due}
        files.append(file.model_copy(update={"set_aside": kept}))

    def bring_back(rows: pl.DataFrame, _: str) -> pl.DataFrame:
        return rows.with_columns(pl.col("file_id").replace(own_ids))

    rest = file_group.model_copy(update={"files": files})
    return rewrite(area, rest, file_group.form, bring_back, "rows_replaced")
