"""The least distance across unknown time, and across a trip whose own distance is impossible."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, arrays
from whenwhere.base.ordering import require_sorted
from whenwhere.geography import geo
from whenwhere.lifelog.events.fixes import Fixes
from whenwhere.lifelog.events.frames import STATIONARY, UNKNOWN
from whenwhere.lifelog.events.readings import search_moments
from whenwhere.lifelog.events.speeds import POSITION_SLACK_M, least_travel_us

_LENGTH_US = pl.col("end_us") - pl.col("start_us")


def with_crossings(events: pl.DataFrame, fixes: Fixes) -> pl.DataFrame:
    """Sets the `distance_m` of sorted events that are unknown, or too fast, to the great circle.

    That runs from the last known position before to the first after, less what other trips
    between the two have covered. A distance that is impossible even so is null.
    """
    require_sorted(events, "user", "start_us")
    rests = pl.sum_horizontal(
        pl.col("x_m").shift(step).over("user").is_not_null() for step in (1, -1)
    )
    state, distance_m, length_us, at_rest = arrays(
        events.with_columns(length_us=_LENGTH_US, rests=rests.cast(pl.Int64)),
        *("state", "distance_m", "length_us", "rests"),
    )
    is_open = (state == UNKNOWN) | (least_travel_us(distance_m, at_rest) > length_us)
    if not is_open.any():
        return events
    distance_m[is_open] = np.nan
    # A coarser fix would make up a distance.
    fine = fixes.filter(fixes.error_m <= POSITION_SLACK_M)
    origin, destination = (_known_position(events, fine, step) for step in (1, -1))
    covered_m = np.subtract(*(_travelled_m(events, distance_m, at) for at in (destination, origin)))
    across_m = geo.great_circle_m(geo.axes_of(origin), geo.axes_of(destination))
    across_m = (across_m - covered_m).clip(0).round(1)
    # Stays without a position can part several silences, and the way is travelled only once.
    ways = events.select("user", from_us=origin["known_us"], length_us=_LENGTH_US * is_open)
    rank = pl.col("length_us").rank("ordinal", descending=True).over("user", "from_us")
    is_longest = ways.select(rank == 1).to_series().to_numpy() | (at_rest == 2)
    is_crossed = is_open & is_longest & (least_travel_us(across_m, at_rest) <= length_us)
    distance_m[is_crossed] = across_m[is_crossed]
    return events.with_columns(distance_m=pl.Series(distance_m, nan_to_null=True))


def _known_position(events: pl.DataFrame, fixes: Fixes, step: int) -> pl.DataFrame:
    """Returns `user, known_us, geo.AXES` of the last position before (`step` 1) or after events."""
    edge, stay_edge = ("start_us", "end_us")[::step]
    stays = events.filter(state=STATIONARY).drop_nulls("x_m")
    user, edge_us = arrays(events, "user", edge)
    found = search_moments(
        fixes.user, fixes.time_us, user, edge_us, "right" if step == 1 else "left"
    )
    at = found - (step == 1)
    nearest = at[(at >= 0) & (at < len(fixes.user))]
    near = {"user": fixes.user[nearest], **geo.as_columns(fixes.point_m[nearest])}
    # Of a stay and a fix at its edge, the stay is the better known, and is the one found.
    sources = [
        pl.DataFrame(near | {"known_us": fixes.time_us[nearest]}),
        stays.select("user", *geo.AXES, known_us=stay_edge),
    ]
    return events.select("user", edge).join_asof(
        pl.concat(sources[::step]).sort("user", "known_us", maintain_order=True),
        left_on=edge,
        right_on="known_us",
        by="user",
        strategy="backward" if step == 1 else "forward",
        check_sortedness=False,
    )


def _travelled_m(events: pl.DataFrame, distance_m: Floats, moments: pl.DataFrame) -> Floats:
    """Returns the user's total distance by each `known_us`, with every trip at an even speed."""
    own_m = pl.col("own_m")
    totals = events.select("user", "start_us", "end_us", own_m=np.nan_to_num(distance_m))
    at = moments.select("user", "known_us").join_asof(
        totals.with_columns(before_m=own_m.cum_sum().over("user") - own_m),
        left_on="known_us",
        right_on="start_us",
        by="user",
        check_sortedness=False,
    )
    share = (pl.col("known_us") - pl.col("start_us")) / _LENGTH_US.clip(1)
    return at.select(pl.col("before_m") + own_m * share).to_series().to_numpy()
