"""Puts drawn records in an order in which a person stays, moves, and stays again.

Two of a user's drawn records, on the same type of day and at about the same time of day, can swap
their locations and apps. So what was drawn stays, and only its order changes. Swaps are kept that
bring the trace nearer to four totals of the real user: their changes of location and the distance
covered, within days and between days. Nothing else is taken from the order of their real records.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints, run_offsets, run_starts
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.base.randomness import keyed_uniform, stream_of
from whenwhere.base.shards import user_keys
from whenwhere.geography import geo
from whenwhere.geography.calendars import PLAIN_WEEK, Calendar
from whenwhere.usage.aum.model import positions_in
from whenwhere.usage.records import RECORD, record_number

_SWAPS_TRIED_PER_RECORD = 100
_MAX_SHIFT_SECONDS = 3 * 3600  # from the time of day for which a location was drawn
# Against distance, since a needless long move does more harm than a short one.
_CHANGES_WEIGHT = 0.3
_CLOSE_ENOUGH = 0.01  # the sum of the misses, as a share of the user's totals


def main_locations(usage_records: pl.DataFrame) -> pl.DataFrame:
    """Returns one row for each record, in order, at the record's most used location."""
    # Neighbouring rows mostly differ in their app alone, and are quicker to add up first.
    keys = [usage_records[name] for name in (*RECORD, "location_id")]
    starts = run_starts(*(key.rle_id().to_numpy() for key in keys))
    runs = usage_records.select(*RECORD, "local_date", "location_id")[starts]
    runs = runs.with_columns(count=np.add.reduceat(usage_records["count"].to_numpy(), starts))
    uses = runs.group_by(*RECORD, "local_date", "location_id").agg(pl.sum("count"))
    ranked = uses.sort(*RECORD, -pl.col("count"), "location_id")
    return ranked.filter(record_number().diff().ne_missing(0)).drop("count")


def order_in_time(
    drawn: pl.DataFrame,
    real: pl.DataFrame,
    locations: pl.DataFrame,
    seed: int,
    calendar: Calendar = PLAIN_WEEK,
) -> pl.DataFrame:
    """Swaps locations and apps among each user's `drawn` rows, so they move like the real user.

    `real` holds the `main_locations` of the same users, who have as many rows a day in both.
    """
    drawn = drawn.sort("user_id", "local_date", "second", maintain_order=True)
    ids = pl.concat([drawn["location_id"], real["location_id"]]).unique()
    placed = ids.to_frame().join(locations, on="location_id", how="left", maintain_order="left")
    # Copies, since the kernel would be compiled anew for a read-only array.
    day, points_m = np.array(drawn["local_date"].to_physical()), np.array(geo.points_m(placed))
    users = drawn.group_by("user_id", maintain_order=True).len()
    # The gaps keep users, and their two types of day, out of each other's reach.
    is_weekend = calendar.is_day_off(pl.col("local_date"))
    kind_of_day = 2 * pl.col("user_id").rle_id().cast(pl.Int64) + is_weekend
    clock = drawn.select(kind_of_day * 10**6 + pl.col("second")).to_series().to_numpy()
    rows = np.argsort(clock, kind="stable")
    low, high = (
        np.searchsorted(clock[rows], clock + shift)
        for shift in (-_MAX_SHIFT_SECONDS, _MAX_SHIFT_SECONDS + 1)
    )
    source = np.arange(len(drawn))
    _swap(
        user_keys(users["user_id"]).to_numpy().astype(np.uint64) ^ stream_of(seed, "order"),
        run_offsets(users["len"].to_numpy()),
        _Reach(np.array(clock), rows, low, high),
        _Path(np.array(positions_in(ids, drawn["location_id"])), day, points_m),
        _Path(np.array(positions_in(ids, real["location_id"])), day, points_m),
        source,
    )
    return drawn.with_columns(pl.col("location_id", "app_id").gather(source))


class _Reach(NamedTuple):
    """Holds the allowed swaps: what was drawn for row r may go to `rows[low[r] : high[r]]`."""

    clock: Ints
    rows: Ints
    low: Ints
    high: Ints


class _Path(NamedTuple):
    """Holds users' locations in the order of time, with the locations' positions."""

    location: Ints  # of each row
    day: Ints  # of each row
    points_m: Floats  # of each location


# Changes of location and metres within days, and then the same between days.
_Totals = tuple[float, float, float, float]


@allocation_free
def _swap(keys: Ints, start: Ints, reach: _Reach, drawn: _Path, real: _Path, source: Ints) -> None:
    """Swaps the locations of `drawn` in place, and `source` alike, to approach `real`'s totals."""
    at = drawn.location
    for user in range(len(keys)):
        first, last = start[user], start[user + 1] - 1
        excess = (0.0, 0.0, 0.0, 0.0)
        for row in range(first, last):
            excess = _with_step(excess, real, row, row + 1, -1.0)
        changes, metres = 1 - excess[0] - excess[2], 1 - excess[1] - excess[3]
        for row in range(first, last):
            excess = _with_step(excess, drawn, row, row + 1, 1.0)
        attempts = _SWAPS_TRIED_PER_RECORD * (last - first)
        miss = _miss(excess, changes, metres)
        for attempt in range(attempts):
            if miss < _CLOSE_ENOUGH:
                break
            a = first + int(keyed_uniform(keys[user], 0, attempt) * (last + 1 - first))
            low, high = reach.low[source[a]], reach.high[source[a]]
            b = reach.rows[low + int(keyed_uniform(keys[user], 1, attempt) * (high - low))]
            shift = abs(reach.clock[a] - reach.clock[source[b]])
            at_a, at_b = at[a], at[b]
            if (at_a == at_b) | (shift > _MAX_SHIFT_SECONDS):
                continue
            tried = _relocated(excess, drawn, a, at_b, first, last)
            tried = _relocated(tried, drawn, b, at_a, first, last)
            tried_miss = _miss(tried, changes, metres)
            # Early on, a slightly worse order is accepted, or the search would soon be stuck.
            if tried_miss <= miss + (1 - attempt / attempts) / changes:
                excess, miss = tried, tried_miss
                source[a], source[b] = source[b], source[a]
            else:
                at[a], at[b] = at_a, at_b


@inlined
def _relocated(
    totals: _Totals, path: _Path, row: int, location: int, first: int, last: int
) -> _Totals:
    """Moves one row of the path to another location, and returns the updated totals."""
    before, after = row - (row > first), row + (row < last)
    for sign in (-1.0, 1.0):
        totals = _with_step(_with_step(totals, path, before, row, sign), path, row, after, sign)
        path.location[row] = location
    return totals


@inlined
def _with_step(totals: _Totals, path: _Path, row: int, later: int, sign: float) -> _Totals:
    """Returns the totals plus `sign` times the step from one row to a later one.

    It has no branch, and unsigned indices, since it runs hundreds of times for each record.
    """
    start, end = np.uint64(row), np.uint64(later)
    here, there, square = np.uint64(path.location[start]), np.uint64(path.location[end]), 0.0
    for axis in range(3):
        square += (path.points_m[here, axis] - path.points_m[there, axis]) ** 2
    # Without a position it is NaN. Whole metres keep the sums exact.
    change, metres = sign * (here != there), sign * np.rint(np.sqrt(square if square > 0 else 0.0))
    is_same_day = path.day[start] == path.day[end]
    return (
        totals[0] + change * is_same_day,
        totals[1] + metres * is_same_day,
        totals[2] + change * (not is_same_day),
        totals[3] + metres * (not is_same_day),
    )


@inlined
def _miss(excess: _Totals, changes: float, metres: float) -> float:
    """Returns how far the totals are from the real user's, as a weighted sum of shares."""
    of_changes, of_metres = abs(excess[0]) + abs(excess[2]), abs(excess[1]) + abs(excess[3])
    return _CHANGES_WEIGHT * of_changes / changes + of_metres / metres
