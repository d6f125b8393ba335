"""A lifelog cut into moving, stationary and unknown events (section 4.1)."""

from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints
from whenwhere.lifelog.events.description import as_event_rows, stated_intervals, with_ways
from whenwhere.lifelog.events.dwells import Signature, empty_signature
from whenwhere.lifelog.events.fixes import Fixes
from whenwhere.lifelog.events.frames import NO_FRAMES, Frames, combine, judge_intervals
from whenwhere.lifelog.events.observations import ObservationsByUser
from whenwhere.lifelog.events.paper_rules import PaperRules
from whenwhere.lifelog.events.pauses import with_pauses
from whenwhere.lifelog.events.positions import stays_of_visits, with_positions
from whenwhere.lifelog.events.readings import ByUser, numbered
from whenwhere.lifelog.events.speeds import with_time_to_travel
from whenwhere.lifelog.events.threads import in_blocks
from whenwhere.lifelog.events.timeline import find_states
from whenwhere.lifelog.events.trips import (
    describe_trips,
    fixes_between_stays,
    without_trips_within_places,
)
from whenwhere.lifelog.places.clustering import place_stays, with_place_ids
from whenwhere.lifelog.places.fingerprints import describe_stays
from whenwhere.settings import EventSettings

_COLUMNS = ("user", "state", "start_us", "end_us", "observed_us")
_ALL_TIME_US = -(2**62), 2**62


class Detection(NamedTuple):
    """Holds events whose stays have no places yet, and the readings that they were found from."""

    events: pl.DataFrame  # `_COLUMNS`, and a stay's `geo.AXES` and `error_m`
    users: pl.DataFrame
    readings: pl.LazyFrame
    observations: ObservationsByUser
    given: ByUser
    visits: pl.DataFrame


def detect_events(
    actions: pl.DataFrame | pl.LazyFrame, settings: EventSettings | None = None
) -> pl.DataFrame:
    """Returns the table `events`: each user's stays, trips and unknown time, from readings."""
    settings = settings or EventSettings()
    return events_of(detect_stays(actions, settings), settings)


def events_of(found: Detection, settings: EventSettings) -> pl.DataFrame:
    """Returns the table `events`, from the stays that were found in a whole log."""
    events, fixes = evidence_of(found, settings)
    return finish_events(events, fixes, found.given, found.users, found.readings, settings)


def evidence_of(found: Detection, settings: EventSettings) -> tuple[pl.DataFrame, Fixes]:
    """Returns the events with all that tells their stays' places, and the fixes between stays."""
    events = describe_stays(found.events, found.observations, found.visits, settings)
    return events, fixes_between_stays(found.events, found.observations)


def finish_events(
    events: pl.DataFrame,
    fixes: Fixes,
    given: ByUser,
    users: pl.DataFrame,
    readings: pl.LazyFrame,
    settings: EventSettings,
) -> pl.DataFrame:
    """Returns the table `events` from `evidence_of`, with places, distances and local times."""
    if settings.method == "best":
        events = with_pauses(events, fixes, settings)
    events = place_stays(events, settings)
    if settings.method == "best":
        events = describe_trips(events, fixes, given.rows)
        events = with_time_to_travel(without_trips_within_places(events))
    events = with_place_ids(events).with_columns(is_corrected=False)
    return as_event_rows(with_ways(events, fixes, given, settings), users, readings)


def detect_stays(
    actions: pl.DataFrame | pl.LazyFrame,
    settings: EventSettings,
    counted_us: tuple[int, int] = _ALL_TIME_US,
) -> Detection:
    """Finds when and where each user stayed, and whether they moved or were not seen in between.

    An event's `observed_us` counts only the time within `counted_us`.
    """
    all_readings, users = numbered(actions.lazy())
    readings = all_readings.filter("is_carried")
    observations, given = ObservationsByUser(readings, settings.method), stated_intervals(readings)
    spans_us = users.select("first_us", "last_us").rows()
    rules = None
    if settings.method == "paper":
        rules = PaperRules(readings, settings.delta_t_minutes, settings.delta_d_m)

    def of_user(user: int, signature: Signature) -> Ints:
        """Returns one user's events as an array with a row for each of `_COLUMNS`."""
        first_us, last_us = spans_us[user]
        intervals = _given_frames(given, user)
        span_us = first_us, int(intervals.bounds_us.max(initial=last_us))
        if rules:
            events = observed = combine(intervals, rules.judge(user), *span_us)
        else:
            states, observed = find_states(observations[user], signature, last_us, settings)
            events = combine(intervals, [states], *span_us)
            if len(intervals.state):
                observed = combine(intervals, [observed], *span_us)
        bounds_us, state = events
        known_us = observed.known_us(bounds_us.clip(*counted_us))
        return np.array([np.full_like(state, user), state, bounds_us[:-1], bounds_us[1:], known_us])

    def of_block(rows: slice) -> list[Ints]:
        """Returns the events of each user whose observations lie in these rows."""
        # A user with no observations goes with the block before.
        first = observations.user[rows.start] if rows.start else 0
        end = observations.user[rows.stop] if rows.stop < len(observations.user) else len(users)
        signature = empty_signature(len(observations.names))
        return [of_user(user, signature) for user in range(first, end)]

    found = chain([np.zeros((len(_COLUMNS), 0), np.int64)], *in_blocks(of_block, observations.user))
    events = pl.DataFrame(dict(zip(_COLUMNS, np.hstack([*found]), strict=True)))
    events = events.cast({"user": pl.Int32})
    visits = stays_of_visits(events, given.rows)
    events = with_positions(events, observations, visits)
    return Detection(events, users, all_readings, observations, given, visits)


def _given_frames(given: ByUser, user: int) -> Frames:
    """Returns the frames of the visits and trips that the input gives whole for one user."""
    if given.rows.is_empty():
        return NO_FRAMES
    return judge_intervals(*given[user].select("time_us", "until_us", "state").to_numpy().T)
