"""What became of every input row. Each function takes the staged files of one kind."""

import itertools
from collections import Counter
from collections.abc import Sequence

import polars as pl

from whenwhere.errors import UserError
from whenwhere.inputs.staging import StagedFile, Tally, kept_rows, originals, staged_rows
from whenwhere.tables.inputs import REJECTED_ROWS, USAGE_FILES

# A smaller file cannot stop a run by itself: one user's two lines may both be broken.
_MIN_ROWS_TO_CONDEMN_A_FILE = 100


def account_for(files: Sequence[StagedFile]) -> pl.DataFrame:
    """One row per file. Kept and duplicate rows are counted from what was stored."""
    shards = range(files[0].shard_count if files[0].source.reading.shape.sharded else 1)
    valid = _rows_per_file([staged_rows(files, shard) for shard in shards])
    kept = _rows_per_file([kept_rows(files, shard) for shard in shards])
    contradicting = _rows_per_file([_contradictions(files)])
    first_copies = {id(file) for file in originals(files)}
    accounts = []
    for file in files:
        name = (file.source.role, file.source.name)
        is_copy = id(file) not in first_copies
        tally = Tally(file.tally.rows_read, 0, 0) if is_copy else file.tally
        repeats = valid[name] - kept[name] - contradicting[name]
        accounts.append(
            {
                "role": file.source.role,
                "file": file.source.name,
                "content_sha256": file.content_sha256,
                "rows_read": tally.rows_read,
                "rows_kept": kept[name],
                "rows_skipped": tally.rows_skipped,
                "rows_duplicate": tally.rows_read if is_copy else repeats,
                "rows_rejected": tally.rows_rejected + contradicting[name],
            }
        )
    return pl.DataFrame(accounts, USAGE_FILES.schema)


def rejected_rows(files: Sequence[StagedFile]) -> pl.LazyFrame:
    parts = [*(file.rejected_rows() for file in originals(files)), _contradictions(files)]
    return pl.concat(map(REJECTED_ROWS.conform, parts)).sort("role", "file", "line")


def refuse_mostly_rejected(files: Sequence[StagedFile]) -> None:
    """Most rows of a source, or of one sizeable file, do not fail unless something is wrong."""
    sources = [list(group) for _, group in itertools.groupby(files, lambda file: file.source.role)]
    sizeable = [[file] for file in files if file.tally.rows_read >= _MIN_ROWS_TO_CONDEMN_A_FILE]
    for group in [*sizeable, *sources]:
        tallies = [file.tally for file in group]
        rejected = sum(tally.rows_rejected for tally in tallies)
        considered = sum(tally.rows_read - tally.rows_skipped for tally in tallies)
        if 2 * rejected > considered:
            rows = pl.concat(file.rejected_rows() for file in group)
            commonest = rows.filter(pl.col("reason") == pl.col("reason").mode().min())
            example = commonest.head(1).collect().row(0, named=True)
            advice = " Set time_format, such as '%d/%m/%Y %H:%M'."
            raise UserError(
                f"{example['role']}: {rejected:,} of {considered:,} rows cannot be used. The "
                f"commonest cause, as in {example['file']} line {example['line']}: "
                f"{example['reason']}.{advice if 'time is not' in example['reason'] else ''}"
            )


def _contradictions(files: Sequence[StagedFile]) -> pl.LazyFrame:
    shape = files[0].source.reading.shape
    if not shape.key:
        return pl.LazyFrame(schema=REJECTED_ROWS.schema)
    values = pl.struct(shape.identity)
    differing = staged_rows(files).filter(values.ne_missing(values.first().over(shape.key)))
    return differing.with_columns(reason=pl.lit(f"contradicts an earlier row of its {shape.key}"))


def _rows_per_file(parts: Sequence[pl.LazyFrame]) -> Counter[tuple[str, str]]:
    counts: Counter[tuple[str, str]] = Counter()
    for part in parts:
        for role, file, rows in part.group_by("role", "file").len().collect().iter_rows():
            counts[role, file] += rows
    return counts
