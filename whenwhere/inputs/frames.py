"""Takes in the frames that a caller gives, whether Polars or pandas."""

import datetime as dt
import sys
from collections.abc import Collection
from typing import Any, Protocol

import polars as pl
import pyarrow as pa

from whenwhere.base.errors import UserError, counted
from whenwhere.geography.timezones import on_the_wall
from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.formats.table import PERSON_COLUMN, SOLE_USER
from whenwhere.inputs.limits import SESSION_DAYS
from whenwhere.inputs.parsing.times import to_instants
from whenwhere.inputs.shapes import MAX_COLUMNS_NAMED
from whenwhere.tables.schema import INSTANT, WALL_CLOCK

_USAGE_COLUMNS = ("user_id", "time", "location_id", "app_id")


class PandasFrame(Protocol):
    """Stands for `pandas.DataFrame` in type hints, since pandas need not be installed."""

    @property
    def iloc(self) -> Any:  # noqa: ANN401
        """Tells a pandas frame from a Polars one, which lacks this attribute."""


Frame = pl.DataFrame | pl.LazyFrame | PandasFrame


def to_polars(
    frame: Frame, required: Collection[str], optional: Collection[str] = ()
) -> pl.DataFrame:
    """Returns a frame's wanted columns in Polars. NaN becomes null, and a category text."""
    names = column_names(frame)
    if missing := [name for name in required if name not in names]:
        raise UserError(
            f"The frame has no column {missing[0]!r}. Its columns are "
            f"{', '.join(map(repr, names[:MAX_COLUMNS_NAMED])) or 'none'}."
        )
    wanted = [name for name in names if name in required or name in optional]
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        rows = frame.lazy().select(wanted).collect()
    else:
        rows = pl.DataFrame([_column_from_pandas(frame, name) for name in wanted])
    for name, dtype in rows.schema.items():
        if dtype.is_nested() or dtype.is_object():
            raise UserError(f"The column {name!r} holds {dtype}, not plain values.")
    return rows.with_columns(
        pl.selectors.float().fill_nan(None),
        (pl.selectors.categorical() | pl.selectors.enum()).cast(pl.String),
    )


def column_names(frame: Frame) -> list[str]:
    """Returns a frame's column names, with the named levels of a pandas index."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.collect_schema().names()
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(frame, pandas.DataFrame)):
        raise UserError(
            f"Give a Polars or pandas frame, not a {type(frame).__name__}. "
            "`read_lifelog` and `read_usage` make one from files."
        )
    return [name for name in dict.fromkeys([*frame.columns, *frame.index.names]) if name]


def with_user(rows: pl.DataFrame, given: Frame) -> pl.DataFrame:
    """Gives rows with no `user_id` to one person. Raises if a column of `given` may name people."""
    if "user_id" in rows:
        return rows
    for name in column_names(given):
        if name not in rows and PERSON_COLUMN.fullmatch(folded(str(name))):
            raise UserError(
                f"The frame has no column 'user_id', and {name!r} may name people. Rename it, "
                "or drop it if all rows are one person's."
            )
    return rows.with_columns(user_id=pl.lit(SOLE_USER))


def ids_as_text(rows: pl.DataFrame, *names: str) -> pl.DataFrame:
    """Casts columns of ids to text. One null makes floats of pandas' integers, so 7.0 is `7`."""
    ids = pl.selectors.by_name(*names, require_all=False)
    return rows.with_columns(
        (ids & pl.selectors.float()).cast(pl.String).str.strip_suffix(".0"),
        (ids - pl.selectors.float()).cast(pl.String),
    )


def require_values(rows: pl.DataFrame, *names: str) -> None:
    """Raises if one of these columns has a null."""
    for name in names:
        if rows[name].has_nulls():
            raise UserError(
                f"{name} is missing in {rows[name].null_count():,} of "
                f"{counted(rows.height, 'row')}, first in row {rows[name].is_null().arg_max()}. "
                "Every row needs one."
            )


def with_instants(rows: pl.DataFrame, timezone: str, *names: str) -> pl.DataFrame:
    """Converts these datetime columns to UTC. One with no zone is on the clock of `timezone`."""
    for column in rows.select(pl.selectors.by_name(*names, require_all=False)):
        if not (isinstance(column.dtype, pl.Datetime) or column.is_null().all()):
            raise UserError(f"{column.name} must be a Datetime column, not {column.dtype}.")
        instants = column
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone is None:
            clocks = column.cast(WALL_CLOCK).to_frame("clock").with_columns(is_utc=False)
            writers = [rows["user_id"]] if "user_id" in rows else []
            instants = to_instants(clocks, timezone, writers)["instant"]
        rows = rows.with_columns(instants.cast(INSTANT).alias(column.name))
    return rows


def usage_rows(
    frame: Frame, timezone: str, required: Collection[str], optional: Collection[str]
) -> pl.DataFrame:
    """Returns uses of apps, or questions on them, with ids as text, instants and `local_time`."""
    rows = with_user(to_polars(frame, required, ("user_id", *optional)), frame)
    require_values(rows, "user_id", *required)
    ids = [name for name in rows.columns if name.endswith("_id") and name != "query_id"]
    rows = with_instants(ids_as_text(rows, *ids), timezone, "time", "previous_time")
    return rows.with_columns(local_time=on_the_wall(rows["time"], timezone))


def usage_log_of(frame: Frame, timezone: str) -> pl.DataFrame:
    """Returns a frame as the columns of `usage_log` that make records. Repeats are more uses."""
    given_rows = to_polars(frame, _USAGE_COLUMNS[1:], ("user_id", "end_time", "count", "bytes"))
    placed = ids_as_text(with_user(given_rows, frame), "location_id")
    placed = placed.with_columns(pl.col("location_id").fill_null(""))
    rows = usage_rows(placed, timezone, _USAGE_COLUMNS[1:], ("end_time", "count", "bytes"))
    if "end_time" not in rows:
        rows = rows.with_columns(end_time=pl.lit(None, INSTANT))
    rows = with_instants(rows, timezone, "end_time")
    if (rows["end_time"] - rows["time"] > dt.timedelta(SESSION_DAYS)).any():
        raise UserError(f"A session lasts over {SESSION_DAYS} days. Mend its end_time, or drop it.")
    for name, least, default in (("count", 1, 1), ("bytes", 0, None)):
        given = rows.get_column(name, default=None)
        if given is None:
            given = pl.repeat(None, rows.height, dtype=pl.Int64, eager=True)
        numbers = given.cast(pl.Float64, strict=False)
        whole = numbers.round().cast(pl.Int64, strict=False)
        is_good = (whole >= least) & ((whole == numbers) | (name == "bytes"))
        if (wrong := (given.is_not_null() & ~is_good.fill_null(False)).arg_true()).len():
            raise UserError(
                f"{name} must be a whole number from {least} up, but row {wrong[0]} has "
                f"{given[wrong[0]]!r}."
            )
        rows = rows.with_columns(pl.coalesce(whole, pl.lit(default, pl.Int64)).alias(name))
    return rows


def _column_from_pandas(frame: Any, name: str) -> pl.Series:  # noqa: ANN401
    column = frame[name] if name in frame.columns else frame.index.get_level_values(name)
    if column.ndim > 1:
        raise UserError(f"The frame has more than one column {name!r}.")
    try:
        array = pa.array(column, from_pandas=True)
    except pa.ArrowException as error:
        raise UserError(f"The column {name!r} must hold values of one type: {error}") from error
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    if pa.types.is_timestamp(array.type) and array.type.tz:
        # Polars has no zone for an offset such as +05:30.
        array = array.cast(pa.timestamp(array.type.unit, "UTC"))
    return pl.Series(name, array)
