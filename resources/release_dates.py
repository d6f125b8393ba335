"""The dates that the next releases count. Each `step` is that of `releases`."""

import datetime as dt

from whenwhere.base.dates import DateRange, common_dates
from whenwhere.base.errors import UserError
from whenwhere.base.last_date import last_date
from whenwhere.privacy.core.periods import finished_periods, latest_period, period_of, stated_period
from whenwhere.privacy.core.release import Kind, Terms
from whenwhere.resources.engine.step import Step
from whenwhere.resources.planned_releases import terms_for
from whenwhere.settings import Period, PrivacySettings
from whenwhere.tables.aggregates import PRIVATE_PRESENCE
from whenwhere.tables.traces import SYNTHETIC_TRACES


def next_terms(step: Step, first: dt.date | None = None, last: dt.date | None = None) -> Terms:
    """Returns the terms of a release with any stated dates, within `from`, `to` and one period."""
    keep_days, period = step.setting("keep_days"), step.setting("privacy").period
    if period:
        first, last = stated_period(first, last, period) or latest_period(
            _kept_dates(step, period) or [dt.date.today()], period
        )
    is_first_stated = first is not None
    first = max(filter(None, (first, step.setting("first_date"))), default=None)
    last = min(filter(None, (last, step.setting("last_date"))), default=None)
    if first and last and first > last:
        raise UserError(f"The release would start on {first}, after its end on {last}.")
    if first and is_first_stated:
        if first < step.files("usage").first_kept_date(keep_days):
            otherwise = "" if period else ", or leave it out to have it chosen with noise"
            raise UserError(
                f"keep_days may have deleted rows from {first} on, so no release was drawn. "
                f"Give a later --from{otherwise}."
            )
        keep_days = None
    return terms_for(step, first, last, keep_days)


def refuse_unfinished(step: Step, terms: Terms) -> None:
    """Raises `UserError` if a period that nobody has named is still under way."""
    period, last = step.setting("privacy").period, terms.last_date
    if period and last and max(_kept_dates(step, period), default=last) < last:
        raise UserError(
            f"The log has no whole {period} yet, so no release was drawn. To draw the one that is "
            f"under way, give --from {terms.first_date}. The schedule will not draw it again."
        )


def due_periods(step: Step, kind: Kind) -> list[DateRange]:
    """Returns the finished periods after the last that was asked for, but for any that are drawn.

    There are none until somebody has asked for a release of this kind under today's period.
    """
    privacy: PrivacySettings = step.setting("privacy")
    table = SYNTHETIC_TRACES if kind == "traces" else PRIVATE_PRESENCE
    is_wanted = privacy.draw_finished_periods and table.name in step.plan.recipes
    if not (period := privacy.period) or not is_wanted:
        return []
    entries = [entry for entry in step.ledger.entries() if entry.kind == kind]
    if not (ends := [entry.spending.dates[1] for entry in entries if entry.period == period]):
        return []
    drawn = {entry.spending.dates for entry in entries}
    finished = finished_periods(_kept_dates(step, period), period, max(ends))
    return [dates for dates in finished if dates not in drawn]


def _kept_dates(step: Step, period: Period) -> list[dt.date]:
    """Returns the log's believed dates, but for those of a period that `keep_days` has cut."""
    files = step.files("usage")
    if not files.days:
        return []
    first_kept = files.first_kept_date(step.setting("keep_days"))
    first, last = common_dates(files.plausible_dates, (dt.date.min, last_date(files.days)))
    return [d for d in files.days if first <= d <= last and period_of(d, period)[0] >= first_kept]
