"""A lifelog cut into moving, stationary and unknown events (section 4.1)."""

from collections.abc import Callable

import numpy as np
import polars as pl

from whenwhere import geo
from whenwhere.arrays import Ints
from whenwhere.lifelog.actions.zones import wall_clocks
from whenwhere.lifelog.events.crossings import with_crossings
from whenwhere.lifelog.events.frames import (
    MINUTE_US,
    MOVING,
    NO_FRAMES,
    STATES,
    STATIONARY,
    UNKNOWN,
    Frames,
    combine,
    judge_intervals,
)
from whenwhere.lifelog.events.observations import ObservationsByUser
from whenwhere.lifelog.events.paper_rules import PaperRules
from whenwhere.lifelog.events.readings import IS_GIVEN, SENSOR, ByUser, numbered
from whenwhere.lifelog.events.speeds import with_time_to_travel
from whenwhere.lifelog.events.timeline import Detector
from whenwhere.lifelog.events.trips import (
    describe_trips,
    with_end_places,
    without_trips_within_places,
)
from whenwhere.lifelog.places.clustering import place_stays, with_place_ids
from whenwhere.settings import EventSettings
from whenwhere.tables.schema import INSTANT

_COLUMNS = ("user", "state", "start_us", "end_us", "observed_us")
_Judge = Callable[[int], tuple[list[Frames], Frames | None]]
"""For one user: the states by priority and, if some are only inferred, those that were observed."""


def detect_events(
    actions: pl.DataFrame | pl.LazyFrame, settings: EventSettings | None = None
) -> pl.DataFrame:
    """`events`, from `lifelog_actions`."""
    settings = settings or EventSettings()
    all_readings, users = numbered(actions.lazy())
    readings = all_readings.filter("is_carried")
    observations = ObservationsByUser(readings)
    given = ByUser(
        readings.filter(IS_GIVEN),
        pl.col("end_time").dt.epoch("us").alias("until_us"),
        pl.when(SENSOR == "trip").then(MOVING).otherwise(STATIONARY).alias("state"),
        *geo.to_axes(),
        pl.col("value", "category", "place_name", "distance_m"),
    )
    judge = _judge(readings, observations, settings)
    rows: list[Ints] = [np.zeros((len(_COLUMNS), 0), np.int64)]
    for user, span_us in enumerate(users.select("first_us", "last_us").iter_rows()):
        rows.append(_user_events(user, judge, given, *span_us))
    events = pl.DataFrame(dict(zip(_COLUMNS, np.hstack(rows), strict=True))).cast(
        {"user": pl.Int32}
    )
    events = place_stays(events, observations, given.rows, settings)
    events = describe_trips(events, observations, given.rows)
    if settings.method == "best":
        events = with_time_to_travel(without_trips_within_places(events))
        events = with_crossings(describe_trips(events, observations, given.rows), observations)
    ways = [MOVING, UNKNOWN] if settings.method == "best" else [MOVING]
    events = with_end_places(with_place_ids(events), ways)
    events = events.with_columns(geo.to_degrees()).drop(*geo.AXES, "is_stated")
    return _described(events, users["user_id"], all_readings)


def _judge(
    readings: pl.LazyFrame, observations: ObservationsByUser, settings: EventSettings
) -> _Judge:
    if settings.method == "paper":
        rules = PaperRules(readings, settings.delta_t_minutes, settings.delta_d_m)
        return lambda user: (rules.judge(user), None)
    detector = Detector(
        observations, settings.shortest_stay_minutes, settings.longest_silence_hours
    )

    def judge(user: int) -> tuple[list[Frames], Frames]:
        states, observed = detector.judge(user)
        return [states], observed

    return judge


def _user_events(user: int, judge: _Judge, given: ByUser, first_us: int, last_us: int) -> Ints:
    intervals = NO_FRAMES
    if len(given.rows):
        intervals = judge_intervals(
            *given[user].select("time_us", "until_us", "state").to_numpy().T
        )
    span_us = first_us, int(intervals.bounds_us.max(initial=last_us))
    states, observed = judge(user)
    events = combine(intervals, states, *span_us)
    observed = events if observed is None else combine(intervals, [observed], *span_us)
    bounds_us, state = events
    known_us = observed.known_us(bounds_us)
    return np.array([np.full_like(state, user), state, bounds_us[:-1], bounds_us[1:], known_us])


def _described(events: pl.DataFrame, user_ids: pl.Series, readings: pl.LazyFrame) -> pl.DataFrame:
    zones = readings.select("user", "time_us", pl.col("timezone").cast(pl.Categorical)).collect()
    if zones["timezone"].n_unique() == 1:
        zones = zones.group_by("user").min()
    zones = zones.sort("time_us")

    def on_clocks(column: str) -> tuple[pl.Series, pl.Series, pl.Series]:
        moments = events.select("user", time_us=column)
        zone = moments.join_asof(zones, on="time_us", by="user", check_sortedness=False)["timezone"]
        instants = events[column].cast(INSTANT)
        return instants, wall_clocks(instants, zone), zone.cast(pl.String)

    (start, local_start, zone), (end, local_end, _) = on_clocks("start_us"), on_clocks("end_us")
    length_us = pl.col("end_us") - pl.col("start_us")
    return events.with_columns(
        user_id=user_ids.gather(events["user"]),
        event_id=pl.int_range(pl.len()).over("user"),
        state=pl.lit(pl.Series(STATES)).gather("state"),
        start_time=start,
        end_time=end,
        local_start_time=local_start,
        local_end_time=local_end,
        local_date=local_start.dt.date(),
        timezone=zone,
        duration_minutes=length_us / MINUTE_US,
        observed_minutes=pl.col("observed_us") / MINUTE_US,
        inferred_minutes=(length_us - pl.col("observed_us")) * (pl.col("state") > 0) / MINUTE_US,
    ).drop("user", "start_us", "end_us", "observed_us")
