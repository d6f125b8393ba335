"""Times whose zone or offset a file gives apart from them: in a header, or in a column."""

import datetime as dt
import re
from collections.abc import Sequence

import polars as pl

from whenwhere.geography.timezones import known_zones
from whenwhere.inputs.parsing.times import MAX_OFFSET_HOURS, to_instants

# The sign of a bare number is certain only in an offset from UTC: JavaScript's has the other.
OFFSET_COLUMN = re.compile(r"(utc|gmt)offset(h|hours|min|minutes|s|sec|seconds)?")
ZONE_COLUMN = re.compile(r"(local)?(timezone|tz)(id|name|offset)?|zoneoffset")
_OFFSET = re.compile(
    r"(?:utc|gmt|zulu|z)|(?:(?:utc|gmt)|(?=.*:|.0|.1\d{3}$))([+-])(\d\d?):?(\d\d)?"
)


def to_stated_instants(
    times: pl.DataFrame,
    stated: pl.Series,
    otherwise: str,
    writers: Sequence[pl.Series],
    *,
    numbers_are_offsets: bool = False,
) -> pl.DataFrame:
    """Converts times as `to_instants` does, but in each row's `stated` zone or offset.

    `is_certain` is false where the zone `otherwise` was needed.
    """
    texts = stated.drop_nulls().unique()
    offsets = {text: _parse_offset(text, numbers_are_offsets) for text in texts}
    offset = pl.lit(stated.replace_strict(offsets, default=None, return_dtype=pl.Duration("us")))
    is_shifted = ~pl.col("is_utc") & offset.is_not_null()
    times = times.with_columns(
        clock=pl.when(is_shifted).then(pl.col("clock") - offset).otherwise("clock"),
        is_utc=pl.col("is_utc") | is_shifted,
    )
    instant, latest = to_instants(times, otherwise, writers).select("instant", "latest")
    zones = [text for text in texts if "/" in text and text in known_zones()]
    for zone in zones:
        rows = (stated == zone).arg_true()
        there = to_instants(times[rows], zone, [writer.gather(rows) for writer in writers])
        instant = instant.scatter(rows, there["instant"])
        latest = latest.scatter(rows, there["latest"])
    is_certain = times["is_utc"] | stated.is_in(zones).fill_null(False)
    return pl.DataFrame({"instant": instant, "latest": latest, "is_certain": is_certain})


def _parse_offset(text: str, numbers_are_offsets: bool) -> dt.timedelta | None:
    text = text.casefold().replace(" ", "").replace("−", "-")
    if match := _OFFSET.fullmatch(text):
        hours = (int(match[2] or 0) + int(match[3] or 0) / 60) * (-1 if match[1] == "-" else 1)
    elif numbers_are_offsets and re.fullmatch(r"[+-]?\d{1,5}([.,]\d+)?", text):
        # Hours, minutes and seconds each have a range of their own, in steps of a quarter hour.
        number = float(text.replace(",", "."))
        as_hours = (number, number / 60, number / 3600)
        fitting = (h for h in as_hours if abs(h) <= MAX_OFFSET_HOURS and (h * 4).is_integer())
        hours = next(fitting, float("inf"))
    else:
        return None
    return dt.timedelta(hours=hours) if abs(hours) <= MAX_OFFSET_HOURS else None
