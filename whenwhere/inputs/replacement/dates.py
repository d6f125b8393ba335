"""Finds the dates of an old file that a new one would replace, if it were its replacement."""

from collections.abc import Iterable, Sequence

import polars as pl

from whenwhere.inputs.replacement.pairs import PAIR, SourceFiles
from whenwhere.inputs.staging.manifest import Contents

_DAYS: dict[str, type[pl.DataType]] = {"local_date": pl.Date, "day_rows": pl.Int64}


def covered_dates(source: SourceFiles, minutes: pl.DataFrame) -> pl.DataFrame:
    """Returns each pair's dates on which the new file has more than some late rows.

    Where the old file goes on to other dates, as when files hold UTC days, `from_time` or `to_time`
    is the new file's own end. `minutes` has the pairs' counts within the span that both hold.
    """
    files = [file for file in source.files if file.file_id in source.dates_to_compare]
    days = _days(("file_id",), (((file.file_id,), file.contents) for file in files))
    date, day_rows = pl.col("local_date"), pl.col("day_rows")
    ends = days.group_by("file_id").agg(
        first_date=date.min(), last_date=date.max(), max_day_rows=day_rows.max()
    )
    both = source.described.join(ends, on="file_id").rename({"file_id": "id"})
    old, new = (both.select(pl.all().name.prefix(f"{age}_")) for age in ("old", "new"))
    # The new rows that meet the old file's: now, or in an earlier run that replaced those.
    aside = _days(
        ("old_id", "new_content_key"),
        (((f.file_id, key), rows.contents) for f in files for key, rows in f.set_aside.items()),
    )
    meeting = minutes.select(*PAIR, date, day_rows="new_rows")
    meeting = pl.concat([meeting, aside.join(new, on="new_content_key").select(meeting.columns)])
    # Under one name or in one partition, the two may also differ in all their ids.
    strangers = (
        old.join(new, left_on="old_path", right_on="new_path")
        .filter(pl.col("old_first_time") < pl.col("new_last_time"))
        .filter(pl.col("new_first_time") < pl.col("old_last_time"))
        .join(meeting, on=PAIR, how="anti")
        .join(days, left_on="new_id", right_on="file_id")
    )
    return (
        pl.concat([meeting, strangers.select(meeting.columns)])
        .group_by(*PAIR, date)
        .agg(meeting_rows=day_rows.sum())
        .join(days, left_on=("old_id", "local_date"), right_on=("file_id", "local_date"))
        .join(old, on="old_id")
        .join(new, on="new_id")
        .filter(
            ~pl.col("old_is_present") & (pl.col("old_arrival") < pl.col("new_arrival")),
            pl.col("old_is_changed") | pl.col("new_is_changed"),
            ~pl.col("old_restored_from").list.contains(pl.col("new_content_key")),
            2 * pl.col("meeting_rows") > pl.min_horizontal(day_rows, "new_max_day_rows"),
        )
        .select(
            *PAIR,
            date,
            "new_first_time",
            is_same_path=pl.col("old_path") == pl.col("new_path"),
            from_time=pl.when(pl.col("old_first_date") < date.min().over(PAIR)).then(
                "new_first_time"
            ),
            to_time=pl.when(pl.col("old_last_date") > date.max().over(PAIR)).then("new_last_time"),
        )
    )


def _days(keys: Sequence[str], contents: Iterable[tuple[Sequence[int], Contents]]) -> pl.DataFrame:
    """Returns a row for each date of each `Contents`, with its keys and its number of rows."""
    days = [(*key, *day) for key, own in contents for day in own.rows_by_date.items()]
    return pl.DataFrame(days, dict.fromkeys(keys, pl.Int64) | _DAYS, orient="row")
