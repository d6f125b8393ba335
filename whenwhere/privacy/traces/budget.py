"""How a release of traces splits its budget among its statistics."""

from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.release import Terms
from whenwhere.privacy.traces.release import sides_of

_BUDGET_WEIGHTS = {
    "users": 2.5,
    "records": 3.4,
    "lengths": 2.5,
    "months": 1.5,
    "days": 1,
    "hours": 3,
    "locations": 12,
    "apps": 4,
    "others": 0.5,
    "location_evenness": 2.5,
    "app_evenness": 2.5,
    "nearness": 4,
    "location_times": 12,
    "app_times": 10,
    "location_apps": 39,
    "day_sizes": 1,
    "gaps": 0.5,
    "mobility": 1,
    "move_lengths": 1,
    "moves": 8,
}
# An item must clear about seven times the noise to be selected, and is then easy to count.
_SELECTION_WEIGHTS = {
    "location": {"location_votes": 36, "locations": 5},
    "app": {"app_votes": 10, "apps": 2},
    "district": {"district_votes": 12},
}
_COARSE_TO_FINE_WEIGHTS = {"location_votes": 8, "districts": 8, "locations": 25}
_OF_APPS = ("apps", "app_evenness", "app_times", "location_apps")
_OF_MOVEMENT = ("locations", "moves")


def budget_weights(terms: Terms) -> dict[str, float]:
    """Returns each statistic's weight in the split of ρ. A side that is not public gets more."""
    weights = dict(_BUDGET_WEIGHTS)
    for side in _selections(terms):
        weights |= _SELECTION_WEIGHTS[side]
    if terms.selects_districts:
        weights |= _COARSE_TO_FINE_WEIGHTS
    if not terms.has_apps:
        freed = sum(weights.pop(name) for name in _OF_APPS)
        for name in _OF_MOVEMENT:
            weights[name] += freed / len(_OF_MOVEMENT)
    return weights


class TracesBudget(Budget):
    """Holds the budget of a release of traces, and moves shares that a log has no use for."""

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms, budget_weights(terms), len(_selections(terms)))

    def forgo_apps(self) -> None:
        """Gives the shares for where and when apps are used to locations and moves, in halves."""
        self.reallocate(["location_apps", "app_times"], _OF_MOVEMENT)

    def forgo_distances(self) -> None:
        """Gives the share for the lengths of moves to apps by location, or else to the moves."""
        recipient = "location_apps" if self.covers("location_apps") else "moves"
        self.reallocate(["move_lengths"], [recipient])


def _selections(terms: Terms) -> list[str]:
    """Returns which of `location`, `app` and `district` are selected privately."""
    sides = [side for side in sides_of(terms) if side not in terms.public]
    return [*sides, "district"] if terms.towers_have_districts else sides
