"""Where each user was seen in each half hour, and for how long after that they count as present."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints
from whenwhere.base.database import query
from whenwhere.geography.calendars import Calendar
from whenwhere.inputs.shapes import POSITION
from whenwhere.tables.schema import INSTANT
from whenwhere.usage.population.routine_model import HALF_HOURS

# A silence is an absence once it should have held so many sightings, within these many days.
_MISSED_SIGHTINGS, _SILENT_DAYS = 12, (2, 7)
# Somebody with so many sightings, all in these half hours of workdays, comes in from outside.
_COMMUTER_SIGHTINGS, _WORKING_HALF_HOURS = 16, (12, 39)
_STEP = pl.col("step")


@dataclass(frozen=True, eq=False)
class Timeline:
    """Numbers the half hours of the dates that a log has, so a missing file is nobody's silence."""

    # Since 1970, in order.
    days: Ints
    # 1 for a day off, and otherwise 0.
    day_types: Ints
    # The steps of the log's first and last rows.
    first_step: int
    last_step: int

    @classmethod
    def of(cls, day_spans: pl.DataFrame, calendar: Calendar) -> Self:
        """Makes one from the `first_time` and `last_time` of each `local_date`, in order."""
        days = day_spans["local_date"].to_physical().to_numpy().astype(np.int64)
        first, last = day_spans["first_time"][0], day_spans["last_time"][-1]
        first_step, last_step = (2 * time.hour + time.minute // 30 for time in (first, last))
        day_types = calendar.are_days_off(days).astype(np.int64)
        return cls(days, day_types, first_step, (len(days) - 1) * HALF_HOURS + last_step)

    def with_steps(self, sightings: pl.DataFrame) -> pl.DataFrame:
        """Keeps the sightings that are on the timeline, and adds each one's `step`."""
        day, half_hour = pl.col("half_hour") // HALF_HOURS, pl.col("half_hour") % HALF_HOURS
        number = day.replace_strict(self.days, np.arange(len(self.days)), default=None)
        stepped = sightings.with_columns(step=number * HALF_HOURS + half_hour)
        return stepped.filter(_STEP.is_between(self.first_step, self.last_step))


def find_sightings(usage_log: pl.LazyFrame, towers: pl.DataFrame | None) -> pl.DataFrame:
    """Returns a row for each user and `half_hour` with a use or a session, in that order.

    A location has its position from the table of towers, or else from the user's own row.
    """
    optional = {"end_time": INSTANT, **dict.fromkeys(POSITION, pl.Float64())}
    present = usage_log.collect_schema()
    columns = [
        name if name in present else pl.lit(None, t).alias(name) for name, t in optional.items()
    ]
    log = usage_log.select("user_id", "time", "local_time", "location_id", "count", *columns)
    sightings = query("population/sightings", {"usage_log": log})
    if towers is not None:
        placed = towers.select("location_id", *POSITION).drop_nulls()
        sightings = sightings.update(placed, on="location_id")
    return _with_sessions(sightings).drop("session_end")


def _with_sessions(sightings: pl.DataFrame) -> pl.DataFrame:
    """Repeats a sighting for as long as a session lasts there, until the user is seen elsewhere."""
    half_hour, end = pl.col("half_hour"), pl.col("session_end")
    if not sightings.select((end > half_hour).any()).item():
        return sightings
    visit = pl.struct("user_id", "location_id").rle_id()
    stop = pl.min_horizontal(
        pl.max_horizontal(end, half_hour).cum_max().over(visit) + 1,
        half_hour.shift(-1).over("user_id"),
    )
    return sightings.with_columns(half_hour=pl.int_ranges(half_hour, stop)).explode("half_hour")


def with_presence(sightings: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
    """Adds the steps `since` and `until` which a sighting shows its `user` to be in the network.

    A short silence is filled in. A long one, or the night of somebody who is only ever seen in
    working hours, is an absence. `until` is the step after the last.
    """
    day = _STEP // HALF_HOURS
    is_workday = pl.lit(pl.Series(timeline.day_types == 0)).gather(day)
    at_work = is_workday & (_STEP % HALF_HOURS).is_between(*_WORKING_HALF_HOURS)
    silent_days = (_MISSED_SIGHTINGS * day.n_unique() / pl.len()).clip(*_SILENT_DAYS)
    users = (
        sightings.with_columns(at_work=at_work)
        .group_by("user")
        .agg(
            longest=silent_days * HALF_HOURS,
            span=_STEP.max() - _STEP.min(),
            is_commuter=pl.all("at_work") & (pl.len() >= _COMMUTER_SIGHTINGS),
        )
    )
    is_first, is_last = (pl.col("user").ne_missing(pl.col("user").shift(n)) for n in (1, -1))

    def is_filled(start: pl.Expr, stop: pl.Expr, is_at_an_end: pl.Expr) -> pl.Expr:
        # Somebody who has been here for a day is not taken to stay for two more.
        longest = pl.min_horizontal("longest", pl.when(is_at_an_end).then("span"))
        is_overnight = is_at_an_end | (start // HALF_HOURS != stop // HALF_HOURS)
        return (stop - start <= longest) & ~(pl.col("is_commuter") & is_overnight)

    first = pl.lit(timeline.first_step, pl.Int64)
    following = pl.when(is_last).then(timeline.last_step + 1).otherwise(_STEP.shift(-1))
    return sightings.join(users, on="user", maintain_order="left").select(
        *sightings.columns,
        since=pl.when(is_first & is_filled(first, _STEP, is_first)).then(first).otherwise(_STEP),
        until=pl.when(is_filled(_STEP, following, is_last)).then(following).otherwise(_STEP + 1),
    )
