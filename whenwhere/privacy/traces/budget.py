"""How a release of traces splits its budget among its statistics."""

import math
from collections.abc import Mapping

from whenwhere.privacy.core.budget import Budget
from whenwhere.privacy.core.release import Listing, Terms
from whenwhere.privacy.traces.release import sides_of

_BUDGET_WEIGHTS = {
    "users": 2,
    "records": 3.4,
    "lengths": 2.5,
    "months": 1.5,
    "days": 1,
    "hours": 3,
    "locations": 13,
    "apps": 8,
    "others": 0.5,
    "location_evenness": 1.5,
    "app_evenness": 1.5,
    "nearness": 4,
    "area_times": 3,
    "location_times": 8,
    "app_hours": 17,
    "app_days": 0.5,
    "location_apps": 42,
    "day_sizes": 1,
    "active_days": 0.3,
    "gaps": 1,
    "mobility": 1,
    "move_lengths": 1,
    "moves": 5,
    "tides": 1.5,
    "departures": 1,
    "kinds": 0.8,
    "anchors": 1.5,
    "workplaces": 1,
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
_MANY_APPS = 100  # fewer make small tables, which clear the noise with less
_SPARE_NEARNESS = 0.75  # where it is a short list of distances, and not a table of pairs
_JOINTS_OF_APPS = ("location_apps", "app_hours", "app_days")
# In these parts, the share of apps goes to movement where there are none to tell apart.
_MOVEMENT_PARTS = {
    "locations": 11,
    "moves": 11,
    "tides": 3,
    "commutes": 2,
    "hours": 1,
    "kinds": 1,
    "location_evenness": 1,
    "move_lengths": 1,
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

    def fit_to_lists(self, listings: Mapping[str, Listing]) -> None:
        """Moves shares to where the lists, which are public or chosen with noise, need them."""
        if "app" in listings:
            apps = len(listings["app"].ids)
            spare = 1 - math.sqrt(min(max(apps, 1) / _MANY_APPS, 1))
            joints = dict.fromkeys(_JOINTS_OF_APPS, 1.0) if apps <= 1 else {"app_hours": spare}
            self.reallocate({"apps": spare} | joints, _MOVEMENT_PARTS)
        if any(value is not None for value in listings["location"].details.get("latitude", ())):
            self.reallocate(
                {"nearness": _SPARE_NEARNESS}, {"move_lengths": 2, "anchors": 1, "area_times": 1}
            )
        else:
            recipient = "location_apps" if self.covers("location_apps") else "moves"
            self.reallocate({"move_lengths": 1, "commute_lengths": 1}, {recipient: 1})


def _selections(terms: Terms) -> list[str]:
    """Returns which of `location`, `app` and `district` are selected privately."""
    sides: list[str] = [side for side in sides_of(terms) if side not in terms.public]
    return [*sides, "district"] if terms.towers_have_districts else sides
