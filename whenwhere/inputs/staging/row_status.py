"""Decides which staged rows are kept, and which are rejected or dropped as repeats."""

import datetime as dt
from weakref import WeakKeyDictionary

import polars as pl

from whenwhere.base.database import repeated_rows
from whenwhere.base.dates import ALL_DATES, DateRange, common_dates
from whenwhere.base.fingerprints import digest
from whenwhere.inputs import shapes
from whenwhere.inputs.parsing import periods
from whenwhere.inputs.staging.overlaps import copied_files, use_columns
from whenwhere.inputs.staging.rows import StagedFiles
from whenwhere.inputs.staging.strays import stray_positions

_WRONG_CLOCK = "time is far from the rest of the log"
IS_STANDING = pl.col("reason").is_null() & ~pl.col("is_repeat")
# The strays and repeats of a shard on some dates. The rows and their account both need them.
_FINDINGS: WeakKeyDictionary[
    StagedFiles, dict[tuple[int, DateRange], tuple[pl.DataFrame, pl.Series]]
] = WeakKeyDictionary()


def rows_in_dates(files: StagedFiles, shard_number: int, dates: DateRange) -> pl.LazyFrame:
    """Returns a stored shard's valid rows on some dates, within the settings `from` and `to`."""
    wanted = common_dates(files.dates, dates) if files.shape.is_log else ALL_DATES
    return files.valid_rows(shard_number, wanted)


def unjudged_rows(files: StagedFiles, shard_number: int, dates: DateRange) -> pl.LazyFrame:
    """Returns the rows of a shard as `kept_rows` does, for dates on which none is left out."""
    return _as_peoples(files, shard_number, _stored_rows(files, shard_number, dates))


def judged_rows(
    files: StagedFiles, shard_number: int = 0, dates: DateRange = ALL_DATES
) -> pl.LazyFrame:
    """Returns a shard's valid, unskipped rows, with a `reason` on those that others contradict.

    Of the others, a row `is_repeat` if it counts only once, and an earlier one stands for it.
    """
    shape, rows = files.shape, _stored_rows(files, shard_number, dates)
    rows, reasons = rows.with_columns(reason=pl.lit(None, pl.String)), [pl.col("reason")]
    # The first of some repeats stands, whichever run happened to read it.
    if not files.are_stored_in_order and (shape.identity or copied_files(files)):
        rows = rows.sort("file_rank", maintain_order=True)
    if files.plausible_dates != ALL_DATES:
        is_stray = ~pl.col("local_date").is_between(*files.plausible_dates)
        rows = rows.with_columns(reason=pl.when(is_stray).then(pl.lit(_WRONG_CLOCK)))
    rows = _as_peoples(files, shard_number, rows)
    if shape is shapes.LOCATIONS:
        rows = periods.with_conflicts(rows)
    if shape.key:
        values = pl.struct(shape.identity)
        differs = values.ne_missing(values.first().over(shape.key))
        reasons.append(
            pl.when(differs).then(pl.lit(f"contradicts an earlier row of its {shape.key}"))
        )
    numbered = rows.with_row_index("row")
    findings, key = _FINDINGS.setdefault(files, {}), (shard_number, dates)
    strays, repeats = findings.get(key) or (_stray_positions(files, numbered), None)
    if strays.height:
        reasons.append(pl.col("row").replace_strict(*strays.unique("row"), default=None))
    reason = pl.coalesce(reasons)
    if repeats is None:
        repeats = _repeated_identities(files, numbered.filter(reason.is_null()))
    findings[key] = strays, repeats
    is_repeat = pl.col("row").is_in(repeats.implode()) if len(repeats) else _is_copy(files)
    # Numbers would keep a later filter from reaching the scan.
    rows = (numbered if strays.height or len(repeats) else rows).with_columns(reason=reason)
    return rows.with_columns(is_repeat=is_repeat).drop("row", strict=False)


def kept_rows(
    files: StagedFiles, shard_number: int = 0, dates: DateRange = ALL_DATES
) -> pl.LazyFrame:
    """Returns the rows of a shard that reach the tables."""
    rows = judged_rows(files, shard_number, dates).filter(IS_STANDING).drop("reason", "is_repeat")
    return files.towers.resolve(rows) if files.towers else rows


def _repeated_identities(files: StagedFiles, rows: pl.LazyFrame) -> pl.Series:
    """Returns the `row` of each row whose identity an earlier one has."""
    unique_by = (files.shape.key,) if files.shape.key else files.shape.identity
    if not unique_by or (positions := repeated_rows(rows, unique_by)).is_empty():
        return pl.Series(dtype=pl.get_index_type())
    return rows.select("row").collect().to_series().gather(positions)


def _is_copy(files: StagedFiles) -> pl.Expr:
    """Tells whether an earlier copy of an export has a usage row. A repeat in one file is real."""
    if not (copies := sorted(copied_files(files))):
        return pl.lit(False)
    use, is_copied = (*use_columns(files.shape), "reason"), pl.col("file").is_in(copies)
    occurrence = pl.int_range(pl.len()).over("file", *use)
    return is_copied & ~pl.struct(*use, is_copied, n=occurrence).is_first_distinct()


def all_rows_stand(files: StagedFiles, dates: DateRange) -> bool:
    """Returns whether it is known, without reading, that no row on some dates is left out."""
    if files.shape.identity or files.h3_resolution is not None or not files.shape.is_log:
        return False
    copies, (first, last) = copied_files(files), files.plausible_dates
    return not any(
        file.name in copies or not first <= date <= last
        for file in files.originals
        for date in file.contents.rows_by_date
        if dates[0] <= date <= dates[1]
    )


def date_keys(files: StagedFiles) -> dict[dt.date, str]:
    """Returns for each date of a log a digest of all that its kept rows are decided by."""
    copies, (first, last) = copied_files(files), files.plausible_dates
    holders: dict[dt.date, list[object]] = {d: [first <= d <= last] for d in files.rows_by_date}
    for file in files.originals:
        for date in holders.keys() & file.contents.hashes_by_date.keys():
            own = file.contents.rows_by_date[date], file.contents.hashes_by_date[date]
            holders[date].append([file.file_id, file.role, file.name, file.name in copies, own])
    for date, changes in files.towers.digests(holders).items() if files.towers else ():
        holders[date].append(changes)
    return {date: digest(holder) for date, holder in holders.items()}


def _stored_rows(files: StagedFiles, shard_number: int, dates: DateRange) -> pl.LazyFrame:
    """Returns the rows of the staged shards that hold one shard of the tables."""
    parts = [rows_in_dates(files, number, dates) for number in files.stored_shards(shard_number)]
    return pl.concat(parts or [rows_in_dates(files, shard_number, dates).clear()])


def _as_peoples(files: StagedFiles, shard_number: int, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Gives a study's readings to the people of one shard. Other rows stay as they are."""
    roster = files.roster and files.roster.in_shard(shard_number, files.shard_count)
    return roster.as_peoples(rows) if roster else rows


def _stray_positions(files: StagedFiles, rows: pl.LazyFrame) -> pl.DataFrame:
    """Returns the `row` and `reason` of each wrong position, if this shape is checked for any."""
    if not files.rejects_strays:
        return pl.DataFrame()
    if files.shape is shapes.SENSOR_LOG:
        return stray_positions(rows.filter(sensor="location"), are_fixes=True)
    if files.h3_resolution is not None or files.shape in (shapes.LOCATIONS, shapes.POI_POINTS):
        return stray_positions(rows.drop_nulls(shapes.POSITION), are_fixes=False)
    return pl.DataFrame()
