"""Which files of a folder or glob are read, and settings that those files leave without effect."""

import pytest

from tests.whenwhere.inputs.staged import HEADER, SENSORS, USAGE, Staged
from whenwhere.base.errors import UserError

LOG = HEADER + "u,2024-01-01 10:00,l,a\n"
PATHS = pytest.mark.parametrize("path", ["in", "in/*"])


@PATHS
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("README.txt", "The columns are\n" + HEADER),
        ("photo.jpg", b"\xff\xd8\xff\x00\x10"),
        ("weather.csv", "time,rain\n2024-01-01,2\n"),
        ("cut.parquet", "PAR1"),
        ("cut.csv.gz", b"\x1f\x8b"),
        ("cut.xlsx", "PK"),
        ("meta.json", '{\n  "version": 2\n}'),
    ],
)
def test_a_file_of_another_kind_is_named_and_left_out(tmp_path, caplog, path, name, content):
    files = {"in/log.csv": LOG, f"in/{name}": content}
    assert Staged(tmp_path, USAGE.replace("log*", path), files=files).account == [(1, 1, 0, 0, 0)]
    assert [message.split()[:3] for message in caplog.messages] == [["Left", "out:", f"in/{name}"]]


@PATHS
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": LOG, "b.csv": LOG.replace("app_id", "App")}, "b.csv has no column 'app_id'"),
        ({"a.csv": LOG, "b.csv": LOG.removeprefix(HEADER)}, "b.csv has no column"),
        ({"a.csv": LOG, "b.csv": "time," + LOG}, "b.csv has 2 columns named"),
        ({"README.md": "Hello", "a.csv": "", "b.csv": "x,y\n1,2"}, "b.csv has no column"),
    ],
)
def test_a_faulty_log_or_a_wrong_setting_stops_the_run(tmp_path, path, files, message):
    with pytest.raises(UserError, match=message):
        Staged(
            tmp_path, USAGE.replace("log*", path), files={f"in/{n}": t for n, t in files.items()}
        )


def test_a_file_that_the_settings_name_is_never_left_out(tmp_path):
    with pytest.raises(UserError, match=r"b\.csv has no column"):
        Staged(tmp_path, USAGE.replace('"log*"', '["a.csv", "b.csv"]'), a=LOG, b="x,y\n1,2")


def test_two_sources_share_a_folder_without_a_warning(tmp_path, caplog):
    source = '[[lifelog.sources]]\npath = "log*"\nsensor = "{0}"\ncolumns.value = "{0}"\n'
    settings = 'timezone = "UTC"\nshards = 1\n' + source.format("app") + source.format("wifi")
    staged = Staged(
        tmp_path, settings, log1="time,app\n2024-01-01,a", log2="time,wifi\n2024-01-01,b"
    )
    assert staged.rows.select("sensor", "value").rows() == [("app", "a"), ("wifi", "b")]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("keys", "user"),
    [
        ('path = "*/log*"', "7"),
        ('path = "*/log*"\nuser_id = "me"', "me"),
        ('path = "{user_id}/log*"', "ann"),
    ],
)
@pytest.mark.parametrize(
    ("section", "name", "text"),
    [
        (
            '[[lifelog.sources]]\nformat = "aware"',
            "log.csv",
            "timestamp,device_id,bssid\n1704067200000,7,b",
        ),
        ('[usage]\nformat = "tsinghua"', "log.txt", "7 20160420080933 2 3 4"),
    ],
)
def test_the_user_in_the_settings_replaces_a_formats_own(tmp_path, section, name, text, keys, user):
    settings = f'timezone = "UTC"\nshards = 1\n{section}\n{keys}'
    assert Staged(tmp_path, settings, files={f"ann/{name}": text}).rows["user_id"].to_list() == [
        user
    ]


@pytest.mark.parametrize(
    ("keys", "role", "message"),
    [
        ('sheet = "May"', "usage", "usage.sheet: none of the files is a workbook"),
        ("h3_resolution = 9", "usage", "usage.h3_resolution: the log has location ids"),
        ('pois = "pois.csv"\npoi_radius_m = 9', "usage.pois", "the POIs are counted already"),
    ],
)
def test_a_key_that_does_nothing_for_these_files_is_refused(tmp_path, keys, role, message):
    with pytest.raises(UserError, match=message):
        Staged(tmp_path, USAGE + keys, role, log=LOG, pois="location_id,bar\nl,1")


def test_a_column_that_user_id_overrules_is_named(tmp_path, caplog):
    settings = SENSORS + 'user_id = "me"\ncolumns.user_id = "phone"'
    staged = Staged(tmp_path, settings, log="phone,time,sensor,value\np,2024-01-01,app,a")
    assert staged.rows["user_id"].to_list() == ["me"]
    assert "lifelog.sources.1.columns.user_id has no effect" in caplog.text


def test_a_tilde_before_no_accounts_name_is_part_of_the_path(tmp_path):
    with pytest.raises(UserError, match="no file matches '~no such/log'"):
        Staged(tmp_path, USAGE.replace("log*", "~no such/log"))
