"""Section 4.1: a lifelog cut into moving, stationary and unknown events."""

import numpy as np
import polars as pl

from whenwhere import geo
from whenwhere.lifelog import movement
from whenwhere.lifelog.places import assign_places
from whenwhere.lifelog.zones import wall_clocks
from whenwhere.tables.schema import INSTANT

_US_PER_MINUTE = 60 * 10**6
_IS_CELL = pl.col("sensor") == "cell"
_IS_INTERVAL = pl.col("sensor").is_in(["place", "trip"])
_IS_FIX = pl.col("sensor").is_in(["location", "cell"]) & pl.col("latitude").is_not_null()


def detect_events(
    actions: pl.DataFrame | pl.LazyFrame,
    delta_t_minutes: float = 5.0,
    delta_d_m: float = 800.0,
    place_radius_m: float = 200.0,
) -> pl.DataFrame:
    """`events`, from `lifelog_actions`."""
    readings = (
        actions.lazy()
        .select(
            "user_id",
            "sensor",
            "timezone",
            *geo.to_axes(),
            time_us=pl.col("time").dt.epoch("us"),
            until_us=pl.when(_IS_INTERVAL).then(pl.col("end_time").dt.epoch("us")),
            is_fix=_IS_FIX,
            is_cell=_IS_CELL,
            beacon=pl.col("value").rank("dense"),
        )
        .sort("user_id", "time_us", "is_cell", *geo.AXES)
        .collect()
    )
    delta_t_us = round(delta_t_minutes * _US_PER_MINUTE)
    schema = {"user_id": pl.String, "state": pl.Int64, "start_us": pl.Int64, "end_us": pl.Int64}
    parts = [pl.DataFrame(schema=schema)]
    for (user_id,), own in readings.group_by("user_id", maintain_order=True):
        bounds_us, state = _user_events(own, delta_t_us, delta_d_m)
        columns = ([user_id] * len(state), state, bounds_us[:-1], bounds_us[1:])
        parts.append(pl.DataFrame(dict(zip(schema, columns, strict=True)), schema))
    events = pl.concat(parts).with_columns(event_id=pl.int_range(pl.len()).over("user_id"))
    events = _described(_positioned(events, readings), readings)
    return assign_places(events, place_radius_m)


def _user_events(readings: pl.DataFrame, delta_t_us: int, delta_d_m: float) -> movement.Frames:
    # Of fixes taken at one instant, the sort has put a GPS fix first.
    fixes = readings.filter("is_fix").filter(pl.col("time_us").is_first_distinct())
    judged = [
        movement.judge_fixes(
            fixes["time_us"].to_numpy(writable=True),
            np.ascontiguousarray(fixes.select(geo.AXES).to_numpy(writable=True)),
            fixes["is_cell"].to_numpy(),
            delta_t_us,
            delta_d_m,
        )
    ]
    # Coordinates outrank Wi-Fi, which outranks a bare cell id.
    for sensor in ("wifi", "cell"):
        heard = readings.filter(pl.col("beacon").is_not_null(), sensor=sensor, is_fix=False)
        judged.append(
            movement.judge_beacons(heard["time_us"].to_numpy(), heard["beacon"].to_numpy())
        )
    intervals = readings.drop_nulls("until_us")
    given = movement.judge_intervals(
        intervals["time_us"].to_numpy(),
        intervals["until_us"].to_numpy(),
        np.where(intervals["sensor"] == "trip", movement.MOVING, movement.STATIONARY),
    )
    last_us = int(given.bounds_us.max(initial=readings["time_us"][-1]))
    return movement.combine(given, judged, readings["time_us"][0], last_us)


def _positioned(events: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    """A stay lies at the median of its visits, or else of its fixes, or else of its cells."""
    is_visit = pl.col("until_us").is_not_null() & pl.col("x_m").is_not_null()
    fixes = (
        readings.filter(pl.col("is_fix") | is_visit)
        .with_columns(
            coarseness=pl.when(is_visit).then(-1).otherwise(pl.col("is_cell").cast(pl.Int32)),
            # A visit that overlaps the one before belongs to the stay in which it ends.
            time_us=pl.max_horizontal("time_us", pl.col("until_us") - 1),
        )
        .sort("user_id", "time_us")
    )
    stays = events.filter(state=movement.STATIONARY)
    inside = fixes.join_asof(
        stays, left_on="time_us", right_on="start_us", by="user_id", check_sortedness=False
    ).filter(pl.col("time_us") <= pl.col("end_us"))
    key = ["user_id", "event_id"]
    best = inside.filter(pl.col("coarseness") == pl.col("coarseness").min().over(key))
    centres = best.group_by(key).agg(pl.col(geo.AXES).median()).select(*key, *geo.to_degrees())
    return events.join(centres, on=key, how="left", maintain_order="left")


def _described(events: pl.DataFrame, readings: pl.DataFrame) -> pl.DataFrame:
    zones = readings.filter(pl.struct("user_id", "timezone").rle_id().is_first_distinct())

    def on_both_clocks(column: str) -> tuple[pl.Series, pl.Series]:
        zoned = events.select("user_id", time_us=column).join_asof(
            zones, on="time_us", by="user_id", check_sortedness=False
        )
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
