"""Wi-Fi access points: one in each square of a grid, found by hashing so that none is stored."""

import itertools

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray

from whenwhere.base.arrays import Floats, Ints

SQUARE_M = 50
WEAKEST_RSSI = -84
OCTETS = pl.Series(f"{octet:02x}" for octet in range(256))


def draw_scans(position_m: Floats, random: Generator) -> tuple[Ints, pl.Series, Ints]:
    """Draws what a scan at each position hears, as (scan number, BSSID, signal strength in dBm)."""
    around = np.array(list(itertools.product((-1, 0, 1), repeat=2)))
    square = np.floor(position_m / SQUARE_M).astype(np.int64)[:, None] + around
    octets = _hash_to_octets(square)
    access_point_m = (square + 0.2 + 0.6 * octets[..., 5:7] / 255) * SQUARE_M
    distance_m = np.linalg.norm(access_point_m - position_m[:, None], axis=2)
    rssi = random.normal(-28 - 32 * np.log10(distance_m + 2), 2.5).round().astype(np.int64)
    heard = rssi >= WEAKEST_RSSI
    # Addresses that begin with 02 are never given to a manufacturer.
    address = [pl.lit("02"), *(OCTETS.gather(part) for part in octets[heard].T[:5])]
    bssid = pl.select(pl.concat_str(address, separator=":")).to_series()
    return np.nonzero(heard)[0], bssid, rssi[heard]


def _hash_to_octets(square: Ints) -> NDArray[np.uint8]:
    """Returns eight well-mixed bytes for each square of the grid, by SplitMix64's finaliser."""
    mixed = ((square[..., 0] << 32) + square[..., 1]).astype(np.uint64) + 0x9E3779B97F4A7C15
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB
    return (mixed ^ (mixed >> 31)).astype("<u8")[..., None].view(np.uint8)
