"""When the sensor starts a run, and when it must not."""

import dagster as dg
import pytest

from tests.pipelines.dagster_support import LOG, SETTINGS, sensor_tick
from tests.support import build, write_project
from whenwhere.pipelines.commands.release import draw_first_aggregates
from whenwhere.pipelines.graph.assembly import build_defs
from whenwhere.resources.project import Project
from whenwhere.tables.aggregates import COUNTED


def test_the_sensor_tries_each_state_of_the_files_and_settings_once(tmp_path):
    cursor = None

    def requests(ticks):
        nonlocal cursor
        found = []
        for _ in range(ticks):
            tick = sensor_tick(tmp_path, cursor)
            cursor = tick.cursor
            found += tick.run_requests
        return found

    build(write_project(tmp_path, SETTINGS, log=LOG), "usage_log")
    # Nothing comes of the first request, as if its run had failed.
    assert (len(requests(1)), len(requests(1)), len(requests(2))) == (0, 1, 0)
    write_project(tmp_path, SETTINGS + "bin_minutes = 60")
    assert (len(requests(1)), len(requests(2))) == (1, 0)


def test_a_new_file_with_a_renamed_column_gets_one_run_which_fails_with_the_cause(tmp_path):
    cursor = sensor_tick(write_project(tmp_path, SETTINGS, log=LOG), None).cursor
    write_project(tmp_path, SETTINGS, log2=LOG.replace("time", "zebedee"))
    for expected in (0, 1, 0):
        tick = sensor_tick(tmp_path, cursor)
        cursor = tick.cursor
        assert len(tick.run_requests) == expected
        assert "zebedee" not in str(tick)
    job = build_defs(Project(tmp_path)).resolve_job_def("build_all")
    with pytest.raises(dg.Failure, match="has no column for time"):
        job.execute_in_process(asset_selection=[dg.AssetKey("usage_files")])


@pytest.mark.usefixtures("without_dagster")
def test_aggregates_join_the_job_once_they_are_drawn(tmp_path):
    settings, zones = SETTINGS + 'zones = "zones.csv"', "location_id,zone_id\nl,north\n"
    before = build_defs(Project(write_project(tmp_path, settings, log=LOG, zones=zones)))
    draw_first_aggregates(Project(tmp_path))
    with pytest.raises(dg.Failure, match="Reload the definitions"):
        before.resolve_sensor_def("changed_inputs").evaluate_tick(
            dg.build_sensor_context(definitions=before)
        )
    jobs = (defs.resolve_job_def("build_all") for defs in (before, build_defs(Project(tmp_path))))
    old, new = (job.asset_layer.executable_asset_keys for job in jobs)
    assert new - old == {dg.AssetKey(table.name) for table in COUNTED}
