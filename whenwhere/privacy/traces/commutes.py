"""Where people live and work, fitted to all of a release's statistics of commuting at once."""

from typing import NamedTuple, Self

import numpy as np

from whenwhere.base.arrays import Floats, sums_by
from whenwhere.privacy.traces import marginals
from whenwhere.privacy.traces.denoising import rake, scaled_to
from whenwhere.privacy.traces.location_pairs import (
    LocationPairs,
    areas_of_zones,
    at_distances,
    without_stays,
)
from whenwhere.privacy.traces.release import STEP_EDGES_M, Release


class Commutes(NamedTuple):
    """Holds shares of people, first of those without a workplace and then of those with one."""

    homes: Floats  # by location
    seconds: Floats  # by location: the second place, which is the workplace of those with one
    pairs: Floats  # by the zones of both
    night_share: Floats  # of those who work at each location

    @classmethod
    def of(cls, release: Release, near: LocationPairs, homes: Floats, seconds: Floats) -> Self:
        """Estimates the shares, from the guesses at `homes` and `seconds` that hours of use give.

        Each statistic, from the coarsest on, corrects the estimate as far as it clears the noise.
        """
        if "commutes" not in release.statistics:
            return cls(homes, seconds, np.array([near.from_home] * 2), np.zeros_like(homes[0]))
        area, anchors = np.array(release.cells.commute_areas), release.sigmas("anchors")
        homes = np.array([scaled_to(homes[row], area, anchors[row]) for row in range(2)])
        work = scaled_to(seconds[1], area, anchors[2])
        group = np.array(release.cells.groups["location"])
        shifts = zip(
            marginals.kinds(release).sum(axis=0)[1:], release.sigmas("workplaces"), strict=True
        )
        by_day, by_night = (scaled_to(work * share, group, sigmas) for share, sigmas in shifts)
        work = by_day + by_night + 1e-300
        seconds = np.array([seconds[0], work / work.sum()])
        lengths, pairs = release.sigmas("commute_lengths", 2, len(STEP_EDGES_M)), []
        for row in range(2):
            margins = sums_by(near.zone, homes[row]), sums_by(near.zone, seconds[row])
            guess = rake(without_stays(near.from_home, near.zone, homes[row]) + 1e-30, *margins)
            if near.distance_m is not None:
                guess = at_distances(guess, *margins, near.distance_m, STEP_EDGES_M, lengths[row])
            pairs.append(guess)
        end, counted = areas_of_zones(area, near.zone, homes[1]), release.sigmas("commutes")
        to_work = scaled_to(pairs[1], end[:, None] * len(counted) + end, counted.ravel())
        return cls(homes, seconds, np.array([pairs[0], rake(to_work, *margins)]), by_night / work)
