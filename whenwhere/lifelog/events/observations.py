"""Every source of location, as one stream of observations for each user."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwhere.base.arrays import Flags, Floats, Ints, arrays, run_starts
from whenwhere.lifelog.events.fix_errors import UNSTATED_ERROR_M, with_errors
from whenwhere.lifelog.events.fixes import Fixes, read_fixes
from whenwhere.lifelog.events.frames import MINUTE_US
from whenwhere.lifelog.events.plausible_path import plausible_path
from whenwhere.lifelog.events.readings import IS_GIVEN, SENSOR, rows_of
from whenwhere.lifelog.events.scans import MOBILE, read_scans
from whenwhere.lifelog.events.smoothing import smoothed
from whenwhere.settings import Method

FIX, CELL_FIX, WIFI, BUILDING, CELL = range(5)

NO_SILENCE_US, _SURE_SILENCE_US = 10 * MINUTE_US, 180 * MINUTE_US
_CELL_ERROR_M = 400.0  # at least, for the position of a cell that states no accuracy
_MISSED_READINGS = 2.2
_NEARBY_WAITS = 7
_Columns = list[NDArray[Any]]  # `user`, and then those of `Observations` that have a row for each


class Observations(NamedTuple):
    """Holds fixes and scans in time order. Each has a point and its error, or some transmitters."""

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
    """Holds every user's fixes and scans, merged in time order. Index it by a user's number.

    `all` has everyone's, one `user` after another, and `names` has those of the transmitters. The
    paper's method believes every fix. `path` has the believed fixes of `location` before they are
    smoothed, or None if they were not chosen on their own.
    """

    def __init__(self, readings: pl.LazyFrame, method: Method = "best") -> None:
        others = readings.select(SENSOR).filter(SENSOR != "location").unique().collect()
        sensors = set(others["sensor"])
        has_position = pl.all_horizontal(pl.col("latitude", "longitude").is_not_null())
        is_fix = SENSOR == "location"
        if "place" in sensors:
            is_fix |= (SENSOR == "place") & ~IS_GIVEN
        path, fixes = believed(read_fixes(readings.filter(is_fix, has_position)), method)
        self.path = None if "place" in sensors else path
        parts = [_source_columns(FIX, fixes)]
        if "cell" in sensors:
            fixes = read_fixes(readings.filter(has_position, sensor="cell"))
            _, fixes = believed(fixes, method, _CELL_ERROR_M)
            parts.append(_source_columns(CELL_FIX, fixes))
        transmitters, self.names = [np.zeros(0, np.int32)], pl.Series("name", [], pl.String)
        for source, sensor in ((WIFI, "wifi"), (BUILDING, "place"), (CELL, "cell")):
            if sensor in sensors:
                rows = readings.filter(pl.col("value").is_not_null(), ~IS_GIVEN, sensor=sensor)
                scans, transmitter, names = read_scans(rows, is_wifi=source == WIFI)
                first = scans["first"].to_numpy() + sum(map(len, transmitters))
                parts.append(
                    _source_columns(source, _unlocated(scans), (first, *arrays(scans, "size")))
                )
                transmitters.append(
                    np.where(transmitter == MOBILE, transmitter, transmitter + len(self.names))
                )
                self.names.append(names)
        self.user, *columns = parts[0] if len(parts) == 1 else _merged(parts)
        self.all = Observations._make([*columns, np.concatenate(transmitters, dtype=np.int32)])

    def fixes(self, rows: Ints | None = None) -> Fixes:
        """Returns the observations that have a position, among these rows or among all."""
        seen = self.all
        rows = np.arange(len(self.user)) if rows is None else rows
        rows = rows[seen.source[rows] <= CELL_FIX]
        columns = self.user, seen.time_us, seen.point_m, seen.error_m, seen.is_arrival
        return Fixes._make(column.take(rows, axis=0) for column in columns)

    def __getitem__(self, user: int) -> Observations:
        rows = rows_of(self.user, user)
        return Observations._make([*(array[rows] for array in self.all[:-1]), self.all.transmitter])


def believed(
    fixes: Fixes, method: Method, least_unstated_m: float = UNSTATED_ERROR_M
) -> tuple[Fixes | None, Fixes]:
    """Returns the fixes that were chosen, if the method chooses, and those that it works with."""
    fixes = with_errors(fixes, least_unstated_m)
    if method == "paper":
        return None, fixes
    path = plausible_path(fixes)
    return path, smoothed(path)


def _unlocated(scans: pl.DataFrame) -> Fixes:
    """Returns the times of scans as fixes whose positions and errors are NaN."""
    user, time_us = arrays(scans, "user", "time_us")
    point_m, error_m = np.full((len(scans), 3), np.nan), np.full(len(scans), np.nan)
    return Fixes(user, time_us, point_m, error_m, np.zeros(len(scans), np.bool_))


def _source_columns(source: int, fixes: Fixes, heard: tuple[Ints, ...] = ()) -> _Columns:
    """Returns one source's fixes, or scans, as the columns of observations."""
    user, time_us, *position = fixes
    heard = heard or (np.zeros(len(user), np.int64),) * 2
    sources = np.full(len(user), source, np.int8)
    return [user, time_us, sources, *_coverage_us(user, time_us), *position, *heard]


def _merged(parts: list[_Columns]) -> _Columns:
    """Merges sources by user, time and source, with a stable sort that only joins their runs."""
    user, time_us = (np.concatenate([part[at] for part in parts]) for at in (0, 1))
    order = np.lexsort((time_us, user))
    return [np.concatenate(column).take(order, axis=0) for column in zip(*parts, strict=True)]


def _coverage_us(user: Ints, time_us: Ints) -> tuple[Ints, Ints]:
    """Returns when each observation's source last reported, and until when the observation holds.

    It holds until the next report, unless the wait is a silence: several times as long as the
    source's waits around it.
    """
    previous_us, covers_us, first = np.roll(time_us, 1), np.roll(time_us, -1), run_starts(user)
    previous_us[first], covers_us[first - 1] = 0, time_us[first - 1]
    waits_us = covers_us - time_us
    long = np.flatnonzero(waits_us > NO_SILENCE_US)
    wait_us, (alike, others) = waits_us[long], np.zeros((2, len(long)), np.int64)
    for step in (*range(-_NEARBY_WAITS, 0), *range(1, _NEARBY_WAITS + 1)):
        at = (long + step).clip(0, len(user) - 1)
        is_wait = (at == long + step) & (user[at] == user[long]) & (waits_us[at] > 0)
        reach_us = (1 + _MISSED_READINGS) * waits_us[at]
        others += is_wait
        alike += is_wait & (wait_us <= reach_us) & (reach_us <= 4 * _SURE_SILENCE_US)
    # Three waits nearby that are about as long make it the sampling interval.
    is_regular = np.where(others, alike >= others.clip(0, 3), wait_us <= 3 * NO_SILENCE_US)
    silent = long[(wait_us > _SURE_SILENCE_US) | ~is_regular]
    covers_us[silent] = time_us[silent]
    return previous_us, covers_us
