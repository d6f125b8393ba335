"""Invented journeys that follow the physics of each mode, as a prior for the classifier.

The real diaries cover two regions and a few routes. These add what they lack, such as slow
bicycles, traffic jams, metros with no fixes and noisy phones. The ranges are round figures.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import lfilter

from whenwhere.base.arrays import Flags, Floats
from whenwhere.geography import geo

Range = tuple[float, float]


class Kind(NamedTuple):
    """Describes a way to travel, as hops at about a cruising speed with a halt after each."""

    mode: str
    cruise_m_per_s: Range
    acceleration_m_per_s2: float
    hop_m: Range
    halt_s: Range
    unevenness: float  # the spread of the logarithm of its speed
    straight_m: float  # the mean way between two turns
    turn_radians: float
    lost_share: float = 0.05  # of stretches, which lose the fixes of most of their hops


WALK = Kind("walk", (0.8, 1.7), 1.0, (30, 800), (2, 90), 0.15, 120, 1.0)
WAIT = Kind("walk", (0.5, 1.2), 1.0, (3, 30), (30, 200), 0.15, 20, 1.5)
RUN = Kind("walk", (2.2, 3.7), 1.0, (800, 6000), (2, 15), 0.07, 300, 1.0)
BICYCLE = Kind("cycle", (2.8, 5.0), 0.5, (250, 2500), (3, 60), 0.15, 500, 1.0)
QUICK_BICYCLE = Kind("cycle", (4.5, 7.0), 0.6, (200, 4000), (3, 50), 0.13, 700, 1.0)
E_BIKE = Kind("cycle", (6.0, 8.0), 0.8, (150, 3000), (2, 50), 0.07, 700, 1.0)
BUS = Kind("road", (7, 14), 0.8, (150, 1200), (10, 80), 0.25, 1200, 1.0)
CAR = Kind("road", (8, 18), 1.3, (200, 3000), (3, 80), 0.25, 900, 1.0)
JAM = Kind("road", (3, 9), 0.8, (30, 500), (5, 90), 0.45, 1500, 1.0)
MOTORWAY = Kind("road", (17, 33), 1.0, (4000, 40000), (3, 30), 0.13, 1200, 0.35)
CRUISE_CONTROL = MOTORWAY._replace(unevenness=0.03)
OPEN_ROAD = Kind("road", (9, 25), 1.0, (3000, 20000), (3, 30), 0.12, 2000, 0.7)
TRAM = Kind("rail", (9, 17), 0.9, (400, 1200), (15, 45), 0.12, 1200, 0.5, 0.15)
METRO = Kind("rail", (14, 23), 0.9, (800, 2800), (25, 55), 0.06, 1200, 0.25, 0.7)
TRAIN = Kind("rail", (22, 42), 0.5, (1500, 20000), (35, 120), 0.12, 1500, 0.15, 0.3)
FAST_TRAIN = Kind("rail", (38, 85), 0.4, (20000, 90000), (60, 150), 0.05, 4000, 0.1, 0.3)
# A ride is one stretch after another.
RIDES = [
    *([[BICYCLE]] * 4 + [[QUICK_BICYCLE], [QUICK_BICYCLE], [E_BIKE], [RUN]]),
    *([BUS], [BUS], [BUS, JAM, BUS], [CAR], [CAR, JAM, CAR], [OPEN_ROAD]),
    *([CAR, MOTORWAY, CAR], [CAR, CRUISE_CONTROL, CAR]),
    *([TRAM], [METRO], [METRO], [TRAIN], [TRAIN], [FAST_TRAIN]),
]
WAITS_S = (1, 3, 5, 15, 30, 60, 60, 90, 150)


def invent_diaries(journeys: int, seed: int = 0) -> pl.DataFrame:
    """Returns invented fixes with their `truth`. Each user walks, rides and walks."""
    random = np.random.default_rng(seed)
    rows = pl.concat(
        _journey(RIDES[number % len(RIDES)], random).with_columns(user_id=pl.lit(f"{number:04}"))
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


def _journey(ride: list[Kind], random: np.random.Generator) -> pl.DataFrame:
    """Draws the noisy fixes of one ride with a walk at each end, in metres east and north."""
    minutes = _between((5, 60), random)
    stretches = [(kind, minutes / len(ride)) for kind in ride]
    before, after = ((WALK, _between((0.5, 20), random)) for _ in range(2))
    if ride[0] in (BUS, TRAM, METRO, TRAIN):
        stretches.insert(0, (WAIT, _between((0.5, 6), random)))
    velocities, truth, has_fix, heading = [], [], [], np.zeros(1)
    for kind, minutes in (before, *stretches, after):
        speed, is_heard = _draw_hops(kind, 60 * minutes, random)
        is_turn = random.random(len(speed)) < speed / (kind.straight_m * _between((0.4, 3), random))
        turns = kind.turn_radians * is_turn * random.normal(size=len(speed))
        heading = heading[-1] + turns.cumsum()
        velocities.append(speed * np.exp(1j * heading))
        truth += [kind.mode] * len(speed)
        has_fix.append(is_heard)
    way_m = np.concatenate(velocities).cumsum()
    # A phone often reports where it was some seconds ago.
    second, lag_s = np.arange(len(way_m)), _between((0.2, 8), random)
    way_m = np.interp(second - lag_s * np.abs(_drift(len(second), random, 0.8)), second, way_m)
    error_m, memory = _between((1.5, 20), random), 1 - _between((0.005, 0.2), random)
    # Among buildings and under roofs, the error is at times several times the usual one.
    errors_m = error_m * np.exp(random.uniform(0, 0.8) * _drift(len(second), random, 0.99))
    is_logged = second % random.choice(WAITS_S) == 0
    # Some phones fall silent for a minute or so, again and again, whatever the mode.
    is_logged &= _drift(len(second), random, 0.995) < random.choice([0.3, 1.0, np.inf, np.inf])
    return pl.DataFrame(
        {
            "second": second,
            "east_m": way_m.real + errors_m * _drift(len(way_m), random, memory),
            "north_m": way_m.imag + errors_m * _drift(len(way_m), random, memory),
            "truth": truth,
        }
    ).filter(np.concatenate(has_fix) & is_logged)


def _draw_hops(kind: Kind, least_s: float, random: np.random.Generator) -> tuple[Floats, Flags]:
    """Draws at least `least_s` seconds of travel: each one's speed, and if it can have a fix."""
    usual, speeds, is_heard = _between(kind.cruise_m_per_s, random), np.zeros(0), []
    unevenness = kind.unevenness * _between((0.4, 1.5), random)
    acceleration = kind.acceleration_m_per_s2 * _between((0.6, 1.3), random)
    lost_share = random.uniform(0.3, 1) * (random.random() < kind.lost_share)
    # Each journey keeps to a part of the range, as a line has its own spacing of stops.
    hop_m = _between(kind.hop_m, random)
    while len(speeds) < least_s:
        cruise = usual * np.exp(0.6 * unevenness * random.normal())
        hop_s = min(hop_m * _between((0.4, 2.5), random) / cruise, least_s) + cruise / acceleration
        second = np.arange(round(hop_s))
        reachable = acceleration * np.minimum(second, second[::-1])
        wanted = cruise * np.exp(unevenness * _drift(len(second), random).clip(None, 1))
        halt = np.zeros(round(_between(kind.halt_s, random)))
        speeds = np.concatenate([speeds, np.minimum(wanted, reachable), halt])
        is_heard += [random.random() >= lost_share] * len(second) + [True] * len(halt)
    return speeds, np.array(is_heard)


def _between(bounds: Range, random: np.random.Generator) -> float:
    """Draws a number between the bounds, uniformly on a logarithmic scale."""
    return float(np.exp(random.uniform(*np.log(bounds))))


def _drift(seconds: int, random: np.random.Generator, memory: float = 0.97) -> Floats:
    """Draws noise of unit spread that keeps `memory` of its value from each second to the next."""
    start = [memory * random.normal()]
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=seconds), zi=start)[0]
