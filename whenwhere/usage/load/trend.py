"""Carries weekly peaks forward: a weighted level, and a damped slope that locations share.

It works on logarithms, so growth is a share per week and a location's size does not matter.
"""

from statistics import NormalDist

import numpy as np

from whenwhere.usage.load.usual import Loads, median_of_known, or_zero

_HALF_LIFE_WEEKS = 3
# What is left of the slope after each week.
_DAMPING = 0.98
# In standard deviations: how far one week can pull the level.
_LEVEL_CLIP = 3
# The scatter of a location's peaks, and the network's growth in a week, before any are seen.
_PRIOR_SCATTER, _PRIOR_SLOPE = 0.2, 0.01
# The network's scatter counts as so many of a location's own weeks.
_PRIOR_WEEKS = 4
# The standard deviation by which a level wanders in a week, however steady it has been.
_MIN_DRIFT = 0.02
# That drift as a share of the scatter, in a log too short to tell the two apart.
_PRIOR_DRIFT = 0.4
_Z_OF_BOUND = NormalDist().inv_cdf(0.9)
# The median of a squared normal deviate, over its variance.
_MEDIAN_SQUARE = 0.455
_LOCATIONS_AT_ONCE = 5_000


def project_peaks(peaks: Loads, weeks_ahead: Loads) -> tuple[Loads, Loads]:
    """Returns the median peak, and the bound that one week in ten passes, as locations × ahead.

    `peaks` is locations × weeks, with NaN where unknown. `weeks_ahead` counts from its last week.
    """
    logs = np.log1p(peaks)
    age = np.arange(logs.shape[1], dtype=np.float32)[::-1]
    scatter = _scatter(logs)
    slope, slope_variance = _slopes(logs, scatter)
    flat = logs + slope * age
    weights = (0.5 ** (age / _HALF_LIFE_WEEKS) * ~np.isnan(logs)).astype(np.float32)
    weights /= weights.sum(axis=1, keepdims=True)
    centre, reach = _weighted_median(flat, weights), _LEVEL_CLIP * scatter
    clipped = or_zero(np.clip(flat, centre - reach, centre + reach))
    level = (weights * clipped).sum(axis=1, keepdims=True)
    steps = _DAMPING * (1 - _DAMPING**weeks_ahead) / (1 - _DAMPING)
    middle = level + slope * steps

    drift = _drift(flat, scatter) ** 2 * (weeks_ahead + weights @ age[:, None])

    def margin(deviation: Loads | float) -> Loads:
        noise = deviation**2 * (1 + (weights**2).sum(axis=1, keepdims=True))
        return np.asarray(_Z_OF_BOUND * np.sqrt(noise + drift + slope_variance * steps**2))

    # A stadium's peaks are far from normal, so the bound also keeps near the highest seen.
    record = np.nanmax(flat, axis=1, keepdims=True) - level + margin(float(np.median(scatter)))
    high = middle + np.maximum(np.minimum(margin(scatter), record), _recurring_excess(flat, level))
    return np.expm1(np.maximum(middle, 0)), np.expm1(np.maximum(high, 0))


def _scatter(logs: Loads) -> Loads:
    """Returns the standard deviation of each location's peaks, drawn towards the network's.

    It is taken from the steps between weeks, which a trend hardly changes. One large step, such as
    a new level, counts as no more than a few usual ones.
    """
    steps = np.abs(np.diff(logs, prepend=np.float32("nan")))
    count = (~np.isnan(steps)).sum(axis=1, keepdims=True)
    steps = np.minimum(steps, np.maximum(4 * median_of_known(steps, axis=1), _PRIOR_SCATTER))
    squares = or_zero(steps**2).sum(axis=1, keepdims=True) / 2
    # The median of a variance from few steps lies below its mean (Wilson–Hilferty).
    own = squares[count > 0] / count[count > 0] / (1 - 2 / (9 * count[count > 0])) ** 3
    shared = np.median(np.append(own, _PRIOR_SCATTER**2))
    variance = (squares + _PRIOR_WEEKS * shared) / (count + _PRIOR_WEEKS)
    return np.asarray(np.sqrt(variance), np.float32)


def _slopes(logs: Loads, scatter: Loads) -> tuple[Loads, float]:
    """Returns each location's growth in a week, and the variance of the part that all share.

    A location's own slope is the median of those between all pairs of its weeks (Theil–Sen). It is
    drawn towards the network's, and that towards zero, as far as either could be noise.
    """
    weeks = (~np.isnan(logs)).sum(axis=1, keepdims=True).astype(np.float32)
    if not (is_told := weeks > 1).any():
        return np.zeros_like(scatter), _PRIOR_SLOPE**2
    earlier, later = np.triu_indices(logs.shape[1], 1)
    apart = (later - earlier).astype(np.float32)
    pieces = np.array_split(logs, len(logs) // _LOCATIONS_AT_ONCE + 1)
    own = np.vstack([median_of_known((p[:, later] - p[:, earlier]) / apart, 1) for p in pieces])
    # A level that only wanders has a slope too, which says nothing of the future.
    wandering = _drift(logs - or_zero(own) * np.arange(logs.shape[1]), scatter) ** 2
    error = 12 * scatter**2 / np.maximum(weeks**3 - weeks, 1) + wandering / np.maximum(weeks, 1)
    shared = np.median(own[is_told])
    # The error is itself uncertain, so slopes must differ by well over it.
    spread = max(np.median((own[is_told] - shared) ** 2 / _MEDIAN_SQUARE - 2 * error[is_told]), 0)
    # All locations have the same weather and holidays, so their number removes little error.
    common_error = np.median(error[is_told]) / min(is_told.sum(), 4)
    trust = _PRIOR_SLOPE**2 / (_PRIOR_SLOPE**2 + common_error)
    slopes = trust * shared + or_zero(own - shared) * spread / (spread + error)
    return np.asarray(slopes), float(trust * common_error)


def _drift(flat: Loads, scatter: Loads) -> float:
    """Returns the network's weekly drift, from how much more distant peaks differ."""
    lag = flat.shape[1] // 3
    unmeasured = max(_MIN_DRIFT, _PRIOR_DRIFT * float(np.median(scatter)))
    if lag < 3:
        return unmeasured
    near, far = (np.abs(flat[:, n:] - flat[:, :-n]) for n in (1, lag))
    near, far = (gaps[~np.isnan(gaps)] for gaps in (near, far))
    if not (len(near) and len(far)):
        return unmeasured
    growth = (np.median(far) ** 2 - np.median(near) ** 2) / _MEDIAN_SQUARE / (lag - 1)
    return float(np.sqrt(max(growth, _MIN_DRIFT**2)))


def _weighted_median(values: Loads, weights: Loads) -> Loads:
    """Returns each row's median, for weights that add up to 1."""
    order = np.argsort(values, axis=1)
    is_past_half = np.take_along_axis(weights, order, axis=1).cumsum(axis=1) >= 0.5
    middle = np.take_along_axis(order, is_past_half.argmax(axis=1, keepdims=True), axis=1)
    return np.take_along_axis(values, middle, axis=1)


def _recurring_excess(flat: Loads, level: Loads) -> Loads:
    """Returns how far above the level two of the last 13 weeks have been, as at a stadium."""
    recent = np.sort(np.nan_to_num(flat[:, -13:] - level, nan=0), axis=1)
    return recent[:, -2:-1] if recent.shape[1] > 1 else np.zeros_like(level)
