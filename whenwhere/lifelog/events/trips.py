"""Where trips start and end, and how far they go."""

import math

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints, arrays, expand_runs
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.base.ordering import require_sorted
from whenwhere.geography import geo
from whenwhere.lifelog.events.fixes import Fixes, chord_m
from whenwhere.lifelog.events.frames import MINUTE_US, MOVING, ROUNDING_GAP_US, STATIONARY
from whenwhere.lifelog.events.observations import ObservationsByUser
from whenwhere.lifelog.events.readings import search_moments
from whenwhere.lifelog.events.smoothing import smoothed_error_m
from whenwhere.lifelog.events.speeds import join_runs

_MIN_STEP_M, _MIN_STEP_ERRORS = 20.0, 3
_WITHIN_PLACE_US, _WITHIN_PLACE_M = 10 * MINUTE_US, 150.0
_IS_TRIP = pl.col("state") == MOVING


def fixes_between_stays(events: pl.DataFrame, observations: ObservationsByUser) -> Fixes:
    """Returns the fixes, of cells too, in the sorted events that are no stays, ends included."""
    seen, others = observations.all, events.filter(pl.col("state") != STATIONARY)
    user, start_us, end_us = arrays(others, "user", "start_us", "end_us")
    first = search_moments(observations.user, seen.time_us, user, start_us, "left")
    end = search_moments(observations.user, seen.time_us, user, end_us, "right")
    # A fix at which one such event ends and the next begins counts once.
    first[1:] = np.maximum(first[1:], end[:-1])
    _, rows = expand_runs(first, end - first)
    return observations.fixes(rows)


def describe_trips(events: pl.DataFrame, fixes: Fixes, given: pl.DataFrame) -> pl.DataFrame:
    """Adds the `distance_m` of trips to events in time order."""
    require_sorted(events, "user", "start_us")
    user, state, start_us, end_us = arrays(events, "user", "state", "start_us", "end_us")
    distance_m = np.full(len(events), np.nan)
    first = search_moments(fixes.user, fixes.time_us, user, start_us, "left")
    end = search_moments(fixes.user, fixes.time_us, user, end_us, "right")
    _fill_distances(user, state, geo.axes_of(events), first, end, fixes, distance_m)
    stated = _stated_distances(events, given)
    measured_m, stated_m = pl.Series(distance_m, nan_to_null=True), pl.lit(stated["distance_m"])
    is_all_stated = pl.lit(stated["stated_us"]) >= pl.col("end_us") - pl.col("start_us")
    # Each of the two can only fall short of a trip that the input states in part.
    best_m = (
        pl.when(is_all_stated).then(stated_m).otherwise(pl.max_horizontal(stated_m, measured_m))
    )
    return events.with_columns(distance_m=best_m.round(1))


def with_end_places(events: pl.DataFrame, states: list[int]) -> pl.DataFrame:
    """Adds `origin_place_id` and `destination_place_id` to the sorted events of these states."""
    origin, destination = (
        pl.when(pl.col("state").is_in(states)).then(pl.col("place_id").shift(step).over("user"))
        for step in (1, -1)
    )
    return events.with_columns(origin_place_id=origin, destination_place_id=destination)


def _stated_distances(events: pl.DataFrame, given: pl.DataFrame) -> pl.DataFrame:
    """Returns each event's sum of its given trips' `distance_m`, and the `stated_us` they cover.

    What two trips share, as those of two exports do, counts once. The later keeps its part by time.
    """
    start_us, until_us, distance_m = pl.col("time_us"), pl.col("until_us"), pl.col("distance_m")
    trips = given.filter(_IS_TRIP, distance_m.is_not_null(), until_us > start_us)
    covered_us = until_us.cum_max().shift().over("user")
    own_us = (until_us - pl.max_horizontal(start_us, covered_us)).clip(0)
    numbered = events.select("user", "state", "start_us").with_row_index("event")
    sums = (
        trips.sort("user", "time_us", -until_us, maintain_order=True)
        .select("user", "until_us", distance_m * own_us / (until_us - start_us), own_us=own_us)
        .filter(pl.col("own_us") > 0)
        # A trip that overlaps the visit before it belongs to the event in which it ends.
        .join_asof(
            numbered,
            left_on="until_us",
            right_on="start_us",
            by="user",
            allow_exact_matches=False,
            check_sortedness=False,
        )
        .filter(_IS_TRIP)
        .group_by("event")
        # A sum of whole millimetres is the same in any order.
        .agg(
            (distance_m * 1000).round().sum() / 1000,
            stated_us=(pl.col("own_us") + ROUNDING_GAP_US).sum(),
        )
    )
    return numbered.join(sums, on="event", how="left", maintain_order="left")


def without_trips_within_places(events: pl.DataFrame) -> pl.DataFrame:
    """Joins the stays around a short trip that never left their place. Events are in order."""
    require_sorted(events, "user", "start_us")
    is_within_place = (
        _IS_TRIP
        & (pl.col("place").shift(1) == pl.col("place").shift(-1))
        & (pl.col("end_us") - pl.col("start_us") < _WITHIN_PLACE_US)
        & (pl.col("distance_m").fill_null(0) < _WITHIN_PLACE_M)
    ).fill_null(False)
    is_new = ~is_within_place & ~is_within_place.shift(fill_value=False)
    return join_runs(events, is_new)


@inlined
def _great_circle_m(points_m: Floats, at: int, others_m: Floats, other: int) -> float:
    """Returns the distance along the ground, which on a flight is longer than the straight line."""
    diameter_m = 2 * geo.EARTH_RADIUS_M
    return diameter_m * math.asin(min(chord_m(points_m, at, others_m, other) / diameter_m, 1.0))


@allocation_free
def _fill_distances(
    user: Ints,
    state: Ints,
    centre_m: Floats,
    first: Ints,
    end: Ints,
    fixes: Fixes,
    distance_m: Floats,
) -> None:
    """Writes each trip's distance from the stay before, along its fixes, to the stay after.

    It stays NaN with fewer than two points. A step within a few errors of a fix is skipped, or
    noise would add up to a distance.
    """
    point_m = fixes.point_m
    for trip in range(len(user)):
        if state[trip] != MOVING:
            continue
        has_origin = (
            trip > 0 and user[trip - 1] == user[trip] and math.isfinite(centre_m[trip - 1, 0])
        )
        points_m, at, points = centre_m, trip - 1, int(has_origin)
        total_m, last = 0.0, -1
        for step in range(first[trip], end[trip]):
            step_m = _great_circle_m(points_m, at, point_m, step) if points else 0.0
            least_m = max(_MIN_STEP_M, _MIN_STEP_ERRORS * smoothed_error_m(fixes, step))
            if not points or step_m > least_m:
                points_m, at, total_m = point_m, step, total_m + step_m
            points, last = points + 1, step
        goes_on = trip + 1 < len(user) and user[trip + 1] == user[trip]
        if points and goes_on and math.isfinite(centre_m[trip + 1, 0]):
            distance_m[trip] = total_m + _great_circle_m(points_m, at, centre_m, trip + 1)
        elif points > 1:
            distance_m[trip] = total_m + _great_circle_m(points_m, at, point_m, last)
