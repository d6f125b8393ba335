"""What all of a project's releases have spent, over all time and within any one period."""

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from whenwhere.base.dates import ALL_DATES, DateRange, overlap
from whenwhere.privacy.core.budget import total_spent
from whenwhere.privacy.core.dates import dates_of
from whenwhere.privacy.core.periods import period_of
from whenwhere.privacy.core.release import Cost, Spending, Terms
from whenwhere.settings import Period

_MAX_SAFE_EPSILON = 10
_MAX_SAFE_DELTA = 1e-3
Total = tuple[float, float]
"""An ε and a δ."""


def planned_spending(terms: Terms, cost: Cost) -> Spending:
    """Returns what a release with these terms would spend."""
    return Spending(cost, dates_of(terms))


@dataclass(frozen=True)
class Account:
    """Adds up at least one release. With a `period`, it does so for each period as well."""

    releases: Sequence[Spending]
    period: Period | None = None
    # How long the publisher says that an id lasts, if not for good.
    id_lifetime: Period | None = None

    @cached_property
    def overall(self) -> Total:
        """Returns the total for one user with all their rows."""
        return total_spent([release.cost for release in self.releases])

    @cached_property
    def worst_period(self) -> Total:
        """Returns the largest total for one user's rows within any one period."""
        return self.worst_period_on(ALL_DATES)

    def worst_period_on(self, dates: DateRange) -> Total:
        """Returns the largest total of the periods that some dates touch."""
        # A period's total can only rise where a release begins.
        firsts = {dates[0], *(max(r.dates[0], dates[0]) for r in self.releases)}
        periods = {self._period_of(first) for first in firsts if first <= dates[1]}
        epsilons, deltas = zip(*map(self._total_in, periods), strict=True)
        return max(epsilons), max(deltas)

    @property
    def has_longer_releases(self) -> bool:
        """Tells whether any release depends on rows of several periods."""
        return any(r.dates[1] > self._period_of(r.dates[0])[1] for r in self.releases)

    def why_personal(self) -> str | None:
        """Returns why the releases count as personal data, or None if they do not."""
        users = [release.users for release in self.releases]
        return why_exposed(self.overall, self.worst_period if self.period else None, users)

    def _period_of(self, date: dt.date) -> DateRange:
        return period_of(date, self.period) if self.period else ALL_DATES

    def _total_in(self, period: DateRange) -> Total:
        """Returns the total for one user's rows in a period.

        To a release of more dates, taking those rows out is to remove one user and to add another.
        Its ε then counts twice, and its δ 1 + e^ε times.
        """
        inside: list[Cost] = []
        longer: list[Cost] = []
        for cost, (first, last), _ in self.releases:
            if overlap((first, last), period):
                (inside if period[0] <= first and last <= period[1] else longer).append(cost)
        epsilon, delta = total_spent(inside) if inside else (0.0, 0.0)
        if longer:
            more_epsilon, more_delta = total_spent(longer)
            epsilon += 2 * more_epsilon
            delta += more_delta * (1 + math.exp(min(more_epsilon, 700)))
        return epsilon, min(delta, 1.0)


def why_exposed(overall: Total, worst_period: Total | None, users: Sequence[int]) -> str | None:
    """Returns why neither total protects people, or None if one does."""
    reason = why_personal(*overall, users)
    if reason and worst_period:
        reason = why_personal(*worst_period, users)
        return reason and f"within one period, {reason}"
    return reason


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
