"""Logs in which each letter is the tower of one row, and a dot is a silence."""

import datetime as dt

import polars as pl

from whenwhere.usage.population.stays import FixedTables, find_stays, span_days
from whenwhere.usage.population.zones import Zoning

MONDAY = dt.datetime(2024, 1, 1)
SILENT_DAY = "." * 48


def day(**hours):
    """`day(h=(7, 21), w=(12,))` has a row at h at 07:00 and at 21:00, and one at w at noon."""
    towers = {int(2 * hour): tower for tower, own in hours.items() for hour in own}
    return "".join(towers.get(half_hour, ".") for half_hour in range(48))


def log_of(minutes=30, **towers_by_user):
    rows = [
        (user, MONDAY + dt.timedelta(minutes=minutes * number), tower)
        for user, towers in towers_by_user.items()
        for number, tower in enumerate(towers)
        if tower != "."
    ]
    log = pl.DataFrame(rows, ["user_id", "local_time", "location_id"], orient="row")
    clock = pl.col("local_time")
    return log.with_columns(
        time=clock.dt.replace_time_zone("UTC"), local_date=clock.dt.date(), count=1
    )


def stays_in(log, km=None, **fixed):
    """`km` places the towers along a meridian. Each tower is a zone of its own."""
    towers = km and pl.DataFrame(
        {"location_id": [*km], "latitude": [n / 111.2 for n in km.values()], "longitude": 0.0}
    )
    zones = log.select("location_id", zone_id="location_id").unique()
    tables = FixedTables(Zoning(zones, 6), towers, **fixed)
    return find_stays(log.lazy(), span_days(log.lazy()).collect(), tables)


def stays_of(km=None, minutes=30, **towers_by_user):
    return stays_in(log_of(minutes, **towers_by_user), km)


def dates_of(stays):
    return stays["local_date"].unique().sort().to_list()
