"""The ranks of a location's hours, whichever measures its load has."""

import datetime as dt

import polars as pl

from whenwhere.base.database import query


def test_hours_are_ranked_by_uses_and_by_bytes():
    load = pl.DataFrame(
        {
            "location_id": ["both", "both", "bytes", "bytes", "uses", "uses"],
            "local_time": [dt.datetime(2024, 1, 1, hour) for hour in (12, 21)] * 3,
            "users": [3, 1, None, None, None, None],
            "uses": [10, 1, None, None, 1, 2],
            "bytes": [5, 900, 1, 2, None, None],
        }
    )
    hours = query("usage/busy_hours", {"location_load": load}).sort("location_id", "local_hour")
    assert hours["rank"].to_list() == [1, 2, 2, 1, 2, 1]
    assert hours["bytes_rank"].to_list() == [2, 1, 2, 1, None, None]
    assert hours["peak_users"].to_list() == [3, 1, None, None, None, None]
