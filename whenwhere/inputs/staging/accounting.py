"""What became of every input row."""

import functools
from collections.abc import Mapping, Sequence

import polars as pl

from whenwhere.base.shards import Compute
from whenwhere.inputs.staging.manifest import DateRange, StagedFile
from whenwhere.inputs.staging.overlaps import find_overlaps
from whenwhere.inputs.staging.row_status import (
    all_rows_stand,
    judged_rows,
    rows_in_dates,
    without_repeats,
)
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.tables.inputs import REJECTED_ROWS, USAGE_FILES

_LISTED_HOSTS = 1000


def account_for(files: StagedFiles, compute: Compute) -> pl.DataFrame:
    """Returns one row for each file's name, which counts the rows of all its versions by status."""
    counts = _count_files(files, compute)
    originals, accounts = {file.file_id for file in files.originals}, []
    for file in sorted(
        [*files.replaced, *files.files], key=lambda file: file.state != "overwritten"
    ):
        account = {
            "role": file.role,
            "file": file.name,
            "content_sha256": file.content_sha256,
            "is_gone": file.state != "present",
            "rows_read": file.rows_read,
            "rows_replaced" if file.is_replaced else "rows_duplicate": file.rows_read,
        }
        if file.file_id in originals:
            judged, strays, kept, nobodys = counts.get(file.file_id, (0, 0, 0, 0))
            account |= {
                "rows_kept": kept,
                "rows_skipped": file.rows_skipped + _rows_outside(file, files.dates) + nobodys,
                "rows_duplicate": file.rows_repeated + judged - strays - kept,
                "rows_replaced": file.rows_replaced,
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
    """Returns the rows that are invalid, and those that the other rows contradict."""
    shards = () if all_rows_stand(files) else files.shard_numbers
    strays = (judged_rows(files, number).drop_nulls("reason") for number in shards)
    parts = (REJECTED_ROWS.conform(rows).collect().lazy() for rows in strays)
    invalid = REJECTED_ROWS.conform(files.report("rejected"))
    return pl.concat([invalid, *parts]).sort("role", "file", "line", "reason")


def unmatched_hosts(files: StagedFiles) -> pl.LazyFrame:
    """Returns the commonest hosts of the requests that no rule matched, with their counts."""
    commonest = files.report("unmatched").group_by("host").agg(pl.col("rows").sum())
    return commonest.sort("rows", "host", descending=[True, False]).head(_LISTED_HOSTS)


def name_overlaps(files: StagedFiles) -> str | None:
    """Returns sentences on the first few pairs of files that cover the same moments, if any."""

    def describe(file: str, other: str, moments: int, differing: int, is_one_export: bool) -> str:
        if (is_one_export or files.shape.identity) and not differing:
            outcome = "Their common rows count once"
        else:
            outcome = f"They differ in {differing:,}, and both count: delete any outdated one"
        return f"{file} and {other} cover {moments:,} of the same moments. {outcome}"

    return "; ".join(describe(*overlap) for overlap in find_overlaps(files)[:5]) or None


def unlisted_devices(files: StagedFiles) -> dict[str, int]:
    """Counts the rows of each id in a study's files that its table of participants lacks."""
    if not files.roster:
        return {}
    is_listed = pl.col("user_id").is_in(files.roster.periods["device_id"].implode())
    shards = (rows_in_dates(files, number).filter(~is_listed) for number in files.shard_numbers)
    counts = pl.concat(rows.group_by("user_id").len().collect() for rows in shards)
    return dict(counts.sort("user_id").iter_rows())


def _rows_outside(file: StagedFile, dates: DateRange) -> int:
    """Returns how many of a file's valid rows lie outside these dates."""
    by_date = file.contents.rows_by_date
    return sum(rows for date, rows in by_date.items() if not dates[0] <= date <= dates[1])


def _count_files(files: StagedFiles, compute: Compute) -> Mapping[int, Sequence[int]]:
    """Counts, by file, the judged rows, the strays among them, the kept ones, and nobody's."""
    if all_rows_stand(files):
        kept = ((f, f.contents.rows_valid - _rows_outside(f, files.dates)) for f in files.originals)
        return {file.file_id: (rows, 0, rows, 0) for file, rows in kept}
    shards = compute.map(functools.partial(_count_shard, files), files.shard_numbers)
    return pl.concat(shards).group_by("file_id").sum().rows_by_key("file_id", unique=True)


def _count_shard(files: StagedFiles, shard_number: int) -> pl.DataFrame:
    """Returns each file's `judged`, `strays`, `kept` and `nobodys` rows in one shard."""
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
