"""What `--drop`, `--replace`, `--restore` and a backfill do to a manifest. Updates do the rest."""

from collections.abc import Sequence

import polars as pl

from whenwhere.base.dates import DateRange
from whenwhere.inputs.staging.file_groups import rewrite
from whenwhere.inputs.staging.manifest import Manifest, StagedFile
from whenwhere.inputs.staging.removal import still_damaged
from whenwhere.store.table_files import TableFiles


def drop_files(area: TableFiles, manifest: Manifest, files: Sequence[StagedFile]) -> None:
    """Deletes the files' rows, and notes their content so that it is not read again."""
    ids = {row_id for file in files for row_id in file.stored}

    def keep(rows: pl.DataFrame, _: str) -> pl.DataFrame:
        return rows.filter(~pl.col("file_id").is_in(list(ids)))

    file_groups = []
    for file_group in manifest.file_groups:
        if any(file.file_id in ids for file in file_group.files):
            damaged = file_group.damaged_parts(area)
            copy = rewrite(area, file_group.without_parts(damaged), file_group.form, keep)
            for file in (file for file in copy.files if file.file_id in ids):
                file.rows_skipped += file.rows_replaced
                file.is_dropped, file.rows_replaced, file.rows_in_doubt = True, 0, 0
            file_group = still_damaged(copy, file_group, damaged)
        file_groups.append(file_group)
    manifest = manifest.model_copy(update={"file_groups": file_groups})
    manifest.model_copy(update={"dropped": manifest.dropped_contents()}).commit(area)


def ask_to_replace(area: TableFiles, manifest: Manifest, files: Sequence[StagedFile]) -> None:
    """Notes that the files are to replace their dates, even where `--restore` has undone that."""
    keys = {file.content_key for file in files}
    manifest = manifest.model_copy(deep=True, update={"to_replace": [*keys, *manifest.to_replace]})
    for file in manifest.files:
        file.restored_from = [key for key in file.restored_from if key not in keys]
    manifest.commit(area)


def restore_files(area: TableFiles, manifest: Manifest, files: Sequence[StagedFile]) -> None:
    """Notes that the files' set-aside rows are to come back, or that they may be read again."""
    ids, undropped = {file.file_id for file in files}, [file for file in files if file.is_dropped]
    manifest = manifest.model_copy(deep=True)
    for file in (file for file in manifest.files if file.file_id in ids):
        file.restored_from = sorted({*file.restored_from, *file.set_aside})
    keys = {file.content_key for file in undropped}
    dropped = {key: rows for key, rows in manifest.dropped.items() if key not in keys}
    entries = {f.file_id for f in manifest.files if f.is_dropped and f.content_key in keys}
    # Dropped files have no rows to take out.
    file_groups = [file_group.unlisting(entries) for file_group in manifest.file_groups]
    manifest.model_copy(update={"file_groups": file_groups, "dropped": dropped}).commit(area)


def ask_to_read_again(area: TableFiles, manifest: Manifest, dates: DateRange) -> None:
    """Notes that the present files with rows on these dates, or with none, are to be read."""
    ids = [
        file.file_id
        for file in manifest.files
        if file.state == "present" and not file.is_dropped
        if any(dates[0] <= date <= dates[1] for date in file.contents.rows_by_date)
        or not file.contents.rows_by_date
    ]
    if ids:
        manifest.model_copy(update={"to_read_again": [*manifest.to_read_again, *ids]}).commit(area)
