import datetime as dt

import polars as pl
import pytest

from tests.support import ask, write_project
from whenwhere.base.errors import summary_of
from whenwhere.base.shards import user_keys
from whenwhere.pipelines.commands.run import run
from whenwhere.resources.project import Project

pytestmark = pytest.mark.usefixtures("module_without_dagster")

SETTINGS = """timezone = "UTC"
shards = 2
[lifelog]
participants = "people.csv"
[[lifelog.sources]]
path = "log*.csv"
sensor = "app"
"""


def log(device, days_ago):
    return f"user_id,time,value\n{device},{dt.date.today() - dt.timedelta(days_ago)} 12:00,mail\n"


def test_a_new_file_reaches_its_person_in_another_shard_and_ends_their_silence(tmp_path):
    ids = pl.Series([f"phone{number}" for number in range(20)])
    phone = ids.filter(user_keys(ids) % 2 != user_keys(pl.Series(["ann"]))[0] % 2)[0]
    people = f"user_id,device_id\nann,{phone}\nbob,\n"
    files = {"log1": log(phone, 4), "log2": log("bob", 0), "log3": log("spare", 0)}
    outcome = run(
        Project(write_project(tmp_path, SETTINGS, people=people, **files)), ["compliance"]
    )
    assert [notice[:34] for notice in outcome.notices] == ["Silent: ann has sent nothing since"]
    (warning,) = outcome.warnings
    assert "spare (1 row)" in warning
    assert summary_of(warning) == "1 unlisted device"
    outcome = run(Project(write_project(tmp_path, SETTINGS, log4=log(phone, 0))), ["compliance"])
    assert outcome.notices == []
    hours = ask(tmp_path, "from compliance where user_id = 'ann' order by local_date")
    assert hours["hours_covered"].to_list() == [1, 0, 0, 0, 1]
