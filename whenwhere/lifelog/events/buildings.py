"""Weighs the buildings that a phone names against its fixes.

A building's name comes without a position, so `find_dwells` cannot tell that the last building
heard on the way out of town is not where the next fixes are. The user's own log says where it
stands.
"""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays
from whenwhere.geography import geo
from whenwhere.lifelog.events.dwells import Dwells
from whenwhere.lifelog.events.frames import SECOND_US
from whenwhere.lifelog.events.observations import BUILDING, FIX, Observations

_SAME_MOMENT_US, _NEARBY_US = 30 * SECOND_US, 180 * SECOND_US
_COARSEST_FIX_M = 150.0  # a coarser fix says less than the name of a building
_HEARD_WITHIN_M = 300.0


def with_buildings_located(seen: Observations, dwells: Dwells, shortest_us: int) -> Dwells:
    """Cuts from the ends of each stay the buildings that stand elsewhere or were only passed.

    A dwell without a good fix then takes the position of its buildings, where that is known.
    """
    if not len(heard := np.flatnonzero(seen.source == BUILDING)):
        return dwells
    fixes = np.flatnonzero((seen.source == FIX) & (seen.error_m <= _COARSEST_FIX_M))
    if not len(fixes):
        return dwells
    readings = _located_readings(seen, heard, fixes)
    is_elsewhere = _is_elsewhere(readings, dwells, shortest_us)
    is_elsewhere &= _has_any(dwells, fixes)[np.searchsorted(dwells.last, heard)]
    anchors = np.sort(np.concatenate([fixes, heard[~is_elsewhere]]))
    dwells = _split_off_ends(seen.time_us, dwells, heard[is_elsewhere], anchors, shortest_us)
    dwell = np.searchsorted(dwells.last, heard)
    centres = readings.group_by(dwell=pl.Series(dwell)).agg(pl.col(geo.AXES).median())
    centres = centres.filter(~_has_any(dwells, fixes)[centres["dwell"].to_numpy()]).drop_nulls()
    dwells.centre_m[centres["dwell"].to_numpy()] = geo.axes_of(centres)
    return _with_passing_located(seen.time_us, dwells)


def _with_passing_located(time_us: Ints, dwells: Dwells) -> Dwells:
    """Gives a passing dwell with no position that of a located one just before or after it."""
    has_centre = np.isfinite(dwells.centre_m[:, 0])
    located, passing = (
        np.flatnonzero(has_centre),
        np.flatnonzero(~has_centre & (dwells.is_stay == 0)),
    )
    if len(located):
        following = np.searchsorted(located, passing)
        before, after = (
            located[np.clip(at, 0, len(located) - 1)] for at in (following - 1, following)
        )
        since_us = np.abs(time_us[dwells.first[passing]] - time_us[dwells.last[before]])
        until_us = np.abs(time_us[dwells.first[after]] - time_us[dwells.last[passing]])
        nearest = np.where(since_us < until_us, before, after)
        is_near = np.minimum(since_us, until_us) <= _NEARBY_US
        dwells.centre_m[passing[is_near]] = dwells.centre_m[nearest[is_near]]
    return dwells


def _has_any(dwells: Dwells, observations: Ints) -> Flags:
    """Returns whether each dwell contains any of these sorted observations."""
    end = np.searchsorted(observations, dwells.last, side="right")
    return np.asarray(np.searchsorted(observations, dwells.first) < end)


def _located_readings(seen: Observations, heard: Ints, fixes: Ints) -> pl.DataFrame:
    """Returns the readings of buildings, each with the median `geo.AXES` of its building's fixes.

    The other columns are `at`, `building`, `lasts_us`, and the reading's own `fix` or -1. A fix is
    a building's if it is taken as that is heard, or between two readings of it that have no silence
    between them.
    """
    building, time_us = seen.transmitter[seen.first_transmitter[heard]], seen.time_us[heard]
    fix_us = seen.time_us[fixes]
    following = np.searchsorted(time_us, fix_us)
    before, after = np.maximum(following - 1, 0), np.minimum(following, len(heard) - 1)
    nearest = np.where(fix_us - time_us[before] < time_us[after] - fix_us, before, after)
    is_between = (before < after) & (building[before] == building[after])
    is_between &= time_us[after] <= seen.covers_us[heard[before]]
    is_paired = is_between | (np.abs(fix_us - time_us[nearest]) <= _SAME_MOMENT_US)
    positions = (
        pl.DataFrame(seen.point_m[fixes[is_paired]], geo.AXES, orient="row")
        .group_by(building=pl.Series(building[nearest[is_paired]]))
        .agg(pl.col(geo.AXES).median())
    )
    fix = np.full(len(heard), -1)
    fix[nearest[is_paired]] = fixes[is_paired]
    lasts_us = (seen.covers_us[heard] - time_us) * np.append(np.diff(building) == 0, False)
    readings = {"at": heard, "building": building, "lasts_us": lasts_us, "fix": fix}
    return pl.DataFrame(readings).join(positions, on="building", how="left", maintain_order="left")


def _is_elsewhere(readings: pl.DataFrame, dwells: Dwells, shortest_us: int) -> Flags:
    """Marks the readings, in stays, of a building that is far off, or unknown and soon gone."""
    dwell = np.searchsorted(dwells.last, readings["at"].to_numpy())
    away_m = np.linalg.norm(geo.axes_of(readings) - dwells.centre_m[dwell], axis=1)
    visit = "dwell", "building"
    fix = readings["fix"].to_numpy()
    is_own_fix = (dwells.first[dwell] <= fix) & (fix <= dwells.last[dwell])
    visits = readings.with_columns(dwell=dwell, has_fix=is_own_fix).select(
        # One name can be that of several branches, so a fix of this visit outranks the median.
        pl.col("has_fix").any().over(visit),
        is_brief=pl.col("lasts_us").sum().over(visit) < shortest_us,
    )
    has_fix, is_brief = arrays(visits, "has_fix", "is_brief")
    is_far = np.where(np.isnan(away_m), is_brief, away_m > _HEARD_WITHIN_M)
    return np.asarray((dwells.is_stay[dwell] > 0) & is_far & ~has_fix)


def _split_off_ends(
    time_us: Ints, dwells: Dwells, elsewhere: Ints, anchors: Ints, shortest_us: int
) -> Dwells:
    """Splits off the ends of stays that are `elsewhere`, as dwells of their own.

    An end lies before the stay's first anchor or after its last: an observation that belongs there.
    """
    own = np.searchsorted(dwells.last, elsewhere)
    first_anchor = anchors[np.searchsorted(anchors, dwells.first[own])]
    last_anchor = anchors[np.searchsorted(anchors, dwells.last[own], side="right") - 1]
    core_first, core_end = dwells.first.copy(), dwells.last + 1
    is_before, is_after = elsewhere < first_anchor, elsewhere > last_anchor
    np.maximum.at(core_first, own[is_before], elsewhere[is_before] + 1)
    np.minimum.at(core_end, own[is_after], elsewhere[is_after])
    first = np.unique(np.concatenate([dwells.first, core_first, core_end, [len(time_us)]]))
    first, last = first[:-1], first[1:] - 1
    whole = np.searchsorted(dwells.last, first)
    is_core = first == core_first[whole]
    is_cut = (first != dwells.first[whole]) | (last != dwells.last[whole])
    is_stay = np.where(is_cut, time_us[last] - time_us[first] >= shortest_us, dwells.is_stay[whole])
    centre_m: Floats = np.where(is_core[:, None], dwells.centre_m[whole], np.nan)
    return Dwells(first, last, is_stay, centre_m)
