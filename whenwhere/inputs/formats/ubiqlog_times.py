"""UbiqLog's times, which a phone writes in its owner's language, on its own wall clock."""

import datetime as dt

import polars as pl

from whenwhere.inputs.parsing.dates import plain_characters
from whenwhere.tables.schema import WALL_CLOCK

_OFFSET = r"[+\u2212-]\d\d?:\d\d|(gmt|utc)[+\u2212-]\d+([:.]\d\d)?"
_UNIT = r"(?:[:.]| ?(?:h|min|[時时點点分시분]|นาฬิกา|นาที) ?)"
_CLOCK = rf"(?:^|\D)(?<hour>\d\d?){_UNIT}(?<minute>\d\d?){_UNIT}(?<second>\d\d?)(?:\D|$)"
# In Latin letters; in Chinese, Japanese and Korean; in Arabic, Persian, Greek and Hindi.
_MORNING = (
    r"(\b|\d)(a\.? ?m|vorm|öö|pg)\b"
    r"|上午|凌晨|清晨|早上|午前|오전"
    r"|\bص\b|قبل.?از.?ظهر|ق\.ظ|π\.μ|पूर्वाह्न"
)
_AFTERNOON = (
    r"(\b|\d)(p\.? ?m|nachm|ös|ch|ptg)\b"
    r"|下午|中午|晚上|午後|오후"
    r"|\bم\b|بعد.?از.?ظهر|ب\.ظ|μ\.μ|अपराह्न"
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {name[:3]: number for number, name in enumerate(_MONTH_NAMES.split(), 1)}
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)"
# A day's file also holds lines that were still waiting to be written.
_DAYS_BEFORE_FILE = range(-1, 14)


def wall_clocks(written: pl.Series, file_date: dt.date | None) -> pl.Series:
    """Parses UbiqLog's times as wall clocks, with null where a text is not understood.

    A month that is named in another language than English is the one in which the day and the
    year lie near `file_date`.
    """
    text = plain_characters(pl.first()).str.to_lowercase().str.replace_all(_OFFSET, " ")
    parts = written.to_frame().select(text.alias("text"))
    parts = parts.with_columns(
        pl.col("text").str.extract_groups(_CLOCK).struct.unnest().cast(pl.Int32, strict=False),
        date=pl.col("text").str.replace(_CLOCK, " "),
    )
    hour, text = pl.col("hour"), pl.col("text")
    hour_of_day = (
        pl.when(text.str.contains(_AFTERNOON) & (hour < 12))
        .then(hour + 12)
        .when(text.str.contains(_MORNING) & (hour == 12))
        .then(0)
        .otherwise(hour)
    )
    clock = pl.format("{} {}:{}:{}", _date(file_date), hour_of_day, "minute", "second")
    parsed = clock.str.to_datetime("%Y-%m-%d %H:%M:%S", strict=False).cast(WALL_CLOCK)
    return parts.select(parsed).to_series()


def _date(file_date: dt.date | None) -> pl.Expr:
    """Returns the column `date` respelt as year-month-day."""
    date = pl.col("date")

    def rewritten(pattern: str, order: str) -> pl.Expr:
        return date.str.extract(pattern, 0).str.replace(pattern, order)

    year = date.str.extract(r"\d{4}", 0)
    numbers = date.str.replace(r"\d{4}", " ").str.extract_all(r"\d+")
    day_and_month = numbers.list.eval(pl.element().str.strip_chars_start("0")).list.join("-")
    month_name = pl.coalesce(
        date.str.extract(rf"\b({_MONTH_NAMES.replace(' ', '|')})\b"),
        # An abbreviation counts only in English order: `mar` is also Spanish for Tuesday.
        date.str.extract(rf"^(?:{_WEEKDAY},? )?({'|'.join(_MONTHS)}) \d"),
    )
    month = month_name.str.head(3).replace_strict(_MONTHS, default=None)
    near = [file_date - dt.timedelta(days) for days in _DAYS_BEFORE_FILE] if file_date else []
    by_numbers = {
        key: str(day)
        for day in near
        for key in (f"{day.year}-{day.day}", f"{day.year}-{day.day}-{day.month}")
    }
    return pl.coalesce(
        rewritten(r"^(\d\d?)-(\d\d?)-(\d{4})", "$3-$1-$2"),
        rewritten(r"(\d{4})\D+(\d\d?)\D+(\d\d?)", "$1-$2-$3"),
        pl.format("{}-{}-{}", year, month, day_and_month),
        pl.format("{}-{}", year, day_and_month).replace_strict(
            by_numbers, default=None, return_dtype=pl.String
        ),
    )
