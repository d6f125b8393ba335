"""Section 4.1: a lifelog cut into moving, stationary and unknown events."""

import numpy as np
import polars as pl

from whenwhere import geo
from whenwhere.arrays import Ints
from whenwhere.lifelog import movement
from whenwhere.lifelog.places import assign_places
from whenwhere.lifelog.zones import wall_clocks
from whenwhere.tables.schema import INSTANT

_US_PER_MINUTE = 60 * 10**6
_SENSOR, _TIME_US = pl.col("sensor"), pl.col("time").dt.epoch("us")
_HAS_POSITION = pl.col("latitude").is_not_null()
_IS_FIX = _SENSOR.is_in(["location", "cell"]) & _HAS_POSITION
_IS_GIVEN = _SENSOR.is_in(["place", "trip"]) & pl.col("end_time").is_not_null()
_EVENTS = pl.Schema(
    {
        "user_id": pl.String(),
        **dict.fromkeys(("state", "start_us", "end_us", "event_id"), pl.Int64()),
        **dict.fromkeys(("latitude", "longitude"), pl.Float64()),
    }
)


def detect_events(
    actions: pl.DataFrame | pl.LazyFrame,
    delta_t_minutes: float = 5.0,
    delta_d_m: float = 800.0,
    place_radius_m: float = 200.0,
) -> pl.DataFrame:
    """`events`, from `lifelog_actions`. Each kind of evidence is held in its few columns."""
    readings = actions.lazy().with_columns(pl.col("user_id").cast(pl.Categorical), time_us=_TIME_US)
    spans = readings.group_by("user_id").agg(first=_TIME_US.min(), last=_TIME_US.max()).collect()
    is_beacon = _SENSOR.is_in(["wifi", "cell"]) & ~_IS_FIX & pl.col("value").is_not_null()
    is_cell = (_SENSOR == "cell").alias("is_cell")
    until_us = pl.col("end_time").dt.epoch("us").alias("until_us")
    evidence = [
        _ByUser(readings.filter(_IS_FIX), is_cell, *geo.to_axes()),
        _ByUser(
            readings.filter(is_beacon), is_cell, pl.col("value").cast(pl.Categorical).to_physical()
        ),
        _ByUser(
            readings.filter(_IS_GIVEN),
            until_us,
            (_SENSOR == "trip").alias("is_trip"),
            *geo.to_axes(),
        ),
    ]
    delta_t_us = round(delta_t_minutes * _US_PER_MINUTE)
    parts = [pl.DataFrame(schema=_EVENTS)]
    for user_id, *span_us in sorted(spans.rows()):
        fixes, beacons, given = (kind.of(user_id) for kind in evidence)
        frames = _judge(fixes, beacons, given, span_us, delta_t_us, delta_d_m)
        own = _positioned(frames, fixes, given).with_columns(user_id=pl.lit(user_id))
        parts.append(own.select(_EVENTS.names()))
    return assign_places(_described(pl.concat(parts), readings), place_radius_m)


class _ByUser:
    """Some columns of some readings, sorted by time within each user."""

    def __init__(self, readings: pl.LazyFrame, *columns: pl.Expr) -> None:
        rows = readings.select("user_id", "time_us", *columns).collect()
        self._rows = rows.sort(rows.columns)
        runs = self._rows["user_id"].rle().struct.unnest()
        starts = runs["len"].cum_sum() - runs["len"]
        self._slices = dict(zip(runs["value"], zip(starts, runs["len"], strict=True), strict=True))

    def of(self, user_id: str) -> pl.DataFrame:
        return self._rows.slice(*self._slices.get(user_id, (0, 0)))


def _judge(
    fixes: pl.DataFrame,
    beacons: pl.DataFrame,
    given: pl.DataFrame,
    span_us: list[int],
    delta_t_us: int,
    delta_d_m: float,
) -> movement.Frames:
    # Of fixes taken at one instant, the sort has put a GPS fix first.
    fixes = fixes.filter(pl.col("time_us").diff().ne_missing(0))
    judged = [
        movement.judge_fixes(
            fixes["time_us"].to_numpy(writable=True),
            fixes.select(geo.AXES).to_numpy(order="c", writable=True),
            fixes["is_cell"].to_numpy(),
            delta_t_us,
            delta_d_m,
        )
    ]
    # Coordinates outrank Wi-Fi, which outranks a bare cell id.
    for heard in (beacons.filter(is_cell=False), beacons.filter(is_cell=True)):
        judged.append(
            movement.judge_beacons(heard["time_us"].to_numpy(), heard["value"].to_numpy())
        )
    intervals = movement.judge_intervals(
        given["time_us"].to_numpy(),
        given["until_us"].to_numpy(),
        np.where(given["is_trip"], movement.MOVING, movement.STATIONARY),
    )
    last_us = int(intervals.bounds_us.max(initial=span_us[1]))
    return movement.combine(intervals, judged, span_us[0], last_us)


def _positioned(frames: movement.Frames, fixes: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """A stay lies at the median of its visits, or else of its fixes, or else of its cells."""
    bounds_us, state = frames
    columns = {"state": state, "start_us": bounds_us[:-1], "end_us": bounds_us[1:]}
    events = pl.DataFrame(columns).with_columns(event_id=pl.int_range(pl.len()))

    def stay_at(time_us: Ints) -> Ints:
        """The stay that holds each instant, its two ends included, or -1."""
        stay = np.concatenate(
            [[-1], np.where(state == movement.STATIONARY, np.arange(len(state)), -1), [-1]]
        )
        before, after = (np.searchsorted(bounds_us, time_us, side) for side in ("left", "right"))
        return np.asarray(np.maximum(stay[before], stay[after]))

    # A visit that overlaps the one before belongs to the stay in which it ends.
    visits = given.drop_nulls(geo.AXES).with_columns(time_us=pl.col("until_us") - 1, coarseness=0)
    coarseness = pl.col("coarseness")
    centres = (
        pl.concat(
            rows.group_by(
                pl.Series("event_id", stay_at(rows["time_us"].to_numpy())), coarseness
            ).agg(pl.col(geo.AXES).median())
            for rows in (
                visits,
                fixes.with_columns(coarseness=pl.col("is_cell").cast(pl.Int32) + 1),
            )
        )
        .filter(coarseness == coarseness.min().over("event_id"))
        .select("event_id", *geo.to_degrees())
    )
    return events.join(centres, on="event_id", how="left", maintain_order="left")


def _described(events: pl.DataFrame, readings: pl.LazyFrame) -> pl.DataFrame:
    zones = readings.select("user_id", "time_us", pl.col("timezone").cast(pl.Categorical)).collect()
    zones = zones.sort("time_us")

    def on_both_clocks(column: str) -> tuple[pl.Series, pl.Series]:
        moments = events.select(pl.col("user_id").cast(pl.Categorical), time_us=column)
        zoned = moments.join_asof(zones, on="time_us", by="user_id", check_sortedness=False)
        instants = events[column].cast(INSTANT)
        return instants, wall_clocks(instants, zoned["timezone"])

    (start, local_start), (end, local_end) = on_both_clocks("start_us"), on_both_clocks("end_us")
    return events.with_columns(
        state=pl.lit(pl.Series(movement.STATES)).gather("state"),
        start_time=start,
        end_time=end,
        local_start_time=local_start,
        local_end_time=local_end,
        local_date=local_start.dt.date(),
        duration_minutes=(pl.col("end_us") - pl.col("start_us")) / _US_PER_MINUTE,
    ).drop("start_us", "end_us")
