"""The only source of noise, and the account of it. OpenDP does both.

Every statistic has an L2 sensitivity of one `UNIT` to adding or removing a user, and gets discrete
Gaussian noise. The statistics compose in zero-concentrated differential privacy (zCDP), where
costs add up even when a statistic is chosen from earlier answers.
"""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from opendp.combinators import make_composition, make_zCDP_to_approxDP
from opendp.domains import atom_domain, map_domain, vector_domain
from opendp.measurements import make_gaussian, make_gaussian_threshold
from opendp.metrics import absolute_distance, l02inf_distance, l2_distance
from opendp.mod import Measurement, binary_search, enable_features

from whenwhere.base.arrays import Ints
from whenwhere.base.errors import UserError
from whenwhere.privacy.traces.release import UNIT, Cost, NoisyCounts, Terms

enable_features("contrib")

MOST_ITEMS_PER_USER = 64
"""The most locations, and the most apps, that one user can put up for selection."""
LAST_DATES = "last_dates"
"""The selection that a release needs where `keep_days` deletes rows."""

_LAST_DATES_SHARE = 0.1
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
_SELECTION_DELTA_SHARE, _MOST_SELECTIONS_SHARE = 0.25, 0.75  # for each selection, and for all
_HIGHEST_SELECTION_DELTA = 1e-9  # so that a lax δ still never shows one user's own item
_LOWEST_SELECTION_DELTA = 1e-14  # OpenDP cannot account for less
_HIGHEST_EPSILON = 1000  # OpenDP overflows on far higher ones, which protect nobody anyway
_THRESHOLD_STEP = UNIT // 20  # each halving of it would cost another trial
_CELLS_PER_TASK = 4096
_SELECTION_SENSITIVITY = (MOST_ITEMS_PER_USER, UNIT, UNIT)  # L0, L2, L∞


def budget_shares(terms: Terms) -> dict[str, float]:
    """Splits ρ among the statistics. A side that is not public gets more, for its selection."""
    parts = dict(_BUDGET_WEIGHTS)
    for side in _selected(terms):
        parts |= _SELECTION_WEIGHTS[side]
    if terms.selects_districts:
        parts |= _COARSE_TO_FINE_WEIGHTS
    return {name: part / sum(parts.values()) for name, part in parts.items()}


class Budget:
    """Adds noise to each statistic once. Nothing seeds it.

    `shares` of ρ, and the number of `selections`, are those of the traces unless they are given.
    """

    def __init__(
        self, terms: Terms, shares: Mapping[str, float] | None = None, selections: int | None = None
    ) -> None:
        selections = len(_selected(terms)) if selections is None else selections
        shares = shares or budget_shares(terms)
        if terms.keep_days:
            shares = {name: share * (1 - _LAST_DATES_SHARE) for name, share in shares.items()}
            shares[LAST_DATES], selections = _LAST_DATES_SHARE, selections + 1
        self._selection_delta = _selection_delta(terms, selections)
        selection_delta = selections * self._selection_delta
        delta = terms.delta - selection_delta
        scale = _lowest_scale(min(terms.epsilon, _HIGHEST_EPSILON), delta)
        self.cost = Cost(
            epsilon=terms.epsilon,
            delta=terms.delta,
            rho=_gaussian(float(scale)).map(UNIT),
            selection_delta=selection_delta,
            covers_dates=True,
        )
        # The margin covers rounding in the split.
        self._scales = {
            name: scale * (1 + 1e-9) / math.sqrt(share) for name, share in shares.items()
        }
        self._spent: dict[str, float] = {}

    def noise_users(self, name: str) -> float:
        """The standard deviation of a statistic's noise, in users' whole weights."""
        return self._scales[name] / UNIT

    def threshold_users(self, name: str) -> float:
        """Returns the noisy count, in users' whole weights, that an item needs to be selected."""
        return self._threshold(name) / UNIT

    def forgo_apps(self) -> None:
        """Gives the shares for where and when apps are used to locations and moves, in halves.

        None of those may have been spent yet.
        """
        self._hand_on(("location_apps", "app_times"), ("locations", "moves"))

    def forgo_distances(self) -> None:
        """Gives the share for the lengths of moves to apps by location, or else to the moves."""
        self._hand_on(
            ["move_lengths"], ["location_apps" if self.covers("location_apps") else "moves"]
        )

    def _hand_on(self, names: Sequence[str], heirs: Sequence[str]) -> None:
        freed = sum(self._scales.pop(name) ** -2 for name in names)
        for name in heirs:
            self._scales[name] = (self._scales[name] ** -2 + freed / len(heirs)) ** -0.5

    def covers(self, name: str) -> bool:
        """Tells whether a statistic has a share."""
        return name in self._scales

    def add_noise(self, name: str, counts: Ints) -> NoisyCounts:
        """Spends the statistic's share on discrete Gaussian noise. A second call for it raises."""
        mechanism = _gaussian(self._scales[name])
        self._spend(name, mechanism.map(UNIT))
        # Each cell's noise is independent, so parts of a table may be given theirs side by side.
        parts = np.array_split(counts.astype(np.int64).ravel(), counts.size // _CELLS_PER_TASK + 1)
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            noisy = np.concatenate([*pool.map(mechanism, parts)]).astype(np.int64)
        return NoisyCounts.of(noisy.reshape(counts.shape), self._scales[name])

    def select(self, name: str, counts: Mapping[str, int]) -> tuple[list[str], NoisyCounts]:
        """The ids whose noisy counts clear the threshold, in sorted order, and those counts."""
        mechanism = _thresholded(self._scales[name], self._threshold(name))
        self._spend(name, mechanism.map(_SELECTION_SENSITIVITY)[0])
        # OpenDP takes C strings, which an id with a NUL in it would cut short.
        noisy = mechanism({text.encode().hex(): count for text, count in counts.items()})
        kept = dict(sorted((bytes.fromhex(key).decode(), count) for key, count in noisy.items()))
        return list(kept), NoisyCounts.of(np.array([*kept.values()], np.int64), self._scales[name])

    def _threshold(self, name: str) -> int:
        return _lowest_threshold(self._scales[name], self._selection_delta)

    def _spend(self, name: str, rho: float) -> None:
        if name in self._spent or sum(self._spent.values()) + rho > self.cost.rho:
            raise RuntimeError(f"the budget has nothing left for {name}")
        self._spent[name] = rho


def total_spent(costs: Sequence[Cost]) -> tuple[float, float]:
    """The ε and δ of several releases together. The same people may be in all of them.

    The ε never falls, though at the larger δ that another release brings a smaller one would hold.
    """
    rhos = itertools.accumulate(cost.rho for cost in costs)
    deltas = itertools.accumulate(cost.delta - cost.selection_delta for cost in costs)
    own = [cost.epsilon for cost in costs]
    epsilon = max(*map(_epsilon_of, rhos, deltas), *own)
    return min(epsilon, math.fsum(own)), math.fsum(cost.delta for cost in costs)


@functools.cache
def _epsilon_of(rho: float, delta: float) -> float:
    return math.ceil(_epsilon([_gaussian(UNIT / math.sqrt(2 * rho))], delta) * 1000) / 1000


def _selected(terms: Terms) -> list[str]:
    sides = [side for side in ("location", "app") if side not in terms.public]
    return [*sides, "district"] if terms.towers_have_districts else sides


def _selection_delta(terms: Terms, selections: int) -> float:
    share = min(_SELECTION_DELTA_SHARE, _MOST_SELECTIONS_SHARE / max(selections, 1))
    delta = min(terms.delta * share, _HIGHEST_SELECTION_DELTA)
    if selections and delta < _LOWEST_SELECTION_DELTA:
        lowest = _LOWEST_SELECTION_DELTA / share
        raise UserError(f"privacy.delta must be at least {lowest:g} to select locations and apps.")
    return delta


@functools.cache
def _lowest_scale(epsilon: float, delta: float) -> int:
    """Of one Gaussian mechanism that takes the whole budget."""

    def is_enough(scale: float) -> bool:
        return _epsilon([_gaussian(float(scale))], delta) <= epsilon

    # The search starts from the simple bound ε = ρ + 2√(ρ ln 1/δ), which asks for too much.
    root_rho = math.sqrt(epsilon - math.log(delta)) - math.sqrt(-math.log(delta))
    enough = math.ceil(UNIT / (math.sqrt(2) * root_rho)) + 1
    least = enough // 2
    return least if is_enough(least) else int(binary_search(is_enough, (least, enough)))


@functools.cache
def _lowest_threshold(scale: float, delta: float) -> int:
    """Of a selection that may spend this δ."""

    def is_safe(steps: float) -> bool:
        mechanism = _thresholded(scale, int(steps) * _THRESHOLD_STEP)
        return bool(mechanism.map(_SELECTION_SENSITIVITY)[1] <= delta)

    lowest = UNIT // _THRESHOLD_STEP + 1
    highest = lowest + math.ceil(12 * scale / _THRESHOLD_STEP)
    return int(binary_search(is_safe, (lowest, highest))) * _THRESHOLD_STEP


def _gaussian(scale: float) -> Measurement:
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale)


def _thresholded(scale: float, threshold: int) -> Measurement:
    counts = map_domain(atom_domain(T="String"), atom_domain(T="i64"))
    metric = l02inf_distance(absolute_distance(T="i64"))
    return make_gaussian_threshold(counts, metric, scale, threshold)


def _epsilon(mechanisms: list[Measurement], delta: float) -> float:
    profile = make_zCDP_to_approxDP(make_composition(mechanisms)).map(UNIT)
    return float(profile.epsilon(min(delta, 1.0)))
