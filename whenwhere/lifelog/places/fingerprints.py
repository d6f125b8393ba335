"""What tells a stay's place besides its position: the transmitters heard, and any name."""

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints, expand_runs
from whenwhere.lifelog.events.observations import BUILDING, ObservationsByUser
from whenwhere.lifelog.events.positions import stay_at
from whenwhere.lifelog.events.scans import MOBILE
from whenwhere.settings import EventSettings

FINGERPRINT_TRANSMITTERS = 12


def describe_stays(
    events: pl.DataFrame,
    observations: ObservationsByUser,
    visits: pl.DataFrame,
    settings: EventSettings,
) -> pl.DataFrame:
    """Adds to sorted events the `transmitters` and `building` of stays, and what the input states.

    That is `is_stated`, `stated_name`, `place_name` and `place_category`.
    """
    events, names = events.with_row_index("event"), observations.names
    scans, transmitter = _scans_in_stays(events, observations), observations.all.transmitter
    heard = _commonest_transmitters(scans, transmitter)
    buildings = (
        _longest_heard(scans, events, transmitter)
        if settings.method == "best"
        else heard.filter(source=BUILDING, rank=0)
    )
    named = heard.with_columns(
        pl.col("source").cast(pl.Int64), name=names.gather(heard["transmitter"])
    )
    for described in (
        named.group_by("event").agg(transmitters=pl.struct("source", "name", "weight")),
        buildings.select("event", building=names.gather(buildings["transmitter"])),
        _names(buildings, names, visits),
    ):
        events = events.join(described, on="event", how="left", maintain_order="left")
    return events.with_columns(is_stated=pl.col("event").is_in(visits["event"].implode())).drop(
        "event"
    )


def _scans_in_stays(events: pl.DataFrame, observations: ObservationsByUser) -> pl.DataFrame:
    """Returns the scans that were made during stays, each with the `event` that is its stay."""
    seen = observations.all
    scans = np.flatnonzero(seen.transmitters)
    columns = {
        "event": stay_at(events, observations.user[scans], seen.time_us[scans]),
        "time_us": seen.time_us[scans],
        "source": seen.source[scans],
        "covers_us": seen.covers_us[scans],
        "first": seen.first_transmitter[scans],
        "size": seen.transmitters[scans],
    }
    return pl.DataFrame(columns).drop_nulls("event")


def _commonest_transmitters(scans: pl.DataFrame, transmitter: Ints) -> pl.DataFrame:
    """Returns each stay's fingerprints: its most often heard transmitters of each source.

    The columns are `event`, `source`, `transmitter`, `rank`, and a `weight` that makes each
    fingerprint's length 1.
    """
    scan, position = expand_runs(scans["first"].to_numpy(), scans["size"].to_numpy())
    fingerprint, count = ("event", "source"), pl.col("len").cast(pl.Float64)
    return (
        scans.select(fingerprint)[scan]
        .with_columns(transmitter=transmitter[position])
        .filter(pl.col("transmitter") != MOBILE)
        .group_by(*fingerprint, "transmitter")
        .len()
        .sort(*fingerprint, -count, "transmitter")
        .with_columns(rank=pl.int_range(pl.len()).over(fingerprint))
        .filter(pl.col("rank") < FINGERPRINT_TRANSMITTERS)
        .with_columns(weight=count / (count**2).sum().over(fingerprint).sqrt())
    )


def _longest_heard(scans: pl.DataFrame, events: pl.DataFrame, transmitter: Ints) -> pl.DataFrame:
    """Returns each stay's `event`, and the `transmitter` of the building heard for most of it.

    Readings are no measure of time, since a phone scans far more often while it moves.
    """
    heard = scans.filter(source=BUILDING)
    scan, position = expand_runs(heard["first"].to_numpy(), heard["size"].to_numpy())
    until_us = pl.min_horizontal("covers_us", pl.lit(events["end_us"].gather(heard["event"])))
    return (
        heard.select("event", heard_us=until_us - pl.col("time_us"))[scan]
        .with_columns(transmitter=transmitter[position])
        .group_by("event", "transmitter")
        .agg(pl.sum("heard_us"), pl.len())
        .sort("heard_us", "len", "transmitter", descending=[True, True, False])
        .unique("event", keep="first")
    )


def _names(buildings: pl.DataFrame, names: pl.Series, visits: pl.DataFrame) -> pl.DataFrame:
    """Returns the name and category of each stay, from its given visit or else its building."""
    named = (
        visits.reverse().select(
            "event",
            place_name=pl.coalesce("value", "place_name"),
            stated_name="place_name",
            place_category="category",
        ),
        buildings.select("event", place_name=names.gather(buildings["transmitter"])),
    )
    return pl.concat(named, how="diagonal").unique("event", keep="first")
