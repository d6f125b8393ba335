"""Dates as people write them, and whether a file puts the day or the month first."""

import datetime as dt
import re
import unicodedata
from collections.abc import Callable, Iterable

import dateutil.parser
import polars as pl

from whenwhere.base.errors import UserError, summarised

CLOCK = (
    r"(?i)T?(?<hour>\d{1,2}):(?<minute>\d{2})(?::(?<second>\d{2}(?:[.,]\d+)?))?"
    r"\s*(?<half>[ap]\.? ?m\b\.?)?\s*(?<utc>Z\b|UTC|GMT)?\s*"
    r"(?:(?<sign>[+-])(?<offset_hours>\d\d?)(?::?(?<offset_minutes>\d\d))?\b)?"
)
# 2024-03-1 has been cut short.
_YEAR_FIRST = re.compile(r"(?!\d{4}-0\d-\d$)(\d{4})[-/.](\d{1,2})[-/.](\d{1,2})")
YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{2})")
_WITH_MONTH_NAME = re.compile(r"(?=.*[A-Za-z]{3})(?=.*\d{4}|\d\d?[- ][A-Za-z]+[- ]\d\d$).{8,40}")
# Fewer dates than this in the other order are typing errors, and are rejected one by one.
_MAX_DISSENT = 0.05
_PLAIN = {
    character: str(unicodedata.decimal(character))
    for character in filter(str.isdecimal, map(chr, range(0x80, 0x2000)))
} | dict.fromkeys("\u061c\u200e\u200f", "")


def plain_characters(text: pl.Expr) -> pl.Expr:
    """Returns text with Latin digits and plain spaces, and without right-to-left marks."""
    return text.str.normalize("NFKC").str.replace_many(_PLAIN)


def tidied(text: pl.Expr) -> pl.Expr:
    """Respells ISO's basic form, a web server's and `3 PM`, so that `CLOCK` finds their clock."""
    return (
        plain_characters(text)
        .str.replace(r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d)", "$1-$2-$3 $4:$5;")
        .str.replace(r";:?(\d\d)", ":$1")
        .str.replace(";", "", literal=True)
        .str.replace(r"^\[?(\d\d)/([A-Za-z]{3})/(\d{4}):([^\]]*)\]?", "$1 $2 $3 $4")
        .str.replace(r"(?i) (\d\d?) ?([ap]\.?m)\b", " $1:00 $2")
    )


def date_part(text: pl.Expr) -> pl.Expr:
    """Returns what is left of a written time once its time of day is taken out."""
    return tidied(text).str.replace(CLOCK, " ").str.strip_chars(" ,")


def parse_date(text: str, day_is_first: Callable[[], bool | None]) -> dt.date | None:
    """Parses a written date, or returns None if it is none or its order is not known.

    `day_is_first` is asked only where it matters, and may answer None.
    """
    try:
        if match := _YEAR_FIRST.fullmatch(text):
            return dt.date(*map(int, match.groups()))
        if match := YEAR_LAST.fullmatch(text):
            first, second, year = int(match[1]), int(match[3]), int(match[4])
            day_first = match[2] == "." or (first == second and year > 99) or day_is_first()
            day, month = (first, second) if day_first else (second, first)
            return None if day_first is None else dt.date(_four_digit_year(year), month, day)
        if _WITH_MONTH_NAME.fullmatch(text):
            # The parser fills in what is missing, which two different defaults expose.
            one, other = (
                dateutil.parser.parse(text, dayfirst=True, ignoretz=True, default=default)
                for default in (dt.datetime(2001, 1, 1), dt.datetime(2002, 3, 2, 1))
            )
            # Equal hours mean that it found a clock which we did not.
            return one.date() if one.date() == other.date() and one != other else None
    except (ValueError, OverflowError):
        pass
    return None


def _four_digit_year(year: int) -> int:
    return year if year > 99 else year + (2000 if year < 69 else 1900)


def settle_order(time_columns: Iterable[pl.Series]) -> bool:
    """Returns whether the day comes before the month, from a file's times. Raises if in doubt."""
    day_first = month_first = 0
    example = None
    for texts in time_columns:
        dates = texts.to_frame().select(date_part(pl.first())).to_series().value_counts()
        for text, rows in dates.drop_nulls().iter_rows():
            if (match := YEAR_LAST.fullmatch(text)) and match[2] != ".":
                first, second = int(match[1]), int(match[3])
                example = min(example or text, text)
                # With two digits, 25/04/12 may also begin with its year.
                day_first += rows * (second <= 12 < first <= 31 and len(match[4]) == 4)
                month_first += rows * (first <= 12 < second <= 31)
    if min(day_first, month_first) >= _MAX_DISSENT * (day_first + month_first):
        cause = "its rows disagree on" if day_first else "no row settles"
        rest = (
            f"{cause} the order of day and month. Set time_format, such as '%d/%m/%Y %H:%M' or "
            "'%m/%d/%Y %H:%M'."
        )
        message = f"has dates such as {example}, and {rest}"
        raise UserError(summarised(message, f"has dates that end with the year, and {rest}"))
    return day_first > month_first
