"""`keep_days`: the rows of a log's earlier dates are deleted."""

import datetime as dt

from whenwhere.base.last_date import first_of_last_days, latest_possible_date
from whenwhere.inputs.staging.rows import StagedFiles


def first_kept_date(files: StagedFiles, keep_days: int | None) -> dt.date:
    """Counts back from the log's last date. Returns `date.min` if every date stays.

    Deleting cannot be undone, so neither a stray nor a date in the future is counted from.
    """
    if not (keep_days and files.shape.is_log):
        return dt.date.min
    last_possible = min(files.plausible_dates[1], latest_possible_date())
    days = {date: day for date, day in files.days.items() if date <= last_possible}
    return first_of_last_days(days, keep_days) if days else dt.date.min
