import polars as pl
import pytest

from tests.support import write_project
from whenwhere.api.staging import stage
from whenwhere.base.errors import UserError
from whenwhere.inputs.staging.row_status import kept_rows
from whenwhere.settings.loading import load_settings
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project


def proposed(folder, files, **options):
    texts = {f"in/{name}": "\n".join([*lines, ""]) for name, lines in files.items()}
    write_project(folder, "", files=texts)
    init_project(folder / "p", [folder / "in"], Options("UTC", **options))
    return load_settings(folder / "p")


def read(folder, role="usage"):
    return kept_rows(stage(folder / "p", load_settings(folder / "p"), role)).collect()


def spans(folder):
    return sorted(read(folder).select(pl.col("time", "end_time").dt.strftime("%m-%d %T")).rows())


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.csv", "start,end", "2024-05-13 23:50,2024-05-14 00:10"),
        ("a.csv", "start,end", "2024-05-13 23:50,00:10"),
        ("a.csv", "start,duration", "2024-05-13 23:50,1200"),
        ("a.csv", "date,time,Duration (min)", "13/05/2024,11:50 PM,20"),
        ("a.csv", "day,start_time,end_time", "20240513,235000,1000"),
        ("a.csv", "date,time,end_time", "45425,235000.0,1000.0"),
        ("a.csv", "date,time,end_time", "13/05/2024,2350,0010"),
        ("a.csv", "start_date,start_time,end_date,end_time", "2024-05-13,23:50,2024-05-14,0:10"),
        ("year=2024/month=5/day=13/part.csv", "time,end", "23:50,00:10"),
        ("dt=20240513/made_20240601.csv", "time,end", "23:50:00,00:10:00"),
    ],
)
def test_a_session_is_read_however_its_times_are_split(tmp_path, name, header, row):
    proposed(tmp_path, {name: [f"imsi,cell,{header}", f"1,a,{row}"]})
    assert spans(tmp_path) == [("05-13 23:50:00", "05-14 00:10:00")]


def test_equal_files_in_two_partitions_are_two_days_even_when_one_goes(tmp_path):
    lines = ["imsi,cell,time", "1,a,08:00:00"]
    proposed(tmp_path, {f"date=2024-05-0{day}/part.csv": lines for day in (1, 2)})
    assert read(tmp_path).height == 2
    (tmp_path / "in/date=2024-05-01/part.csv").unlink()
    assert [start for start, _ in spans(tmp_path)] == ["05-01 08:00:00", "05-02 08:00:00"]


def test_a_clock_of_few_digits_is_not_guessed_at(tmp_path):
    settings = 'timezone = "UTC"\n[usage]\npath = "log.csv"\ncolumns = { time = ["d", "t"] }'
    write_project(tmp_path / "p", settings, log="user_id,location_id,d,t\nu,a,2024-05-01,805\n")
    with pytest.raises(UserError, match="time_format"):
        read(tmp_path)


def test_absurd_sessions_are_rejected_and_rows_with_no_position_are_not(tmp_path):
    ends = ["2024-06-01 00:00", "2024-06-01 00:01", "2024-04-30 23:00", "", ""]
    places = ["48,2", "48,2", "48,2", ",", "0,0"]
    rows = [f"{n},2024-05-01 00:00,{ends[n]},{places[n]}" for n in range(5)]
    proposed(tmp_path, {"a.csv": ["imsi,start,end,lat,lon", *rows]})
    kept = read(tmp_path).sort("user_id").select("user_id", pl.col("location_id").is_null())
    assert kept.rows() == [("0", False), ("3", True), ("4", True)]


def test_the_log_and_the_towers_name_a_cell_alike(tmp_path):
    log = ["imsi,time,mnc,lac,ci", "1,2024-05-01 08:00,01,7,5", "1,2024-05-01 09:00,01,8,5"]
    towers = ["mcc,net,area,cell,lat,lon", "262,1,7,5,48,11", "262,1.0,8,5,52,13"]
    proposed(tmp_path, {"log.csv": log, "towers.csv": towers})
    for role in ("usage", "usage.locations"):
        assert sorted(read(tmp_path, role)["location_id"]) == ["1-7-5", "1-8-5"]


def test_an_area_that_is_often_blank_merges_no_cells_unasked(tmp_path):
    rows = [f"1,2024-05-01 08:0{n},{lac},5" for n, lac in enumerate(["7", "8", ""])]
    files = {"log.csv": ["imsi,time,lac,ci", *rows]}
    with pytest.raises(UserError, match="'lac' is often blank"):
        proposed(tmp_path, files)
    proposed(tmp_path, files, columns={"location_id": "ci"})
    assert set(read(tmp_path)["location_id"]) == {"5"}


def test_a_blank_area_is_no_matter_where_another_tells_the_cells_apart(tmp_path):
    rows = [f"1,2024-05-01 08:0{n},{lac},{n},5" for n, lac in enumerate(["7", "8", ""])]
    proposed(tmp_path, {"log.csv": ["imsi,time,lac,tac,ci", *rows]})
    assert sorted(read(tmp_path)["location_id"]) == ["0-5", "1-5", "2-5"]


def test_an_option_names_the_parts_of_a_cell(tmp_path):
    log = ["imsi,time,city,mast", "1,2024-05-01 08:00,Lyon,5"]
    proposed(tmp_path, {"log.csv": log}, columns={"location_id": "city+mast"})
    assert read(tmp_path)["location_id"].item() == "Lyon-5"


@pytest.mark.parametrize(("jitter", "is_usage"), [(0, True), (1e-5, False)])
def test_many_users_at_few_positions_are_a_usage_log(tmp_path, jitter, is_usage):
    rows = [f"u{n // 2},2024-05-01 08:00,{48 + n % 7 / 50 + n * jitter},2" for n in range(80)]
    settings = proposed(tmp_path, {"a.csv": ["user,time,lat,lon", *rows]})
    assert (settings.lifelog is None) == is_usage


@pytest.mark.parametrize(
    ("name", "values", "is_app"),
    [
        ("label2", ["org.example.mail", "org.example.chess"], True),
        ("service", ["Mail", "Chess"], True),
        ("service", ["voice", "sms", "data"], False),
        ("rat", ["3G", "4G"], False),
        ("handset", ["Nokia", "Pixel"], False),
        ("seq", [*map(str, range(12))], False),
    ],
)
def test_an_unknown_column_is_judged_by_its_values(tmp_path, name, values, is_app):
    rows = [f"{n % 5},2024-05-01 08:00,c{n % 7},{values[n % len(values)]}" for n in range(70)]
    usage = proposed(tmp_path, {"a.csv": [f"imsi,time,cell,{name}", *rows]}).usage
    assert (usage.columns.get("app_id"), usage.ignore_columns) == (
        (name, []) if is_app else (None, [name])
    )


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("a.csv", "start_dt,end_dt", "2024-05-13 23:50,2024-05-14 00:10"),
        ("a.csv", "ts_end,ts_start", "1715645400,1715644200"),
        ("a.csv", "session_start,session_end", "2024-05-13 23:50,2024-05-14 00:10"),
        ("a.csv", "last_time,first_time", "2024-05-14 00:10,2024-05-13 23:50"),
        ("a.csv", "time,load_time,dur_ms", "2024-05-13 23:50,2024-05-14 03:07,1200000"),
        ("a.csv", "CALL_DT,CALL_TM,seconds", "20240513,235000,1200"),
        ("dt=20240513/a.csv", "tod,tod_end", "23:50:00,00:10:00"),
    ],
)
def test_a_session_is_found_by_words_and_values(tmp_path, name, header, row):
    proposed(tmp_path, {name: [f"imsi,eci,{header}", f"1,7,{row}"]})
    assert spans(tmp_path) == [("05-13 23:50:00", "05-14 00:10:00")]


@pytest.mark.parametrize("name", ["inserted_at", "UploadTime", "received_date", "load_end"])
def test_the_time_of_loading_is_no_end(tmp_path, name):
    log = [f"imsi,cell,time,{name}", "1,a,2024-05-13 08:00,2024-05-13 08:07"]
    assert proposed(tmp_path, {"a.csv": log}).usage.ignore_columns == [name]


@pytest.mark.parametrize(
    "scopes",
    ["mcc,mnc,lac_id", "start_mcc,StartMNC,start_lac", "country_code,network_code,area_code"],
)
def test_a_cells_scopes_are_found_among_other_words(tmp_path, scopes):
    rows = [f"1,2024-05-01 08:00,208,262,1,{area},5" for area in (7, 8)]
    proposed(tmp_path, {"a.csv": [f"imsi,time,home_mcc,{scopes},cell_id", *rows]})
    assert sorted(read(tmp_path)["location_id"]) == ["262-1-7-5", "262-1-8-5"]


@pytest.mark.parametrize("period", ["effective_from,effective_to", "start_date,end_date"])
def test_a_table_of_towers_keeps_its_periods(tmp_path, period):
    towers = [f"eci,bs_lat,bs_lon,{period}", "5,48,2,2021-02-01,2023-06-30", "5,49,2,2023-07-01,"]
    files = {"log.csv": ["imsi,time,eci", "1,2024-05-01 08:00,5"], "towers.csv": towers}
    columns = proposed(tmp_path, files).usage.locations.columns
    assert [columns["valid_from"], columns["valid_to"]] == period.split(",")


@pytest.mark.parametrize(
    ("header", "users", "is_usage"),
    [
        ("uid,time,tower_lat,tower_lon", 5, True),
        ("device_id,time,lat,lon", 250, True),
        ("device_id,time,lat,lon", 50, False),
        ("participant,time,lat,lon", 250, False),
    ],
)
def test_positions_are_towers_by_their_name_or_their_crowds(tmp_path, header, users, is_usage):
    rows = [f"u{n},2024-05-01 08:00,{48 + n % 4 / 50},2" for n in range(users)]
    assert (proposed(tmp_path, {"a.csv": [header, *rows]}).lifelog is None) == is_usage
