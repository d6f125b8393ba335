"""What became of every input row."""

import functools
import itertools
from collections.abc import Mapping, Sequence

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import limits
from whenwhere.inputs.staging.fates import (
    all_rows_stand,
    judged_rows,
    rows_in_dates,
    without_repeats,
)
from whenwhere.inputs.staging.manifest import DateRange, StagedFile
from whenwhere.inputs.staging.overlaps import find_overlaps
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.shards import Compute
from whenwhere.tables.inputs import REJECTED_ROWS, USAGE_FILES

# A smaller file cannot stop a run by itself: one user's two lines may both be broken.
_MIN_ROWS_TO_CONDEMN_A_FILE = 100
_LISTED_HOSTS = 1000
_ADVICE = {
    "in a known format": " Set time_format, such as '%d/%m/%Y %H:%M'.",
    " text": ' Set encoding, such as "cp1252".',
}


def account_for(files: StagedFiles, compute: Compute) -> pl.DataFrame:
    """One row per name, over all its versions. Kept rows are counted as they are stored."""
    counts = _count_files(files, compute)
    originals, accounts = {file.file_id for file in files.originals}, []
    for file in sorted(files.files, key=lambda file: file.state != "overwritten"):
        account = {
            "role": file.role,
            "file": file.name,
            "content_sha256": file.content_sha256,
            "is_gone": file.state != "present",
            "rows_read": file.rows_read,
            "rows_duplicate": file.rows_read,
        }
        if file.file_id in originals:
            judged, strays, kept, nobodys = counts.get(file.file_id, (0, 0, 0, 0))
            account |= {
                "rows_kept": kept,
                "rows_skipped": file.rows_skipped + _rows_outside(file, files.dates) + nobodys,
                "rows_duplicate": file.rows_repeated + file.rows_replaced + judged - strays - kept,
                "rows_rejected": file.contents.rows_rejected + strays,
                "rows_unmatched": file.rows_unmatched,
            }
        accounts.append(account)
    by_name = pl.DataFrame(accounts, USAGE_FILES.schema).group_by("role", "file")
    totals = by_name.agg(
        pl.last("content_sha256"),
        pl.all("is_gone"),
        pl.len().alias("versions"),
        pl.sum("^rows_.*$"),
    )
    return USAGE_FILES.conform(totals).sort("role", "file").collect()


def rejected_rows(files: StagedFiles) -> pl.LazyFrame:
    """Those that are invalid, and those that the other rows contradict."""
    shards = () if all_rows_stand(files) else files.shard_numbers
    strays = (judged_rows(files, number).drop_nulls("reason") for number in shards)
    parts = (REJECTED_ROWS.conform(rows).collect().lazy() for rows in strays)
    invalid = REJECTED_ROWS.conform(files.report("rejected"))
    return pl.concat([invalid, *parts]).sort("role", "file", "line", "reason")


def unmatched_hosts(files: StagedFiles) -> pl.LazyFrame:
    """The commonest hosts of the requests that no rule matched."""
    commonest = files.report("unmatched").group_by("host").agg(pl.col("rows").sum())
    return commonest.sort("rows", "host", descending=[True, False]).head(_LISTED_HOSTS)


def name_overlaps(files: StagedFiles) -> str | None:
    """Sentences on the first few pairs of files that cover the same moments."""

    def describe(file: str, other: str, moments: int, differing: int, is_one_export: bool) -> str:
        if (is_one_export or files.shape.identity) and not differing:
            outcome = "Their common rows count once"
        else:
            outcome = f"They differ in {differing:,}, and both count: --drop any outdated one"
        return f"{file} and {other} cover {moments:,} of the same moments. {outcome}"

    return "; ".join(describe(*overlap) for overlap in find_overlaps(files)[:5]) or None


def unlisted_devices(files: StagedFiles) -> dict[str, int]:
    """The rows of each id in a study's files that its table of participants lacks."""
    if not files.roster:
        return {}
    is_listed = pl.col("user_id").is_in(files.roster.periods["device_id"].implode())
    shards = (rows_in_dates(files, number).filter(~is_listed) for number in files.shard_numbers)
    counts = pl.concat(rows.group_by("user_id").len().collect() for rows in shards)
    return dict(counts.sort("user_id").iter_rows())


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


def _rows_outside(file: StagedFile, dates: DateRange) -> int:
    by_date = file.contents.rows_by_date
    return sum(rows for date, rows in by_date.items() if not dates[0] <= date <= dates[1])


def _count_files(files: StagedFiles, compute: Compute) -> Mapping[int, Sequence[int]]:
    """By file: the rows that were judged, the strays among them, the kept ones, and nobody's."""
    if all_rows_stand(files):
        kept = ((f, f.contents.rows_valid - _rows_outside(f, files.dates)) for f in files.originals)
        return {file.file_id: (rows, 0, rows, 0) for file, rows in kept}
    shards = compute.map(functools.partial(_count_shard, files), files.shard_numbers)
    return pl.concat(shards).group_by("file_id").sum().rows_by_key("file_id", unique=True)


def _count_shard(files: StagedFiles, shard_number: int) -> pl.DataFrame:
    judged = judged_rows(files, shard_number)
    counts = judged.group_by("file_id").agg(judged=pl.len(), strays=pl.count("reason"))
    kept = without_repeats(files, judged).group_by("file_id").len("kept")
    counts = counts.join(kept, on="file_id", how="left").with_columns(nobodys=0)
    if files.roster:
        stored = rows_in_dates(files, shard_number)
        held = files.roster.held(stored).group_by("file_id").len("held")
        sizes = stored.group_by("file_id").len().join(held, on="file_id", how="left").fill_null(0)
        nobodys = sizes.select("file_id", nobodys=pl.col("len") - pl.col("held"))
        counts = pl.concat([counts, nobodys], how="diagonal_relaxed")
    return counts.fill_null(0).cast(pl.Int64).collect()
