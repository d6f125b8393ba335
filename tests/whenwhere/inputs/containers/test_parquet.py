"""The types that pandas, DuckDB and Spark write to Parquet."""

import datetime as dt
import io
import uuid

import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.whenwhere.inputs.staged import SENSORS, Staged
from tests.whenwhere.setup.proposed import init

TEN = dt.datetime(2024, 1, 2, 10, tzinfo=dt.UTC)
USER = uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("zone", ["+05:30", "America/New_York"])
def test_offsets_durations_uuids_and_bytes(tmp_path, zone):
    log = parquet(
        user_id=pa.array([USER.bytes] * 3, pa.uuid()),
        time=pa.array([TEN] * 3, pa.timestamp("ns", zone)),
        sensor=["app"] * 3,
        value=[b"mail", b"\xff\x01", b"maps"],
        length_ms=[dt.timedelta(seconds=90.5), dt.timedelta(hours=26), None],
    )
    settings = SENSORS + 'columns = { duration_s = "length_ms" }'
    staged = Staged(tmp_path, settings, files={"log.parquet": log})
    assert staged.rows.select("user_id", "time", "value", "end_time").rows() == [
        (str(USER), TEN, "mail", TEN + dt.timedelta(seconds=90.5)),
        (str(USER), TEN, "ff01", TEN + dt.timedelta(hours=26)),
        (str(USER), TEN, "maps", None),
    ]


def test_init_passes_over_the_columns_that_geoparquet_adds(tmp_path):
    log = parquet(time=[TEN], lat=[48.85], lon=[2.35], geometry=[b"\1\xff"], bbox=[{"xmin": 2.35}])
    [source] = init(tmp_path, {"a.parquet": log})["lifelog"]["sources"]
    assert source["columns"] == {"latitude": "lat", "longitude": "lon"}
