"""Where each stay was, by its own visits and fixes."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whenwhere.base.arrays import Ints, arrays, run_offsets
from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import STATIONARY
from whenwhere.lifelog.events.observations import CELL_FIX, ObservationsByUser
from whenwhere.lifelog.events.readings import search_moments

ERROR_TIERS_M = (100.0, 300.0)
"""The largest errors of good fixes, and of fair ones."""

_POSITION = (*geo.AXES, "error_m")
_NO_TIER = 100


def stays_of_visits(events: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """Returns the given visits, each with its stay as `event`: a row of the sorted events."""
    until_us = pl.col("until_us")
    if (visits := given.filter(state=STATIONARY)).is_empty():
        return visits.with_columns(event=pl.lit(None, pl.UInt32))
    # Of a building and a flat in it with the same times, the one with a type may be the home.
    order = "user", "time_us", -until_us, pl.col("category").is_null()
    is_nested = until_us <= until_us.cum_max().shift(fill_value=0).over("user")
    # A visit that overlaps the one before belongs to the stay in which it ends.
    visits = visits.sort(order, maintain_order=True).filter(~is_nested)
    visits = visits.with_columns(time_us=until_us - 1).sort("user", "time_us", maintain_order=True)
    event = stay_at(events, *arrays(visits, "user", "time_us"))
    return visits.with_columns(event=event).drop_nulls("event")


def stay_at(events: pl.DataFrame, user: Ints, time_us: Ints) -> pl.Series:
    """Returns the row of the stay that holds each of the sorted moments, or null."""
    event, lengths = _runs_by_stay(events, user, time_us)
    return event.gather(np.repeat(np.arange(len(event)), lengths))


def with_positions(
    events: pl.DataFrame, observations: ObservationsByUser, visits: pl.DataFrame
) -> pl.DataFrame:
    """Adds `geo.AXES` and `error_m` to sorted events.

    A stay lies at the median of its visits, or else of its most accurate kind of fixes.
    """
    centres = _centres_of_best_fixes(events, observations)
    if len(visits):
        stated = visits.drop_nulls("x_m").group_by("event").agg(pl.col(geo.AXES).median())
        centres = pl.concat([stated.with_columns(error_m=0.0), centres])
        centres = centres.unique("event", keep="first")
    numbered = events.with_row_index("event")
    return numbered.join(centres, on="event", how="left", maintain_order="left").drop("event")


def _centres_of_best_fixes(events: pl.DataFrame, observations: ObservationsByUser) -> pl.DataFrame:
    """Returns each stay's `event`, and the median position and error of its best tier of fixes."""
    seen = observations.all
    event, lengths = _runs_by_stay(events, observations.user, seen.time_us)
    event, lengths = event.filter(lengths > 0), lengths[lengths > 0]
    tier = (seen.source == CELL_FIX).view(np.int8) + (seen.source > CELL_FIX) * np.int8(_NO_TIER)
    for limit_m in ERROR_TIERS_M:
        tier += seen.error_m > limit_m
    best = np.minimum.reduceat(tier, run_offsets(lengths)[:-1])
    is_best = tier == np.repeat(best, lengths)
    columns: dict[str, NDArray[Any]] = {
        "run": np.repeat(np.arange(len(lengths), dtype=np.uint32), lengths),
        **geo.as_columns(seen.point_m),
        "error_m": seen.error_m,
    }
    fixes = pl.DataFrame({name: of[is_best] for name, of in columns.items()}).set_sorted("run")
    centres = fixes.group_by("run", maintain_order=True).median()
    return centres.select(event, *_POSITION).filter(best != _NO_TIER).drop_nulls("event")


def _runs_by_stay(events: pl.DataFrame, user: Ints, time_us: Ints) -> tuple[pl.Series, Ints]:
    """Splits sorted moments into runs, and returns each run's stay (or null) and its length.

    A stay holds both its ends, but of two that touch, the later has the moment that they share.
    """
    rows = np.flatnonzero(events["state"].to_numpy() == STATIONARY)
    owner, start_us, end_us = (
        events[name].to_numpy()[rows] for name in ("user", "start_us", "end_us")
    )
    first = search_moments(user, time_us, owner, start_us, "left")
    end = search_moments(user, time_us, owner, end_us, "right")
    end[:-1] = np.minimum(end[:-1], first[1:])
    lengths = np.diff(np.column_stack([first, end]).ravel(), prepend=0, append=len(user))
    event = pl.Series("event", dtype=pl.UInt32).extend_constant(None, len(lengths))
    return event.scatter(np.arange(1, len(lengths), 2), rows), lengths
