"""From events whose states, times and places are settled to the rows of `events`."""

from typing import Literal

import polars as pl

from whenwhere.geography import geo
from whenwhere.lifelog.actions.zones import wall_clocks
from whenwhere.lifelog.events.crossings import with_crossings
from whenwhere.lifelog.events.fixes import Fixes
from whenwhere.lifelog.events.frames import MINUTE_US, MOVING, STATES, STATIONARY, UNKNOWN
from whenwhere.lifelog.events.readings import IS_GIVEN, SENSOR, ByUser, user_number
from whenwhere.lifelog.events.trips import describe_trips, with_end_places
from whenwhere.settings import EventSettings
from whenwhere.tables.schema import INSTANT


def stated_intervals(readings: pl.LazyFrame) -> ByUser:
    """Returns the visits and trips that the input gives whole, with their end times."""
    return ByUser(
        readings.drop_nulls("end_time").filter(IS_GIVEN),
        pl.col("end_time").dt.epoch("us").alias("until_us"),
        pl.when(SENSOR == "trip").then(MOVING).otherwise(STATIONARY).alias("state"),
        *geo.to_axes(),
        pl.col("value", "category", "place_name", "distance_m"),
    )


def with_ways(
    events: pl.DataFrame, fixes: Fixes, given: ByUser, settings: EventSettings
) -> pl.DataFrame:
    """Adds the distance and the end places of trips and, by default, of unknown time."""
    events = describe_trips(events, fixes, given.rows)
    if settings.method == "paper":
        return with_end_places(events, [MOVING])
    return with_end_places(with_crossings(events, fixes), [MOVING, UNKNOWN])


def as_event_rows(
    events: pl.DataFrame, users: pl.DataFrame, readings: pl.LazyFrame
) -> pl.DataFrame:
    """Returns rows of `events`, with ids, words, degrees and clocks for the detectors' numbers."""
    zones = readings.select("user", "time_us", "timezone").collect()
    if zones.select((pl.col("timezone") == pl.first("timezone")).all()).item():
        zones = users.select(
            user_number(users),
            time_us="first_us",
            timezone=pl.lit(zones["timezone"].first(), pl.String),
        )
    zones = zones.cast({"timezone": pl.Categorical}).sort("time_us")

    def nearest(column: str, side: Literal["backward", "forward"]) -> pl.DataFrame:
        """Returns the zone of the nearest reading on one side of each event's time in `column`."""
        return events.select("user", column).join_asof(
            zones,
            left_on=column,
            right_on="time_us",
            by="user",
            strategy=side,
            check_sortedness=False,
        )

    # A stay can begin just before its first reading, and is not on the clock of the place before.
    before, after = nearest("start_us", "backward"), nearest("start_us", "forward")
    is_own = (events["state"] == STATIONARY) & (after["time_us"] < events["end_us"]).fill_null(
        False
    )
    zone = after["timezone"].zip_with(is_own, before["timezone"])
    is_followed = (events["user"] == events["user"].shift(-1)).fill_null(False)
    end_zone = zone.shift(-1).zip_with(is_followed, nearest("end_us", "backward")["timezone"])
    start, end = events["start_us"].cast(INSTANT), events["end_us"].cast(INSTANT)
    local_start, local_end = wall_clocks(start, zone), wall_clocks(end, end_zone)
    length_us = pl.col("end_us") - pl.col("start_us")
    return events.with_columns(
        *geo.to_degrees(),
        user_id=users["user_id"].gather(events["user"]),
        event_id=pl.int_range(pl.len()).over("user"),
        state=pl.lit(pl.Series(STATES)).gather("state"),
        start_time=start,
        end_time=end,
        local_start_time=local_start,
        local_end_time=local_end,
        local_date=local_start.dt.date(),
        timezone=zone.cast(pl.String),
        duration_minutes=length_us / MINUTE_US,
        observed_minutes=pl.col("observed_us") / MINUTE_US,
        inferred_minutes=(length_us - pl.col("observed_us")) * (pl.col("state") > 0) / MINUTE_US,
    ).drop("user", "start_us", "end_us", "observed_us", "is_stated", *geo.AXES)
