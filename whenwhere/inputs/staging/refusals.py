"""Refuses staged files, before they are committed, whose rows show that they were misread."""

import itertools

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import limits
from whenwhere.inputs.staging.rows import StagedFiles

# A smaller file cannot stop a run by itself: one user's two lines may both be broken.
_MIN_ROWS_TO_CONDEMN_A_FILE = 100
_ADVICE = {
    "in a known format": " Set time_format, such as '%d/%m/%Y %H:%M'.",
    " text": ' Set encoding, such as "cp1252".',
}


def refuse_mostly_rejected(files: StagedFiles) -> None:
    """Most rows of a source, or of one sizeable file, do not fail unless something is wrong."""
    latest = sorted((f for f in files.originals if f.state != "overwritten"), key=lambda f: f.role)
    sources = [list(group) for _, group in itertools.groupby(latest, lambda file: file.role)]
    sizeable = [[file] for file in latest if file.rows_read >= _MIN_ROWS_TO_CONDEMN_A_FILE]
    for group in [*sizeable, *sources]:
        rejected = sum(file.contents.rows_rejected for file in group)
        considered = sum(f.rows_read - f.rows_skipped + f.rows_unmatched for f in group)
        if 2 * rejected > considered and any(file.state == "present" for file in group):
            ids = [file.file_id for file in group]
            rows = files.report("rejected").filter(pl.col("file_id").is_in(ids))
            commonest = rows.filter(pl.col("reason") == pl.col("reason").mode().min())
            first = commonest.select("line", "reason", "file", "role").head(1).collect()
            line, reason, file, role = first.row(0)
            advice = "".join(text for ending, text in _ADVICE.items() if reason.endswith(ending))
            raise UserError(
                f"{role}: {rejected:,} of {considered:,} rows cannot be used. The commonest cause, "
                f"as in {file} line {line}: {reason}.{advice}"
            )


def refuse_long_span(files: StagedFiles) -> None:
    """No phone log is that long, so a clock or a time format is wrong."""
    first, last = files.plausible_dates
    dates = [date for date in files.rows_by_date if first <= date <= last]
    if dates and (dates[-1] - dates[0]).days > 366 * limits.SPAN_YEARS:
        names = {date: f.name for f in files.originals for date in f.contents.rows_by_date}
        ends = (f"{date} (in {names[date]})" for date in (dates[0], dates[-1]))
        raise UserError(
            f"The log runs from {' to '.join(ends)}, over the limit of {limits.SPAN_YEARS} years. "
            "Set `from` and `to` to its true dates."
        )
