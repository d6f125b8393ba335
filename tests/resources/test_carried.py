import datetime as dt

import polars as pl

from tests.support import MONDAY, write_project
from whenwhere.resources.carried import expire_carried
from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project
from whenwhere.store.table_files import TableFiles
from whenwhere.store.writing import commit_written, write_rows
from whenwhere.tables.internal import KEPT_FORECASTS, SEGMENT_MEMBERS

SETTINGS = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "log.csv"\n'
LOG = "user_id,time,location_id,app_id\nann,2024-01-01 09:00,mast,maps\n"


def test_a_forecast_loses_a_cell_that_left_the_log_and_keeps_one_that_has_moved(tmp_path):
    project = Project(write_project(tmp_path, SETTINGS, log=LOG))
    with project.lock():
        project.stage("usage", Threads())
    ids = ["mast", "mast@2024-01-31", "mast@2024-02-29T12:30:00", "mast@unlisted"]
    ids += ["gone", "gone@2024-01-31"]
    forecast = pl.DataFrame({"ids": [ids], "probabilities": [[0.1] * 6]}).with_columns(
        user_id=pl.lit("ann"),
        time=MONDAY,
        local_time=MONDAY.replace(tzinfo=None),
        local_date=MONDAY.date(),
        target=pl.lit("location"),
        unlisted=0.0,
    )
    warehouse = project.warehouse
    (shard,) = warehouse.shards(KEPT_FORECASTS)
    commit_written(warehouse, [write_rows(warehouse, KEPT_FORECASTS, shard, forecast)])
    expire_carried(project, "usage", dt.date(2023, 12, 1))
    assert warehouse.scan(KEPT_FORECASTS).collect()["ids"].to_list() == [[*ids[:4], None, None]]


def test_old_rows_are_read_only_to_look_for_a_user_whom_the_later_ones_lack(tmp_path, monkeypatch):
    settings = SETTINGS.replace("log.csv", "*.csv")
    later = LOG.replace("ann,2024-01", "bob,2024-06")
    for files in {"old": LOG}, {"later": later}:
        project = Project(write_project(tmp_path, settings, **files))
        with project.lock():
            project.stage("usage", Threads())
    months, path = set(), TableFiles.path

    def noted(files, part):
        if files.name == "staged.usage":
            months.add(part.dates[1].month)
        return path(files, part)

    def left_of(*users):
        members = pl.DataFrame({"user_id": users}).with_columns(segment_id=pl.lit(0, pl.Int64))
        commit_written(warehouse, [write_rows(warehouse, SEGMENT_MEMBERS, None, members)])
        expire_carried(project, "usage", dt.date(2023, 12, 1))
        return set(warehouse.scan(SEGMENT_MEMBERS).collect()["user_id"])

    warehouse = project.warehouse
    monkeypatch.setattr(TableFiles, "path", noted)
    assert left_of("bob") == {"bob"}
    assert months == {6}
    assert left_of("ann", "bob", "gone") == {"ann", "bob"}
