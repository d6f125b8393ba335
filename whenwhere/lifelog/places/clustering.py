"""Which stays were at one place."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.base.ordering import require_sorted
from whenwhere.geography import geo
from whenwhere.lifelog.events.fixes import chord_m
from whenwhere.lifelog.events.observations import CELL, WIFI
from whenwhere.lifelog.events.positions import ERROR_TIERS_M
from whenwhere.lifelog.places.fingerprints import FINGERPRINT_TRANSMITTERS
from whenwhere.lifelog.places.identifiers import inner_minute, made_distinct
from whenwhere.settings import EventSettings

_MIN_COSINE = 0.4  # the cosine of two fingerprints of one place
_SAME_NAME_M = 500.0  # farther apart, one name is two branches
_VAGUE_M = 1000.0
_NONE = -1
_NO_TRANSMITTERS = pl.DataFrame(
    schema=dict.fromkeys(("event", "source", "transmitter", "rank", "weight"), pl.UInt32)
)


class _Stays(NamedTuple):
    user: Ints
    point_m: Floats
    error_m: Floats
    name: Ints
    transmitter: Ints  # by stay, Wi-Fi or cell, and rank
    weight: Floats  # of those transmitters, with length 1


def place_stays(events: pl.DataFrame, settings: EventSettings) -> pl.DataFrame:
    """Clusters the stays, among sorted events from `describe_stays`, and adds their `place`.

    This is leader clustering: longest first, a stay joins the most alike place or leads a new one.
    A place keeps its leader's position, so a chain of stays cannot stretch it across a town.
    """
    require_sorted(events, "user", "start_us")
    radius_m, is_best = settings.place_reach_m, settings.method == "best"
    events = events.with_row_index("event")
    transmitters = (
        events.select("event", "user", "transmitters")
        .drop_nulls()
        .explode("transmitters")
        .unnest("transmitters")
        .with_columns(
            transmitter=pl.struct("user", "source", "name").rank("dense"),
            rank=pl.int_range(pl.len()).over("event", "source"),
        )
    )
    if is_best:
        number = pl.struct("user", "building").rank("dense")
        buildings = events.drop_nulls("building").select("event", transmitter=number)
        events = _at_their_buildings(events, buildings)
    is_locatable = pl.any_horizontal(
        pl.col("x_m", "place_name").is_not_null(),
        pl.col("event").is_in(transmitters["event"].implode()),
    )
    length_us = pl.col("end_us") - pl.col("start_us")
    stays = events.filter(is_locatable).sort("user", -length_us, "event")
    stays = stays.with_columns(leader=_leaders(stays, transmitters, radius_m))
    stays = _with_neighbours_joined(stays, radius_m / 2)
    # Joining moves a place's centre, which can bring it close to yet another.
    while is_best and not (joined := _with_neighbours_joined(stays, radius_m / 2)).equals(stays):
        stays = joined
    places = stays.group_by("leader").agg(
        pl.col(geo.AXES).median().name.suffix("_of_place"),
        name_of_place=pl.col("stated_name").drop_nulls().first(),
    )
    placed = stays.select("event", "leader").join(places, on="leader")
    return (
        events.join(placed, on="event", how="left", maintain_order="left")
        .with_columns(pl.coalesce(axis, f"{axis}_of_place") for axis in geo.AXES)
        .with_columns(place_name=pl.coalesce("stated_name", "name_of_place", "place_name"))
        .rename({"leader": "place"})
        .drop("event", "error_m", "stated_name", "building", "transmitters", "^.*_of_place$")
    )


def with_place_ids(events: pl.DataFrame) -> pl.DataFrame:
    """Turns the numbers in `place` into a lasting `place_id`, once the stays' times are settled."""
    ids = (
        events.drop_nulls("place")
        .group_by("user", "place", maintain_order=True)
        .agg(place_id=inner_minute(pl.col("start_us"), pl.col("end_us")).min())
        .select("place", made_distinct(pl.col("place_id")).over("user"))
    )
    return events.join(ids, on="place", how="left", maintain_order="left").drop("place")


def _at_their_buildings(events: pl.DataFrame, buildings: pl.DataFrame) -> pl.DataFrame:
    """Moves each stay with no good fix to where its building lies, unless its fixes rule that out.

    A building lies at the most central of its stays with good fixes. Until there is one, its name
    is a better guide to the place than a vague position, which is dropped.
    """
    position, is_accurate = (*geo.AXES, "error_m"), pl.col("error_m") <= ERROR_TIERS_M[0]
    heard = buildings.join(events.select("event", *position), on="event")
    known = (
        heard.filter(is_accurate)
        .with_columns(pl.col(geo.AXES).median().over("transmitter").name.suffix("_median"))
        .sort(geo.distance_m("_median"), "event")
        .unique("transmitter", keep="first")
    )
    moved = (
        heard.join(known.select("transmitter", *position), on="transmitter", suffix="_known")
        .filter(
            ((geo.distance_m("_known") <= 3 * pl.col("error_m")) & ~is_accurate).fill_null(True)
        )
        .select("event", *(pl.col(f"{name}_known").alias(name) for name in position))
    )
    is_vague = pl.col("event").is_in(heard["event"].implode()) & (pl.col("error_m") > _VAGUE_M)
    return events.update(moved, on="event").with_columns(pl.when(~is_vague).then(pl.col(position)))


def _with_neighbours_joined(stays: pl.DataFrame, radius_m: float) -> pl.DataFrame:
    """Merges places whose centres, from good fixes, lie within `radius_m` of each other.

    Places that the input names, such as two shops in one street, stay apart.
    """
    own_name = pl.col("place_name").filter(pl.col("stated_name").is_not_null()).first()
    places = (
        stays.filter(pl.col("error_m") <= ERROR_TIERS_M[0])
        .group_by("user", "leader")
        .agg(pl.col(geo.AXES).median(), pl.col("event").first(), own_name)
        .sort("leader")
        .with_columns(error_m=0.0)
    )
    joined = places["leader"].gather(_leaders(places, _NO_TRANSMITTERS, radius_m))
    return stays.with_columns(pl.col("leader").replace(places["leader"], joined))


def _leaders(stays: pl.DataFrame, transmitters: pl.DataFrame, radius_m: float) -> Ints:
    """Returns for each stay the row of the stay that leads its place."""
    heard = transmitters.filter(pl.col("source").is_in([WIFI, CELL])).join(
        stays.select("event").with_row_index("stay"), on="event"
    )
    cells = tuple(
        heard.select("stay", pl.col("source") == CELL, "rank").cast(pl.Int64).to_numpy().T
    )
    shape = (len(stays), 2, FINGERPRINT_TRANSMITTERS)
    transmitter, weight = np.full(shape, _NONE), np.zeros(shape)
    transmitter[cells], weight[cells] = heard["transmitter"], heard["weight"]
    columns = _Stays(
        stays["user"].to_numpy(writable=True),
        geo.axes_of(stays),
        stays["error_m"].to_numpy(writable=True),
        stays["place_name"].rank("dense").cast(pl.Int64).fill_null(_NONE).to_numpy(writable=True),
        transmitter,
        weight,
    )
    leader = np.arange(len(stays))
    _join_leaders(columns, radius_m, leader, np.empty_like(leader))
    return leader


@allocation_free
def _join_leaders(stays: _Stays, radius_m: float, leader: Ints, leaders: Ints) -> None:
    """Writes each stay's `leader`: the most alike of its user's earlier leaders, or else itself."""
    places = 0
    for stay in range(len(leader)):
        if stay and stays.user[stay] != stays.user[stay - 1]:
            places = 0
        most = 0.0
        for place in range(places):
            other = leaders[place]
            similarity = _similarity(stays, stay, other, radius_m)
            if similarity > most:
                leader[stay], most = other, similarity
        if leader[stay] == stay:
            leaders[places] = stay
            places += 1
        else:
            _fill_in_leader(stays, stay, leader[stay])


@inlined
def _similarity(stays: _Stays, stay: int, other: int, radius_m: float) -> float:
    """Scores how alike two stays are, which is above 0 if they can be at one place.

    Names outrank Wi-Fi, then come positions, then cells.
    """
    distance_m = chord_m(stays.point_m, stay, stays.point_m, other)
    error_m = max(stays.error_m[stay], stays.error_m[other])
    if distance_m > max(_SAME_NAME_M, radius_m, 3 * error_m):
        return 0.0
    if stays.name[stay] != _NONE and stays.name[other] != _NONE:
        return 4.0 if stays.name[stay] == stays.name[other] else 0.0
    by_wifi, by_cell = _cosine(stays, stay, other, 0), _cosine(stays, stay, other, 1)
    if by_wifi >= _MIN_COSINE:
        return 2 + by_wifi
    # Under the same masts, different access points are still different places.
    is_vague = math.isnan(distance_m) or error_m > ERROR_TIERS_M[1]
    if is_vague and not math.isnan(by_wifi):
        return 0.0
    if is_vague and not math.isnan(by_cell):
        return by_cell if by_cell >= _MIN_COSINE else 0.0
    reach_m = max(radius_m, 1.5 * error_m)
    return 2 - distance_m / reach_m if distance_m <= reach_m else 0.0


@inlined
def _cosine(stays: _Stays, stay: int, other: int, kind: int) -> float:
    """Returns the cosine of two stays' Wi-Fi (0) or cell (1) fingerprints; NaN if one has none."""
    if stays.transmitter[stay, kind, 0] == _NONE or stays.transmitter[other, kind, 0] == _NONE:
        return np.nan
    cosine = 0.0
    for rank in range(FINGERPRINT_TRANSMITTERS):
        for other_rank in range(FINGERPRINT_TRANSMITTERS):
            if stays.transmitter[stay, kind, rank] == stays.transmitter[other, kind, other_rank]:
                cosine += stays.weight[stay, kind, rank] * stays.weight[other, kind, other_rank]
    return cosine


@inlined
def _fill_in_leader(stays: _Stays, stay: int, leader: int) -> None:
    """Copies from a stay to its leader the position, name or fingerprints that the leader lacks."""
    if math.isnan(stays.error_m[leader]):
        stays.error_m[leader] = stays.error_m[stay]
        for axis in range(3):
            stays.point_m[leader, axis] = stays.point_m[stay, axis]
    if stays.name[leader] == _NONE:
        stays.name[leader] = stays.name[stay]
    for kind in range(2):
        if stays.transmitter[leader, kind, 0] == _NONE:
            for rank in range(FINGERPRINT_TRANSMITTERS):
                stays.transmitter[leader, kind, rank] = stays.transmitter[stay, kind, rank]
                stays.weight[leader, kind, rank] = stays.weight[stay, kind, rank]
