"""Trips cut into steps: the short stretches between their fixes and their labels."""

import polars as pl

from whenwhere.geography import geo
from whenwhere.lifelog.events.frames import SECOND_US
from whenwhere.lifelog.events.readings import EVENT_TIMES_US, numbered, user_number
from whenwhere.lifelog.legs.labels import activities, corrected_modes, stated_trips
from whenwhere.lifelog.legs.trip_fixes import list_trip_fixes

END_AXES = [pl.col(f"{axis}_end").alias(axis) for axis in geo.AXES]
"""The position at which a step or a trip ends, under the names `geo.AXES`."""

_AXES = pl.col(geo.AXES)


def list_steps(
    actions: pl.LazyFrame,
    events: pl.DataFrame,
    corrections: pl.DataFrame | None = None,
    trip_fixes: pl.DataFrame | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Returns the trips, numbered as `trip`, and their steps in order.

    A step runs from `time_us` at `geo.AXES` to `until_us` at the same with the suffix `_end`. It
    has the labels that hold then, and the motion between the fixes on either side of it. Given the
    `trip_fixes`, the readings may be condensed.
    """
    all_readings, users = numbered(actions)
    readings = all_readings.filter("is_carried")
    trips = _trips(events, users)
    fixes = list_trip_fixes(actions, events) if trip_fixes is None else trip_fixes
    fixes = fixes.select(
        pl.exclude("user_id", "time", "local_date"),
        user_number(users),
        time_us=pl.col("time").dt.epoch("us"),
    ).sort("user", "time_us")
    labels = (
        stated_trips(readings),
        activities(readings),
        corrected_modes(corrections, events, users),
    )
    points = pl.concat(
        [
            trips.select("trip", "user", *geo.AXES, time_us="start_us"),
            trips.select("trip", "user", *END_AXES, time_us="end_us"),
            _within_trips(trips, fixes.select("user", "time_us", _AXES)),
            *(_within_trips(trips, changes.select("user", "time_us")) for changes in labels),
        ],
        how="diagonal",
    )
    steps = (
        points.unique(["trip", "time_us"], keep="first", maintain_order=True)
        .sort("trip", "time_us")
        .with_columns(_AXES.interpolate_by("time_us").forward_fill().backward_fill().over("trip"))
        .with_columns(_AXES.shift(-1).name.suffix("_end"), until_us=pl.col("time_us").shift(-1))
        .filter(pl.col("trip") == pl.col("trip").shift(-1))
    )
    for changes in (fixes.drop(geo.AXES), *labels):
        steps = steps.join_asof(changes, on="time_us", by="user", check_sortedness=False)
    return trips, steps.with_columns(step_s=(pl.col("until_us") - pl.col("time_us")) / SECOND_US)


def _trips(events: pl.DataFrame, users: pl.DataFrame) -> pl.DataFrame:
    """Returns the trips among the events, each with the positions of the stays before and after."""
    return (
        events.with_columns(user_number(users))
        .sort("user", "event_id")
        .with_columns(geo.to_axes())
        .select(
            *("user", "user_id", "event_id", "state", "distance_m"),
            _AXES.shift(1).over("user"),
            _AXES.shift(-1).over("user").name.suffix("_end"),
            EVENT_TIMES_US,
        )
        .filter(state="moving")
        .with_row_index("trip")
    )


def _within_trips(trips: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Returns the rows whose time falls in a trip, each with the number of that `trip`."""
    spans = trips.select("user", "trip", "start_us", "end_us")
    placed = rows.join_asof(
        spans, left_on="time_us", right_on="start_us", by="user", check_sortedness=False
    )
    return placed.filter(pl.col("time_us") < pl.col("end_us")).drop("start_us", "end_us")
