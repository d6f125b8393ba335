"""How much each person's phone sent on each day of a study."""

import datetime as dt

import polars as pl

from whenwhere.base.database import Rows, query

# A logger takes these from the phone's own lists, which reach back to before it was installed.
_SENSORS_WITH_HISTORY = ["call", "sms"]


def measure_compliance(
    coverage: Rows, participants: Rows, days: pl.DataFrame, first_date: dt.date | None
) -> pl.DataFrame:
    """Returns `compliance`, from `first_date` on. `days` is the table `lifelog_days`."""
    tables = {"lifelog_coverage": coverage, "participants": participants, "lifelog_days": days}
    return query(
        "lifelog/compliance", tables, first_kept=first_date, with_history=_SENSORS_WITH_HISTORY
    )
