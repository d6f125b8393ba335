"""A cell that several columns name, and a time whose date is in another column or in the path."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath

import polars as pl

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.inputs.containers.layout import find_column
from whenwhere.inputs.formats.known_tables import PADDING
from whenwhere.inputs.parsing import dates
from whenwhere.inputs.parsing.numbers import is_absent
from whenwhere.inputs.parsing.times import SPREADSHEET_DAYS_TO_1970
from whenwhere.inputs.shapes import lacks_column
from whenwhere.settings import DATE_IN_PATH

PATH_DATE = "time_part_0"
"""Names the constant that holds the date in a file's path."""
END_IS_CLOCK = "end_is_clock"
"""Marks the rows whose end has no date of its own, and so may be on the day after the start."""
CLOCK_FORMATS = {6: "%H%M%S", 4: "%H%M", 2: "%H"}
"""The formats of a time of day that is only digits, by their number."""
ONLY_A_CLOCK = rf"^(?:{dates.CLOCK})$"
_DATE_IN_PATH = re.compile(
    r"(?<![0-9])(20\d\d)(?:(0[1-9]|1[0-2])([0-3]\d)(?:\d\d){0,3}"
    r"|[-_/](?:\w+=)?(0?[1-9]|1[0-2])[-_/](?:\w+=)?([0-3]?\d))(?![0-9])"
)


def date_in_path(path: PurePath) -> str | None:
    """Returns the last date in a path, in ISO. That of a partition, as in `dt=...`, goes first."""
    text = str(path)
    found = sorted(_DATE_IN_PATH.finditer(text), key=lambda date: text[date.start() - 1] == "=")
    if not found:
        return None
    return "-".join(part.zfill(2) for part in found[-1].groups() if part)


def last_parts(columns: Mapping[str, str | list[str]]) -> dict[str, str]:
    """Returns the setting `columns` with the last of each list, which stands for the whole."""
    return {ours: name if isinstance(name, str) else name[-1] for ours, name in columns.items()}


def leading_fields(header: Sequence[str], columns: Mapping[str, str | list[str]]) -> dict[str, int]:
    """Returns the positions of the other columns of each list, as `NAME_part_0` and so on."""
    fields = {}
    for ours, names in columns.items():
        for number, name in enumerate(() if isinstance(names, str) else names[:-1]):
            if (at := find_column(header, name)) is not None:
                fields[f"{ours}_part_{number}"] = at
            elif name != DATE_IN_PATH:
                message = f"has no column {name!r}, which `columns` gives as a part of {ours}."
                raise UserError(summarised(message, lacks_column(ours)))
    return fields


def plain_text(column: pl.Series) -> pl.Series:
    """Trims texts, and respells the whole numbers that are written as `1,200` or `12.0`."""
    texts = column.cast(pl.String).replace("", None)
    if not texts.str.contains("[^0-9A-Za-z:/-]").any():
        return texts
    texts = texts.str.normalize("NFKC").str.strip_chars(PADDING).replace("", None)
    text = pl.first()
    is_grouped = text.str.contains(r"^[1-9][0-9]{0,2}([,. '][0-9]{3})+$")
    # Beyond eleven digits, a spreadsheet has thrown the last ones away.
    has_exponent = text.str.contains(r"^[0-9](\.[0-9]+)?[Ee]\+(0?[0-9]|10)$")
    number = text.cast(pl.Float64, strict=False).round().cast(pl.Int64, strict=False)
    plain = (
        pl.when(is_grouped)
        .then(text.str.replace_all("[,. ']", ""))
        .when(has_exponent)
        .then(number.cast(pl.String))
        .otherwise(text.str.replace(r"^([0-9]+)[.,]0$", "$1"))
    )
    return texts.to_frame().select(plain).to_series()


def joined_cell(parts: Sequence[pl.Series]) -> pl.Series:
    """Returns ids such as `262-1-801-5`, or null where a part is missing.

    Numbers are written plainly, since one system has a network as `01` and the next as 1.
    """
    texts = [plain_text(part).str.replace(r"^0+([0-9]+)$", "$1") for part in parts]
    given = (pl.when(~is_absent(text)).then(text) for text in map(pl.lit, texts))
    return pl.select(pl.concat_str(given, separator="-")).to_series()


def joined_time(days: pl.Series, clocks: pl.Series, digits: int | None = None) -> pl.Series:
    """Returns dates and times of day as one text each. A bare clock has so many digits, or six."""
    day, clock, digits = pl.col("day"), pl.col("clock"), digits or 6
    serial = pl.when(day.str.len_bytes() == 5).then(day.cast(pl.Int32, strict=False))
    padded = clock.str.zfill(digits).str.pad_end(6, "0")
    with_colons = pl.concat_str((padded.str.slice(at, 2) for at in (0, 2, 4)), separator=":")
    rows = pl.DataFrame({"day": plain_text(days), "clock": plain_text(clocks)})
    # A spreadsheet gives every date a midnight, and every time of day a date long ago.
    rows = rows.with_columns(
        day.str.replace(r"[ T]0?0:00(:00(\.0+)?)?Z?$", ""),
        clock.str.replace(r"^(1899-12-3[01]|1900-01-01|1970-01-01)[ T]", ""),
    ).with_columns(
        day=pl.coalesce((serial - SPREADSHEET_DAYS_TO_1970).cast(pl.Date).cast(pl.String), day),
        clock=pl.when(clock.str.contains(f"^[0-9]{{1,{digits}}}$"))
        .then(with_colons)
        .otherwise(clock),
    )
    joined = pl.when(~is_absent(clock)).then(pl.concat_str(day, clock, separator=" "))
    return rows.select(joined.alias(clocks.name)).to_series()


def with_parts_joined(rows: pl.DataFrame, time_format: str | None) -> pl.DataFrame:
    """Joins each column of text to its leading parts. An end with no date gets its start's."""
    if cell := [name for name in rows.columns if name.startswith("location_id_part_")]:
        parts = [*sorted(cell, key=lambda name: (len(name), name)), "location_id"]
        rows = rows.with_columns(location_id=joined_cell([rows[name] for name in parts]))
    digits, has_date = _clock_digits(time_format), PATH_DATE in rows
    if has_date and not digits:
        _refuse_short_clocks(rows)
    if "end_time_part_0" in rows:
        rows = rows.with_columns(joined_time(rows["end_time_part_0"], rows["end_time"], digits))
    elif "end_time" in rows and "time" in rows:
        rows = _with_dated_ends(rows, digits)
    if has_date:
        rows = rows.with_columns(joined_time(rows[PATH_DATE], rows["time"], digits))
    return rows


def _with_dated_ends(rows: pl.DataFrame, digits: int | None) -> pl.DataFrame:
    """Gives the date of its start to each end that has none, and marks those."""
    ends, has_date = rows["end_time"].cast(pl.String), PATH_DATE in rows
    if has_date:
        is_clock = plain_text(ends).str.contains(f"{ONLY_A_CLOCK}|^[0-9]{{1,6}}$|^1899-")
    else:
        is_clock = ends.str.strip_chars(PADDING).str.contains(ONLY_A_CLOCK)
    if not is_clock.any():
        return rows
    days = rows.select(PATH_DATE if has_date else dates.date_part(pl.col("time"))).to_series()
    dated = joined_time(days, ends, digits).zip_with(is_clock.fill_null(False), ends)
    return rows.with_columns(dated, is_clock.alias(END_IS_CLOCK))


def format_when_joined(time_format: str | None) -> str | None:
    """Returns the format of what `joined_time` makes of times in this one."""
    return time_format and re.sub(r" %H(%M(%S)?)?$", " %H:%M:%S", time_format)


def _clock_digits(time_format: str | None) -> int | None:
    """Returns how many bare digits a format gives the time of day, if that is how it ends."""
    ends = (n for n, clock in CLOCK_FORMATS.items() if (time_format or "").endswith(f" {clock}"))
    return next(ends, None)


def _refuse_short_clocks(rows: pl.DataFrame) -> None:
    """Raises if no row of a file shows whether `805` is 08:05 or 00:08:05."""
    clocks = rows.select(
        "batch", plain_text(rows["time"]).str.contains("^[0-9]{1,4}$")
    ).drop_nulls()
    if clocks.group_by("batch").agg(pl.col("time").all())["time"].any():
        raise UserError(
            impersonal(
                "has times of day of four digits or fewer. Say what they are with time_format, "
                "such as '%Y-%m-%d %H%M', '%Y-%m-%d %H%M%S' or '%Y-%m-%d %H'."
            )
        )
