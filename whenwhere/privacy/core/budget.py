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
from opendp.combinators import make_zCDP_to_approxDP
from opendp.domains import atom_domain, map_domain, vector_domain
from opendp.measurements import make_gaussian, make_gaussian_threshold
from opendp.metrics import absolute_distance, l02inf_distance, l2_distance
from opendp.mod import Measurement, binary_search, enable_features

from whenwhere.base.arrays import Ints
from whenwhere.base.errors import UserError
from whenwhere.privacy.core.clipping import MAX_ITEMS_PER_USER
from whenwhere.privacy.core.release import UNIT, Cost, NoisyCounts, Terms

enable_features("contrib")

LAST_DATES = "last_dates"
"""The name of the selection of dates that a release needs where `keep_days` deletes rows."""

_LAST_DATES_SHARE = 0.1
_SELECTION_DELTA_SHARE, _MAX_SELECTIONS_SHARE = 0.25, 0.75  # for each selection, and for all
_MAX_SELECTION_DELTA = 1e-9  # so that a lax δ still never shows one user's own item
_MIN_SELECTION_DELTA = 1e-14  # OpenDP cannot account for less
_MAX_EPSILON = 1000  # OpenDP overflows on far higher ones, which protect nobody anyway
_THRESHOLD_STEP = UNIT // 20  # each halving of it would cost another trial
_CELLS_PER_TASK = 4096
_SELECTION_SENSITIVITY = (MAX_ITEMS_PER_USER, UNIT, UNIT)  # L0, L2, L∞


class Budget:
    """Adds noise to each statistic once, and keeps the account. Nothing seeds the noise.

    ρ is split among the statistics by their `weights`. Each of the `selections` takes some of δ.
    """

    def __init__(self, terms: Terms, weights: Mapping[str, float], selections: int) -> None:
        shares = {name: weight / sum(weights.values()) for name, weight in weights.items()}
        if terms.keep_days:
            shares = {name: share * (1 - _LAST_DATES_SHARE) for name, share in shares.items()}
            shares[LAST_DATES], selections = _LAST_DATES_SHARE, selections + 1
        self._selection_delta = _selection_delta(terms, selections)
        selection_delta = selections * self._selection_delta
        delta = terms.delta - selection_delta
        scale = _lowest_scale(min(terms.epsilon, _MAX_EPSILON), delta)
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
        """Returns the standard deviation of a statistic's noise, in users' whole weights."""
        return self._scales[name] / UNIT

    def threshold_users(self, name: str) -> float:
        """Returns the noisy count, in users' whole weights, that an item needs to be selected."""
        return self._threshold(name) / UNIT

    def reallocate(self, fractions: Mapping[str, float], parts: Mapping[str, int]) -> None:
        """Divides these fractions of statistics' shares among others. None may be spent yet."""
        freed = 0.0
        for name, fraction in fractions.items():
            scale = self._scales.pop(name)
            freed += fraction * scale**-2
            if fraction < 1:
                self._scales[name] = scale / math.sqrt(1 - fraction)
        for name, part in parts.items():
            gain = freed * part / sum(parts.values())
            self._scales[name] = (self._scales[name] ** -2 + gain) ** -0.5

    def covers(self, name: str) -> bool:
        """Tells whether a statistic has a share of the budget."""
        return name in self._scales

    def add_noise(self, name: str, counts: Ints) -> NoisyCounts:
        """Returns the counts with discrete Gaussian noise. A second call for a statistic raises."""
        mechanism = _gaussian(self._scales[name])
        self._spend(name, mechanism.map(UNIT))
        # Each cell's noise is independent, so parts of a table may be given theirs side by side.
        parts = np.array_split(counts.astype(np.int64).ravel(), counts.size // _CELLS_PER_TASK + 1)
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            noisy = np.concatenate([*pool.map(mechanism, parts)]).astype(np.int64)
        return NoisyCounts.of(noisy.reshape(counts.shape), self._scales[name])

    def select(self, name: str, counts: Mapping[str, int]) -> tuple[list[str], NoisyCounts]:
        """Returns the ids whose noisy counts clear the threshold, sorted, and those counts."""
        mechanism = _thresholded(self._scales[name], self._threshold(name))
        self._spend(name, mechanism.map(_SELECTION_SENSITIVITY)[0])
        # OpenDP takes C strings, which an id with a NUL in it would cut short.
        noisy = mechanism({text.encode().hex(): count for text, count in counts.items()})
        kept = dict(sorted((bytes.fromhex(key).decode(), count) for key, count in noisy.items()))
        return list(kept), NoisyCounts.of(np.array([*kept.values()], np.int64), self._scales[name])

    def _threshold(self, name: str) -> int:
        return _lowest_threshold(self._scales[name], self._selection_delta)

    def _spend(self, name: str, rho: float) -> None:
        """Records that a statistic has spent `rho`. Raises if it has before, or ρ runs out."""
        if name in self._spent or sum(self._spent.values()) + rho > self.cost.rho:
            raise RuntimeError(f"the budget has nothing left for {name}")
        self._spent[name] = rho


def total_spent(costs: Sequence[Cost]) -> tuple[float, float]:
    """Returns the ε and δ of several releases together, which may all hold the same people.

    The ε never falls, though at the larger δ that another release brings a smaller one would hold.
    """
    rhos = itertools.accumulate(cost.rho for cost in costs)
    deltas = itertools.accumulate(cost.delta - cost.selection_delta for cost in costs)
    own = [cost.epsilon for cost in costs]
    epsilon = max(*map(_epsilon_of, rhos, deltas), *own)
    return min(epsilon, math.fsum(own)), math.fsum(cost.delta for cost in costs)


@functools.cache
def _epsilon_of(rho: float, delta: float) -> float:
    """Returns the ε that ρ amounts to at this δ, rounded up to three decimals."""
    return math.ceil(_epsilon(UNIT / math.sqrt(2 * rho), delta) * 1000) / 1000


def _selection_delta(terms: Terms, selections: int) -> float:
    """Returns the δ that each selection may spend. Raises `UserError` if it is too small."""
    share = min(_SELECTION_DELTA_SHARE, _MAX_SELECTIONS_SHARE / max(selections, 1))
    delta = min(terms.delta * share, _MAX_SELECTION_DELTA)
    if selections and delta < _MIN_SELECTION_DELTA:
        lowest = _MIN_SELECTION_DELTA / share
        raise UserError(f"privacy.delta must be at least {lowest:g} to select locations and apps.")
    return delta


@functools.cache
def _lowest_scale(epsilon: float, delta: float) -> int:
    """Returns the least noise, in units, at which one Gaussian mechanism meets ε and δ."""

    def is_enough(scale: float) -> bool:
        return _epsilon(float(scale), delta) <= epsilon

    # The search starts from the simple bound ε = ρ + 2√(ρ ln 1/δ), which asks for too much.
    root_rho = math.sqrt(epsilon - math.log(delta)) - math.sqrt(-math.log(delta))
    enough = math.ceil(UNIT / (math.sqrt(2) * root_rho)) + 1
    least = enough // 2
    return least if is_enough(least) else int(binary_search(is_enough, (least, enough)))


@functools.cache
def _lowest_threshold(scale: float, delta: float) -> int:
    """Returns the lowest threshold, in units, at which a selection spends at most this δ."""

    def is_safe(steps: float) -> bool:
        mechanism = _thresholded(scale, int(steps) * _THRESHOLD_STEP)
        return bool(mechanism.map(_SELECTION_SENSITIVITY)[1] <= delta)

    lowest = UNIT // _THRESHOLD_STEP + 1
    highest = lowest + math.ceil(12 * scale / _THRESHOLD_STEP)
    return int(binary_search(is_safe, (lowest, highest))) * _THRESHOLD_STEP


def _gaussian(scale: float) -> Measurement:
    """Returns OpenDP's mechanism that adds discrete Gaussian noise to a vector of integers."""
    return make_gaussian(vector_domain(atom_domain(T="i64")), l2_distance(T="i64"), scale)


def _thresholded(scale: float, threshold: int) -> Measurement:
    """Returns OpenDP's mechanism that adds noise to counts by id, and drops the low ones."""
    counts = map_domain(atom_domain(T="String"), atom_domain(T="i64"))
    metric = l02inf_distance(absolute_distance(T="i64"))
    return make_gaussian_threshold(counts, metric, scale, threshold)


def _epsilon(scale: float, delta: float) -> float:
    """Returns the ε of Gaussian noise of this scale at this δ, for a sensitivity of one `UNIT`."""
    profile = make_zCDP_to_approxDP(_gaussian(scale)).map(UNIT)
    return float(profile.epsilon(min(delta, 1.0)))
