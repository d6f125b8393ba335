"""A location's usual load: a level for each day times a profile for each day of the week.

Loads are arrays of locations × days × slots of the wall clock, with NaN where nothing is known.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from whenwhere.base.arrays import Flags, Ints
from whenwhere.usage.load.week import Week

Loads = NDArray[np.float32]
TINY = 1e-6
_LEVEL_REACH_DAYS = 5
_HALF_LIFE_DAYS = 21
# In mean deviations from the median. The noise is measured from more of the tails.
_PROFILE_CLIP, _NOISE_CLIP = 1.0, 3.0
_SMOOTHING_HOURS = 3
_CELLS_IN_CACHE = 200_000


class Usual(NamedTuple):
    """Holds the usual load of some locations: a weekly profile, daily levels and the noise."""

    profile: Loads
    """Locations × 7 weekdays × slots."""
    level: Loads
    """Locations × days × 1."""
    dispersion: Loads
    """Locations × 1 × slots: the variance over the mean, which is 1 for Poisson counts."""
    is_ever_used: Flags
    """Locations × 7 weekdays × slots: whether any day of that kind had a use then."""
    crowd: Loads
    """Locations × 7 weekdays × slots: the load where a crowd comes every week, and else NaN."""
    crowd_dispersion: Loads

    def expected(self, week: Week) -> Loads:
        """Returns the expected load on the days that were fitted, as locations × cells."""
        return _overlaid(self.level * self.profile[:, week.like], self.crowd, week)

    def dispersions(self, week: Week) -> Loads:
        """Returns the dispersion as locations × cells. Only a level above 1 changes it."""
        return _overlaid(self.dispersion * np.maximum(self.level, 1), self.crowd_dispersion, week)

    def drop_dispersions(self, week: Week) -> Loads:
        """Returns `dispersions`, but infinite at times that never had a use to lose."""
        is_used = self.is_ever_used[:, week.like].reshape(len(self.level), -1)
        return np.where(is_used, self.dispersions(week), np.float32("inf"))


def _overlaid(values: Loads, of_crowds: Loads, week: Week) -> Loads:
    """Puts the weekly crowds' values in place of the others, and returns locations × cells."""
    venues = np.flatnonzero(~np.isnan(of_crowds).all(axis=(1, 2)))
    by_day = of_crowds[venues][:, week.weekdays]
    values[venues] = np.where(np.isnan(by_day), values[venues], by_day)
    return values.reshape(len(values), -1)


def fit_usual(
    load: Loads, week: Week, is_crowded: Flags | None = None, shape: Loads | float = 1.0
) -> Usual:
    """Fits the usual load to locations × days × slots, a few locations at a time.

    Medians say what is far out, and means of the clipped loads then give the profile. Medians alone
    would be zero wherever most bins are empty. The times of the week that `is_crowded` marks are
    fitted apart from the rest. Each profile is shrunk towards `shape`, a day with a mean of 1.
    """
    if is_crowded is None:
        is_crowded = np.zeros((len(load), 7, load.shape[2]), bool)
    count = min(len(load), load.size // _CELLS_IN_CACHE + 1)
    pieces = zip(np.array_split(load, count), np.array_split(is_crowded, count), strict=True)
    fits = (_fit(piece, week, flags, shape) for piece, flags in pieces)
    return Usual(*map(np.concatenate, zip(*fits, strict=True)))


def _fit(load: Loads, week: Week, is_crowded: Flags, shape: Loads | float) -> Usual:
    """Fits the daily levels, the weekly profile and the dispersion of some locations."""
    weekdays, is_weekend = week.like, week.is_day_off
    crowd, crowd_dispersion = _fit_crowds(load, week, is_crowded)
    load = np.where(is_crowded[:, week.weekdays], np.nan, load)
    known = (~np.isnan(load)).astype(np.float32)
    level = daily_level(load, week)
    values, wider = _clipped(load / level, week)
    weights = 0.5 ** (np.arange(len(weekdays), dtype=np.float32)[::-1] / _HALF_LIFE_DAYS)
    on_weekday = (weekdays == np.arange(7)[:, None]).astype(np.float32)
    sums, counts = (on_weekday * weights) @ values, (on_weekday * weights) @ known
    precision = counts**2 / ((on_weekday * weights**2) @ known + TINY)

    overall = _pooled(sums) / (_pooled(counts) + TINY)
    profile = np.broadcast_to(np.asarray(overall * shape, np.float32), sums.shape)
    noise, slow_share = _noise(wider, known, is_weekend)
    is_same_kind = week.is_weekend == week.is_weekend[:, None]
    for alike in (np.ones((7, 7)), is_same_kind, np.eye(7)):
        pool = alike.astype(np.float32)
        gaps = pool @ (sums - counts * profile) / (pool @ counts + TINY)
        profile = profile + _shrunk_gaps(gaps, profile, noise, slow_share, pool @ precision)
        profile = np.maximum(profile, np.minimum(0.02 * overall, 0.05))

    means = known * profile[:, weekdays]
    dispersion = _per_mean((wider - means) ** 2, means)
    # The profile has seen these days, so they lie closer to it than new ones will.
    days = _pooled(known) / load.shape[2]
    dispersion = np.maximum(dispersion, 0.7 * noise) * (1 + 3 / np.maximum(days, 1))
    is_ever_used = is_same_kind.astype(np.float32) @ sums > 0
    dispersion, is_ever_used = dispersion.astype(np.float32), is_ever_used | (crowd > 0)
    return Usual(profile, level, dispersion, is_ever_used, crowd, crowd_dispersion)


def _fit_crowds(load: Loads, week: Week, is_crowded: Flags) -> tuple[Loads, Loads]:
    """Returns the median of each weekly crowd and its dispersion, and NaN at all other times."""
    crowd, dispersion = np.full((2, *is_crowded.shape), np.nan, np.float32)
    if len(venues := np.flatnonzero(is_crowded.any(axis=(1, 2)))):
        seen = np.where(is_crowded[venues][:, week.weekdays], load[venues], np.nan)
        crowd[venues] = _medians_by(seen, week.weekdays, 7)
        means = crowd[venues][:, week.weekdays]
        is_seen = ~np.isnan(seen)
        # A match that was called off must not widen the others' interval without bound.
        gaps = np.minimum(np.abs(seen - means) / np.sqrt(means + TINY), np.sqrt(means) / 2)
        free = _pooled(is_seen) - _pooled(~np.isnan(crowd[venues]))
        scatter = np.maximum(_pooled(or_zero(gaps) ** 2) / np.maximum(free, 1), 1)
        weeks = np.maximum(np.bincount(week.weekdays, minlength=7), 1)[:, None]
        dispersion[venues] = np.where(np.isnan(crowd[venues]), np.nan, scatter * (1 + 1 / weeks))
    return crowd, dispersion


def or_zero(values: Loads) -> Loads:
    """Replaces NaN with zero, several times faster than `np.nan_to_num`, which seeks infinities."""
    return np.where(np.isnan(values), 0, values)


def median_of_known(values: Loads, axis: int) -> Loads:
    """Returns `np.nanmedian` with the axis kept, many times faster on short axes."""
    ordered = np.moveaxis(values, axis, -1).copy()
    ordered.sort()
    length = ordered.shape[-1]
    # NaN is sorted last. With nothing known, or nothing unknown, the first of them is at 0.
    known = np.isnan(ordered).argmax(axis=-1).ravel()
    known[known == 0] = length
    starts, flat = np.arange(0, ordered.size, length), ordered.ravel()
    medians = (flat[starts + (known - 1) // 2] + flat[starts + known // 2]) / 2
    return np.expand_dims(medians.reshape(ordered.shape[:-1]), axis)


def _pooled(values: Loads) -> Loads:
    """Adds up each location's values over its days and slots."""
    return np.asarray(values.sum(axis=(1, 2), keepdims=True))


def _window(values: Loads) -> int:
    """Returns the odd number of slots that spans about `_SMOOTHING_HOURS`."""
    return int(values.shape[2] * _SMOOTHING_HOURS / 48) * 2 + 1


def _smoothed(values: Loads) -> Loads:
    """Returns the moving average over the slots of the day, which wraps at midnight."""
    return np.asarray(uniform_filter1d(values, _window(values), axis=2, mode="wrap"))


def _per_mean(amounts: Loads, means: Loads) -> Loads:
    """Returns the ratio of amounts to means at each time of day, drawn towards the whole day's."""
    above, below = (_smoothed(part.sum(axis=1, keepdims=True)) for part in (amounts, means))
    above, below = (part + 0.2 * part.mean(axis=2, keepdims=True) for part in (above, below))
    return np.asarray(np.maximum(above, 0) / (below + TINY))


def _medians_by(values: Loads, groups: Ints, count: int) -> Loads:
    """Returns the median over each of `count` groups of days."""
    medians = np.full((len(values), count, values.shape[2]), np.nan, values.dtype)
    for group in set(groups):
        medians[:, [group]] = median_of_known(values[:, groups == group], axis=1)
    return medians


def daily_level(load: Loads, week: Week) -> Loads:
    """Returns each day's level, a running median of totals that follows only lasting steps."""
    values, known = np.fmax(load, 0), (~np.isnan(load)).astype(np.float32)
    is_weekend = week.is_day_off
    alike = (is_weekend == np.arange(2)[:, None]).astype(np.float32)
    shape = (alike @ values / (alike @ known + TINY))[:, is_weekend]
    totals, usual = values.sum(axis=2), (shape * known).sum(axis=2)
    counts = (totals > 0) & (2 * usual > shape.sum(axis=2))
    ratios = np.where(counts, totals / (usual + TINY), np.nan)
    ratios /= _medians_by(ratios[..., None], is_weekend, 2)[:, is_weekend, 0]
    reach = _LEVEL_REACH_DAYS
    padded = np.pad(ratios, ((0, 0), (reach, reach)), constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis=1)
    level = np.log(np.nan_to_num(median_of_known(windows, axis=2), nan=1))
    scatter = 1.48 * or_zero(median_of_known(np.abs(np.log(ratios[..., None]) - level), 1))
    spread = (level**2).mean(axis=1, keepdims=True)
    trust = np.clip(1 - 1.57 * scatter**2 / reach / (spread + TINY), 0, 1)
    return np.asarray(np.exp(trust * level), dtype=np.float32)


def _clipped(load: Loads, week: Week) -> list[Loads]:
    """Returns the load with outliers clipped, once for the profile and once for the noise.

    An unknown load becomes 0.

    What most weeks have on one weekday, such as a market, is not far out.
    """
    roots, weekdays = np.sqrt(load), week.like
    of_kind = _medians_by(roots, week.is_day_off, 2)[:, week.is_weekend.astype(np.int64)]
    is_repeated = (np.bincount(weekdays, minlength=7) >= 3)[:, None]
    of_weekday = np.where(is_repeated, _medians_by(roots, weekdays, 7), of_kind)
    medians = of_kind[:, weekdays]
    is_used = (roots + medians > 0).astype(np.float32)
    deviation = _per_mean(np.fmax(np.abs(roots - medians), 0), is_used)
    deviation = np.maximum(deviation, 0.5)
    low, high = np.minimum(of_kind, of_weekday), np.maximum(of_kind, of_weekday)
    # Where most bins are empty, the tail is all the load that there is.
    close = np.where(high > 0, np.float32(_PROFILE_CLIP), np.float32(_NOISE_CLIP))
    clipped = []
    for reach in (close * deviation, _NOISE_CLIP * deviation):
        values = np.maximum(roots, (low - reach)[:, weekdays])
        np.minimum(values, (high + reach)[:, weekdays], out=values)
        clipped.append(np.square(np.fmax(values, 0, out=values), out=values))
    return clipped


def _noise(values: Loads, known: Loads, is_weekend: Ints) -> tuple[Loads, Loads]:
    """Returns the dispersion among days of one kind, and the share of it that smoothing leaves.

    Without two such days, neighbouring slots tell it.
    """
    alike = (is_weekend == np.arange(2)[:, None]).astype(np.float32)
    sums, counts = alike @ values, alike @ known
    means = sums / np.maximum(counts, 1)
    residuals = values - means[:, is_weekend] * known
    squares = alike @ residuals**2
    slow_share = _pooled(_smoothed(residuals) ** 2) / (_pooled(squares) + TINY)
    free = np.maximum(counts - 1, 0) * means
    pairs = known[..., 1:] * known[..., :-1]
    steps = _pooled(pairs * np.diff(values) ** 2) / (2 * _pooled(values) + TINY)
    has_repeats = _pooled(free) > 0.25 * _pooled(sums)
    dispersion = np.where(has_repeats, _per_mean(squares, free), steps)
    return np.maximum(dispersion, 1), np.clip(slow_share, 1 / _window(values), 1)


def _shrunk_gaps(
    gaps: Loads, profile: Loads, noise: Loads, slow_share: Loads, days: Loads
) -> Loads:
    """Shrinks the gaps from a coarser profile by the part that noise explains (James–Stein).

    Their slow and quick parts are shrunk apart, so thin counts get a smooth profile.
    """
    slow = _smoothed(gaps)
    scale = (days > 0) / (noise * (profile + np.maximum(slow, 0) / 2) + TINY)
    kept = np.zeros_like(gaps)
    for part, noise_share in ((slow, slow_share), (gaps - slow, 1 - slow_share)):
        found = (part**2 * scale * days).sum(axis=2, keepdims=True)
        by_chance = noise_share * (days > 0).sum(axis=2, keepdims=True, dtype=np.float32)
        kept += part * np.clip(1 - by_chance / (found + TINY), 0, 1)
    return kept
