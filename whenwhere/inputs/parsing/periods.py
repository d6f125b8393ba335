"""When a row of `usage.locations` holds: from its `valid_from` to its `valid_to`."""

from collections.abc import Callable, Iterator

import polars as pl

from whenwhere.base.errors import UserError, impersonal
from whenwhere.inputs import limits
from whenwhere.inputs.parsing.times import parse_times
from whenwhere.inputs.shapes import LOCATIONS, PERIOD

ARE_UTC = ("valid_from_is_utc", "valid_to_is_utc")
"""The columns that say whether each end is an instant, and not on the project's clock."""

_FROM, _TO = map(pl.col, PERIOD)


def typed(rows: pl.DataFrame, day_is_first: Callable[[], bool]) -> pl.DataFrame:
    """Parses both ends as they are written, and adds `ARE_UTC`. An open end is null."""

    def settled_order() -> bool:
        try:
            return day_is_first()
        except UserError as error:
            # The usual advice is `time_format`, which a side table does not have.
            why = "has dates whose order of day and month is in doubt. Write them as 2025-03-24."
            raise UserError(impersonal(why)) from error

    for name, is_utc in zip(PERIOD, ARE_UTC, strict=True):
        text = pl.col(f"{name}_text")
        # Databases write these for an open end.
        rows = rows.with_columns(pl.when(~text.str.contains("(?i)^9999|^-?infinity$")).then(text))
        times = parse_times(rows[f"{name}_text"], None, settled_order, rows["batch"])
        rows = rows.with_columns(
            times["clock"].alias(name), times["is_utc"].fill_null(False).alias(is_utc)
        )
    is_open = (_TO.dt.year() > limits.LAST_YEAR).fill_null(False)
    return rows.with_columns(pl.when(~is_open).then(pl.col("valid_to", "valid_to_text")))


def after_end() -> pl.Expr:
    """Returns the first moment after `valid_to`, which includes its own date or second."""
    # A spreadsheet gives a date as its midnight, so the two cannot be told apart.
    is_date = (_TO.dt.truncate("1d") == _TO) & ~pl.col("valid_to_is_utc")
    return _TO.dt.truncate("1s") + pl.duration(seconds=pl.when(is_date).then(86_400).otherwise(1))


def faults() -> Iterator[tuple[pl.Expr, str]]:
    """Yields each way, with its reason, in which a row's own period cannot be used."""
    for name, is_utc in zip(PERIOD, ARE_UTC, strict=True):
        text, year = pl.col(f"{name}_text"), pl.col(name).dt.year()
        # Any small number, such as a bare year, would pass for a Unix time.
        is_number = pl.col(is_utc) & (year < limits.FIRST_YEAR) & ~text.str.contains(":")
        yield text.is_not_null() & (year.is_null() | is_number), f"{name} is not a date"
    yield after_end() <= _FROM, "valid_to is before valid_from"


def with_conflicts(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Gives a `reason` to each row that cannot stand beside the others of its id.

    Of rows with one period the first stands, and of periods that overlap the one that begins first.
    A period may begin at another's `valid_to`, and one without that lasts until the next begins.
    """
    same_period, values = ["location_id", *PERIOD], pl.struct(LOCATIONS.identity)
    ends_before = _TO.cum_max().forward_fill().shift().over("location_id")
    in_order = rows.with_row_index("given").sort(
        _FROM, _TO, "given", nulls_last=[False, True, True]
    )
    reason = (
        pl.when(values.ne_missing(values.first().over(same_period)))
        .then(pl.lit("contradicts an earlier row of its location_id"))
        .when(pl.col("overlaps").first().over(same_period))
        .then(pl.lit("its period overlaps another of its location_id"))
    )
    judged = in_order.with_columns(overlaps=ends_before > _FROM).with_columns(reason=reason)
    return judged.sort("given").drop("given", "overlaps")
