"""Converts between instants and wall clocks, by DuckDB's time zone database.

Polars, Python and DuckDB each bring a database, and they differ in age. Users' SQL runs in DuckDB,
so every local time comes from its rules, which are fetched once for each zone.
"""

import functools
import zoneinfo
from typing import Literal

import numpy as np
import polars as pl

from whenwhere.base.arrays import Ints
from whenwhere.base.database import query
from whenwhere.base.errors import UserError, suggest
from whenwhere.base.fingerprints import digest
from whenwhere.tables.schema import INSTANT, WALL_CLOCK


@functools.cache
def known_zones() -> frozenset[str]:
    """Returns DuckDB's IANA zone names, not its abbreviations: its `BST` is Bangladesh's time."""
    return frozenset(query("inputs/zone_names", {})["name"]) & zoneinfo.available_timezones()


def check_zone(name: str) -> str:
    """Returns the name if it is a time zone, or raises `ValueError` with the nearest known one."""
    if name not in known_zones():
        example = "Use an IANA name such as 'Europe/Paris'."
        hint = suggest(name, sorted(known_zones()), otherwise=example)
        raise ValueError(f"{name!r} is not a time zone. {hint}")
    return name


def on_the_wall(instants: pl.Series, zone: str) -> pl.Series:
    """Returns what the zone's clocks show at each instant."""
    changes_us, offsets_us = _rules(zone)
    return _shifted(instants.cast(INSTANT), changes_us, offsets_us).cast(WALL_CLOCK)


def from_the_wall(
    clocks: pl.Series, zone: str, repeated: Literal["earliest", "latest"] = "earliest"
) -> pl.Series:
    """Returns the instant at which the zone's clocks show each time.

    `repeated` chooses where they show it twice. A time that they skip moves on by the gap.
    """
    changes_us, offsets_us = _rules(zone)
    before_us, after_us = offsets_us[:-1], offsets_us[1:]
    shown_us = changes_us + (after_us if repeated == "latest" else np.maximum(before_us, after_us))
    return _shifted(clocks.cast(WALL_CLOCK), shown_us, -offsets_us).cast(INSTANT)


@functools.cache
def zone_rules(zone: str) -> str:
    """Returns a digest of the zone's offsets, which changes when a new DuckDB knows of a change."""
    return digest([part.tolist() for part in _rules(zone)])


@functools.cache
def _rules(zone: str) -> tuple[Ints, Ints]:
    """Returns the instants at which a zone's offset changes, and the offsets around them, in µs."""
    try:
        check_zone(zone)
    except ValueError as error:
        raise UserError(str(error)) from error
    rules_us = query("inputs/zone_offsets", {}, zone=zone) * 1_000_000
    return rules_us["from_s"].to_numpy()[1:], rules_us["offset_s"].to_numpy()


def _shifted(times: pl.Series, changes_us: Ints, shifts_us: Ints) -> pl.Series:
    """Returns each time in microseconds, plus the shift that holds at that time."""
    times_us = times.to_physical()
    span_us = np.array([times_us.min() or 0, times_us.max() or 0])
    first, last = np.searchsorted(changes_us, span_us, side="right")
    if first == last:
        return times_us + int(shifts_us[first])
    passed = np.searchsorted(changes_us[first:last], times_us.fill_null(0).to_numpy(), side="right")
    return times_us + pl.Series(shifts_us[first:][passed])
