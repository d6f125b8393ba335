import datetime as dt

import pytest

from whenwhere.base.errors import UserError
from whenwhere.settings.loading import load_settings

BASE = 'timezone = "UTC"\n[usage]\npath = "log.csv"\n'
LIFELOG = 'timezone = "UTC"\n[[lifelog.sources]]\npath = "log.csv"\n'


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
        (BASE + 'format = "tsinghua"\ntime_format = "%Y"', "time_format is fixed by tsinghua"),
        (BASE + "poi_radius_m = 50", "poi_radius_m in [usage] needs pois, or osm"),
        (BASE + "aum.app_prior = 1", 'app_prior is only for method = "paper"'),
        (BASE + 'apps = "{user_id}.csv"', "apps is the same for all users"),
        (BASE + 'rules = { path = "r", format = "tsinghua" }', "rules are always a table"),
        (BASE + "[privacy]\npublic_side_tables = true", "needs usage.locations or usage.apps"),
        (BASE.replace("log", "{user_id}") + 'user_id = "me"', "both name the user"),
        (BASE.replace("log", "{user_id}") + 'columns.user_id = "u"', "both name the user"),
        ('threads = 2\nscheduler = "tcp://head"\n' + BASE, "threads has no effect"),
        (LIFELOG + 'sensor = "app"\ncolumns.sensor = "s"', "both name the sensor"),
        (LIFELOG + 'format = "aware"\nencoding = "utf-16"', "aware cannot be read in utf-16"),
        (LIFELOG + "[lifelog]\ndelta_d_m = 5", 'delta_d_m is only for method = "paper"'),
        (
            LIFELOG + '[lifelog]\nmethod = "paper"\nshortest_stay_minutes = 9',
            'shortest_stay_minutes is not for method = "paper"',
        ),
        (LIFELOG + '[usage]\ninput_timezone = "UTC"', "input_timezone in [usage] needs usage.path"),
        (LIFELOG + "[privacy]\nepsilon = 2", "[privacy] is for the release of a usage log"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, message):
    with pytest.raises(UserError) as raised:
        load(tmp_path, text)
    assert message in str(raised.value)


def test_keys_are_accepted_where_they_take_effect(tmp_path):
    paper = (
        '[lifelog]\nmethod = "paper"\ndelta_d_m = 5\n[usage]\nmethod = "paper"\naum.app_prior = 2'
    )
    settings = load(tmp_path, LIFELOG + paper)
    assert (settings.lifelog.events.delta_d_m, settings.usage.aum.app_prior) == (5, 2)
