"""Any fixes, written in each format, are read back unchanged."""

import datetime as dt
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.whenwhere.inputs.formats.format_files import read, track

WRITERS = {
    "gpx": (
        "a.gpx",
        lambda fixes: track([(f"{t:%FT%T}Z", lat / 1e7, lon / 1e7) for t, lat, lon in fixes]),
    ),
    "google_timeline": (
        "Records.json",
        lambda fixes: json.dumps(
            {
                "locations": [
                    {"timestamp": f"{t:%FT%T}Z", "latitudeE7": lat, "longitudeE7": lon}
                    for t, lat, lon in fixes
                ]
            }
        ),
    ),
    "ubiqlog": (
        "1_M/log.txt",
        lambda fixes: "\n".join(
            json.dumps(
                {
                    "Location": {
                        "time": f"{t.month}-{t.day}-{t:%Y %T}",
                        "Latitude": str(lat / 1e7),
                        "Longtitude": str(lon / 1e7),
                    }
                }
            )
            for t, lat, lon in fixes
        ),
    ),
    "aware": (
        "locations.csv",
        lambda fixes: (
            "timestamp,device_id,double_latitude,double_longitude\n"
            + "".join(
                f"{t.timestamp() * 1000:.0f},d,{lat / 1e7},{lon / 1e7}\n" for t, lat, lon in fixes
            )
        ),
    ),
}
# A time in the future, or a coordinate of exactly 0, would be a stray.
moments = st.integers(1_100_000_000, 1_700_000_000).map(
    lambda s: dt.datetime.fromtimestamp(s, dt.UTC)
)
fixes = st.tuples(
    moments,
    st.integers(-9 * 10**8, 9 * 10**8).filter(bool),
    st.integers(-18 * 10**8, 18 * 10**8).filter(bool),
)


@pytest.mark.parametrize("format_name", WRITERS)
@settings(derandomize=True, max_examples=12, deadline=None, database=None)
@given(st.lists(fixes, min_size=1, max_size=8, unique=True))
def test_fixes_come_back_from_every_format(format_name, written):
    name, write = WRITERS[format_name]
    with tempfile.TemporaryDirectory() as folder:
        rows = read(Path(folder), format_name, {name: write(written)}).rows
    expected = [(time, latitude / 1e7, longitude / 1e7) for time, latitude, longitude in written]
    assert rows.select("time", "latitude", "longitude").rows() == expected
