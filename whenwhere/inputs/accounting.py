"""What became of every input row. Each function takes the staged files of one kind."""

import functools
import itertools
import operator
from collections import Counter
from collections.abc import Sequence

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs import limits
from whenwhere.inputs.repeats import find_overlaps, kept_rows
from whenwhere.inputs.staging import StagedFile, Tally, originals, staged_rows
from whenwhere.shards import Compute
from whenwhere.tables.inputs import REJECTED_ROWS, USAGE_FILES

# A smaller file cannot stop a run by itself: one user's two lines may both be broken.
_MIN_ROWS_TO_CONDEMN_A_FILE = 100
_LISTED_HOSTS = 1000
_ADVICE = {
    "in a known format": " Set time_format, such as '%d/%m/%Y %H:%M'.",
    " text": ' Set encoding, such as "cp1252".',
}


def account_for(files: Sequence[StagedFile], compute: Compute) -> pl.DataFrame:
    """One row per file. Kept and duplicate rows are counted from what was stored."""
    shards = compute.map(functools.partial(_count_shard, files), files[0].shard_numbers)
    valid, kept = (functools.reduce(operator.add, counts) for counts in zip(*shards, strict=True))
    contradicting = _rows_per_file(_contradictions(files))
    first_copies = {id(file) for file in originals(files)}
    accounts = []
    for file in files:
        name, tally = (file.source.role, file.source.name), file.tally
        if id(file) not in first_copies:
            tally = Tally(tally.rows_read, rows_repeated=tally.rows_read)
        accounts.append(
            tally._asdict()
            | {
                "role": file.source.role,
                "file": file.source.name,
                "content_sha256": file.content_sha256,
                "rows_kept": kept[name],
                "rows_duplicate": tally.rows_repeated
                + valid[name]
                - kept[name]
                - contradicting[name],
                "rows_rejected": tally.rows_rejected + contradicting[name],
            }
        )
    return pl.DataFrame(accounts, USAGE_FILES.schema)


def rejected_rows(files: Sequence[StagedFile]) -> pl.LazyFrame:
    parts = [*(file.report("rejected") for file in originals(files)), _contradictions(files)]
    return pl.concat(map(REJECTED_ROWS.conform, parts)).sort("role", "file", "line", "reason")


def unmatched_hosts(files: Sequence[StagedFile]) -> pl.LazyFrame:
    hosts = pl.concat(file.report("unmatched") for file in originals(files))
    commonest = hosts.group_by("host").agg(pl.col("rows").sum())
    return commonest.sort("rows", "host", descending=[True, False]).head(_LISTED_HOSTS)


def name_overlaps(files: Sequence[StagedFile]) -> str | None:
    def describe(file: str, other: str, moments: int, differing: int, is_one_export: bool) -> str:
        counts_once = is_one_export or files[0].source.reading.shape.identity
        if counts_once and not differing:
            outcome = "Their common rows count once"
        else:
            outcome = f"They differ in {differing:,}, and both count: if one is outdated, remove it"
        return f"{file} and {other} cover {moments:,} of the same moments. {outcome}"

    return "; ".join(describe(*overlap) for overlap in find_overlaps(files)[:5]) or None


def refuse_mostly_rejected(files: Sequence[StagedFile]) -> None:
    """Most rows of a source, or of one sizeable file, do not fail unless something is wrong."""
    sources = [list(group) for _, group in itertools.groupby(files, lambda file: file.source.role)]
    sizeable = [[file] for file in files if file.tally.rows_read >= _MIN_ROWS_TO_CONDEMN_A_FILE]
    for group in [*sizeable, *sources]:
        tallies = [file.tally for file in group]
        rejected = sum(tally.rows_rejected for tally in tallies)
        considered = sum(t.rows_read - t.rows_skipped + t.rows_unmatched for t in tallies)
        if 2 * rejected > considered:
            rows = pl.concat(file.report("rejected") for file in group)
            commonest = rows.filter(pl.col("reason") == pl.col("reason").mode().min())
            line, reason, file, role = commonest.head(1).collect().row(0)
            advice = "".join(text for ending, text in _ADVICE.items() if reason.endswith(ending))
            raise UserError(
                f"{role}: {rejected:,} of {considered:,} rows cannot be used. The commonest cause, "
                f"as in {file} line {line}: {reason}.{advice}"
            )


def refuse_long_span(files: Sequence[StagedFile]) -> None:
    """No phone log is that long, so a clock or a time format is wrong."""
    dated = sorted((date, file.source.name) for file in originals(files) for date in file.dates)
    if dated and (dated[-1][0] - dated[0][0]).days > 366 * limits.SPAN_YEARS:
        raise UserError(
            "The log runs from {} (in {}) to {} (in {}), ".format(*dated[0], *dated[-1])
            + f"over the limit of {limits.SPAN_YEARS} years. Set `from` and `to` to its true dates."
        )


def _contradictions(files: Sequence[StagedFile]) -> pl.LazyFrame:
    shape = files[0].source.reading.shape
    if not shape.key:
        return pl.LazyFrame(schema=REJECTED_ROWS.schema)
    values = pl.struct(shape.identity)
    differing = staged_rows(files).filter(values.ne_missing(values.first().over(shape.key)))
    return differing.with_columns(reason=pl.lit(f"contradicts an earlier row of its {shape.key}"))


def _count_shard(files: Sequence[StagedFile], shard_number: int) -> list[Counter[tuple[str, str]]]:
    """Its valid rows and its kept ones."""
    return [_rows_per_file(rows(files, shard_number)) for rows in (staged_rows, kept_rows)]


def _rows_per_file(rows: pl.LazyFrame) -> Counter[tuple[str, str]]:
    counts = rows.group_by("role", "file").len().collect()
    return Counter({(role, file): count for role, file, count in counts.iter_rows()})
