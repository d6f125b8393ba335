"""What a row of `lifelog.participants` may say."""

from collections.abc import Callable, Iterator

import polars as pl

from whenwhere.geography.timezones import known_zones
from whenwhere.inputs import limits
from whenwhere.inputs.parsing.times import parse_times

ENDS = ("from", "to")
ARE_UTC = ("from_is_utc", "to_is_utc")
"""The columns that say whether each end is an instant, and not on the person's own clock."""


def typed(
    rows: pl.DataFrame, time_format: str | None, day_is_first: Callable[[], bool]
) -> pl.DataFrame:
    """Parses `from` as the first moment and `to` as the first left out, and adds `ARE_UTC`."""
    for name, is_utc in zip(ENDS, ARE_UTC, strict=True):
        times = parse_times(rows[f"{name}_text"], time_format, day_is_first, rows["batch"])
        rows = rows.with_columns(
            times["clock"].alias(name), times["is_utc"].fill_null(False).alias(is_utc)
        )
    # A spreadsheet gives a date as its midnight, so the two cannot be told apart.
    end = pl.col("to")
    is_date = (end == end.dt.truncate("1d")) & ~pl.col("to_is_utc")
    return rows.with_columns(to=pl.when(is_date).then(end + pl.duration(days=1)).otherwise(end))


def faults() -> Iterator[tuple[pl.Expr, str]]:
    """Yields each way, with its reason, in which a row's dates or zone cannot be used."""
    for name in ENDS:
        is_date = (pl.col(name).dt.year() >= limits.FIRST_YEAR).fill_null(False)
        is_given = pl.col(f"{name}_text").is_not_null()
        yield is_given & ~is_date, f"`{name}` is not a date from {limits.FIRST_YEAR} on"
    yield pl.col("to") <= pl.col("from"), "`to` is before `from`"
    is_zone = pl.col("timezone").is_in(sorted(known_zones()))
    yield ~is_zone, "timezone is not an IANA name, such as Europe/Paris"
