"""Invented journeys that follow the physics of each mode, as a prior for the classifier.

The real diaries cover two regions and a few routes. These add what they lack, such as slow
bicycles, traffic jams and metros with no fixes. The ranges are round figures, fitted to nothing.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter

from whenwhere import geo
from whenwhere.arrays import Floats

Range = tuple[float, float]


class Kind(NamedTuple):
    """A way to travel: hops at about a cruising speed, with a halt after each."""

    mode: str
    cruise_m_per_s: Range
    acceleration_m_per_s2: float
    hop_m: Range
    halt_s: Range
    unevenness: float  # the spread of the logarithm of its speed
    straight_m: float  # the mean way between two turns
    turn_radians: float
    lost_share: float = 0.0  # of journeys, which have fixes only at their halts


WALK = Kind("walk", (0.9, 1.7), 1.0, (80, 600), (2, 60), 0.12, 120, 1.0)
RIDES = {
    "bicycle": Kind("cycle", (2.8, 4.8), 0.5, (250, 1500), (3, 50), 0.15, 500, 1.0),
    "quick bicycle": Kind("cycle", (4.0, 7.0), 0.6, (300, 6000), (3, 40), 0.13, 800, 1.0),
    "bus": Kind("road", (7, 14), 0.8, (150, 900), (10, 70), 0.25, 1000, 1.0),
    "car in town": Kind("road", (8, 18), 1.3, (200, 2500), (3, 70), 0.25, 900, 1.0),
    "traffic jam": Kind("road", (4, 10), 0.8, (50, 600), (5, 80), 0.45, 1500, 1.0),
    "motorway": Kind("road", (18, 33), 1.0, (4000, 40000), (3, 40), 0.15, 1200, 0.35),
    "open road": Kind("road", (11, 30), 1.0, (5000, 40000), (3, 30), 0.06, 4000, 0.6),
    "metro": Kind("rail", (15, 22), 0.9, (900, 2500), (25, 50), 0.05, 1200, 0.25, 0.5),
    "train": Kind("rail", (22, 45), 0.5, (2500, 30000), (40, 120), 0.06, 2000, 0.15),
    "fast train": Kind("rail", (45, 85), 0.4, (30000, 90000), (60, 150), 0.04, 4000, 0.1),
}


def invent_diaries(journeys: int, seed: int = 0) -> pl.DataFrame:
    """Fixes a second apart, with their `truth`. Each user walks, rides and walks again."""
    random, kinds = np.random.default_rng(seed), list(RIDES.values())
    rows = pl.concat(
        _journey(kinds[number % len(kinds)], random).with_columns(user_id=pl.lit(f"{number:04}"))
        for number in range(journeys)
    )
    return rows.select(
        "user_id",
        latitude=(pl.col("north_m") / geo.EARTH_RADIUS_M).degrees(),
        longitude=(pl.col("east_m") / geo.EARTH_RADIUS_M).degrees(),
        time=pl.from_epoch(pl.col("second") + 1_700_000_000).dt.replace_time_zone("UTC"),
        truth="truth",
        group=pl.lit("invented"),
    )


def _journey(ride: Kind, random: np.random.Generator) -> pl.DataFrame:
    velocities, truth, has_fix = [], [], []
    for kind, minutes in ((WALK, (2, 10)), (ride, (5, 25)), (WALK, (2, 10))):
        speed = _speeds(kind, 60 * random.uniform(*minutes), random)
        turns = (random.random(len(speed)) < speed / kind.straight_m) * random.normal(
            size=len(speed)
        )
        heading = random.uniform(0, 2 * np.pi) + kind.turn_radians * turns.cumsum()
        velocities.append(speed * np.exp(1j * heading))
        truth += [kind.mode] * len(speed)
        has_fix.append((speed == 0) | (random.random() >= kind.lost_share))
    way_m, error_m = np.concatenate(velocities).cumsum(), _between((1, 20), random)
    # A phone often reports where it was some seconds ago.
    second, lag_s = np.arange(len(way_m)), _between((0.2, 8), random)
    way_m = np.interp(second - lag_s * np.abs(_drift(len(second), random, 0.8)), second, way_m)
    return pl.DataFrame(
        {
            "second": second,
            "east_m": way_m.real + error_m * _drift(len(way_m), random),
            "north_m": way_m.imag + error_m * _drift(len(way_m), random),
            "truth": truth,
        }
    ).filter(np.concatenate(has_fix))


def _speeds(kind: Kind, least_s: float, random: np.random.Generator) -> Floats:
    """One for each second."""
    cruise, speeds = _between(kind.cruise_m_per_s, random), np.zeros(0)
    unevenness = kind.unevenness * _between((0.4, 1.4), random)
    while len(speeds) < least_s:
        hop_s = (
            min(_between(kind.hop_m, random) / cruise, least_s)
            + cruise / kind.acceleration_m_per_s2
        )
        second = np.arange(round(hop_s))
        reachable = kind.acceleration_m_per_s2 * np.minimum(second, second[::-1])
        wanted = cruise * np.exp(unevenness * _drift(len(second), random))
        halt = np.zeros(round(_between(kind.halt_s, random)))
        speeds = np.concatenate([speeds, np.minimum(wanted, reachable), halt])
    return speeds


def _between(bounds: Range, random: np.random.Generator) -> float:
    return float(np.exp(random.uniform(*np.log(bounds))))


def _drift(seconds: int, random: np.random.Generator, memory: float = 0.97) -> Floats:
    """Noise of unit spread that keeps `memory` of its value each second."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=seconds))
