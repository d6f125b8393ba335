"""Where people live and work, fitted to all of a release's statistics of commuting at once."""

from typing import NamedTuple, Self

import numpy as np

from whenwhere.base.arrays import Floats, sums_by
from whenwhere.privacy.traces.denoising import rake, scaled_to
from whenwhere.privacy.traces.location_pairs import (
    LocationPairs,
    areas_of_zones,
    at_distances,
    without_stays,
)
from whenwhere.privacy.traces.release import STEP_EDGES_M, Release


class Commutes(NamedTuple):
    """Holds the shares of homes and of workplaces by location, and of their pairs by zone."""

    other_homes: Floats  # of those who do not commute
    homes: Floats
    workplaces: Floats
    pairs: Floats

    @classmethod
    def of(cls, release: Release, near: LocationPairs, guesses: Floats) -> Self:
        """Estimates the shares, from `guesses` at the first three, which hours of use suggest.

        Each statistic, from the coarsest on, corrects the estimate as far as it clears the noise.
        """
        if "commutes" not in release.statistics:
            return cls(*guesses, near.from_home)
        area = np.array(release.cells.commute_areas)
        other_homes, homes, workplaces = (
            scaled_to(guess, area, sigmas)
            for guess, sigmas in zip(guesses, release.sigmas("anchors"), strict=True)
        )
        group = np.array(release.cells.groups["location"])
        workplaces = scaled_to(workplaces, group, release.sigmas("workplaces"))
        margins = [sums_by(near.zone, shares) for shares in (homes, workplaces)]
        pairs = rake(without_stays(near.from_home, near.zone, homes) + 1e-30, *margins)
        if near.distance_m is not None:
            lengths = release.sigmas("commute_lengths")
            pairs = at_distances(pairs, *margins, near.distance_m, STEP_EDGES_M, lengths)
        of_zone, counted = areas_of_zones(area, near.zone, homes), release.sigmas("commutes")
        pairs = scaled_to(pairs, of_zone[:, None] * len(counted) + of_zone, counted.ravel())
        return cls(other_homes, homes, workplaces, rake(pairs, *margins))
