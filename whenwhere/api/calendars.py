"""The keywords `country` and `calendar`, which mean what the settings of those names do."""

from whenwhere.api.readings import SmallTable, as_side_table
from whenwhere.base.errors import UserError
from whenwhere.geography.calendars import Calendar, check_country
from whenwhere.inputs.calendar_table import calendar_of
from whenwhere.inputs.shapes import CALENDAR


def as_calendar(country: str | None, calendar: SmallTable | None) -> Calendar:
    """Returns the calendar of a country's code and a table of dates. Either may be None."""
    try:
        code = None if country is None else check_country(str(country))
    except ValueError as error:
        raise UserError(f"country: {error}.") from None
    if calendar is None:
        return Calendar(code)
    return calendar_of(code, {"calendar": as_side_table(calendar, CALENDAR, "calendar", "UTC")})
