import datetime as dt
import warnings

import polars as pl
import pytest

import whenwhere as ww
from whenwhere.base.errors import UserError

LOG = pl.DataFrame({"user_id": "u", "time": dt.datetime(2024, 1, 1), "location_id": [*"aaab"]})
TOWERS = pl.DataFrame({"location_id": [*"abc"], "latitude": 50.0, "longitude": 8.0})


def test_towers_that_do_not_place_the_log_are_not_taken_in_silence():
    with pytest.warns(UserWarning, match=r"^1 location.* no latitude.* 25.0% of all uses"):
        ww.Population.fit(LOG, "UTC", locations=TOWERS.filter(pl.col("location_id") != "b"))
    with pytest.warns(UserWarning, match="100.0% of all uses"):
        ww.Population.fit(LOG, "UTC", locations=TOWERS.select("location_id", lat="latitude"))
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        assert ww.Population.fit(LOG, "UTC", locations=TOWERS).zones.height == 1
        assert ww.Population.fit(LOG, "UTC").zones.height == 2


@pytest.mark.parametrize(("zones", "message"), [(None, "at least one zone"), (2.5, "2.5")])
def test_an_event_without_a_zone_is_refused(zones, message):
    with pytest.raises(UserError, match=message):
        ww.Population.fit(LOG, "UTC").event(zones, "2024-01-01", "2024-01-01")
