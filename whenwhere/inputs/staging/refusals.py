"""Refuses staged files, before they are committed, whose rows show that they were misread.

It also names the files that stop no run, though all or much of them is missing from the tables.
"""

import itertools
from collections import Counter
from collections.abc import Sequence

import polars as pl

from whenwhere.base.errors import UserError, counted, summarised
from whenwhere.base.fingerprints import digest
from whenwhere.inputs import limits
from whenwhere.inputs.broken_parts import ENDS_WITHIN_A_LINE, NO_LINE
from whenwhere.inputs.formats import PERSONAL
from whenwhere.inputs.reading import BROKEN
from whenwhere.inputs.staging.inventory import LeftOut
from whenwhere.inputs.staging.manifest import StagedFile
from whenwhere.inputs.staging.rows import StagedFiles

# A smaller file cannot stop a run by itself: one user's two lines may both be broken.
_MIN_ROWS_TO_REFUSE_A_FILE = 100
_ADVICE = {
    "in a known format": " Set time_format, such as '%d/%m/%Y %H:%M'.",
    " text": ' Set encoding, such as "cp1252".',
}
# A device wrote these, so their rejected rows show a fault of that recording and of no setting.
_RECORDINGS = {digest(name) for name in (*PERSONAL, "geolife", "beiwe")}
_FILES_NAMED = 10
Fault = tuple[LeftOut, str]
"""A fault is a file, with the cause that the UI may show, and the fuller one for its owner."""


def refuse_mostly_rejected(files: StagedFiles) -> None:
    """Raises `UserError` if most rows of a source, or of one sizeable file, are rejected."""
    latest = sorted((f for f in files.originals if f.state != "overwritten"), key=lambda f: f.role)
    if any(file.contents.rows_valid for file in files.files):
        latest = [file for file in latest if not _is_recording(file)]
    else:
        for (setting, name, cause), why in _broken_parts(files):
            raise UserError(summarised(f"{name} {why}.", f"A file of {setting} {cause}"))
    # The one row of a broken file is no sign of a wrong setting.
    if any(file.rows_read == file.contents.rows_rejected == 1 for file in latest):
        broken = {fault.name for fault, _ in _broken_parts(files)}
        latest = [file for file in latest if file.name not in broken]
    sources = [list(group) for _, group in itertools.groupby(latest, lambda file: file.role)]
    sizeable = [[file] for file in latest if file.rows_read >= _MIN_ROWS_TO_REFUSE_A_FILE]
    for group in [*sizeable, *sources]:
        if share := _rejected_share(group):
            line, reason, file, role = _commonest_rejection(files, group)
            advice = "".join(text for ending, text in _ADVICE.items() if reason.endswith(ending))
            start = f"{role}: {share} cannot be used. The commonest cause"
            # A reason in a side table may have the name of one of its columns.
            summary = (
                f"{start}: {reason}.{advice}"
                if files.shape.is_log
                else f"{role}: {share} cannot be used."
            )
            raise UserError(
                summarised(f"{start}, as in {file} line {line}: {reason}.{advice}", summary)
            )


def refuse_long_span(files: StagedFiles) -> None:
    """Raises `UserError` if the log spans so many years that a clock or a format is wrong."""
    first, last = files.plausible_dates
    dates = [date for date in files.rows_by_date if first <= date <= last]
    if dates and (dates[-1] - dates[0]).days > 366 * limits.SPAN_YEARS:
        names = {date: f.name for f in files.originals for date in f.contents.rows_by_date}
        ends = (f"{date} (in {names[date]})" for date in (dates[0], dates[-1]))
        rest = (
            f"over the limit of {limits.SPAN_YEARS} years. Set `from` and `to` to its true dates."
        )
        message = f"The log runs from {' to '.join(ends)}, {rest}"
        raise UserError(summarised(message, f"The span of the log is {rest}"))


def faults_in(files: StagedFiles, left_out: Sequence[LeftOut] = ()) -> list[Fault]:
    """Returns the files that were `left_out` unread, and the present ones that proved broken."""
    faults = [(file, file.cause.removesuffix(".")) for file in left_out] + _broken_parts(files)
    for setting, name, _ in _rejections(files, pl.col("reason") == ENDS_WITHIN_A_LINE):
        cause = "ends within a line, so its later rows are missing."
        faults.append((LeftOut(setting, name, cause), cause.removesuffix(".")))
    named = {file.name for file, _ in faults}
    for file in files.originals:
        is_lost = not file.contents.rows_valid and file.name not in named
        is_grave = is_lost or file.rows_read >= _MIN_ROWS_TO_REFUSE_A_FILE
        if is_grave and _is_recording(file) and (share := _rejected_share([file])):
            why = f"has {share} that cannot be used: {_commonest_rejection(files, [file])[1]}"
            faults.append((LeftOut(file.role, file.name, "has mostly invalid rows."), why))
    return faults


def name_faults(faults: Sequence[Fault]) -> str | None:
    """Returns a clause on each file, with a summary that counts them by their source and cause."""
    counts = Counter((file.setting, file.cause) for file in {file for file, _ in faults})
    summary = "; ".join(
        f"{setting}: {counted(count, 'file')} not read in full. "
        f"{'It' if count == 1 else 'Each'} {cause.removesuffix('.')}"
        for (setting, cause), count in sorted(counts.items())
    )
    named = [f"{file.name} {why}" for file, why in faults[:_FILES_NAMED]]
    more = [f"and {len(faults) - _FILES_NAMED:,} more"] * (len(faults) > _FILES_NAMED)
    message = (
        f"{'; '.join(named + more)}. What could not be read is missing from the tables. Mend or "
        "remove each such file, or give a `path` that leaves it out"
    )
    return summarised(message, summary) if faults else None


def _broken_parts(files: StagedFiles) -> list[Fault]:
    """Returns a fault for each part of a present file that could not be read at all."""
    rows = _rejections(files, pl.col("line") == NO_LINE)
    return [(LeftOut(setting, name, f"{BROKEN}."), why) for setting, name, why in rows]


def _rejections(files: StagedFiles, rule: pl.Expr) -> list[tuple[str, str, str]]:
    """Returns the setting, the name and the reason of the present files' rows that meet a rule."""
    ids = [f.file_id for f in files.originals if f.state == "present" and f.contents.rows_rejected]
    if not ids:
        return []
    rows = files.report("rejected").filter(rule, pl.col("file_id").is_in(ids))
    return sorted(rows.select("role", "file", "reason").collect().rows())


def _is_recording(file: StagedFile) -> bool:
    """Returns whether the file is in a format that a device or an app wrote by itself."""
    return (file.settings or {}).get("format") in _RECORDINGS


def _rejected_share(group: Sequence[StagedFile]) -> str | None:
    """Returns a text such as `7 of 9 rows`, if most are rejected and a file is still there."""
    rejected = sum(file.contents.rows_rejected for file in group)
    considered = sum(f.rows_read - f.rows_skipped + f.rows_unmatched for f in group)
    is_wrong = 2 * rejected > considered and any(file.state == "present" for file in group)
    return f"{rejected:,} of {considered:,} rows" if is_wrong else None


def _commonest_rejection(
    files: StagedFiles, group: Sequence[StagedFile]
) -> tuple[int, str, str, str]:
    """Returns the line, reason, file and role of a row with the group's commonest reason."""
    rows = files.report("rejected").filter(pl.col("file_id").is_in([f.file_id for f in group]))
    commonest = rows.filter(pl.col("reason") == pl.col("reason").mode().min())
    return commonest.select("line", "reason", "file", "role").head(1).collect().row(0)
