"""The factors of equation 3 that all users share, worked out once for a sweep."""

from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Floats, Ints
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.time_models import slot_times, time_sums


class SharedFactors(NamedTuple):
    """Holds the factors of equation 3 that are the same for all users.

    Those named `_without` lack one record of the slot. Empty columns share a new pattern's weight.
    """

    slots: int
    patterns: int
    weight: Floats  # [pattern]: α n_k, or a share of α ε
    weight_without: Floats
    time_density: Floats  # [pattern, slot]: equation 5
    time_density_without: Floats
    total_mass: Floats  # [slot]: weight × density, added over patterns
    new_mass: Floats  # the same over the empty columns


def shared_factors(bin_counts: Ints, priors: Priors) -> SharedFactors:
    """Computes each pattern's weight and time density, from the counts by slot and pattern."""
    time_model, (slots, patterns) = priors.time_model, bin_counts.shape
    times = slot_times(time_model, slots)
    hour, is_weekend = times[0].ravel(), times[1].ravel()
    records = bin_counts.sum(axis=0)
    held, spares = np.flatnonzero(records), patterns - np.count_nonzero(records)
    weight = priors.alpha * np.where(records, records, priors.epsilon / max(spares, 1))

    # All empty columns are alike, so one more column stands for them.
    counts = np.column_stack([bin_counts[:, held], np.zeros(slots, np.int64)])
    sums = time_sums(time_model, counts)
    density = time_model.density(sums[:, :, None], hour, is_weekend)
    slot, column = np.nonzero(counts)
    less = np.subtract(sums[:, column], time_model.basis(hour, is_weekend)[:, slot])
    without = density.copy()
    without[column, slot] = time_model.density(less, hour[slot], is_weekend[slot])
    new_mass = priors.alpha * priors.epsilon * (spares > 0) * density[-1]
    source = np.full(patterns, len(held))
    source[held] = np.arange(len(held))
    return SharedFactors(
        slots=slots,
        patterns=patterns,
        weight=weight,
        weight_without=priors.alpha * np.maximum(records - 1, 0),
        time_density=np.ascontiguousarray(density[source]),
        time_density_without=np.ascontiguousarray(without[source]),
        total_mass=(weight[held, None] * density[:-1]).sum(axis=0) + new_mass,
        new_mass=new_mass,
    )
