"""Reads the side table `calendar`. It is read whole at each run, and a bad row is an error."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path

from whenwhere.base.errors import UserError, impersonal, summarised
from whenwhere.geography.calendars import FIRST_DATE, LAST_DATE, Calendar
from whenwhere.inputs import shapes
from whenwhere.inputs.discovery.sources import list_inputs
from whenwhere.inputs.parsing.dates import settle_order
from whenwhere.inputs.parsing.times import parse_times
from whenwhere.inputs.reading import about_file
from whenwhere.inputs.small_tables import read_small_table
from whenwhere.settings import Settings, Source

_IS_OFF = {"off": True, "working": False}


def read_calendar(folder: Path, settings: Settings) -> Calendar:
    """Returns the calendar that a project's `country` and side table give."""
    is_off: dict[dt.date, bool] = {}
    for file in list_inputs(folder, settings, "calendar").files if settings.calendar else ():
        for line, date, day_type in _rows(file.path, settings.lookup("calendar")):
            if not (date and FIRST_DATE <= date <= LAST_DATE):
                problem = f"date is not one from {FIRST_DATE.year} to {LAST_DATE.year}"
            elif day_type not in _IS_OFF:
                problem = "day_type is neither `off` nor `working`"
            elif is_off.setdefault(date, _IS_OFF[day_type]) != _IS_OFF[day_type]:
                problem = f"{date} is both off and working"
            else:
                continue
            summary = f"A file of calendar has a wrong row in line {line}."
            raise UserError(summarised(f"{file.name} line {line}: {problem}.", summary))
    days_off, working = (sorted(d for d in is_off if is_off[d] == off) for off in (True, False))
    return Calendar(settings.country, tuple(days_off), tuple(working))


def _rows(path: Path, source: Source) -> Iterator[tuple[int, dt.date | None, str]]:
    rows = read_small_table(path, shapes.CALENDAR, source)

    def day_is_first() -> bool:
        try:
            return settle_order([rows["date"]])
        except UserError as error:
            why = "leaves the order of day and month in doubt. Write its dates as 2025-03-31."
            raise UserError(impersonal(why)) from error

    with about_file(path, "calendar"):
        times = parse_times(rows["date"], None, day_is_first)
    day_types = rows["day_type"].str.to_lowercase().fill_null("off")
    return zip(rows["line"], times["clock"].dt.date(), day_types, strict=True)
