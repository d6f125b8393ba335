import datetime as dt

import pytest

import whenwhere as ww
from tests.support import write_project

FIXES = "time,latitude,longitude\n" + "".join(
    f"2024-01-0{day} 09:{m}0,48.85,2.29\n" for day in (1, 2) for m in range(6)
)
USES = "user_id,time,location_id,app_id\n" + "u,2024-01-01 09:00,t,a\n" * 2
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda files: write_project(tmp_path, "", files=files)


def test_a_folder_a_glob_and_a_list_give_the_same_rows(files):
    folder = files({"[a]/gps_p01.csv": FIXES, "[a]/gps_p02.csv": FIXES + FIXES[24:]})
    rows = ww.read_lifelog("[a]")
    assert rows["user_id"].to_list() == ["p01"] * 12 + ["p02"] * 12
    assert rows["time"][0] == dt.datetime(2024, 1, 1, 8, tzinfo=dt.UTC)
    assert ww.read_lifelog("*/gps_*.csv").equals(rows)
    assert ww.read_lifelog((folder / "[a]").iterdir()).equals(rows)


def test_a_glob_reads_nothing_beside_its_matches(files):
    files({f"gps_p0{n}.csv": FIXES for n in (1, 2, 3)})
    assert set(ww.read_lifelog("gps_p0[12].csv")["user_id"]) == {"p01", "p02"}


def test_keywords_take_effect(files):
    files({"a.csv": "wann,é\n01/02/2024 23:00,x\n03/02/2024 23:00,y\n".encode("cp1252")})
    rows = ww.read_lifelog(
        "a.csv",
        "Asia/Tokyo",
        input_timezone="UTC",
        time_format="%d/%m/%Y %H:%M",
        columns={"time": "wann", "value": "é"},
        sensor="wifi",
        user="ann",
        encoding="cp1252",
        last_date="2024-02-02",
    )
    assert rows.select("user_id", "sensor", "value", "local_time").rows() == [
        ("ann", "wifi", "x", dt.datetime(2024, 2, 2, 8))
    ]


def test_a_file_of_another_kind_among_the_logs_gives_a_warning_and_no_log_line(files, caplog):
    files({"in/a.csv": FIXES, "in/b.csv": FIXES, "in/notes.csv": "what,why\nx,y\n"})
    with pytest.warns(UserWarning, match="notes.csv"):
        ww.read_lifelog("in", user="me")
    assert not caplog.records


def test_what_is_not_read_is_named(files):
    files({"in/gps.csv": FIXES + "2024-01-02 10:00,95,2\n", "in/uses.csv": USES, "in/a.png": "x"})
    with pytest.warns(UserWarning, match="Left out|Rejected") as caught:
        assert ww.read_lifelog("in", user="me").height == 12
    left_out, rejected = (str(warning.message) for warning in caught)
    assert "a.png is in no known format" in left_out
    assert "uses.csv is a usage log" in left_out
    assert "latitude is not a number from -90 to 90 (1 row" in rejected
    assert "gps.csv line 14" in rejected
    assert caught[0].filename == __file__


def test_a_file_whose_rows_are_all_skipped_is_named(files):
    files({"gps.csv": FIXES, "a.csv": "time,app,event_type\n2024-01-01 09:15,a,ACTIVITY_PAUSED\n"})
    with pytest.warns(UserWarning, match=r"No row of 1 file .*a\.csv"):
        assert ww.read_lifelog("*.csv", user="me").height == 12
    assert ww.read_lifelog("gps.csv", first_date="2025-01-01").is_empty()


def test_a_lifelogs_usage_is_its_apps_during_stays(files):
    files({"gps.csv": FIXES, "apps.csv": "time,app\n2024-01-01 09:15,maps\n"})
    assert ww.read_usage(["gps.csv", "apps.csv"])["app_id"].to_list() == ["maps"]


@pytest.mark.parametrize(
    ("reader", "path", "keywords", "message"),
    [
        ("read_usage", "uses.csv", {}, 'as in timezone="Europe/Paris"'),
        ("read_usage", "gps.csv", {}, "None of the files is a usage log"),
        ("read_lifelog", "uses.csv", {"timezone": "UTC"}, "`read_usage` reads"),
        ("read_lifelog", "values.csv", {"timezone": "UTC"}, 'as in sensor="wifi"'),
        ("read_lifelog", "bad.csv", {}, "^20 of 32 rows cannot be used"),
        ("read_lifelog", "gps.csv", {"timezone": "Paris"}, "not a time zone"),
        ("read_lifelog", "gps.csv", {"columns": {"tim": "x"}}, "^columns: 'tim'"),
        ("read_lifelog", "gps.csv", {"time_format": ""}, "^time_format is empty"),
        ("read_lifelog", "gps.csv", {"first_date": "May"}, "^first_date: "),
        ("read_lifelog", "gps.csv", {"columns": ["time"]}, "^columns: "),
        ("read_lifelog", "*.gpx", {}, "No file or folder matches"),
        ("read_lifelog", [], {}, "Give the path"),
    ],
)
def test_mistakes_name_keywords(files, reader, path, keywords, message):
    bad = FIXES + "2024-01-02 10:00,95,2\n" * 20
    values = "time,value\n2024-01-01 09:00,x\n"
    files({"gps.csv": FIXES, "uses.csv": USES, "bad.csv": bad, "values.csv": values})
    with pytest.raises(ww.UserError, match=message) as caught:
        getattr(ww, reader)(path, **keywords)
    assert " --" not in str(caught.value)
