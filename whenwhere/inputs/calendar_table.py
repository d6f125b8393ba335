"""Reads the side table `calendar`. It is read whole at each run, and a bad row is an error."""

import datetime as dt
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.geography.calendars import FIRST_DATE, LAST_DATE, Calendar
from whenwhere.inputs import shapes
from whenwhere.inputs.discovery.sources import list_inputs
from whenwhere.inputs.parsing.dates import settle_order
from whenwhere.inputs.parsing.times import parse_times
from whenwhere.inputs.reading import about_file
from whenwhere.inputs.small_tables import read_small_table
from whenwhere.settings import Settings

_IS_OFF = {"off": True, "working": False}


def read_calendar(folder: Path, settings: Settings) -> Calendar:
    """Returns the calendar that a project's `country` and side table give."""
    files = list_inputs(folder, settings, "calendar").files if settings.calendar else []
    tables = {f.name: read_small_table(f.path, shapes.CALENDAR, settings.calendar) for f in files}
    return calendar_of(settings.country, tables)


def calendar_of(country: str | None, tables: Mapping[str, pl.DataFrame]) -> Calendar:
    """Returns a country's calendar with the dates of some cleaned tables, given by their names."""
    is_off: dict[dt.date, bool] = {}
    for name, rows in tables.items():
        with about_file(name, "calendar"):
            day_types = rows["day_type"].str.to_lowercase().fill_null("off")
            for line, date, day_type in zip(rows["line"], _dates(rows), day_types, strict=True):
                if not (date and FIRST_DATE <= date <= LAST_DATE):
                    problem = f"date is not one from {FIRST_DATE.year} to {LAST_DATE.year}"
                elif day_type not in _IS_OFF:
                    problem = "day_type is neither `off` nor `working`"
                elif is_off.setdefault(date, _IS_OFF[day_type]) != _IS_OFF[day_type]:
                    problem = f"{date} is both off and working"
                else:
                    continue
                summary = f"has a wrong row in line {line}."
                raise UserError(summarised(f"line {line}: {problem}.", summary))
    days_off, working = (sorted(d for d in is_off if is_off[d] == off) for off in (True, False))
    return Calendar(country, tuple(days_off), tuple(working))


def _dates(rows: pl.DataFrame) -> pl.Series:
    """Parses the column `date`. Of a time with an offset, it takes the date that is written."""
    texts = rows["date"].str.replace(r"^(\d{4}-\d\d-\d\d)[T ].*", "${1}")

    def day_is_first() -> bool:
        try:
            return settle_order([texts])
        except UserError as error:
            why = "leaves the order of day and month in doubt. Write its dates as 2025-03-31."
            raise UserError(impersonal(why)) from error

    return parse_times(texts, None, day_is_first)["clock"].dt.date()
