"""`keep_days`: the rows of a log's earlier dates are deleted."""

import datetime as dt
from pathlib import Path

import polars as pl

from whenwhere.inputs.staging.manifest import Segment
from whenwhere.inputs.staging.removal import without_files
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.inputs.staging.segments import rewrite
from whenwhere.last_date import first_of_last_days, latest_possible_date


def first_kept_date(files: StagedFiles, keep_days: int | None) -> dt.date:
    """Counts back from the log's last date. Returns `date.min` if every date stays.

    Deleting cannot be undone, so neither a stray nor a date in the future is counted from.
    """
    if not (keep_days and files.shape.is_log):
        return dt.date.min
    last_possible = min(files.plausible_dates[1], latest_possible_date())
    days = {date: day for date, day in files.days.items() if date <= last_possible}
    return first_of_last_days(days, keep_days) if days else dt.date.min


def has_expired_rows(segment: Segment, first_date: dt.date) -> bool:
    """Whether any of its rows is from before that date."""
    return any(min(f.contents.rows_by_date, default=first_date) < first_date for f in segment.files)


def without_expired(area: Path, first_date: dt.date, segment: Segment) -> Segment:
    """The segment without earlier rows, which count as skipped, or gone files with no others."""
    if not has_expired_rows(segment, first_date):
        return segment
    wholly = [
        file
        for file in segment.files
        if max(file.contents.rows_by_date, default=first_date) < first_date
    ]
    segment = without_files(area, segment, {f.file_id for f in wholly if f.state != "present"})
    if not has_expired_rows(segment, first_date):
        return segment

    def keep(rows: pl.DataFrame, _: str) -> pl.DataFrame:
        if "local_date" in rows:
            return rows.filter(pl.col("local_date") >= first_date)
        return rows.filter(~pl.col("file_id").is_in([file.file_id for file in wholly]))

    copy = rewrite(area, segment, segment.form, keep)
    for file, before in zip(copy.files, segment.files, strict=True):
        if file.rows_skipped > before.rows_skipped:
            file.dates_read = first_date, file.dates_read[1]
    return copy
