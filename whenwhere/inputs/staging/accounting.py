"""What became of every input row."""

import functools
from collections import Counter

import polars as pl

from whenwhere.base.dates import ALL_DATES, DateRange, common_dates
from whenwhere.base.shards import Compute
from whenwhere.inputs.staging.manifest import StagedFile
from whenwhere.inputs.staging.overlaps import find_overlaps
from whenwhere.inputs.staging.roster import Roster
from whenwhere.inputs.staging.row_status import (
    IS_STANDING,
    all_rows_stand,
    judged_rows,
    rows_in_dates,
)
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.tables.inputs import REJECTED_ROWS, USAGE_FILES
from whenwhere.tables.internal import USAGE_STATUSES

_LISTED_HOSTS = 1000
_STATUSES = ("kept", "skipped", "duplicate", "rejected")
_UNLISTED = "unlisted"


def list_statuses(
    files: StagedFiles, compute: Compute | None = None, dates: DateRange = ALL_DATES
) -> pl.DataFrame:
    """Returns what became of the valid rows on some dates, as `USAGE_STATUSES` declares it."""
    if all_rows_stand(files, dates):
        first, last = common_dates(files.dates, dates)
        kept = [
            {"file_id": f.file_id, "role": f.role, "file": f.name, "local_date": date, "rows": rows}
            for f in files.originals
            for date, rows in f.contents.rows_by_date.items()
            if first <= date <= last
        ]
        return pl.DataFrame(kept, USAGE_STATUSES.schema).with_columns(status=pl.lit("kept"))
    work = functools.partial(_shard_statuses, files, dates)
    rows = pl.concat((compute.map if compute else map)(work, files.shard_numbers))
    # No sharding may show in the rows.
    return USAGE_STATUSES.conform(rows.group_by(pl.exclude("rows")).sum()).collect()


def has_left_out_rows(statuses: pl.LazyFrame) -> bool:
    """Returns whether any of these rows is a duplicate or is rejected."""
    is_left_out = pl.col("status").is_in(["duplicate", "rejected"])
    return bool(statuses.select(is_left_out.any()).collect().item())


def account_for(files: StagedFiles, statuses: pl.LazyFrame) -> pl.DataFrame:
    """Returns one row for each file's name, which counts the rows of all its versions by status."""
    sums = statuses.group_by("file_id", "status").agg(pl.sum("rows")).collect()
    counts = Counter({(file_id, status): rows for file_id, status, rows in sums.iter_rows()})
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
            kept, nobodys, repeats, strays = (counts[file.file_id, name] for name in _STATUSES)
            account |= {
                "rows_kept": kept,
                "rows_skipped": file.rows_skipped + _rows_outside(file, files.dates) + nobodys,
                "rows_duplicate": file.rows_repeated + repeats,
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


def rejected_rows(files: StagedFiles, statuses: pl.LazyFrame) -> pl.LazyFrame:
    """Returns the rows that are invalid, and those that the other rows contradict."""
    counted = statuses.filter(status="rejected")
    strays = counted.with_columns(rows=pl.int_ranges("rows")).explode("rows")
    invalid = REJECTED_ROWS.conform(files.report("rejected"))
    return pl.concat([invalid, REJECTED_ROWS.conform(strays)]).sort(
        "role", "file", "line", "reason"
    )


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


def unlisted_devices(statuses: pl.LazyFrame) -> dict[str, int]:
    """Counts the rows of each id in a study's files that its table of participants lacks."""
    counts = statuses.filter(reason=_UNLISTED).group_by("user_id").agg(pl.sum("rows"))
    return dict(counts.sort("user_id").collect().iter_rows())


def _rows_outside(file: StagedFile, dates: DateRange) -> int:
    """Returns how many of a file's valid rows lie outside these dates."""
    by_date = file.contents.rows_by_date
    return sum(rows for date, rows in by_date.items() if not dates[0] <= date <= dates[1])


def _shard_statuses(files: StagedFiles, dates: DateRange, shard_number: int) -> pl.DataFrame:
    """Returns the statuses of one shard's valid rows on some dates."""
    judged = judged_rows(files, shard_number, dates)
    columns = judged.collect_schema().names()
    is_kept, is_rejected = IS_STANDING, pl.col("reason").is_not_null()
    names = [name for name in ("line", "user_id", "time", "reason") if name in columns]
    # A lifelog's repeats can be most of its rows, and no view needs to know them.
    is_listed = is_rejected if files.shape.identity else ~is_kept
    status = pl.when(is_kept).then(pl.lit("kept")).when(is_rejected).then(pl.lit("rejected"))
    rows = judged.select(
        pl.selectors.by_name("file_id", "local_date", require_all=False),
        pl.when(is_listed).then(pl.col(names)),
        status=status.otherwise(pl.lit("duplicate")),
    )
    counted = [pl.LazyFrame(schema=USAGE_STATUSES.schema), rows.group_by(pl.all()).len("rows")]
    if files.roster:
        counted.append(_nobodys(files.roster, rows_in_dates(files, shard_number, dates)))
    return USAGE_STATUSES.conform(
        files.with_names(pl.concat(counted, how="diagonal_relaxed"))
    ).collect()


def _nobodys(roster: Roster, readings: pl.LazyFrame) -> pl.LazyFrame:
    """Counts as skipped the readings that are no participant's, and names the unlisted devices."""
    numbered = readings.with_row_index("stored")
    is_unlisted = ~pl.col("user_id").is_in(roster.periods["device_id"].implode())
    unheld = numbered.join(roster.held(numbered).select("stored"), on="stored", how="anti")
    return unheld.group_by(
        "file_id",
        "local_date",
        pl.when(is_unlisted).then("user_id"),
        reason=pl.when(is_unlisted).then(pl.lit(_UNLISTED)),
    ).agg(rows=pl.len(), status=pl.lit("skipped"))
