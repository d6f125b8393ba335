"""Names as evidence: the access points of a Wi-Fi scan, the serving cell, or a building."""

from typing import NamedTuple

import numba
import numpy as np
import polars as pl

from whenwhere.arrays import Flags, Ints, arrays
from whenwhere.lifelog.events.frames import MINUTE_US, SECOND_US

TRAVELLING = -1
"""In place of an access point that moves with the phone, as a train's does."""

_SCAN_US = 5 * SECOND_US  # some apps give each access point of a scan its own millisecond
_SPELL_BREAK_US, _LINGERING_US = 65 * MINUTE_US, 4 * MINUTE_US
_APPROACH_US, _LONGEST_RIDE_US = 90 * SECOND_US, 360 * MINUTE_US
_PASSER_EVERY_US, _PASSERS_SHARE, _FELLOW_TRAVELLERS = 20 * MINUTE_US, 1 / 3, 1
_FLICKER_US, _FLICKER_SHARE = 45 * MINUTE_US, 0.25


class Scans(NamedTuple):
    """Scan i heard `beacon[first : first + size]`. Each user has beacons of their own."""

    rows: pl.DataFrame  # user, time_us, first, size
    beacon: Ints
    names: pl.Series  # of the beacons


def read_scans(readings: pl.LazyFrame, *, is_wifi: bool) -> Scans:
    rows = readings.select("user", "time_us", "value").drop_nulls().collect()
    values = rows["value"].unique().sort()
    value = pl.col("value").cast(pl.Enum(values)).to_physical()
    keys = rows.select("user", "time_us", key=pl.col("user").cast(pl.Int64) * len(values) + value)
    keys = keys.sort(keys.columns)
    known = keys["key"].unique().sort()
    beacon = known.search_sorted(keys["key"]).cast(pl.Int32).to_numpy(writable=True)
    user, time_us = arrays(keys, "user", "time_us")
    first = np.flatnonzero(_starts_scan(user, time_us, _SCAN_US if is_wifi else 0))
    size = np.diff(first, append=len(beacon))
    if is_wifi:
        beacon[_travelling(time_us, beacon, first, size, len(known))] = TRAVELLING
    else:
        beacon = _steady_names(user, time_us, beacon, len(known))[beacon]
    scans = keys[first].select("user", "time_us").with_columns(first=first, size=size)
    return Scans(scans, beacon, values.gather(known % max(len(values), 1)))


@numba.njit(cache=True, nogil=True)
def _starts_scan(user: Ints, time_us: Ints, length_us: int) -> Flags:
    starts, first = np.ones(len(user), np.bool_), 0
    for at in range(1, len(user)):
        starts[at] = user[at] != user[first] or time_us[at] - time_us[first] > length_us
        if starts[at]:
            first = at
    return starts


@numba.njit(cache=True, nogil=True)
def _travelling(time_us: Ints, beacon: Ints, first: Ints, size: Ints, beacons: int) -> Flags:
    """The readings of a spell in which an access point stays while others keep passing by.

    A passer is one that never lingers. A fixed access point has steady neighbours or none, while
    the company of a train's, or of a hotspot in a pocket, is largely passers.
    """
    spell, latest = np.empty(len(beacon), np.int32), np.full(beacons, -1)
    lingers, end_us = np.zeros(beacons, np.bool_), time_us.copy()
    for at in range(len(beacon)):
        before = latest[beacon[at]]
        goes_on = before >= 0 and time_us[at] - time_us[before] <= _SPELL_BREAK_US
        spell[at], latest[beacon[at]] = spell[before] if goes_on else at, at
        lingers[beacon[at]] |= time_us[at] - time_us[spell[at]] >= _LINGERING_US
        end_us[spell[at]] = time_us[at]
    passed, company = np.zeros(len(beacon), np.int32), np.zeros(len(beacon), np.int32)
    for scan in range(len(first)):
        heard, passers = range(first[scan], first[scan] + size[scan]), 0
        for at in heard:
            passers += not lingers[beacon[at]]
        for at in heard:
            # Anyone who walks up to a house hears passers beside its access point.
            if time_us[spell[at]] + _APPROACH_US < time_us[at] < end_us[spell[at]] - _APPROACH_US:
                passed[spell[at]] += passers
                # A vehicle's walls shut out all steady company but one or two of its own.
                company[spell[at]] += max(size[scan] - 1 - _FELLOW_TRAVELLERS, 0)
    is_travelling = np.zeros(len(beacon), np.bool_)
    for at in range(len(beacon)):
        own = spell[at]
        length_us = end_us[own] - time_us[own]
        fewest = max(2, length_us / _PASSER_EVERY_US, _PASSERS_SHARE * company[own])
        is_travelling[at] = passed[own] >= fewest and length_us <= _LONGEST_RIDE_US
    return is_travelling


def _steady_names(user: Ints, time_us: Ints, beacon: Ints, beacons: int) -> Ints:
    """A cell or building that mostly flickers out of a commoner one and back counts as that one."""
    runs = pl.DataFrame({"user": user, "time_us": time_us, "beacon": beacon}).with_columns(
        readings=pl.len().over("beacon")
    )
    runs = runs.filter(pl.col("beacon").diff().ne_missing(0)).with_columns(
        runs=pl.len().over("beacon"),
        host=pl.col("beacon").shift(),
        is_flicker=(pl.col("beacon").shift() == pl.col("beacon").shift(-1))
        & (pl.col("user") == pl.col("user").shift())
        & (pl.col("time_us").shift(-1) - pl.col("time_us") <= _FLICKER_US)
        & (pl.col("readings").shift() + (pl.col("beacon").diff() > 0) > pl.col("readings")),
    )
    hosts = (
        runs.filter("is_flicker")
        .group_by("beacon", "host")
        .agg(share=pl.len() / pl.col("runs").first())
        .filter(pl.col("share") >= _FLICKER_SHARE)
        .sort("share", "host")
        .unique("beacon", keep="last")
    )
    steady = np.arange(beacons, dtype=np.int32)
    steady[hosts["beacon"].to_numpy()] = hosts["host"].to_numpy()
    return steady[steady]
