"""Private traces of a log that names no apps."""

import polars as pl
import pytest

from tests.support import write_project
from whenwhere.pipelines.commands.export import export_releases
from whenwhere.pipelines.commands.release import NextRelease
from whenwhere.resources.project import Project

SETTINGS = """timezone = "UTC"
shards = 1
[usage]
path = "log.csv"
subscribers = "devices.csv"
[privacy]
epsilon = 500
"""


@pytest.mark.usefixtures("without_dagster")
def test_call_records_give_traces_with_no_apps_and_no_machines(tmp_path):
    folder = write_project(tmp_path / "project", SETTINGS)
    users = {f"p{n}": "mast" for n in range(150)} | {f"m{n}": "depot" for n in range(90)}
    rows = [f"{user},2024-01-08 {hour}:00,{at}" for user, at in users.items() for hour in (10, 20)]
    (folder / "log.csv").write_text("\n".join(["user_id,time,location_id", *rows]))
    meters = [f"m{n},smart meter" for n in range(90)]
    (folder / "devices.csv").write_text("\n".join(["user_id,device_type", *meters]))
    project = Project(folder)
    NextRelease(project, None, None).draw()

    release = project.ledger.release()
    assert release.users == pytest.approx(150, abs=5)
    assert not [name for name in release.statistics if "app" in name]
    export_releases(project, out := tmp_path / "out", "parquet", personal=True)
    assert {path.stem for path in out.iterdir()} == {"DATASHEET", "locations", "synthetic_traces"}
    assert pl.read_parquet(out / "locations.parquet")["location_id"].to_list() == ["mast"]
    assert set(pl.read_parquet(out / "synthetic_traces.parquet")["app_id"]) == {""}
    sheet = (out / "DATASHEET.md").read_text()
    assert "names no apps" in sheet
    assert "as machines" in sheet
    assert "`apps`" not in sheet
