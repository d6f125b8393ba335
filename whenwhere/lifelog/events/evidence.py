"""Events from a log that is read a block of dates at a time, so that old fixes are read only once.

A block gives its events, with all that tells their places, and the fixes between its stays. Places
and distances are then found from the evidence of all blocks together.
"""

import datetime as dt

import numpy as np
import polars as pl

from whenwhere.base.arrays import arrays
from whenwhere.base.dates import DateRange
from whenwhere.geography import geo
from whenwhere.lifelog.events.description import stated_intervals
from whenwhere.lifelog.events.detection import detect_stays, evidence_of, finish_events
from whenwhere.lifelog.events.fixes import Fixes
from whenwhere.lifelog.events.frames import STATIONARY, UNKNOWN
from whenwhere.lifelog.events.readings import numbered, user_number
from whenwhere.settings import EventSettings
from whenwhere.tables.internal import EVENT_EVIDENCE
from whenwhere.tables.schema import INSTANT

_START, _END = pl.col("start_us"), pl.col("end_us")
_DAY_US = 24 * 3600 * 10**6


def gather_evidence(
    actions: pl.LazyFrame, settings: EventSettings, dates: DateRange
) -> pl.DataFrame:
    """Returns `event_evidence` for some dates in UTC, from readings that reach past both ends.

    An event is cut at those ends.
    """
    first_us, last_us = ((date - dt.date(1970, 1, 1)).days * _DAY_US for date in dates)
    end_us = last_us + _DAY_US
    found = detect_stays(actions, settings, (first_us, end_us))
    events, fixes = evidence_of(found, settings)
    own = events.filter(end_us > _START, (first_us < _END) | (first_us <= _START)).with_columns(
        _START.clip(first_us), _END.clip(None, end_us), is_continued=first_us > _START
    )
    points = {"user": fixes.user, "start_us": fixes.time_us, "error_m": fixes.error_m}
    on_the_way = pl.DataFrame(points | geo.as_columns(fixes.point_m))
    on_the_way = on_the_way.filter(_START.is_between(first_us, end_us, "left"))
    empty = EVENT_EVIDENCE.schema.to_frame()
    rows = pl.concat([empty, own, on_the_way], how="diagonal_relaxed")
    return rows.with_columns(
        user_id=found.users["user_id"].gather(rows["user"]),
        time=_START.cast(INSTANT),
        end_time=_END.cast(INSTANT),
        local_date=_START.cast(INSTANT).dt.date().clip(None, dates[1]),
    )


def events_from_evidence(
    evidence: pl.LazyFrame, actions: pl.LazyFrame, settings: EventSettings
) -> pl.DataFrame:
    """Returns the table `events`. The readings may be condensed, as no fix is taken from them."""
    readings, users = numbered(actions)
    rows = evidence.with_columns(
        user_number(users),
        start_us=pl.col("time").dt.epoch("us"),
        end_us=pl.col("end_time").dt.epoch("us"),
    ).drop("user_id", "local_date", "time", "end_time")
    points = rows.filter(pl.col("state").is_null()).select("user", "start_us", *geo.AXES, "error_m")
    ordered = points.collect().sort("user", "start_us", maintain_order=True)
    user, time_us, error_m = arrays(ordered, "user", "start_us", "error_m")
    fixes = Fixes(user, time_us, geo.axes_of(ordered), error_m, np.zeros(len(user), np.bool_))
    events = _joined(_tiling(rows.drop_nulls("state").collect()))
    given = stated_intervals(readings.filter("is_carried"))
    return finish_events(events, fixes, given, users, readings, settings)


def _tiling(pieces: pl.DataFrame) -> pl.DataFrame:
    """Sorts the pieces of all blocks, and fills the gaps between them with unknown time."""
    order = "user", "start_us", "end_us"
    reached_us = _END.shift().over("user")
    gaps = (
        pieces.sort(order)
        .select("user", start_us=reached_us, end_us=_START)
        .filter(_START < _END)
        .with_columns(state=UNKNOWN, observed_us=0, is_stated=False)
    )
    return pl.concat([pieces, gaps], how="diagonal_relaxed").sort(order)


def _joined(pieces: pl.DataFrame) -> pl.DataFrame:
    """Joins the pieces of each event. A stay has the position and names of its longest piece."""
    is_change = pl.any_horizontal(pl.col("user", "state").diff().ne_missing(0))
    is_new = is_change | ((pl.col("state") == STATIONARY) & ~pl.col("is_continued"))
    length_us = _END - _START
    wholes = pieces.with_columns(whole=is_new.cum_sum()).with_columns(
        _START.min().over("whole"),
        _END.max().over("whole"),
        pl.col("observed_us").clip(0, length_us).sum().over("whole"),
        is_longest=pl.int_range(pl.len()).over("whole") == length_us.arg_max().over("whole"),
    )
    return wholes.filter("is_longest").drop("whole", "is_longest", "is_continued")
