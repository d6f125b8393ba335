import datetime as dt

import pytest

from whenwhere.errors import UserError
from whenwhere.settings import load_settings

BASE = 'timezone = "UTC"\n[usage]\npath = "log.csv"\n'


def load(tmp_path, text):
    (tmp_path / "whenwhere.toml").write_text(text)
    return load_settings(tmp_path)


def test_a_side_table_is_a_path_or_a_table_and_a_bom_is_ignored(tmp_path):
    text = f'\ufefffrom = 2012-04-01\n{BASE}pois = "p.csv"\napps = {{ path = "a.csv" }}'
    settings = load(tmp_path, text)
    assert (settings.usage.pois.path, settings.usage.apps.path) == (["p.csv"], ["a.csv"])
    assert settings.first_date == dt.date(2012, 4, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "bin_minute = 5", "usage: unknown key 'bin_minute'. Did you mean 'bin_minutes'?"),
        (BASE + "bin_minutes = 7", "usage.bin_minutes: 7 does not divide a day"),
        (BASE + "bin_minutes = true", "usage.bin_minutes: should be a valid integer, not True"),
        (BASE + 'method = "x"', "usage.method: should be 'best' or 'paper', not 'x'"),
        (BASE.replace("UTC", "America/Pheonix"), "Did you mean 'America/Phoenix'?"),
        ("shards = 0\n" + BASE, "shards: should be greater than or equal to 1"),
        ("from = 2020-01-02\nto = 2020-01-01\n" + BASE, "from (2020-01-02) is after to"),
        ('[usage]\npath = "log.csv"', "timezone is required"),
        ('timezone = "UTC"', "there is no input"),
        ('timezone = "UTC"\nusage = "log.csv"', "usage: should be a table of keys"),
        (
            'timezone = "UTC"\n[[lifelog.sources]]\nsensor = "x"',
            "lifelog.sources.1.path is required",
        ),
        ("timezone = UTC", "not valid TOML"),
        (BASE + 'encoding = "zip"', "'zip' is not an encoding"),
        (BASE + 'format = "tsinghua"\ncolumns = { time = "t" }', "columns is only for tables"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    with pytest.raises(UserError) as raised:
        load(tmp_path, text)
    assert message in str(raised.value)
