"""Local times, against DuckDB's own conversion and hand-worked changes of the clocks."""

import datetime as dt

import duckdb
import numpy as np
import polars as pl
import pytest

from whenwhere.base.errors import UserError
from whenwhere.geography.timezones import from_the_wall, known_zones, on_the_wall
from whenwhere.lifelog.actions.zones import wall_clocks

# Rules changed lately, half an hour of saving, a change at 00:01, a skipped day, no change at all.
ZONES = [
    "America/Vancouver",
    "Africa/Casablanca",
    "Australia/Lord_Howe",
    "America/St_Johns",
    "Pacific/Apia",
    "UTC",
]


@pytest.mark.parametrize("zone", ZONES)
def test_clocks_agree_with_duckdb_and_lead_back_to_their_instants(zone):
    seconds = np.random.default_rng(0).integers(978_307_200, 4_102_444_800, 50_000)
    instants = pl.Series("time", seconds * 10**6).cast(pl.Datetime("us", "UTC"))
    rows = duckdb.from_arrow(instants.to_frame().to_arrow())
    clocks = on_the_wall(instants, zone)
    assert clocks.equals(rows.select(f"timezone('{zone}', time)").pl().to_series())
    assert clocks.equals(wall_clocks(instants, pl.repeat(zone, len(instants), eager=True)))
    earliest, latest = (from_the_wall(clocks, zone, which) for which in ("earliest", "latest"))
    assert ((earliest == instants) | (latest == instants)).all()


@pytest.mark.parametrize(
    ("zone", "clock", "earliest", "latest"),
    [
        ("Europe/Paris", "2024-03-31 01:59:59", "00:59:59", "00:59:59"),
        ("Europe/Paris", "2024-03-31 02:30:00", "01:30:00", "01:30:00"),
        ("Europe/Paris", "2024-03-31 03:00:00", "01:00:00", "01:00:00"),
        ("Europe/Paris", "2024-10-27 01:59:59", "23:59:59", "23:59:59"),
        ("Europe/Paris", "2024-10-27 02:00:00", "00:00:00", "01:00:00"),
        ("Europe/Paris", "2024-10-27 03:00:00", "02:00:00", "02:00:00"),
        ("America/St_Johns", "2010-11-07 00:00:59", "02:30:59", "03:30:59"),
        ("America/St_Johns", "2010-11-07 00:01:00", "03:31:00", "03:31:00"),
    ],
)
def test_skipped_and_repeated_times(zone, clock, earliest, latest):
    clocks = pl.Series([dt.datetime.fromisoformat(clock), None])
    for which, utc in (("earliest", earliest), ("latest", latest)):
        assert from_the_wall(clocks, zone, which).dt.strftime("%T").to_list() == [utc, None]


def test_no_times():
    nothing = pl.Series([None], dtype=pl.Datetime("us", "UTC"))
    assert on_the_wall(nothing, "Asia/Tokyo").to_list() == [None]
    assert on_the_wall(nothing.clear(), "Asia/Tokyo").is_empty()


def test_an_unknown_zone_is_named():
    assert "BST" not in known_zones()
    with pytest.raises(UserError, match=r"'Europe/Pariss' is not a time zone.*'Europe/Paris'"):
        from_the_wall(pl.Series([dt.datetime(2024, 1, 1)]), "Europe/Pariss")
