"""Device Analyzer's readings of several lines, on invented files."""

import polars as pl
import pytest

from tests.whenwhere.inputs.formats.format_files import read
from whenwhere.inputs.containers import streams


@pytest.fixture(params=[300, 10_000])
def staged_from(request, tmp_path, monkeypatch):
    """Reads minutes and their entries, in one batch or in several."""
    monkeypatch.setattr(streams, "BATCH_BYTES", request.param)
    line = "1;1;2013-05-01T12:{:02}:00.000+0100;{}\n"
    return lambda *logged: read(
        tmp_path, "device_analyzer", {"d.csv": "".join(line.format(*entry) for entry in logged)}
    )


def test_calls(staged_from):
    states = ["idle;", "ringing;a,MOBILE", "offhook;", "idle;", "ringing;b", "idle;"]
    states += ["calling;c", "offhook;", "offhook;", "idle;", "calling;d", "offhook;"]
    logged = [(minute, f"phone|{state}") for minute, state in enumerate(states)]
    logged.insert(4, logged[4])
    staged = staged_from(*logged, (50, "startup;"), (51, "phone|idle;"))
    lasted = (pl.col("end_time") - pl.col("time")).dt.total_minutes()
    assert staged.rows.select("value", "direction", lasted).rows() == [
        ("a", "incoming", 1),
        ("b", "missed", 0),
        ("c", "outgoing", 2),
        ("d", "outgoing", None),
    ]
    assert staged.account == [(15, 4, 11, 0, 0)]


def test_positions(staged_from):
    staged = staged_from(
        (0, "wifi|connected|ab|ssid;name"),
        (0, "wifi|connected|ab|rssi;-55"),
        (1, "location|latitude;52.2"),
        (1, "location|longitude;0.1"),
        (2, "location|latitude;53"),
        (3, "location|longitude;1"),
        (4, "location|latlon;-33.5,-70.5"),
        (5, "celllocation|cid;7"),
        (5, "celllocation|lac;8"),
        (6, "phone|celllocation|cid;-1"),
        (6, "phone|celllocation|lac;-1"),
        (7, "phone|celllocation|basestationid;9"),
    )
    assert staged.rows.select("sensor", "value", "latitude", "longitude", "category").rows() == [
        ("wifi", "ab", None, None, "connected"),
        ("location", None, 52.2, 0.1, None),
        ("location", None, -33.5, -70.5, None),
        ("cell", "8-7", None, None, None),
        ("cell", "9", None, None, None),
    ]
    assert staged.rejected == [(6, "latitude is missing")]
