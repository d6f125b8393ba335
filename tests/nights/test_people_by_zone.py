"""Nights, shards, `forget` and `keep_days` leave the people by zone as all rows at once do."""

import datetime as dt

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whenwhere as ww
from tests.support import ask, build, command, write_project
from whenwhere.store.table_files import TableFiles

pytestmark = pytest.mark.usefixtures("without_dagster")
NAMES = ("usage_stays", "home_and_work", "user_homes", "zones", "zone_residents", "relocations")
NAMES += ("zone_presence", "zone_trips", "zone_visitors")
IDS = [f"t{n}" for n in range(6)]
SIDE_TABLES = {
    "locations": pl.DataFrame({"location_id": IDS, "latitude": np.arange(6) / 20, "longitude": 9}),
    "zones": pl.DataFrame(
        {"location_id": IDS, "zone_id": [*"aabbcc"], "population": [70, 70, 50, 50, 9, 9]}
    ),
    "subscribers": pl.DataFrame({"user_id": ["u0"], "device_type": ["m2m"]}),
}
# Fortnights start on 24 February and on 10 and 24 March, and the clocks change on 30 March.
FIRST = dt.datetime(2025, 2, 12)


def calls(days, seed=0):
    """Six people work at t4 or t5. One moves house on 2 March, and one is a guest of three days."""
    rows = []
    for day in days:
        rng = np.random.default_rng([seed, day])
        for user in range(7 if 16 <= day < 19 else 6):
            for minute in rng.choice(np.arange(180, 1440), 6, replace=False).tolist():
                home = 3 if user == 1 and day >= 18 else user % 3
                tower = 4 + user % 2 if 540 < minute < 960 else home
                time = FIRST + dt.timedelta(day, minutes=minute)
                end = time + dt.timedelta(minutes=int(rng.choice([1, 1, 200])))
                rows.append((f"u{user}", time, end, f"t{tower}"))
    return pl.DataFrame(rows, ["user_id", "time", "end_time", "location_id"], orient="row")


def night(folder, days, shards, top="", tables=NAMES):
    settings = f'timezone = "Europe/Rome"\ncountry = "IT"\nshards = {shards}\n{top}\n'
    settings += '[usage]\npath = "logs/*"\n' + "".join(f'{n} = "{n}.csv"\n' for n in SIDE_TABLES)
    files = {f"logs/{days[0]}.csv": calls(days).write_csv()}
    sides = {name: rows.write_csv() for name, rows in SIDE_TABLES.items()}
    build(write_project(folder, settings, files=files, **sides), *tables)


def assert_as_at_once(folder, log):
    once = ww.Population.fit(log, "Europe/Rome", country="IT", **SIDE_TABLES)
    for name in NAMES:
        stored = ask(folder, f"from {name}")
        assert_frame_equal(stored, getattr(once, name), check_row_order=False, check_exact=True)
    return once


def test_nights_over_the_ends_of_months_and_fortnights(tmp_path, monkeypatch):
    night(tmp_path, [*range(9), *range(10, 17)], shards=2)
    night(tmp_path, [17], shards=2)
    night(tmp_path, [9, *range(18, 47)], shards=1)
    night(tmp_path, [47, 48], shards=1)
    once = assert_as_at_once(tmp_path, calls(range(49)))
    assert once.relocations.rows() == [(dt.date(2025, 3, 1), "a", "b", pytest.approx(70 / 3), 1)]

    read, path = [], TableFiles.path
    monkeypatch.setattr(TableFiles, "path", lambda f, part: read.append(f.name) or path(f, part))
    span = "2025-02-28 22:00", "2025-03-01 11:00"
    printed = command("event", tmp_path, "--zone", "c", "--from", span[0], "--to", span[1], "--csv")
    assert printed.split() == once.event("c", *span).counts.write_csv().split()
    assert "staged.usage" not in read

    write_project(tmp_path, (tmp_path / "whenwhere.toml").read_text().replace('"IT"', '"IR"'))
    with pytest.raises(ww.UserError, match="usage_stays is out of date"):
        command("event", tmp_path, "--zone", "c", "--from", span[0], "--to", span[1])

    # March is kept whole, but its move would tell where somebody lived in February.
    night(tmp_path, [49], shards=1, top="keep_days = 33", tables=["usage_log"])
    assert ask(tmp_path, "select min(month) from user_homes").item() == dt.date(2025, 3, 1)
    assert ask(tmp_path, "from relocations").is_empty()


def test_forget_and_keep_days_leave_what_the_other_rows_give(tmp_path):
    night(tmp_path, range(24), shards=2, top="keep_days = 24")
    command("forget", tmp_path, "u2")
    assert_as_at_once(tmp_path, calls(range(24)).filter(pl.col("user_id") != "u2"))
    # The first date that is kept is then in the middle of February.
    night(tmp_path, range(24, 30), shards=2, top="keep_days = 24")
    assert_as_at_once(tmp_path, calls(range(6, 30)).filter(pl.col("user_id") != "u2"))
