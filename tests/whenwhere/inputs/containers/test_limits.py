import gzip
import io
import json
import zipfile

import polars as pl
import pytest

from tests.whenwhere.inputs.staged import HEADER, SENSORS, USAGE, Staged
from whenwhere.base.errors import UserError
from whenwhere.inputs import limits
from whenwhere.inputs.containers.streams import LineLimit

ROW = "u,2024-01-01,l,a\n"
GPX, GOOGLE = (SENSORS + f'format = "{name}"' for name in ("gpx", "google_timeline"))


@pytest.mark.parametrize(
    ("settings", "name", "content", "message"),
    [
        (
            USAGE,
            "log.csv",
            lambda: HEADER + ROW + "x" * (limits.LINE_BYTES + 1),
            "has a line of over",
        ),
        (
            USAGE,
            "log.csv.gz",
            lambda: gzip.compress((HEADER + ROW * 1_500_000).encode()),
            "expands to over",
        ),
        (GOOGLE, "log.json", lambda: '{"locations": [' + "[" * 50_000, "nested over"),
        (SENSORS, "log.jsonl", lambda: '{"a":' * 5000, "nested over"),
        (USAGE, "log.csv", lambda: HEADER + "x\n" * 300_000, "mostly broken"),
        (GPX, "log.gpx", lambda: "<a>" * 5000, "nested over"),
        (GPX, "log.gpx", lambda: '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "XML entities"),
        (
            USAGE,
            "log.csv",
            lambda: HEADER + ROW + ROW.replace("2024", "2077"),
            "to 2077-01-01 .* 30 years",
        ),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, settings, name, content, message):
    with pytest.raises(UserError, match=message):
        Staged(tmp_path, settings, files={name: content()}).check()


def with_app(suffix, app):
    row = {"user_id": "u", "time": "2024-01-01", "location_id": "l", "app_id": app}
    if suffix == "jsonl":
        return json.dumps(row | {"app_id": "a"}) + "\n" + json.dumps(row)
    file, table = io.BytesIO(), pl.DataFrame(row)
    if suffix != "xlsx":
        getattr(table, f"write_{suffix}")(file)
        return file.getvalue()
    # Spreadsheet programs cut a cell short, so the text goes in afterwards.
    table.with_columns(app_id=pl.lit("APP")).write_excel(short := io.BytesIO())
    with zipfile.ZipFile(short) as source, zipfile.ZipFile(file, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b">APP<", f">{app}<".encode()))
    return file.getvalue()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_field_of_many_lines_has_the_limit_of_one(tmp_path, suffix):
    line = "x" * 999 + "\n"
    kept = Staged(tmp_path, files={f"log.{suffix}": with_app(suffix, line * 900 + "x")})
    assert kept.rows["app_id"].str.len_bytes().max() == 900_001
    with pytest.raises(UserError, match="of over 1,048,576 bytes"):
        Staged(tmp_path, files={f"log.{suffix}": with_app(suffix, line * 3000 + "x")})


def test_a_line_is_measured_across_chunks(monkeypatch):
    monkeypatch.setattr(limits, "LINE_BYTES", 5)
    guard = LineLimit()
    for chunk in (b"12345\n12", b"345", b"\r1", b"2345"):
        guard(chunk)
    with pytest.raises(UserError):
        guard(b"6\n")


@pytest.mark.parametrize(
    "reset", ["0", "86400", "1970-01-01 00:03", "1980-01-06", "2000-01-01 00:02"]
)
def test_a_reset_clock_is_a_rejected_row(tmp_path, reset):
    staged = Staged(tmp_path, log=HEADER + ROW * 2 + f"u,{reset},l,a\n")
    assert staged.rejected == [(4, "time is not in the years 2001 to 2099")]
