"""`keep_days`: the rows of a log's earlier dates are deleted."""

import datetime as dt
import statistics

from whenwhere.inputs.staging.rows import StagedFiles

_THIN_DAY_SHARE = 0.05


def first_kept_date(files: StagedFiles, keep_days: int | None) -> dt.date:
    """Counted back from the log's last date; `date.min` if every date stays.

    Deleting cannot be undone, so no wrong clock may set that last date: it is neither a stray,
    nor in the future, nor a thin day apart from the others.
    """
    if not (keep_days and files.shape.is_log):
        return dt.date.min
    last_possible = min(files.plausible_dates[1], dt.date.today() + dt.timedelta(1))
    rows = {date: count for date, count in files.rows_by_date.items() if date <= last_possible}
    if not rows:
        return dt.date.min
    least_rows = _THIN_DAY_SHARE * statistics.median_high(rows.values())
    last = max(date for date, count in rows.items() if count >= least_rows)
    if last + dt.timedelta(1) in rows:
        last += dt.timedelta(1)
    return last - dt.timedelta(keep_days - 1)
