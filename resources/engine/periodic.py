"""When a table that one more day hardly changes is due again."""

import datetime as dt
from collections.abc import Mapping

LogDays = Mapping[str, Mapping[dt.date, tuple[int, int]]]
"""By role and local date: the number of rows, and a hash of them."""
MAX_CHANGED_SHARE = 0.1


def is_due(then: LogDays, now: LogDays) -> bool:
    """Tells whether a periodic table is due: enough of the log has changed, or a date has left.

    No model may outlast a date that has left the log.
    """
    has_lost_a_date = any(days.keys() - now.get(role, {}).keys() for role, days in then.items())
    return has_lost_a_date or changed_share(then, now) >= MAX_CHANGED_SHARE


def changed_share(then: LogDays, now: LogDays) -> float:
    """Returns the rows on added, changed or deleted dates, as a share of the earlier rows."""
    changed = total = 0
    for role in then.keys() | now.keys():
        old, new = then.get(role, {}), now.get(role, {})
        total += sum(rows for rows, _ in old.values())
        for date in old.keys() | new.keys():
            if old.get(date) != new.get(date):
                changed += max(days[date][0] for days in (old, new) if date in days)
    return changed / max(total, 1)
