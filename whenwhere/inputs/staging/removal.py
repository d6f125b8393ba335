"""Takes people, dates or whole files out of what is staged. It needs no raw file or setting."""

import datetime as dt
from collections.abc import Collection, Sequence

import polars as pl

from whenwhere.base.database import scan
from whenwhere.inputs.staging.file_groups import rewrite
from whenwhere.inputs.staging.forgotten_periods import ForgottenPeriod, forgotten_key
from whenwhere.inputs.staging.manifest import FileGroup, Manifest, StagedFile
from whenwhere.inputs.staging.writer import REPORTS, keyed
from whenwhere.store.table_files import TableFiles


def without_files(area: TableFiles, file_group: FileGroup, file_ids: Collection[int]) -> FileGroup:
    """Returns the file group without these files and their rows."""
    rest = file_group.unlisting(file_ids)
    return rewrite(area, rest, rest.form) if 0 < len(rest.files) < len(file_group.files) else rest


def without_users(
    area: TableFiles,
    file_group: FileGroup,
    keys: Collection[int],
    periods: Sequence[ForgottenPeriod],
) -> FileGroup:
    """Returns the file group without these users' files and rows, which count as skipped."""
    theirs = {file.file_id for file in file_group.files if file.owner_key in keys}
    file_group = file_group.unlisting(theirs)
    if not (file_group.files and keys):
        return file_group
    damaged = file_group.damaged_parts(area)
    met = _files_with_users(area, file_group, keys, periods, damaged)
    if not (theirs or met or damaged):
        return file_group

    def keep(rows: pl.DataFrame, part: str) -> pl.DataFrame:
        # Requests to a host that are under no user's key may be anybody's.
        may_be_theirs = pl.col("user_key").is_null() & (part == "unmatched")
        return rows.filter(forgotten_key(rows.columns, keys, periods).is_null() & ~may_be_theirs)

    copy = rewrite(area, file_group.without_parts(damaged), file_group.form, keep)
    for file in copy.files:
        file.forgotten_keys = sorted({*file.forgotten_keys, *met.get(file.file_id, ())})
    if damaged:
        return still_damaged(copy, file_group, damaged)
    # A gone file that was theirs alone may be named after them.
    emptied = {
        file.file_id
        for file in file_group.files
        if file.state != "present" and not met.keys().isdisjoint(file.stored)
    } - {file.file_id for file in copy.files if file.contents.rows_valid or file.set_aside}
    return without_files(area, copy, emptied)


def has_expired_rows(file_group: FileGroup, first_date: dt.date) -> bool:
    """Returns whether any row of the group, set aside or not, is from before `first_date`."""
    return any(min(_dates(file), default=first_date) < first_date for file in file_group.files)


def without_expired(area: TableFiles, first_date: dt.date, file_group: FileGroup) -> FileGroup:
    """Returns the file group without its rows from before `first_date`, which count as skipped.

    A gone file that has no other rows is removed.
    """
    if not has_expired_rows(file_group, first_date):
        return file_group
    wholly = [
        file for file in file_group.files if max(_dates(file), default=first_date) < first_date
    ]
    file_group = without_files(
        area, file_group, {f.file_id for f in wholly if f.state != "present"}
    )
    if not has_expired_rows(file_group, first_date):
        return file_group

    def keep(rows: pl.DataFrame, part: str) -> pl.DataFrame:
        if part == "unmatched":
            # A host without a date may be from any of them.
            return rows.filter(pl.col("date") >= first_date) if "date" in rows else rows.clear()
        if "local_date" in rows:
            return rows.filter(pl.col("local_date") >= first_date)
        return rows.filter(~pl.col("file_id").is_in([file.file_id for file in wholly]))

    copy = rewrite(area, file_group, file_group.form, keep)
    for file, before in zip(copy.files, file_group.files, strict=True):
        if file.rows_skipped > before.rows_skipped:
            file.dates_read = first_date, file.dates_read[1]
    return copy


def _dates(file: StagedFile) -> list[dt.date]:
    """Returns the dates of a file's rows, set aside or not."""
    return [date for contents in file.stored.values() for date in contents.rows_by_date]


def erase_users(
    area: TableFiles, keys: Sequence[int], periods: Sequence[ForgottenPeriod] = ()
) -> None:
    """Erases all forgotten users, given by `keys`, from a role's staged rows. It may be redone."""
    if (manifest := Manifest.load(area)).commits:
        kept = [without_users(area, group, keys, periods) for group in manifest.file_groups]
        manifest.model_copy(update={"file_groups": kept, "forgotten": tuple(keys)}).commit(area)


def erase_as_theirs(area: TableFiles, keys: Collection[int], forgotten: Collection[int]) -> None:
    """Erases the rows under `keys` as those of `forgotten` users. Later files may use the keys."""
    if (manifest := Manifest.load(area)).commits:
        file_groups = [without_users(area, group, keys, ()) for group in manifest.file_groups]
        for file in (file for file_group in file_groups for file in file_group.files):
            if set(file.forgotten_keys) & set(keys):
                file.forgotten_keys = sorted({*file.forgotten_keys} - {*keys} | {*forgotten})
        manifest.model_copy(update={"file_groups": file_groups}).commit(area)


def _files_with_users(
    area: TableFiles,
    file_group: FileGroup,
    keys: Collection[int],
    periods: Sequence[ForgottenPeriod],
    damaged: Collection[str],
) -> dict[int, list[int]]:
    """Returns, by the id that rows carry, those of `keys` that have rows in undamaged parts."""
    met: dict[int, list[int]] = {}
    devices = (period.device_key for period in periods)
    shards = {str(key % file_group.form.shard_count) for key in (*keys, *devices)}
    times = "|time|local_time|is_wall_clock" if periods else ""
    for name in {*REPORTS, *shards}.difference(damaged):
        if path := file_group.part(area, name):
            users = scan([path]).select(
                pl.selectors.matches(f"^(file_id|user_id|user_key{times})$")
            )
            rows = users.unique().collect()
            rows = rows if name in REPORTS else keyed(rows)
            found = rows.select("file_id", key=forgotten_key(rows.columns, keys, periods))
            for file_id, key in found.drop_nulls().unique().iter_rows():
                met.setdefault(file_id, []).append(key)
    return met


def still_damaged(copy: FileGroup, old: FileGroup, damaged: Collection[str]) -> FileGroup:
    """Returns the copy with the damage of the file group that it was made from.

    It must not pass for whole: the next run reads its files again, or says what is lost.
    """
    earlier = {file.file_id: file for file in old.files}
    for file in (file for file in copy.files if not file.is_dropped):
        for contents in earlier[file.file_id].stored.values():
            hashes = contents.shard_hashes.items()
            file.contents.shard_hashes |= {n: value for n, value in hashes if str(n) in damaged}
    # Under a name that no file has, so that the damaged file, which may hold anything, is deleted.
    lost = (old.parts[label] for label in damaged)
    copy.parts |= {p.label: p.model_copy(update={"name": f"{p.name}.lost"}) for p in lost}
    return copy
