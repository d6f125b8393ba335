import datetime as dt

import polars as pl

from tests.support import MONDAY, write_project
from whenwhere.resources.carried import expire_carried
from whenwhere.resources.compute import Threads
from whenwhere.resources.project import Project
from whenwhere.store.writing import commit_written, write_rows
from whenwhere.tables.internal import KEPT_FORECASTS

SETTINGS = 'timezone = "UTC"\nshards = 1\n[usage]\npath = "log.csv"\n'
LOG = "user_id,time,location_id,app_id\nann,2024-01-01 09:00,mast,maps\n"


def test_a_forecast_loses_a_cell_that_left_the_log_and_keeps_one_that_has_moved(tmp_path):
    project = Project(write_project(tmp_path, SETTINGS, log=LOG))
    with project.lock():
        project.stage("usage", Threads())
    ids = ["mast", "mast@2024-01-31", "mast@2024-02-29T12:30:00", "gone", "gone@2024-01-31"]
    forecast = pl.DataFrame({"ids": [ids], "probabilities": [[0.2] * 5]}).with_columns(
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
    assert warehouse.scan(KEPT_FORECASTS).collect()["ids"].to_list() == [[*ids[:3], None, None]]
