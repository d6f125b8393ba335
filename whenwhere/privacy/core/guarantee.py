"""The guarantee that both datasheets state, and when it is too weak to protect people."""

import math
from collections.abc import Iterable, Sequence

from whenwhere.privacy.core.budget import total_spent
from whenwhere.privacy.core.release import Cost, Terms

_MAX_SAFE_EPSILON = 10
_MAX_SAFE_DELTA = 1e-3
_TEXT = """\
These files have user-level differential privacy. Take any one user, with all their rows on all
dates. With that user in the log, any outcome is at most e^ε times as likely, plus δ, as without
them, and the other way round. Here e^ε is {factor} and δ is {delta:g}. This holds whatever else
you know, and counts all releases from this project together.

| | |
|---|---|
| This release (ε, δ) | epsilon = {cost.epsilon:g}, delta = {cost.delta:g} |
| Number of releases | {releases} |
| All releases together | {total} |

These stay outside the guarantee:

- What is true of many people, such as which places are busy.
- The link between several ids of one person, and releases that other projects made of them.
- Whatever the publisher chose or supplied: the settings, any stated dates, and the tables of
  locations, zones and apps. They are taken not to have come from the log.
- That a release was drawn at all, and when. One is refused if its dates have no rows or no zones,
  or if a stated first date is no longer kept.
- The reading of the publisher's files: how their dates and numbers are spelt, which are refused,
  and which repeat or replace others.
- Rows that were deleted for their age while the publisher kept fewer days, or while the log
  seemed to end later than it now does."""
_CHOSEN = """

The publisher keeps {keep_days:,} days. No date before {first_date} was counted. That date was
stated or chosen within the budget, so it does not show where the kept rows begin."""
_UNCOVERED = """
- The dates of {count} of the releases, which an earlier whenwhere drew. One user's rows may have
  decided which dates were still kept then, or were left out as lying far from the rest."""


def describe_guarantee(terms: Terms, cost: Cost, costs: Sequence[Cost]) -> str:
    """Returns Markdown on the guarantee of one release, and of all the `costs` together."""
    epsilon, delta = total_spent(costs)
    factor = f"{math.ceil(math.exp(epsilon) * 100) / 100:,g}" if epsilon < 12 else f"e^{epsilon:g}"
    text = _TEXT.format(
        factor=factor, delta=delta, cost=cost, releases=len(costs), total=describe_total(costs)
    )
    if count := sum(not earlier.covers_dates for earlier in costs):
        text += _UNCOVERED.format(count=count)
    if terms.keep_days:
        text += _CHOSEN.format(keep_days=terms.keep_days, first_date=terms.first_date)
    return text


def describe_total(costs: Sequence[Cost]) -> str:
    """Returns the composed ε and δ in words, with the plain sum of the εs if that is larger."""
    epsilon, delta = total_spent(costs)
    total = f"epsilon = {epsilon:g}, delta = {delta:g}"
    plain_sum = sum(cost.epsilon for cost in costs)
    if plain_sum > epsilon + 0.001:
        return f"{total} (simply adding them up gives the looser epsilon = {plain_sum:g})"
    return total


def why_personal(total_epsilon: float, total_delta: float, users: Iterable[int]) -> str | None:
    """Returns why releases of this total cost count as personal data, or None if they do not.

    Publishing a share δ of the users whole would meet the guarantee. So δ must be below one user's
    share. `users` has each release's noisy count, and the highest decides, since a later release
    may cover fewer dates.
    """
    if total_epsilon > _MAX_SAFE_EPSILON:
        return f"the total ε is {total_epsilon:g}, which is above {_MAX_SAFE_EPSILON}"
    if total_delta > _MAX_SAFE_DELTA:
        return f"the total δ is {total_delta:g}, which is above {_MAX_SAFE_DELTA:g}"
    if total_delta * (most := max(users, default=1)) > 1:
        return f"the total δ is {total_delta:g}, which is above 1 in {most:,} users"
    return None
