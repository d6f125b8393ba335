"""The dates that a release counts. They include none that `keep_days` may have cut.

The date from which `keep_days` deletes depends on every user, so a release must not show it.
docs/methods/privacy.md has the argument under "The dates that are counted".
"""

import datetime as dt
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import polars as pl

from whenwhere.base.dates import DateRange
from whenwhere.base.last_date import Days, count_days, latest_possible_date, outnumbered_clocks
from whenwhere.privacy.core.budget import LAST_DATES, Budget
from whenwhere.privacy.core.release import UNIT, Terms, dates_read
from whenwhere.privacy.core.rounds import lazily

AnyTerms = TypeVar("AnyTerms", bound=Terms)
# One user moves a lead by at most 1, and two dates at most have one.
_UNITS_PER_USER = math.floor(UNIT / math.sqrt(2))


def in_window(terms: Terms) -> pl.Expr:
    """Tells whether a row's local date lies within the release's dates, ends included."""
    date = pl.col("local_date")
    return date.is_between(terms.first_date or date, terms.last_date or date)


def dates_of(terms: Terms) -> DateRange:
    """Returns the dates that a release needs of the log. `clear_of_expiry` needs them all."""
    return dates_read(terms.first_date, terms.last_date, bool(terms.keep_days))


def clear_of_expiry(
    terms: AnyTerms, shards: Sequence[pl.DataFrame | Path], budget: Budget
) -> AnyTerms:
    """Returns the terms with a first date that is later than all the log's expired dates.

    The earliest date whose lead clears the noise is taken for the last, or else tomorrow.
    """
    if terms.keep_days is None:
        return terms
    units = lead_units(count_days(map(lazily, shards)), terms.keep_days)
    selected = map(dt.date.fromisoformat, budget.select(LAST_DATES, units)[0])
    first = min([latest_possible_date(), *selected]) - dt.timedelta(terms.keep_days - 1)
    return terms.model_copy(update={"first_date": max(first, terms.first_date or first)})


def lead_units(days: Days, keep_days: int) -> dict[str, int]:
    """Returns each date's lead: how many users later dates could gain before one is believed.

    Only a date that is not before the log's last has such a lead. It comes from the users of that
    date or, if that is sure to be kept too, of the day before.
    """
    reach = [dt.timedelta(step) for step in range(min(keep_days, 2))]
    leads, max_later = {}, 0
    for date in sorted({date + step for date in days for step in reach}, reverse=True):
        crowd = max(days[date - step].clocks for step in reach if date - step in days)
        if (lead := math.floor(outnumbered_clocks(crowd)) - max_later) > 0:
            leads[str(date)] = lead * _UNITS_PER_USER
        max_later = max(max_later, days[date].clocks if date in days else 0)
    return leads
