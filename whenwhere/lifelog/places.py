"""Places: each user's stays, clustered by distance."""

import numba
import numpy as np
import polars as pl

from whenwhere import geo
from whenwhere.arrays import Floats, Ints

_PLACE = ("user_id", "place_id")
_NIGHT_HOUR = 4


def assign_places(events: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    """Adds `place_id`. Longest first, a stay joins the nearest place in reach or founds one.

    A place is anchored at its first stay, so a chain of stays cannot stretch it across a town.
    """
    stays = events.drop_nulls("latitude").sort(
        "user_id", "duration_minutes", "event_id", descending=[False, True, False]
    )
    user = stays["user_id"].rle_id().to_numpy()
    stays = stays.with_columns(anchor=_anchors(user, geo.points_m(stays), radius_m))
    places = (
        stays.group_by("user_id", "anchor")
        .agg(duration=(pl.col("end_time") - pl.col("start_time")).sum())
        .sort("duration", "anchor", descending=[True, False])
        .with_columns(place_id=pl.int_range(pl.len()).over("user_id"))
    )
    placed = stays.join(places, on=["user_id", "anchor"]).select("event_id", *_PLACE)
    return events.join(placed, on=["user_id", "event_id"], how="left", maintain_order="left")


def list_places(events: pl.DataFrame, labels: pl.DataFrame | None, radius_m: float) -> pl.DataFrame:
    """`places`. A label with no radius of its own reaches `radius_m`."""
    night_of_start, night_of_end = (
        (pl.col(name) - pl.duration(hours=_NIGHT_HOUR)).dt.date()
        for name in ("local_start_time", "local_end_time")
    )
    places = (
        events.drop_nulls("place_id")
        .with_columns(geo.to_axes())
        .group_by(_PLACE)
        .agg(
            pl.col(geo.AXES).median(),
            stays=pl.len(),
            duration_minutes=(pl.col("end_time") - pl.col("start_time")).sum().dt.total_seconds()
            / 60,
            nights=(night_of_end - night_of_start).dt.total_days().sum(),
        )
        .with_columns(geo.to_degrees())
        .sort(_PLACE)
    )
    if labels is None:
        return places.with_columns(label=pl.lit(None, pl.String))
    return places.join(
        _nearest_labels(places, labels, radius_m), on=_PLACE, how="left", maintain_order="left"
    )


def _nearest_labels(places: pl.DataFrame, labels: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    centres = places.select(*_PLACE, *geo.to_axes())
    labels = labels.select(
        "user_id", "label", pl.col("radius_m").fill_null(radius_m), *geo.to_axes()
    )
    for_everyone = labels.filter(pl.col("user_id").is_null()).drop("user_id")
    pairs = pl.concat([centres.join(labels, on="user_id"), centres.join(for_everyone, how="cross")])
    return (
        pairs.with_columns(distance_m=geo.distance_m("_right"))
        .filter(pl.col("distance_m") <= pl.col("radius_m"))
        .group_by(_PLACE)
        .agg(pl.col("label").sort_by("distance_m", "label").first())
    )


@numba.njit(cache=True, nogil=True)
def _anchors(user: Ints, points_m: Floats, radius_m: float) -> Ints:
    """For each stay, the position of the stay that founded its place."""
    anchor = np.arange(len(user))
    founders = np.empty(len(user), np.int64)
    places = 0
    for stay in range(len(user)):
        if stay == 0 or user[stay] != user[stay - 1]:
            places = 0
        nearest_m2 = radius_m**2
        for founder in founders[:places]:
            distance_m2 = 0.0
            for axis in range(3):
                distance_m2 += (points_m[stay, axis] - points_m[founder, axis]) ** 2
            if distance_m2 <= nearest_m2:
                anchor[stay], nearest_m2 = founder, distance_m2
        if anchor[stay] == stay:
            founders[places] = stay
            places += 1
    return anchor
