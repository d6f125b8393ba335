"""The settings that `init` writes read the files that arrive afterwards, each as its owner's."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support import write_project
from tests.whenwhere.inputs.formats.format_files import track
from tests.whenwhere.setup.proposed import as_proposed, init
from whenwhere.setup.options import Options
from whenwhere.setup.proposal import init_project


def content(name, day):
    time = f"2024-01-{day + 1:02}T10:00:00Z"
    if name.endswith(".gz"):
        return gzip.compress(content(name[:-3], day).encode())
    if name.endswith(".gpx"):
        return track([(time, 1, 1)])
    if name.endswith(".json"):
        return json.dumps({"locations": [{"latitudeE7": 1, "longitudeE7": 1, "timestamp": time}]})
    if name.endswith(".txt"):
        return json.dumps({"WiFi": {"BSSID": "b", "time": f"1-{day + 1}-2024 10:00:00"}})
    if "bt_u" in name:
        return f"time,MAC\n{1704067200 + day},m"
    if "wifi" in name or "bluetooth" in name:
        return f"time,value\n{time},x"
    if "usage" in name:
        return f"user_id,time,location_id,app_id\nu,{time},l,a"
    return f"time,lat,lon\n{time},48.85,2.35"


# The files at first, those that come later, and the owner of each.
@pytest.mark.parametrize(
    ("first", "later", "owners"),
    [
        ("usage-2024-12-30.csv usage-2024-12-31.csv", "usage-2025-01-01.csv", "u u u"),
        ("2024/12/usage.csv", "2025/01/usage.csv", "u u"),
        ("gps_2024-12.csv", "gps_2025-01.csv 2025/gps.csv", "me me me"),
        ("2024/11.csv 2024/12.csv", "2025/01.csv", "me me me"),
        ("march.csv april.csv", "may.csv", "me me me"),
        ("jan.csv bo.csv", "cy.csv", "jan bo cy"),
        ("u01.csv u02.csv", "u10.csv.gz u01.csv.bak", "u01 u02 u10"),
        ("gps_u01.csv gps_u02.csv", "gps_u10.csv", "u01 u02 u10"),
        ("p1_2024-12-30.csv p2_2024-12-30.csv", "p3_2025-01-01.csv", "p1 p2 p3"),
        ("p1_2024_12_30.csv p2_2024_12_30.csv", "p3_2025_01_01.csv", "p1 p2 p3"),
        ("p1_march.csv p2_march.csv", "p1_april.csv", "p1 p2 p1"),
        ("p01_2024-12.csv", "p02_2025-01.csv", "p01 p02"),
        ("ann/gps.csv bo/gps.csv", "cy/gps.csv bo/2025/gps_2.csv", "ann bo cy bo"),
        ("2024/ann/gps.csv 2024/bo/gps.csv", "2025/cy/gps.csv", "ann bo cy"),
        ("ann_li/gps.csv bo_li/gps.csv", "cy_wu/gps.csv", "ann_li bo_li cy_wu"),
        ("x7/gps/2021-12-15T01_00_00+00_00.csv", "y8/gps/2022-01-01T00_00_00+00_00.csv", "x7 y8"),
        ("[a]/2023.csv [b]/2024.csv", "[c]/2025.csv", "[a] [b] [c]"),
        ("p1/wifi.csv p1/bluetooth.csv p2/wifi.csv", "p3/bluetooth.csv", "p1 p1 p2 p3"),
        ("wifi_2024.csv bluetooth_2024.csv", "wifi_2025.csv", "me me me"),
        ("gps/p1.csv gps/p2.csv wifi/p1.csv", "wifi/p2.csv gps/p3.csv", "p1 p2 p1 p2 p3"),
        ("lake.gpx hill.gpx", "2025/town.gpx", "me me me"),
        ("ann/lake.gpx bo/hill.gpx", "cy/town.gpx", "ann bo cy"),
        ("Takeout/Verlauf/2024/2024_MAY.json", "Takeout/Verlauf/2025/2025_JUNE.json", "me me"),
        ("Zeitachse.json", "2025.json", "me me"),
        ("ann.json bo.json", "cy.json", "ann bo cy"),
        ("1_M/log_1-1-2024.txt", "2_F/log_1-1-2025.txt", "1_M 2_F"),
        ("bt/bt_u01.csv", "bt/bt_u12.csv", "u01 u12"),
    ],
)
def test_later_files_are_read_once_and_as_their_owners(tmp_path, first, later, owners):
    names = [*first.split(), *later.split()]
    files = {name: content(name, day) for day, name in enumerate(names)}
    init(tmp_path, {name: files[name] for name in first.split()}, timezone="UTC")
    staged = as_proposed(tmp_path, files={f"in/{name}": files[name] for name in later.split()})
    read = [name for name in names if not name.endswith(".bak")]
    expected = [(f"in/{name}", owner) for name, owner in zip(read, owners.split(), strict=True)]
    assert sorted(staged.rows.select("file", "user_id").rows()) == sorted(expected)


def test_a_side_table_among_the_logs_does_not_narrow_their_path(tmp_path, caplog):
    init(
        tmp_path,
        {"usage1.csv": content("usage", 0), "t.csv": "tower,lat,lon\nl,1,1"},
        timezone="UTC",
    )
    staged = as_proposed(tmp_path, files={"in/more.csv": content("usage", 1)})
    assert (staged.rows.height, caplog.messages) == (2, [])


@pytest.mark.parametrize(("given", "read"), [("a.csv b.csv", "ab"), ("a.csv", "a")])
def test_files_that_were_not_given_are_not_taken(tmp_path, given, read):
    files = {f"{name}.csv": content("usage", day) for day, name in enumerate("abc")}
    write_project(tmp_path, "", files=files)
    paths = [tmp_path / name for name in given.split()]
    init_project(tmp_path / "new", paths, Options(timezone="UTC"))
    assert "".join(Path(f.name).stem for f in as_proposed(tmp_path / "new").files.files) == read


def test_folders_that_are_given_one_by_one_leave_room_for_another(tmp_path):
    files = {f"in/p{day}/gps.csv": content("gps", day) for day in range(3)}
    write_project(tmp_path, "", files=dict(list(files.items())[:2]))
    init_project(tmp_path / "new", [tmp_path / "in/p0", tmp_path / "in/p1"], Options())
    write_project(tmp_path, "", files=files)
    assert as_proposed(tmp_path / "new").rows["user_id"].to_list() == ["p0", "p1", "p2"]
