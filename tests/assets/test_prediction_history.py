"""Night after night, as an operator runs it."""

import polars as pl
import pytest

from tests.support import ask, build, command, write_project

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = 'timezone = "UTC"\nshards = 2\n[usage]\npath = "*.csv"\n[usage.aum]\nsweeps = 2\n'


def days(*numbers, place="home", hours=range(8, 20)):
    lines = (
        f"user{u},2024-01-{d:02} {h:02}:00,{place}{u},a\n"
        for d in numbers
        for u in range(3)
        for h in hours
    )
    return "user_id,time,location_id,app_id\n" + "".join(lines)


def night(folder, settings=SETTINGS, **files):
    build(write_project(folder, settings, **files), "prediction_history")
    query = "select day(local_date), top1 from prediction_history where target = 'location'"
    return dict(ask(folder, query).rows())


def test_the_history_outlasts_what_happens_to_a_project(tmp_path):
    assert night(tmp_path, first=days(*range(1, 21))) == {}
    build(write_project(tmp_path, SETTINGS, d21=days(21)), "predictions")
    resharded = SETTINGS.replace("shards = 2", "shards = 3")
    assert night(tmp_path, resharded, d22=days(22)) == {21: 1, 22: 1}
    assert night(tmp_path, d23=days(23, hours=range(8, 14)))[23] == 1
    late = days(23, place="away", hours=range(14, 20))
    assert night(tmp_path, late=late)[23] == 0.5
    assert night(tmp_path, late=late.replace("away", "home"))[23] == 1

    command("forget", tmp_path, "user1")
    assert any(tmp_path.glob(".whenwhere/data/kept_forecasts/*.parquet"))
    for path in (tmp_path / ".whenwhere").rglob("*.parquet"):
        assert "user1" not in pl.read_parquet(path).write_json()
    assert night(tmp_path) == {21: 1, 22: 1, 23: 1}

    write_project(tmp_path, SETTINGS, d24=days(24, place="abroad"))
    summary = command("run", tmp_path, "--select", "prediction_history")
    assert "right for 0% of uses on 2024-01-24" in summary
    assert night(tmp_path, "keep_days = 2\n" + SETTINGS) == {23: 1, 24: 0}
