"""Every source of location, as one stream of observations for each user."""

from typing import NamedTuple

import numba
import numpy as np
import polars as pl

from whenwhere import geo
from whenwhere.arrays import Flags, Floats, Ints, arrays
from whenwhere.lifelog.events.fixes import read_cell_fixes, read_fixes
from whenwhere.lifelog.events.frames import MINUTE_US
from whenwhere.lifelog.events.readings import IS_FIX, IS_GIVEN, SENSOR, rows_of
from whenwhere.lifelog.events.scans import MOBILE, read_scans

FIX, CELL_FIX, WIFI, BUILDING, CELL = range(5)

_IS_PLACED_POINT = (SENSOR == "place") & pl.col("latitude").is_not_null() & ~IS_GIVEN
NO_SILENCE_US, _SURE_SILENCE_US = 10 * MINUTE_US, 180 * MINUTE_US
_MISSED_READINGS = 2.2
_NEARBY_WAITS = 7


class Observations(NamedTuple):
    """In time order. One has either a point and its error, or a run of transmitters."""

    time_us: Ints
    source: Ints
    previous_us: Ints  # when its source last reported
    covers_us: Ints  # until the next report of its source, unless a silence comes first
    point_m: Floats
    error_m: Floats
    is_arrival: Flags
    first_transmitter: Ints
    transmitters: Ints
    transmitter: Ints  # not one to an observation: the two above index it


class ObservationsByUser:
    """Every user's fixes and scans, merged in time order. Index it by a user's number."""

    def __init__(self, readings: pl.LazyFrame) -> None:
        is_cell, is_named = SENSOR == "cell", pl.col("value").is_not_null() & ~IS_GIVEN
        sensors = set(readings.select(SENSOR.unique()).collect().to_series())
        sources = {FIX: read_fixes(readings.filter(IS_FIX | _IS_PLACED_POINT, ~is_cell))}
        if "cell" in sensors:
            sources[CELL_FIX] = read_cell_fixes(readings.filter(IS_FIX, is_cell))
        transmitters, self.names = [np.zeros(0, np.int32)], pl.Series("name", [], pl.String)
        for source, sensor in ((WIFI, "wifi"), (BUILDING, "place"), (CELL, "cell")):
            if sensor in sensors:
                rows = readings.filter(is_named, sensor=sensor)
                scans, transmitter, names = read_scans(rows, is_wifi=source == WIFI)
                sources[source] = scans.with_columns(pl.col("first") + sum(map(len, transmitters)))
                transmitters.append(
                    np.where(transmitter == MOBILE, transmitter, transmitter + len(self.names))
                )
                self.names.append(names)
        self.transmitter = np.concatenate(transmitters, dtype=np.int32)
        self.rows = _merged(sources)
        self.user = self.rows["user"].to_numpy()
        self._arrays = [
            *arrays(self.rows, "time_us", "source", "previous_us", "covers_us"),
            geo.axes_of(self.rows),
            *arrays(self.rows, "error_m", "is_arrival", "first", "size"),
        ]

    def __getitem__(self, user: int) -> Observations:
        rows = rows_of(self.user, user)
        return Observations._make([*(array[rows] for array in self._arrays), self.transmitter])


def _merged(sources: dict[int, pl.DataFrame]) -> pl.DataFrame:
    parts = []
    for source, rows in sources.items():
        user, time_us = arrays(rows, "user", "time_us")
        previous_us, covers_us = _sampling_coverage(user, time_us)
        no_transmitters = (
            {} if "size" in rows else dict.fromkeys(("first", "size"), pl.lit(0, pl.Int64))
        )
        parts.append(
            rows.with_columns(
                source=pl.lit(source, pl.Int8),
                previous_us=previous_us,
                covers_us=covers_us,
                **no_transmitters,
            )
        )
    merged = pl.concat(parts, how="diagonal").with_columns(pl.col("is_arrival").fill_null(False))
    return merged.sort("user", "time_us", "source") if len(parts) > 1 else merged


@numba.njit(cache=True, nogil=True)
def _sampling_coverage(user: Ints, time_us: Ints) -> tuple[Ints, Ints]:
    """A wait is a silence if it is several times as long as the source's waits around it."""
    previous_us, covers_us = np.zeros_like(time_us), time_us.copy()
    for at in range(len(user) - 1):
        if user[at + 1] != user[at]:
            continue
        previous_us[at + 1], wait_us = time_us[at], time_us[at + 1] - time_us[at]
        if wait_us > NO_SILENCE_US:
            # Three waits nearby that are about as long make it the sampling interval.
            alike = others = 0
            for other in range(
                max(at - _NEARBY_WAITS, 0), min(at + _NEARBY_WAITS + 1, len(user) - 1)
            ):
                if other != at and user[other] == user[other + 1] == user[at]:
                    other_us = time_us[other + 1] - time_us[other]
                    others += 1
                    alike += wait_us <= (1 + _MISSED_READINGS) * other_us <= 4 * _SURE_SILENCE_US
            is_regular = alike >= min(3, others) if others else wait_us <= 3 * NO_SILENCE_US
            if wait_us > _SURE_SILENCE_US or not is_regular:
                continue
        covers_us[at] = time_us[at + 1]
    return previous_us, covers_us
