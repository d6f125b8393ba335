"""The manual's code location, under a team's own instance."""

import logging
import re
import runpy
import threading
import time
from pathlib import Path

import dagster as dg
import pytest

from tests.pipelines.dagster_support import LOG, SETTINGS
from tests.support import ask, snapshot, write_project
from whenwhere.base.errors import UserError
from whenwhere.base.shards import all_shards
from whenwhere.pipelines.commands.forget import forget
from whenwhere.pipelines.definitions import build_definitions
from whenwhere.pipelines.graph.automation import shard_range
from whenwhere.resources.compute import Threads
from whenwhere.resources.engine.build import Build
from whenwhere.resources.project import Project

PAGE = (Path(__file__).parents[2] / "docs/how-to/your-own-dagster.md").read_text()
JOB = """
def their_job():
    job = dg.define_asset_job("theirs", dg.AssetSelection.assets(app_uses).upstream())
    return dg.Definitions.merge(defs, dg.Definitions(jobs=[job])).resolve_job_def("theirs")
"""
EVERY_SHARD = shard_range(*all_shards(2))


@pytest.fixture
def location(tmp_path):
    write_project(tmp_path / "north", SETTINGS, log=LOG)
    write_project(tmp_path / "south", SETTINGS.replace("2", "3"), log=LOG)
    (code,) = re.findall(r"```python file=phone_logs.py\n(.*?)```", PAGE, re.S)
    (tmp_path / "phone_logs.py").write_text(code.replace("/data", str(tmp_path)) + JOB)
    return tmp_path / "phone_logs.py"


def test_two_projects_load_side_by_side_and_start_nothing(location):
    defs = runpy.run_path(str(location))["defs"]
    dg.Definitions.validate_loadable(defs)
    for prefix in ("north", "south"):
        keys = defs.resolve_job_def(f"{prefix}_build_all").asset_layer.executable_asset_keys
        assert {key.path[0] for key in keys} == {prefix}
    statuses = [found.default_status.value for found in (*defs.schedules, *defs.sensors)]
    assert (statuses, defs.executor) == (["STOPPED"] * 4, None)


def test_a_prefix_that_dagster_would_refuse_is_named(tmp_path):
    with pytest.raises(UserError, match="not 'north-east'"):
        build_definitions(write_project(tmp_path, SETTINGS, log=LOG), "north-east")


def test_their_asset_reads_ours_with_a_process_for_each_step(location, tmp_path):
    home, north = tmp_path / "theirs", tmp_path / "north"
    home.mkdir()
    job = dg.build_reconstructable_job(
        "phone_logs", "their_job", reconstructor_working_directory=str(tmp_path)
    )

    def send_a_file_between_two_steps():
        while not any(north.glob(".whenwhere/data/usage_files/all-*")):
            time.sleep(0.05)
        write_project(north, SETTINGS, log_late=LOG.partition("u0")[0] + "late,2024-01-02,l,a\n")

    threading.Thread(target=send_a_file_between_two_steps, daemon=True).start()
    with dg.DagsterInstance.local_temp(str(home), {"telemetry": {"enabled": False}}) as instance:
        result = dg.execute_job(job, instance, tags=EVERY_SHARD, raise_on_error=True)
        made = instance.get_latest_materialization_event(dg.AssetKey("app_uses"))
        assert made.asset_materialization.metadata["uses"].value == 9
        assert len({event.pid for event in result.all_events if event.is_step_success}) == 4
    assert not (north / ".whenwhere/dagster").exists()
    before = snapshot(home)
    forget(north, ["u1"])
    left = ask(north, "select user_id from usage_records where user_id in ('u1', 'late')")
    assert left.rows() == [("late",)]
    assert snapshot(home) == before


def test_a_run_takes_the_configured_threads_and_prints_no_name(tmp_path, monkeypatch, caplog):
    update, used = Build.update, []

    def warn_and_update(build, *arguments):
        used.append(build.compute)
        logging.getLogger("whenwhere").warning("Left out: %s", "zebedee.csv")
        return update(build, *arguments)

    monkeypatch.setattr(Build, "update", warn_and_update)
    folder = write_project(tmp_path, SETTINGS, log=LOG)
    build_definitions(folder).resolve_job_def("build_all").execute_in_process(
        {"resources": {"whenwhere_compute": {"config": {"threads": 3}}}},
        asset_selection=[dg.AssetKey("usage_files")],
    )
    assert used == [Threads(3)] != [Project(folder).compute]
    assert ("Left out: …" in caplog.text, "zebedee" in caplog.text) == (True, False)
