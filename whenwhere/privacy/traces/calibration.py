"""Corrects the model by trials, until whole itineraries have the statistics that were released.

Ways take time, and people go out and come back. So the hours at which they are at a place, and the
lengths of their moves, are not those that they set out with.
"""

from typing import NamedTuple, Self

import numpy as np

from whenwhere.base.arrays import Flags, Floats
from whenwhere.privacy.traces import marginals
from whenwhere.privacy.traces.contributions import listed_points_m
from whenwhere.privacy.traces.denoising import rake
from whenwhere.privacy.traces.generative_model import GenerativeModel, LocationModel, cumulative
from whenwhere.privacy.traces.itineraries import Itineraries
from whenwhere.privacy.traces.release import GAP_EDGES_MINUTES, RANKS, Release
from whenwhere.settings import MINUTES_PER_DAY

_PRIOR_RECORDS = 5  # added to both sides of a ratio, so that a thin cell changes little
_SHORT_MOVE_M = 300
_RAKINGS = 10
_MAX_STEP = 0.7  # of the power of distance, in one round


class Targets(NamedTuple):
    """Holds the released means that trial people are compared with. NaN stands for unknown."""

    active_days: float  # a geometric mean
    move_share: float  # of steps
    mean_move_m: float  # within a day, after any gap
    points_m: Floats  # of each location

    @classmethod
    def of(cls, release: Release, model: GenerativeModel) -> Self:
        """Estimates the means from a release."""
        stays, moves = marginals.gaps(release)[:-1].sum(axis=0)
        return cls(
            marginals.active_days(release, model.days.max_days),
            float(moves / (stays + moves)),
            marginals.mean_move_m(release),
            listed_points_m(release.cells.listings["location"]),
        )


def corrected(model: GenerativeModel, targets: Targets, trial: Itineraries) -> GenerativeModel:
    """Returns the model after one round of correction towards the released statistics."""
    days, places = model.days, model.locations
    minute = (days.day_number[trial.day] + trial.bin_ / days.pattern.shape[1]) * MINUTES_PER_DAY
    is_step = (np.diff(minute) < GAP_EDGES_MINUTES[-1]) & (np.diff(trial.person) == 0)
    has_moved = np.diff(trial.location) != 0
    length_m = np.linalg.norm(np.diff(targets.points_m[trial.location], axis=0), axis=1)
    starts_day = (np.diff(trial.day, prepend=-1) != 0) | (np.diff(trial.person, prepend=-1) != 0)
    length_m = length_m[~starts_day[1:] & has_moved & np.isfinite(length_m)]
    places = places._replace(
        wishes=places.wishes * _rank_shortfall(model, trial),
        move=_shortened(places, _excess(length_m, targets.mean_move_m)),
        restlessness=places.restlessness / _excess(has_moved[is_step], targets.move_share),
    )
    excess = np.exp(np.log(np.bincount(trial.person[starts_day])).mean()) / targets.active_days
    # Few sizes matter to those who are seen on nearly every date, so the step is a long one.
    fullness = days.fullness * np.nan_to_num(np.clip(excess, 0.8, 1.25), nan=1) ** 2
    return model._replace(days=days._replace(fullness=float(fullness)), locations=places)


def _rank_shortfall(model: GenerativeModel, trial: Itineraries) -> Floats:
    """Returns the released over the tried share of each rank, by kind of people and pattern."""
    regular, person, day, bin_, location = trial
    is_at = [location == place[person] for place in (regular.home, regular.second)]
    pattern = model.days.pattern[model.days.day_type[day], bin_]
    wanted = model.days.rank_times()
    found = np.zeros_like(wanted)
    np.add.at(found, (regular.kind[person], np.select(is_at, [0, 1], RANKS - 1), pattern), 1)
    wanted *= found.sum(axis=1, keepdims=True) / wanted.sum(axis=1, keepdims=True)
    return np.asarray((wanted + _PRIOR_RECORDS) / (found + _PRIOR_RECORDS))


def _shortened(places: LocationModel, excess: float) -> Floats:
    """Tilts the moves by a power of their length, if they came out `excess` times too long."""
    if not np.isfinite(excess):
        return places.move
    power = np.clip(2 * np.log(excess), -_MAX_STEP, _MAX_STEP)
    decay = (_SHORT_MOVE_M + places.distance_m[:-1, :-1]) ** -power
    shares = np.diff(places.move, prepend=0)
    # Each zone stays as often a destination. The last has no position, and is left as it is.
    use = np.diff(places.locations.cumulative[places.locations.start])[:-1, None] + 1e-12
    for placed in shares[:, :-1, :-1]:
        before = placed * use
        placed[:] = rake(before * decay, before.sum(axis=1), before.sum(axis=0), _RAKINGS) / use
    return cumulative(shares)


def _excess(found: Floats | Flags, wanted_mean: float) -> float:
    """Returns the mean of the found values over the wanted one, or about 1 if they are few."""
    return float(
        (found.sum() / (wanted_mean + 1e-9) + _PRIOR_RECORDS) / (len(found) + _PRIOR_RECORDS)
    )
