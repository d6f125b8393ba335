"""The city: districts, points of interest (POIs) and towers.

A position is a pair of metres, east and north of the centre.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.random import Generator
from scipy.spatial import KDTree

from whenwhere.base.arrays import Floats, Ints
from whenwhere.geography.geo import EARTH_RADIUS_M
from whenwhere.simulator.draws import draw_columns, draw_offsets_m

CENTRE_LATITUDE, CENTRE_LONGITUDE = 33.45, -112.07
MAX_TOWERS = 10_875
TOWERS_PER_NEIGHBOURHOOD = 12
POIS_PER_TOWER = 12
NEAREST_VENUE_M = 400


@dataclass(frozen=True)
class District:
    """Describes a kind of neighbourhood: how common it is, where it lies and what it holds."""

    share: float
    usual_distance: float  # from the centre, as a share of the city's radius
    housing: float
    pois: dict[str, float]


DISTRICTS = {
    "residential": District(0.34, 0.5, 10, {"housing": 12, "shop": 4, "gym": 2, "school": 1}),
    "business": District(0.14, 0.1, 1, {"office": 14, "restaurant": 4, "hotel": 3, "gym": 1}),
    "industry": District(0.10, 0.7, 0, {"factory": 14, "warehouse": 7, "office": 1}),
    "education": District(0.08, 0.4, 2, {"school": 12, "library": 4, "cafe": 3, "gym": 1}),
    "entertainment": District(0.10, 0.2, 1, {"restaurant": 8, "shop": 6, "bar": 5, "cinema": 3}),
    "scenery": District(0.07, 0.6, 0, {"park": 12, "museum": 4, "hotel": 2, "cafe": 2}),
    "suburb": District(0.17, 0.9, 6, {"housing": 8, "farm": 5, "park": 2, "shop": 2}),
}
FOUND_EVERYWHERE = ("cafe", "hospital", "restaurant", "shop", "station")
POI_CATEGORIES = tuple(
    sorted({*FOUND_EVERYWHERE, *(name for kind in DISTRICTS.values() for name in kind.pois)})
)


class City:
    """Holds the districts, towers and POIs of an invented city, whose size suits its users."""

    def __init__(self, users: int, random: Generator) -> None:
        tower_count = int(np.clip(33 * np.sqrt(users), 150, MAX_TOWERS))
        self.radius_m = 3_000 + 210 * float(np.sqrt(tower_count))

        centres_m = self._scatter_m(tower_count // TOWERS_PER_NEIGHBOURHOOD, random)
        self._neighbourhoods = KDTree(centres_m)
        self._districts = _draw_districts(np.hypot(*centres_m.T) / self.radius_m, random)

        self.towers_m = self._scatter_m(tower_count, random)
        self.tower_ids = "T" + pl.Series(np.arange(1, tower_count + 1)).cast(pl.String).str.zfill(5)
        self._towers = KDTree(self.towers_m)

        self.pois_m = self._scatter_m(tower_count * POIS_PER_TOWER, random)
        self.poi_category = _draw_poi_categories(self.district_at(self.pois_m), random)
        self._venues = {
            name: KDTree(self.pois_m[self.poi_category == category])
            for category, name in enumerate(POI_CATEGORIES)
        }

    def _scatter_m(self, count: int, random: Generator) -> Floats:
        """Draws positions that thin out from the centre to the edge."""
        return draw_offsets_m(self.radius_m * random.random(count) ** 0.85, random)

    def district_at(self, position_m: Floats) -> Ints:
        """Returns the kind of district at each position, as an index into `DISTRICTS`."""
        return self._districts[np.asarray(self._neighbourhoods.query(position_m)[1])]

    def draw_homes_m(self, count: int, random: Generator) -> Floats:
        """Draws the positions of homes, most of them in the districts that have much housing."""
        plots_m = self._scatter_m(20 * count + 100, random)
        housing = np.array([kind.housing for kind in DISTRICTS.values()])[self.district_at(plots_m)]
        return plots_m[random.choice(len(plots_m), count, replace=False, p=housing / housing.sum())]

    def draw_venues_m(
        self, category: str, home_m: Floats, usual_distance_m: float, random: Generator
    ) -> Floats:
        """Draws for each home the position of a POI of the category, far enough to need a trip."""
        venues = self._venues[category]
        distance_m = usual_distance_m * random.lognormal(0, 0.5, len(home_m))
        _, nearest = venues.query(home_m + draw_offsets_m(distance_m, random), k=range(1, 13))
        # The tree pads with an index past its end where it holds too few.
        choices_m = venues.data[np.minimum(nearest, venues.n - 1)]
        far_enough = np.linalg.norm(choices_m - home_m[:, None], axis=2) >= NEAREST_VENUE_M
        chosen = (far_enough + random.random(far_enough.shape)).argmax(axis=1)
        return np.asarray(choices_m[np.arange(len(home_m)), chosen])

    def draw_serving_towers(self, position_m: Floats, random: Generator) -> Ints:
        """Draws each position's tower: the nearest or, the closer it competes, the second."""
        distance_m, nearest = (np.asarray(part) for part in self._towers.query(position_m, k=2))
        handoff_chance = 0.5 * (distance_m[:, 0] / distance_m[:, 1]) ** 3
        handed_off = random.random(len(position_m)) < handoff_chance
        return np.where(handed_off, nearest[:, 1], nearest[:, 0])


def in_degrees(position_m: Floats, prefix: str = "") -> dict[str, pl.Series]:
    """Returns positions in metres as the columns `latitude` and `longitude`, with null for NaN."""
    east, north = np.degrees(position_m / EARTH_RADIUS_M).T
    degrees = {
        "latitude": CENTRE_LATITUDE + north,
        "longitude": CENTRE_LONGITUDE + east / np.cos(np.radians(CENTRE_LATITUDE)),
    }
    return {
        prefix + name: pl.Series(values.round(6), nan_to_null=True)
        for name, values in degrees.items()
    }


def _draw_districts(distance: Floats, random: Generator) -> Ints:
    """Draws a kind of district for each neighbourhood, by its distance from the centre."""
    share = np.array([kind.share for kind in DISTRICTS.values()])
    usual_distance = np.array([kind.usual_distance for kind in DISTRICTS.values()])
    spare = random.multinomial(len(distance) - len(DISTRICTS), share)
    districts = np.repeat(np.arange(len(DISTRICTS)), 1 + spare)
    outwards = districts[np.argsort(random.normal(usual_distance[districts], 0.2))]
    return outwards[distance.argsort().argsort()]


def _draw_poi_categories(district: Ints, random: Generator) -> Ints:
    weights = np.array(
        [
            [kind.pois.get(name, 0) + 0.5 * (name in FOUND_EVERYWHERE) for name in POI_CATEGORIES]
            for kind in DISTRICTS.values()
        ]
    )
    category = draw_columns(weights, district, random)
    # Even the smallest city has one of each.
    category[: len(POI_CATEGORIES)] = np.arange(len(POI_CATEGORIES))
    return category
