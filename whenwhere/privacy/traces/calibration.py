"""Corrects the model by trials, until whole itineraries have the statistics that were released.

Ways take time, and people go out and come back. So the hours at which they are at a place, and the
lengths of their moves, are not those that they set out with.
"""

import numpy as np

from whenwhere.base.arrays import Floats
from whenwhere.privacy.traces.generative_model import GenerativeModel, cumulative
from whenwhere.privacy.traces.itineraries import Itineraries
from whenwhere.privacy.traces.release import GAP_EDGES_MINUTES, RANKS
from whenwhere.settings import MINUTES_PER_DAY

_PRIOR_RECORDS = 5  # added to both sides of a ratio, so that a thin cell changes little
_SHORT_MOVE_M = 300
_MAX_STEP = 0.7  # of the power of distance, in one round


def corrected(model: GenerativeModel, trial: Itineraries) -> GenerativeModel:
    """Returns the model after one round of correction towards the released statistics."""
    places = model.locations._replace(
        wishes=model.locations.wishes * _rank_shortfall(model, trial),
        move=_shortened(model, trial),
    )
    return model._replace(locations=places)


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


def _shortened(model: GenerativeModel, trial: Itineraries) -> Floats:
    """Tilts the moves by a power of their length, towards the released mean length."""
    days, places, lengths = model.days, model.locations, model.lengths
    if lengths is None:
        return places.move
    minute = (days.day_number[trial.day] + trial.bin_ / days.pattern.shape[1]) * MINUTES_PER_DAY
    length_m = np.linalg.norm(np.diff(lengths.points_m[trial.location], axis=0), axis=1)
    is_step = (np.diff(minute) < GAP_EDGES_MINUTES[-1]) & (np.diff(trial.person) == 0)
    found_m = length_m[is_step & (np.diff(trial.location) != 0) & np.isfinite(length_m)]
    prior_m = _PRIOR_RECORDS * lengths.mean_m + 1
    excess = (found_m.sum() + prior_m) / (len(found_m) * lengths.mean_m + prior_m)
    decay = (_SHORT_MOVE_M + lengths.between_zones_m) ** -np.clip(
        2 * np.log(excess), -_MAX_STEP, _MAX_STEP
    )
    shares = np.diff(places.move, prepend=0)
    placed = shares[:, :-1, :-1]  # the last zone has no position, and keeps its share
    placed *= (
        decay * placed.sum(2, keepdims=True) / ((placed * decay).sum(2, keepdims=True) + 1e-300)
    )
    return cumulative(shares)
