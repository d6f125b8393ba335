"""Whether the people of synthetic traces go to work where, and move when, real people do."""

from collections.abc import Callable

import numpy as np
import polars as pl

from whenwhere.base.arrays import Flags, Ints
from whenwhere.geography import geo
from whenwhere.geography.calendars import Calendar
from whenwhere.privacy.audit.comparison import Comparison, Metric
from whenwhere.privacy.audit.homes import is_night
from whenwhere.privacy.audit.movement import grid_square
from whenwhere.privacy.core.release import OTHER

_WORKING_HOURS = (10, 15)
_PART_OF_DAY_HOURS = 6
# Towers that are closer than this take turns at serving one home.
_MIN_COMMUTE_M = 1_000
_ZONE_SIZES_KM = (4, 8, 16, 32)
# Where two halves of the log agree on less, there are too few people for zones of that size.
_MIN_OWN_OVERLAP = 0.7
_MIN_USERS = 50
_SPLITS = 8
_HOUR = pl.col("local_time").dt.hour()

_Cells = Callable[[pl.DataFrame, pl.Expr], pl.DataFrame]
"""Takes rows and the expression of their zone, and returns `user_id` and `cell`, by user."""


def commuting_metrics(paths: Comparison, timezone: str, calendar: Calendar) -> list[Metric]:
    """Compares commuters, their homes and workplaces, and moves by direction and time of day.

    Each side has one row for a record, by user and time. Both are measured alike.
    """
    if paths.real.is_empty():
        return []  # `fidelity_metrics` gives the reason
    has_positions = paths.real["x_m"].is_not_null().any()
    is_placed = pl.col("x_m").is_not_null() if has_positions else pl.col("location_id") != OTHER
    clock = pl.col("time").dt.convert_time_zone(timezone)
    rows = Comparison(*(side.filter(is_placed).with_columns(local_time=clock) for side in paths))
    anchors = Comparison(*(_homes_and_workplaces(side, calendar) for side in rows))
    sizes = _ZONE_SIZES_KM if has_positions else (None,)
    return [
        _commuter_share(anchors),
        *_overlap_metrics("commuting_pairs", anchors, _commutes, sizes),
        *_overlap_metrics("timed_moves", rows, _moves, sizes),
    ]


def _homes_and_workplaces(rows: pl.DataFrame, calendar: Calendar) -> pl.DataFrame:
    """Returns a row at home and then one at work for each user who has both, with `commutes`."""
    is_working = _HOUR.is_between(*_WORKING_HOURS) & ~calendar.is_day_off(pl.col("local_date"))
    home, work = (
        rows.filter(is_then)
        .group_by("user_id", "location_id")
        .agg(pl.len(), pl.col(geo.AXES).first())
        .sort("user_id", "len", "location_id", descending=[False, True, False])
        .unique("user_id", keep="first")
        for is_then in (is_night(), is_working)
    )
    is_far = pl.col("x_m").is_null() | (geo.distance_m("_right") > _MIN_COMMUTE_M)
    is_apart = is_far & (pl.col("location_id") != pl.col("location_id_right"))
    both = home.join(work, on="user_id").select("user_id", commutes=is_apart)
    return pl.concat([home, work]).join(both, on="user_id", maintain_order="left")


def _commuter_share(anchors: Comparison) -> Metric:
    """Returns the share who commute, among those who are seen at night and in working hours."""
    real, synthetic = (side.select(pl.mean("commutes")).item() for side in anchors)
    if real is None or synthetic is None:
        where = "log" if real is None else "traces"
        reason = f"in the {where}, nobody is seen both at night and in a working day's hours"
        return Metric("commuter_share", None, real, reason=reason)
    return Metric("commuter_share", synthetic, real)


def _commutes(anchors: pl.DataFrame, zone: pl.Expr) -> pl.DataFrame:
    """Returns each user's zones of home and work as a `cell`, which is null unless they commute."""
    users = (
        anchors.with_columns(zone=zone)
        .group_by("user_id")
        .agg(pl.first("commutes"), home=pl.first("zone"), work=pl.last("zone"))
    )
    return users.select("user_id", cell=pl.when("commutes").then(pl.struct("home", "work")))


def _moves(rows: pl.DataFrame, zone: pl.Expr) -> pl.DataFrame:
    """Returns each change of zone within a day, with its ends and its time of day as a `cell`."""
    zoned = rows.with_columns(zone=zone).with_columns(origin=pl.col("zone").shift())
    is_same_day = (pl.col(name) == pl.col(name).shift() for name in ("user_id", "local_date"))
    moves = zoned.filter(*is_same_day, pl.col("zone") != pl.col("origin"))
    cell = pl.struct("origin", "zone", part=_HOUR // _PART_OF_DAY_HOURS)
    return moves.select("user_id", cell=cell)


def _overlap_metrics(
    name: str, sides: Comparison, find_cells: _Cells, sizes_km: tuple[int | None, ...]
) -> list[Metric]:
    """Returns the overlap in the finest zones that the real sample can fill, and their size."""
    for size_km in sizes_km:
        zone = grid_square(size_km) if size_km else pl.col("location_id")
        real, synthetic = (find_cells(side, zone) for side in sides)
        if real.drop_nulls("cell")["user_id"].n_unique() < _MIN_USERS:
            break
        user, cell = _numbered(real)
        if _overlap_by_chance(user, cell, (user.max() + 1) // 2) < _MIN_OWN_OVERLAP:
            continue
        real_users = user.max() + 1
        user, cell = _numbered(real, synthetic)
        overlap = _overlap(cell, user < real_users)
        attainable = overlap and _overlap_by_chance(user, cell, real_users)
        value = overlap / max(attainable, overlap) if overlap else 0.0
        size = [Metric(f"{name}_zone_km", size_km)] if size_km else []
        return [Metric(f"{name}_overlap", value), *size]
    reason = "in the log, too few people share these for two halves of it to agree"
    return [Metric(f"{name}_overlap", None, reason=reason)]


def _numbered(*sides: pl.DataFrame) -> tuple[Ints, Ints]:
    """Numbers the users, side after side, and the cells. A null cell is 0."""
    rows = pl.concat(side.with_columns(side=number) for number, side in enumerate(sides))
    user, cell = rows.select(
        user=pl.struct("side", "user_id").rank("dense") - 1,
        cell=pl.col("cell").rank("dense").fill_null(0),
    ).cast(pl.Int64)
    return user.to_numpy(), cell.to_numpy()


def _overlap(cell: Ints, is_first: Flags) -> float:
    """Returns the share that two sets of rows have in common, of the one with more outside cell 0.

    Cell 0 counts in each set's size, so too few commuters lower the overlap, as too many do.
    """
    first, second = (
        np.bincount(cell[own], minlength=cell.max() + 1)[1:] / max(own.sum(), 1)
        for own in (is_first, ~is_first)
    )
    return float(np.minimum(first, second).sum() / (max(first.sum(), second.sum()) or 1))


def _overlap_by_chance(user: Ints, cell: Ints, first_users: int) -> float:
    """Returns the mean overlap when the users are dealt at random into so many and the rest.

    That is what a faithful model scores with samples of these sizes.
    """
    rng, users = np.random.default_rng(0), user.max() + 1
    deals = (rng.permutation(users) < first_users for _ in range(_SPLITS))
    return float(np.mean([_overlap(cell, is_first[user]) for is_first in deals]))
