"""Scans: the transmitters that a phone heard at one moment.

A transmitter is a Wi-Fi access point or a serving cell. A building's name is treated as one too.
"""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Ints, arrays
from whenwhere.base.kernels import allocation_free
from whenwhere.lifelog.events.frames import MINUTE_US, SECOND_US
from whenwhere.lifelog.events.mobile_access_points import is_mobile

MOBILE = -1
"""This number replaces an access point that moves with the phone, as a train's does."""

_SCAN_US = 5 * SECOND_US  # some apps give each access point of a scan its own millisecond
_PING_PONG_US, _PING_PONG_SHARE = 45 * MINUTE_US, 0.25


def read_scans(readings: pl.LazyFrame, *, is_wifi: bool) -> tuple[pl.DataFrame, Ints, pl.Series]:
    """Groups readings into scans, and marks mobile access points or undoes cells' ping-pong.

    Returns the scans, each reading's `transmitter`, and the transmitters' names. A scan has `user`
    and `time_us`, and heard `transmitter[first : first + size]`. No two users share a transmitter.
    """
    rows = readings.select("user", "time_us", "value").drop_nulls().collect()
    values = rows["value"].unique().sort()
    value = pl.col("value").cast(pl.Enum(values)).to_physical()
    keys = rows.select("user", "time_us", key=pl.col("user").cast(pl.Int64) * len(values) + value)
    keys = keys.sort(keys.columns)
    known = keys["key"].unique().sort()
    transmitter = known.search_sorted(keys["key"]).cast(pl.Int32).to_numpy(writable=True)
    user, time_us = arrays(keys, "user", "time_us")
    starts_scan = np.ones(len(user), np.bool_)
    _mark_scans(user, time_us, _SCAN_US if is_wifi else 0, starts_scan)
    first = np.flatnonzero(starts_scan)
    size = np.diff(first, append=len(transmitter))
    if is_wifi:
        scan = np.repeat(np.arange(len(first), dtype=np.int32), size)
        transmitter[is_mobile(time_us, scan, transmitter)] = MOBILE
    else:
        transmitter = _without_ping_pong(user, time_us, transmitter, len(known))[transmitter]
    scans = keys[first].select("user", "time_us").with_columns(first=first, size=size)
    return scans, transmitter, values.gather(known % max(len(values), 1))


@allocation_free
def _mark_scans(user: Ints, time_us: Ints, length_us: int, starts: Flags) -> None:
    """Marks the readings that start a scan, which takes in a user's next `length_us`."""
    first = 0
    for at in range(1, len(user)):
        starts[at] = user[at] != user[first] or time_us[at] - time_us[first] > length_us
        if starts[at]:
            first = at


def _without_ping_pong(user: Ints, time_us: Ints, transmitter: Ints, transmitters: int) -> Ints:
    """Maps each cell or building to itself, or to a commoner one that it often interrupts."""
    runs = pl.DataFrame(
        {"user": user, "time_us": time_us, "transmitter": transmitter}
    ).with_columns(readings=pl.len().over("transmitter"))
    runs = runs.filter(pl.col("transmitter").diff().ne_missing(0)).with_columns(
        runs=pl.len().over("transmitter"),
        dominant=pl.col("transmitter").shift(),
        is_ping_pong=(pl.col("transmitter").shift() == pl.col("transmitter").shift(-1))
        & (pl.col("user") == pl.col("user").shift())
        & (pl.col("time_us").shift(-1) - pl.col("time_us") <= _PING_PONG_US)
        & (pl.col("readings").shift() + (pl.col("transmitter").diff() > 0) > pl.col("readings")),
    )
    dominants = (
        runs.filter("is_ping_pong")
        .group_by("transmitter", "dominant")
        .agg(share=pl.len() / pl.col("runs").first())
        .filter(pl.col("share") >= _PING_PONG_SHARE)
        .sort("share", "dominant")
        .unique("transmitter", keep="last")
    )
    steady = np.arange(transmitters, dtype=np.int32)
    steady[dominants["transmitter"].to_numpy()] = dominants["dominant"].to_numpy()
    return steady[steady]
