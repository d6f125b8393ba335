"""Named parts of the day, as `lifelog.segments` gives them."""

import re

WEEK = "week"
"""The name of the span from Monday to Sunday, which is measured beside the day parts."""
QUARTERS = {"night": "0-6", "morning": "6-12", "afternoon": "12-18", "evening": "18-24"}

_DAY_MINUTES = 24 * 60
_CLOCK = r"\s*([0-9]{1,2})(?::([0-5][0-9]))?\s*"


def minutes_of(hours: str) -> tuple[int, int]:
    """Returns the ends of `11:30-14` in minutes after midnight. `22-6` ends on the next day."""
    if found := re.fullmatch(f"{_CLOCK}[-–]{_CLOCK}", hours):
        start, end = (60 * int(found[at]) + int(found[at + 1] or 0) for at in (1, 3))
        if start < _DAY_MINUTES and end <= _DAY_MINUTES:
            return start, end if end > start else end + _DAY_MINUTES
    raise ValueError(f"{hours!r} is not a part of the day, such as '11:30-14' or '22-6'")


def check_day_parts(day_parts: dict[str, str]) -> dict[str, str]:
    """Returns the day parts, or raises `ValueError` if a name or its hours are not allowed."""
    if WEEK in day_parts:
        raise ValueError(f"{WEEK!r} is the name of the rows for weeks. Choose another")
    for hours in day_parts.values():
        minutes_of(hours)
    return day_parts
