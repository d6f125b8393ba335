"""The guarantee that both datasheets state."""

import math
from decimal import ROUND_CEILING, Context

from whenwhere.privacy.core.account import Account, Total
from whenwhere.privacy.core.release import Cost, Terms

_FOR_ALL_TIME = """\
These files have user-level differential privacy. Take any one user, with all their rows on all
dates. With that user in the log, any outcome is at most e^ε times as likely, plus δ, as without
them, and the other way round. Here e^ε is {factor} and δ is {delta}. This holds whatever else
you know, and counts all releases from this project so far.

| | |
|---|---|
| This release (ε, δ) | epsilon = {cost.epsilon:g}, delta = {cost.delta:g} |
| Number of releases | {releases} |
| All releases together | {total} |"""
_FOR_A_PERIOD = """\
These files have differential privacy for **one user's rows within one {period}**{calendar}.
With those rows in the log, any outcome is at most e^ε times as likely, plus δ, as without them, and
the other way round. Here e^ε is {factor} and δ is {delta}. This holds for every {period}, whatever
else you know, and counts all releases from this project so far.

**That is less than protecting a person.** What somebody does {period} after {period}, such as
living at one address, is in many releases, which add up. The last row is the guarantee for one
user with all their rows. It grows weaker with each release, and nothing here limits it.

| | |
|---|---|
| This release (ε, δ) | epsilon = {cost.epsilon:g}, delta = {cost.delta:g} |
| Number of releases | {releases} |
| The most spent on any one {period} | {period_total} |
| All releases together, over all {period}s | {total} |

A row belongs to the {period} of its local date, and a session to that of its start. If the
publisher changed the time zone between releases, the hours at the edge of a {period} may be
in two."""
_CALENDARS = {"day": "", "week": ", from Monday to Sunday", "month": " of the calendar"}
_LONGER = """
Releases that span several {period}s count with twice their ε, and a larger δ, in each of those."""
_ROTATING = """

**A user is one id, and the publisher says that ids change every {lifetime}.** What is protected
is therefore at most one {lifetime} of a person's rows, and not the person."""
_ANY_IDS = """

A user is one id. If ids are replaced, as pseudonyms may be each day or week, what is protected is
only the rows under one of them, and not the person."""
_OUTSIDE = """ Somebody with k ids is protected only with k times the ε and a far larger δ.

These stay outside the guarantee:

- What is true of many people, such as which places are busy.
- Releases that other projects made of the same people, and any exact figures that the publisher
  has handed out, even with the small ones suppressed.
- Whatever the publisher chose or supplied: the settings, any stated dates, the calendar, and the
  tables of locations, zones, apps and subscribers. They are taken not to have come from the log.
- That a release was drawn at all, when, and for which stated dates. One is refused if its dates
  have no rows or no zones, or if a stated first date is no longer kept.{chosen_period}
- The reading of the publisher's files: how their dates and numbers are spelt, whether a coordinate
  of 0 is a position, which files are refused, and which repeat or replace others.
- Rows that were deleted for their age while the publisher kept fewer days, or while the log
  seemed to end later than it now does."""
_CHOSEN_PERIOD = """
  Where a release is of a whole day, week or month, that may have been picked as one that the log
  had reached."""
_CHOSEN = """

The publisher keeps {keep_days:,} days. No date before {first_date} was counted. That date was
stated or chosen within the budget, so it does not show where the kept rows begin."""
_UNCOVERED = """
- The dates of {count} of the releases, which an earlier whenwhere drew. One user's rows may have
  decided which dates were still kept then, or were left out as lying far from the rest."""


def describe_guarantee(terms: Terms, cost: Cost, account: Account) -> str:
    """Returns Markdown on the guarantee of one release, and of the whole account."""
    period = account.period
    epsilon, delta = account.worst_period
    factor = f"{math.ceil(math.exp(epsilon) * 100) / 100:,g}" if epsilon < 9 else f"e^{epsilon:g}"
    text = (_FOR_A_PERIOD if period else _FOR_ALL_TIME).format(
        factor=factor,
        delta=_rounded_up(delta),
        cost=cost,
        releases=len(account.releases),
        total=describe_total(account),
        period=period,
        calendar=period and _CALENDARS[period],
        period_total=describe(account.worst_period),
    )
    if account.has_longer_releases:
        text += _LONGER.format(period=period)
    text += _ROTATING.format(lifetime=account.id_lifetime) if account.id_lifetime else _ANY_IDS
    text += _OUTSIDE.format(chosen_period=_CHOSEN_PERIOD * all(terms.window))
    if count := sum(not earlier.cost.covers_dates for earlier in account.releases):
        text += _UNCOVERED.format(count=count)
    if terms.keep_days:
        text += _CHOSEN.format(keep_days=terms.keep_days, first_date=terms.first_date)
    return text


def describe_total(account: Account) -> str:
    """Returns the total over all time, with the plain sum of the εs if that is larger."""
    total = describe(account.overall)
    plain_sum = sum(release.cost.epsilon for release in account.releases)
    if plain_sum > account.overall[0] + 0.001:
        return f"{total} (simply adding them up gives the looser epsilon = {plain_sum:g})"
    return total


def describe(total: Total) -> str:
    """Returns an ε and a δ in words."""
    return "epsilon = {}, delta = {}".format(*map(_rounded_up, total))


def _rounded_up(value: float) -> str:
    """Writes a bound with six digits, and never lower than it is but for a float's own error."""
    return f"{float(Context(6, ROUND_CEILING).create_decimal(f'{value:.12g}')):g}"
