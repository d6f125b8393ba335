"""A planted town: two districts 100 km apart, whose people never leave their own."""

import itertools

import numpy as np
import polars as pl
import polars_h3

from tests.noise import seeded_noise
from tests.support import METRES_PER_DEGREE, records
from whenwhere.privacy.core.release import Listing, Terms
from whenwhere.privacy.traces.districts import districts_of_towers
from whenwhere.privacy.traces.mechanism import draw_release
from whenwhere.resources.compute import Threads

LOCATIONS = pl.DataFrame(
    {
        "location_id": [f"{district}{n}" for district in "ns" for n in range(6)],
        "latitude": [(far + 400 * n) / METRES_PER_DEGREE for far in (1e5, 0) for n in range(6)],
        "longitude": 10.0,
    }
)
APPS = pl.DataFrame({"app_id": ["alarm", "mail", "unused", "video"]})
PUBLIC = {"location": Listing.of(LOCATIONS), "app": Listing.of(APPS)}


def town_rows(users):
    """Alarms at 6 and video at 21 at home; mail at noon at the district's office, number 0."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(users):
        district, home = "ns"[user % 2], rng.integers(1, 6)
        for day in range(2 if user % 3 else 7):
            for hour, place, app in ((6, home, "alarm"), (12, 0, "mail"), (21, home, "video")):
                rows.append((f"u{user}", 24 * (day + 7) + hour, f"{district}{place}", app, 1))
    return rows


def commuter_rows(users):
    """Hourly records for a week. From 9 to 16 on working days, people are at the office."""
    rng = np.random.default_rng(0)
    rows = []
    for user in range(users):
        district, home = "ns"[user % 2], rng.integers(1, 6)
        for day, hour in itertools.product(range(7), range(6, 22)):
            place, app = (0, "mail") if day < 5 and 9 <= hour <= 16 else (home, "video")
            rows.append((f"c{user}", 24 * (day + 7) + hour, f"{district}{place}", app, 1))
    return rows


def cells_at(latitudes):
    cell = polars_h3.latlng_to_cell("latitude", "longitude", 8, pl.String)
    return pl.DataFrame({"latitude": latitudes, "longitude": 10.0}).select(cell)[:, 0].to_list()


def cell_rows(users):
    """Each user keeps to one of some thirty H3 cells along a road."""
    cells = cells_at(np.linspace(50, 50.2, users))
    return [
        (f"u{n}", 200 + hour, cell, "mail", 1) for n, cell in enumerate(cells) for hour in (0, 1)
    ]


TOWERS = pl.DataFrame(
    {
        "location_id": ["hub", "hideout", "unused", *(f"street{n}" for n in range(400))],
        "latitude": [50.5, -30.0, 20.0, *np.linspace(50, 50.2, 400)],
        "longitude": 10.0,
    }
)


def tower_rows(users):
    """Each user has a tower of their own along a road, and all share the hub and one unplaced."""
    return [
        (f"u{n}", 200 + hour, tower, "mail", 1)
        for n in range(users)
        for hour, tower in enumerate([*[f"street{n}"] * 3, "hub", "unplaced"])
    ]


def tower_release_of(rows, **changes):
    chosen = terms(public={}, towers_have_districts=True, **changes)
    return draw_release([records(rows)], chosen, Threads(), (), districts_of_towers(TOWERS))


def terms(**changes):
    usual = {"epsilon": 1, "delta": 1e-9, "timezone": "UTC", "bin_minutes": 60, "public": PUBLIC}
    return Terms(**usual | changes)


def release_of(rows, **changes):
    return draw_release([records(rows)], terms(**changes), Threads())


def seeded_release_of(rows, seed=0, **changes):
    with seeded_noise(seed):
        return release_of(rows, **changes)
