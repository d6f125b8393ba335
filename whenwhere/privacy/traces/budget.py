"""How a release of traces splits its budget among its statistics."""

from collections import Counter

from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.release import Terms
from whenwhere.privacy.traces.release import sides_of

_BUDGET_WEIGHTS = {
    "users": 2.5,
    "records": 3.4,
    "lengths": 2.5,
    "months": 1.5,
    "days": 1,
    "hours": 4,
    "locations": 12,
    "apps": 4,
    "others": 0.5,
    "location_evenness": 2.5,
    "app_evenness": 2.5,
    "nearness": 4,
    "area_times": 3,
    "location_times": 9,
    "app_hours": 10,
    "app_days": 0.5,
    "location_apps": 39,
    "day_sizes": 1,
    "active_days": 0.3,
    "gaps": 0.5,
    "mobility": 1,
    "move_lengths": 1,
    "moves": 6,
    "tides": 2,
    "departures": 1,
    "kinds": 0.5,
    "anchors": 1.5,
    "workplaces": 1.5,
    "commutes": 3,
    "commute_lengths": 0.5,
}
# An item must clear about seven times the noise to be selected, and is then easy to count.
_SELECTION_WEIGHTS = {
    "location": {"location_votes": 36, "locations": 5},
    "app": {"app_votes": 10, "apps": 2},
    "district": {"district_votes": 12},
}
_COARSE_TO_FINE_WEIGHTS = {"location_votes": 8, "districts": 8, "locations": 25}
_JOINTS_OF_APPS = ("location_apps", "app_hours", "app_days")
# In these parts, the share of apps goes to movement where there are none to tell apart.
_MOVEMENT_PARTS = {
    "locations": 7,
    "moves": 9,
    "tides": 3,
    "commutes": 2,
    "hours": 1,
    "area_times": 2,
    "anchors": 1,
    "workplaces": 1,
}


def budget_weights(terms: Terms) -> dict[str, float]:
    """Returns each statistic's weight in the split of ρ. A side that is not public gets more."""
    weights = dict(_BUDGET_WEIGHTS)
    for side in _selections(terms):
        weights |= _SELECTION_WEIGHTS[side]
    if terms.selects_districts:
        weights |= _COARSE_TO_FINE_WEIGHTS
    if not terms.has_apps:
        freed = sum(weights.pop(name) for name in ("apps", "app_evenness", *_JOINTS_OF_APPS))
        for name, parts in _MOVEMENT_PARTS.items():
            weights[name] += freed * parts / sum(_MOVEMENT_PARTS.values())
    return weights


class TracesBudget(Budget):
    """Holds the budget of a release of traces, and moves shares that a log has no use for."""

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms, budget_weights(terms), len(_selections(terms)))

    def forgo_apps(self) -> None:
        """Gives the shares for where and when apps are used to movement."""
        self.reallocate(_JOINTS_OF_APPS, [*Counter(_MOVEMENT_PARTS).elements()])

    def forgo_distances(self) -> None:
        """Gives the shares for lengths of ways to apps by location, or else to the moves."""
        recipient = "location_apps" if self.covers("location_apps") else "moves"
        self.reallocate(["move_lengths", "commute_lengths"], [recipient])


def _selections(terms: Terms) -> list[str]:
    """Returns which of `location`, `app` and `district` are selected privately."""
    sides = [side for side in sides_of(terms) if side not in terms.public]
    return [*sides, "district"] if terms.towers_have_districts else sides
