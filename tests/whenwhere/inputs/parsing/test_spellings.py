"""One table, as different people and programs would save it."""

import csv
import datetime as dt
import io
import json
import tempfile
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.whenwhere.inputs.staged import HEADER, SENSORS, USAGE, Staged
from whenwhere.base.errors import UserError
from whenwhere.inputs.containers import streams
from whenwhere.inputs.parsing.numbers import parse_numbers

NAMES = ["user_id", "time", "latitude", "longitude", "value"]
LOCATION = SENSORS + 'sensor = "location"\n'


def times(tmp_path, *texts, more=""):
    rows = "".join(f'u,"{text}",l,a\n' for text in texts)
    staged = Staged(tmp_path, USAGE + more, log=HEADER + rows)
    return staged.rows["local_time"].dt.strftime("%F %T").to_list()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                for column, cell in enumerate(row):
                    (sheet.write_string if isinstance(cell, str) else sheet.write)(
                        number, column, cell
                    )
    return buffer.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        "25/01/2024 15:04",
        "1/25/2024 3:04 PM",
        "1/25/24 3:04:00 p.m.",
        "25.01.24, 15:04",
        "25 Jan 2024 15:04",
        "25-Jan-24 15:04",
        "Thursday, January 25, 2024 3:04:00 PM",
        "Thu Jan 25 20:04:00 +0000 2024",
        "2024-01-25T21:04:00,000+0100",
        "2024-01-25 15:04:00-05",
        "2024-01-25 20:04 GMT",
        "２０２４/１/２５ １５:０４",
        "20240125T200400Z",
        "20240125 15:04:00",
        "25/Jan/2024:21:04:00 +0100",
        "202401251504",
        "2.02401251504e13",
        "1706213040.0",
        "1706213040000000",
        "1706213040000000000",
        "45316.62777777778",
    ],
)
def test_spellings_of_one_time(tmp_path, text):
    assert times(tmp_path, text) == ["2024-01-25 15:04:00"]


@pytest.mark.parametrize(
    "text",
    [
        "15:04",
        "Jan 2024",
        "25 Jan 15:04",
        "2024-02-30",
        "2024-03-1",
        "5 March 2024 10h30",
        "2024-01-25 25:00",
        "2024-01-25 10:00 IST",
        "1.70621E+12",
    ],
)
def test_a_time_that_is_incomplete_or_unclear_is_not_guessed(tmp_path, text):
    assert times(tmp_path, text) == []


def test_one_late_row_settles_day_first_for_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BATCH_BYTES", 1024)
    assert set(times(tmp_path, *["3/4/2012"] * 200, "25/4/2012")) == {
        "2012-04-03 00:00:00",
        "2012-04-25 00:00:00",
    }


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["3/4/2012", "5/4/2012"], "no row settles"),
        (["24/01/25"], "no row settles"),
        (["25/4/2012", "4/26/2012"], "its rows disagree"),
    ],
)
def test_an_unsettled_order_asks_for_time_format(tmp_path, texts, cause):
    with pytest.raises(UserError, match=f"log.csv has dates such as .*{cause}.* time_format"):
        times(tmp_path, *texts)


def test_time_format_also_orders_rows_whose_clock_differs_from_it(tmp_path):
    read = times(tmp_path, "3/4/2012 1:00", "3/4/2012", more='time_format = "%d/%m/%Y %H:%M"')
    assert read == ["2012-04-03 01:00:00", "2012-04-03 00:00:00"]


def test_a_log_in_order_tells_the_two_passes_through_a_repeated_hour_apart(tmp_path):
    clocks = ["00:50", "01:10", "01:50", "01:10", "01:50", "02:10"]
    staged = Staged(tmp_path, log=HEADER + "".join(f"u,2024-11-03 {c},l,a\n" for c in clocks))
    assert staged.rows["time"].diff().dt.total_minutes().to_list()[1:] == [20, 40, 20, 40, 20]


def test_a_call_across_the_change_lasts_its_real_time(tmp_path):
    log = (
        "time,end_time,sensor,value\n2024-11-03 01:50,2024-11-03 01:10,call,x\n"
        "2024-03-10 01:50,2024-03-10 03:10,call,x"
    )
    rows = Staged(tmp_path, SENSORS.replace("UTC", "America/New_York"), log=log).rows
    assert (rows["end_time"] - rows["time"]).dt.total_minutes().to_list() == [20, 20]


@pytest.mark.parametrize(
    ("text", "is_whole", "comma_is_decimal", "number"),
    [
        ("52,5", False, False, 52.5),
        ("52,500", False, True, 52.5),
        ("1,200", False, False, 1200),
        ("1,234.5", False, True, 1234.5),
        ("1.234,5", False, False, 1234.5),
        ("1\u00a0234,5", False, True, 1234.5),
        ("−５", False, False, -5),
        ("1.200", True, False, 1200),
        ("1,200", True, True, 1200),
        ("1.000", True, False, 1),
        ("1.000", True, True, 1000),
        ("12.0", True, False, 12),
        ("1,2,3", False, False, None),
        ("-60 dBm", False, False, -60),
        ("inf", False, False, None),
    ],
)
def test_numbers(text, is_whole, comma_is_decimal, number):
    parsed = parse_numbers(pl.Series([text]), is_whole=is_whole, comma_is_decimal=comma_is_decimal)
    assert parsed.item() == number


def test_spaces_and_decomposed_accents_make_no_second_id(tmp_path):
    log = HEADER + "u,2024-01-01,l,Caf\u00e9\n u ,2024-01-01, l, Cafe\u0301 \n"
    assert Staged(tmp_path, log=log).rows.select("user_id", "location_id", "app_id").n_unique() == 1


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_setting(tmp_path, encoding):
    log = (HEADER + "u,2024-01-01,l,Café\n").encode(encoding)
    assert (
        Staged(tmp_path, USAGE + f'encoding = "{encoding}"', log=log).rows["app_id"].item()
        == "Café"
    )
    with pytest.raises(UserError, match="encoding"):
        Staged(tmp_path, log=log).check()


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    rows = [
        [],
        ["Export"],
        HEADER.strip().split(","),
        [7, dt.datetime(2024, 1, 1, 10), "007", "a"],
        ["u", "x", "l", "a"],
    ]
    staged = Staged(tmp_path, files={"log.xlsx": workbook(notes=[["Read me"]], data=rows)})
    assert staged.readings("user_id", "location_id") == [("2024-01-01 15:00:00", "7", "007")]
    assert staged.rejected == [(5, "time is not in a known format")]
    with pytest.raises(UserError, match="several sheets: 'jan', 'feb'"):
        Staged(tmp_path, files={"log.xlsx": workbook(jan=rows, feb=rows)})


def test_json_lines_keep_long_ids_late_keys_and_line_numbers(tmp_path):
    early = (
        '{"user_id": 12345678901234567890123, "time": 1704121200, "sensor": "app", "value": "a"}\n'
    )
    late = (
        '\n[1]\n{"user_id": \n{"user_id": "u", "time": 1704121200, "sensor": "location", '
        '"latitude": 1, "longitude": 2}'
    )
    staged = Staged(tmp_path, SENSORS, files={"log.jsonl": early * 4000 + late})
    assert staged.rows.select("user_id", "latitude").rows() == [
        ("12345678901234567890123", None),
        ("u", 1),
    ]
    assert staged.rejected == [(4002, "is not a JSON object"), (4003, "is not a JSON object")]


ids = st.text("07aZé中 ,;|'\"=<\n", min_size=1, max_size=8).filter(
    lambda text: text == text.strip()
)
readings = st.tuples(
    ids,
    st.datetimes(dt.datetime(2013, 1, 1), dt.datetime(2030, 1, 1)).map(
        lambda t: t.replace(microsecond=0)
    ),
    st.integers(1, 89_000).map(lambda n: n / 1000),
    st.integers(-179_000, 179_000).map(lambda n: n / 1000),
    ids,
)
TIME_SPELLINGS = [
    dt.datetime.isoformat,
    lambda time: f"{time:%Y%m%d%H%M%S}",
    lambda time: f"{time:%d.%m.%Y %H:%M:%S}",
    lambda time: f"{time:%b %d, %Y %I:%M:%S %p}",
    lambda time: str(int(time.replace(tzinfo=dt.UTC).timestamp() * 1000)),
]


@st.composite
def saved(draw):
    rows = draw(st.lists(readings, min_size=1, max_size=6, unique=True))
    spell, order = draw(st.sampled_from(TIME_SPELLINGS)), draw(st.permutations(range(5)))
    header = [draw(st.sampled_from([str, str.upper, str.title]))(NAMES[at]) for at in order]
    cells = [[spell(row[at]) if at == 1 else row[at] for at in order] for row in rows]
    titles = draw(st.sampled_from([[], [["Export, 2024"], []]]))
    suffix = draw(st.sampled_from([".csv", ".csv", ".tsv", ".jsonl", ".parquet", ".xlsx"]))
    if suffix == ".xlsx":
        return rows, suffix, workbook(data=[*titles, header, *cells])
    if suffix == ".parquet":
        pl.DataFrame(cells, header, orient="row").write_parquet(buffer := io.BytesIO())
        return rows, suffix, buffer.getvalue()
    text = io.StringIO()
    if suffix == ".jsonl":
        text.writelines(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in cells)
    else:
        delimiter = "\t" if suffix == ".tsv" else draw(st.sampled_from(",;|"))
        if draw(st.booleans()):
            cells = [
                [str(c).replace(".", ",") if isinstance(c, float) else c for c in row]
                for row in cells
            ]
        ending, trailing = draw(st.sampled_from(["\n", "\r\n"])), draw(st.sampled_from([[], [""]]))
        writer = csv.writer(text, delimiter=delimiter, lineterminator=ending)
        writer.writerows([*titles, header, *(row + trailing for row in cells), []])
    content = (draw(st.sampled_from(["", "\ufeff"])) + text.getvalue()).encode()
    packing = draw(st.sampled_from([("", None), (".gz", "gzip"), (".zst", "zstd")]))
    return (
        rows,
        suffix + packing[0],
        pa.compress(content, packing[1], asbytes=True) if packing[1] else content,
    )


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(saved())
def test_rows_come_back_however_they_were_saved(case):
    rows, suffix, content = case
    with tempfile.TemporaryDirectory() as folder:
        staged = Staged(Path(folder), LOCATION, files={f"log{suffix}": content})
    assert staged.rows.with_columns(time="local_time").select(NAMES).rows() == rows


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from(
            ["u,2024-01-01,l,a", "", "u,x", 'u,"x', "u,2024-01-01,l,a,b", "\x00", ",,,"]
        )
    )
)
def test_every_line_has_one_status_and_no_good_line_is_lost_to_a_broken_one(lines):
    with tempfile.TemporaryDirectory() as folder:
        staged = Staged(Path(folder), log=HEADER + "".join(f"{line}\n" for line in lines))
    ((read, *statuses),) = staged.account
    assert read == sum(statuses)
    assert sorted(staged.rows["line"]) == [
        n for n, line in enumerate(lines, 2) if line.endswith("l,a")
    ]


def test_whole_hours(tmp_path):
    assert times(tmp_path, "March 5 2024 3 PM", "2024030515") == ["2024-03-05 15:00:00"] * 2


@pytest.mark.parametrize(
    ("rows", "kept"),
    [(['l,"mail', "l,a", "l,a"], [3, 4]), (['"Free,a', "l,a", '"Free,a', "l,a"], [3, 4, 5])],
)
def test_a_stray_quote_that_leaves_the_right_number_of_fields_hides_no_row(tmp_path, rows, kept):
    staged = Staged(tmp_path, log=HEADER + "".join(f"u,2024-01-01,{row}\n" for row in rows))
    assert (sorted(staged.rows["line"]), staged.rejected) == (
        kept,
        [(2, "has a quote that is not closed")],
    )


def test_quotes_after_a_space_and_typed_decimals(tmp_path):
    assert Staged(tmp_path, log=HEADER + 'u, 2024-01-01, "l", "a"').rows["app_id"].item() == "a"
    line = '{"user_id":1,"time":"2024-01-01","location_id":1,"app_id":1,"bytes":512.125}'
    assert Staged(tmp_path / "json", files={"log.jsonl": line}).rows["bytes"].item() == 512
