"""Weighs the buildings that a phone names against its fixes.

A building's name comes without a position, so segmentation cannot tell that the last building heard
on the way out of town is not where the next fixes are. The user's own log says where it stands.
"""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Floats, Ints, arrays
from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import SECOND_US
from whenwhere.lifelog.events.observations import BUILDING, FIX, Observations
from whenwhere.lifelog.events.segmentation import Segments

_SAME_MOMENT_US, _NEARBY_US = 30 * SECOND_US, 180 * SECOND_US
_COARSEST_FIX_M = 150.0  # a coarser fix says less than the name of a building
_HEARD_WITHIN_M = 300.0


def with_buildings_located(seen: Observations, segments: Segments, shortest_us: int) -> Segments:
    """Cuts from the ends of each stay the buildings that stand elsewhere or were only passed.

    A segment without a good fix then takes the position of its buildings, where that is known.
    """
    if not len(heard := np.flatnonzero(seen.source == BUILDING)):
        return segments
    fixes = np.flatnonzero((seen.source == FIX) & (seen.error_m <= _COARSEST_FIX_M))
    if not len(fixes):
        return segments
    readings = _located_readings(seen, heard, fixes)
    is_elsewhere = _is_elsewhere(readings, segments, shortest_us)
    is_elsewhere &= _has_any(segments, fixes)[np.searchsorted(segments.last, heard)]
    anchors = np.sort(np.concatenate([fixes, heard[~is_elsewhere]]))
    segments = _cut(seen.time_us, segments, heard[is_elsewhere], anchors, shortest_us)
    segment = np.searchsorted(segments.last, heard)
    centres = readings.group_by(segment=pl.Series(segment)).agg(pl.col(geo.AXES).median())
    centres = centres.filter(~_has_any(segments, fixes)[centres["segment"].to_numpy()]).drop_nulls()
    segments.centre_m[centres["segment"].to_numpy()] = geo.axes_of(centres)
    return _with_passing_located(seen.time_us, segments)


def _with_passing_located(time_us: Ints, segments: Segments) -> Segments:
    """An unknown building that is passed is near whatever is located just before or after it."""
    has_centre = np.isfinite(segments.centre_m[:, 0])
    located, passing = (
        np.flatnonzero(has_centre),
        np.flatnonzero(~has_centre & (segments.is_stay == 0)),
    )
    if len(located):
        following = np.searchsorted(located, passing)
        before, after = (
            located[np.clip(at, 0, len(located) - 1)] for at in (following - 1, following)
        )
        since_us = np.abs(time_us[segments.first[passing]] - time_us[segments.last[before]])
        until_us = np.abs(time_us[segments.first[after]] - time_us[segments.last[passing]])
        nearest = np.where(since_us < until_us, before, after)
        is_near = np.minimum(since_us, until_us) <= _NEARBY_US
        segments.centre_m[passing[is_near]] = segments.centre_m[nearest[is_near]]
    return segments


def _has_any(segments: Segments, observations: Ints) -> Flags:
    end = np.searchsorted(observations, segments.last, side="right")
    return np.asarray(np.searchsorted(observations, segments.first) < end)


def _located_readings(seen: Observations, heard: Ints, fixes: Ints) -> pl.DataFrame:
    """`at, building, lasts_us`, its own `fix` or -1, and the median `geo.AXES` of all its fixes.

    A fix is a building's if it is taken as that is heard, or between two readings of it that have
    no silence between them.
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


def _is_elsewhere(readings: pl.DataFrame, segments: Segments, shortest_us: int) -> Flags:
    """In a stay: a building that stands far off, or is unknown and soon gone."""
    segment = np.searchsorted(segments.last, readings["at"].to_numpy())
    away_m = np.linalg.norm(geo.axes_of(readings) - segments.centre_m[segment], axis=1)
    visit = "segment", "building"
    fix = readings["fix"].to_numpy()
    is_own_fix = (segments.first[segment] <= fix) & (fix <= segments.last[segment])
    visits = readings.with_columns(segment=segment, has_fix=is_own_fix).select(
        # One name can be that of several branches, so a fix of this visit outranks the median.
        pl.col("has_fix").any().over(visit),
        is_brief=pl.col("lasts_us").sum().over(visit) < shortest_us,
    )
    has_fix, is_brief = arrays(visits, "has_fix", "is_brief")
    is_far = np.where(np.isnan(away_m), is_brief, away_m > _HEARD_WITHIN_M)
    return np.asarray((segments.is_stay[segment] > 0) & is_far & ~has_fix)


def _cut(
    time_us: Ints, segments: Segments, elsewhere: Ints, anchors: Ints, shortest_us: int
) -> Segments:
    """What is elsewhere before a stay's first anchor, or after its last, becomes a segment."""
    own = np.searchsorted(segments.last, elsewhere)
    first_anchor = anchors[np.searchsorted(anchors, segments.first[own])]
    last_anchor = anchors[np.searchsorted(anchors, segments.last[own], side="right") - 1]
    core_first, core_end = segments.first.copy(), segments.last + 1
    is_before, is_after = elsewhere < first_anchor, elsewhere > last_anchor
    np.maximum.at(core_first, own[is_before], elsewhere[is_before] + 1)
    np.minimum.at(core_end, own[is_after], elsewhere[is_after])
    first = np.unique(np.concatenate([segments.first, core_first, core_end, [len(time_us)]]))
    first, last = first[:-1], first[1:] - 1
    whole = np.searchsorted(segments.last, first)
    is_core = first == core_first[whole]
    is_cut = (first != segments.first[whole]) | (last != segments.last[whole])
    is_stay = np.where(
        is_cut, time_us[last] - time_us[first] >= shortest_us, segments.is_stay[whole]
    )
    centre_m: Floats = np.where(is_core[:, None], segments.centre_m[whole], np.nan)
    return Segments(first, last, is_stay, centre_m)
