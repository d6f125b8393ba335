"""Pairs of towers between which phones flip, in logs whose every row is written out."""

import datetime as dt

import polars as pl
import pytest

from whenwhere.resources.compute import Threads
from whenwhere.usage.network.neighbours import find_neighbours


@pytest.mark.parametrize(
    ("towers", "minutes", "km", "are_neighbours"),
    [
        ("ab" * 24, 30, None, True),
        ("ab" * 24, 30, 0.9, True),
        # Nobody could go so far three times in ten minutes, but a driver could in two hours.
        ("ab" * 24, 2, 9, True),
        ("ab" * 24, 30, 9, False),
        # A sparse log shows only returns, which are enough for close towers.
        ("a....b...." * 5, 30, 0.2, True),
        ("a....b...." * 5, 30, None, False),
    ],
)
def test_the_evidence_that_neighbours_need(tmp_path, towers, minutes, km, are_neighbours):
    start = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    rows = [("ann", start + dt.timedelta(minutes=minutes * n), t, 1) for n, t in enumerate(towers)]
    log = pl.DataFrame(rows, ["user_id", "time", "location_id", "count"], orient="row")
    locations = pl.DataFrame(
        {"location_id": ["a", "b"], "latitude": [0.0, km and km / 111.2], "longitude": 0.0}
    )
    shards = [log.lazy().filter(pl.col("location_id") != ".")]
    found = find_neighbours(shards, locations, Threads(), tmp_path / "scratch")
    pairs = [("a", "b"), ("b", "a")] if are_neighbours else []
    assert found.select("location_id", "neighbour_id").rows() == pairs
